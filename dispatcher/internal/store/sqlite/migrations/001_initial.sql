-- Times are Unix microseconds, and 0 or '' stands for no value. Every index ends with the position, which is the rowid.

-- +goose Up
CREATE TABLE namespaces (
    number   INTEGER PRIMARY KEY,
    name     TEXT NOT NULL UNIQUE,
    head     INTEGER NOT NULL,
    head_at  INTEGER NOT NULL,
    trimmed  INTEGER NOT NULL,
    revision INTEGER NOT NULL
);

CREATE TABLE endpoints (
    number              INTEGER PRIMARY KEY,
    id                  TEXT NOT NULL UNIQUE,
    namespace           TEXT NOT NULL,
    name                TEXT NOT NULL,
    uid                 TEXT NOT NULL,
    activation          INTEGER NOT NULL,
    disabled_at         INTEGER NOT NULL,
    disabled_reason     TEXT NOT NULL,
    deleted             INTEGER NOT NULL,
    failure_count       INTEGER NOT NULL,
    failing_since       INTEGER NOT NULL,
    last_failure_at     INTEGER NOT NULL,
    last_failure_status INTEGER NOT NULL,
    last_failure_error  TEXT NOT NULL,
    cutoff              INTEGER NOT NULL,
    cutoff_error        TEXT NOT NULL,
    swept               INTEGER NOT NULL,
    holder              TEXT NOT NULL,
    token               INTEGER NOT NULL,
    epoch               INTEGER NOT NULL,
    due_at              INTEGER NOT NULL
);
CREATE INDEX endpoints_by_name ON endpoints (name);
CREATE INDEX endpoints_due ON endpoints (due_at) WHERE due_at > 0;

CREATE TABLE events (
    position        INTEGER PRIMARY KEY,
    id              TEXT NOT NULL,
    field           TEXT NOT NULL,
    tenant          TEXT NOT NULL,
    created_at      INTEGER NOT NULL,
    idempotency_key TEXT NOT NULL,
    trace           TEXT NOT NULL,
    payload         BLOB NOT NULL
);
CREATE UNIQUE INDEX events_by_id ON events (id);
CREATE INDEX events_by_field ON events (field);
CREATE INDEX events_by_tenant ON events (tenant) WHERE tenant <> '';
CREATE INDEX events_by_key ON events (idempotency_key, tenant) WHERE idempotency_key <> '';

CREATE TABLE deliveries (
    position      INTEGER PRIMARY KEY,
    id            TEXT NOT NULL,
    event         INTEGER NOT NULL,
    endpoint      INTEGER NOT NULL,
    field         TEXT NOT NULL,
    tenant        TEXT NOT NULL,
    size          INTEGER NOT NULL,
    origin        INTEGER NOT NULL,
    redelivery_of TEXT NOT NULL,
    created_at    INTEGER NOT NULL,
    unfiltered    INTEGER NOT NULL,
    status        TEXT NOT NULL,
    error         TEXT NOT NULL,
    due_at        INTEGER NOT NULL,
    attempt       INTEGER NOT NULL,
    last_attempt  INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL
);
CREATE UNIQUE INDEX deliveries_by_id ON deliveries (id);
CREATE INDEX deliveries_by_event ON deliveries (event, endpoint);
CREATE INDEX deliveries_by_endpoint ON deliveries (endpoint);
CREATE INDEX deliveries_by_field ON deliveries (field);
CREATE INDEX deliveries_by_tenant ON deliveries (tenant) WHERE tenant <> '';
CREATE INDEX deliveries_by_status ON deliveries (status);
CREATE INDEX deliveries_waiting ON deliveries (endpoint, due_at) WHERE status = 'pending';
CREATE INDEX deliveries_failed ON deliveries (endpoint) WHERE status = 'failed';
CREATE INDEX deliveries_failed_events ON deliveries (endpoint, event) WHERE status = 'failed';

-- An attempt that succeeded is its delivery's last, so deliveries.last_attempt finds it without an index.
CREATE TABLE attempts (
    position        INTEGER PRIMARY KEY,
    delivery        INTEGER NOT NULL,
    number          INTEGER NOT NULL,
    failed          INTEGER NOT NULL,
    started_at      INTEGER NOT NULL,
    duration_ms     INTEGER NOT NULL,
    response_status INTEGER NOT NULL,
    response_body   TEXT NOT NULL,
    error           TEXT NOT NULL
);
CREATE INDEX attempts_failed ON attempts (delivery) WHERE failed = 1;
