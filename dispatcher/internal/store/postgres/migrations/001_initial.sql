-- Times are Unix microseconds, and 0 or '' stands for no value.

-- +goose Up
CREATE TABLE namespaces (
    number   bigint PRIMARY KEY,
    name     text COLLATE "C" NOT NULL UNIQUE,
    head     bigint NOT NULL,
    head_at  bigint NOT NULL,
    trimmed  bigint NOT NULL,
    revision bigint NOT NULL
);

CREATE TABLE endpoints (
    number              bigint PRIMARY KEY,
    id                  text COLLATE "C" NOT NULL UNIQUE,
    namespace           text COLLATE "C" NOT NULL,
    name                text COLLATE "C" NOT NULL,
    uid                 text COLLATE "C" NOT NULL,
    activation          bigint NOT NULL,
    disabled_at         bigint NOT NULL,
    disabled_reason     text COLLATE "C" NOT NULL,
    deleted             bigint NOT NULL,
    failure_count       bigint NOT NULL,
    failing_since       bigint NOT NULL,
    last_failure_at     bigint NOT NULL,
    last_failure_status bigint NOT NULL,
    last_failure_error  text COLLATE "C" NOT NULL,
    cutoff              bigint NOT NULL,
    cutoff_error        text COLLATE "C" NOT NULL,
    swept               bigint NOT NULL,
    holder              text COLLATE "C" NOT NULL,
    token               bigint NOT NULL,
    epoch               bigint NOT NULL,
    due_at              bigint NOT NULL
);
CREATE INDEX endpoints_by_name ON endpoints (name);
CREATE INDEX endpoints_due ON endpoints (due_at) WHERE due_at > 0;

CREATE TABLE events (
    position        bigint PRIMARY KEY,
    id              text COLLATE "C" NOT NULL,
    field           text COLLATE "C" NOT NULL,
    tenant          text COLLATE "C" NOT NULL,
    created_at      bigint NOT NULL,
    idempotency_key text COLLATE "C" NOT NULL,
    trace           text COLLATE "C" NOT NULL,
    payload         bytea NOT NULL
);
CREATE UNIQUE INDEX events_by_id ON events (id);
CREATE INDEX events_by_field ON events (field, position);
CREATE INDEX events_by_tenant ON events (tenant, position) WHERE tenant <> '';
CREATE INDEX events_by_key ON events (idempotency_key, tenant) WHERE idempotency_key <> '';

CREATE TABLE deliveries (
    position      bigint PRIMARY KEY,
    id            text COLLATE "C" NOT NULL,
    event         bigint NOT NULL,
    endpoint      bigint NOT NULL,
    field         text COLLATE "C" NOT NULL,
    tenant        text COLLATE "C" NOT NULL,
    size          bigint NOT NULL,
    origin        bigint NOT NULL,
    redelivery_of text COLLATE "C" NOT NULL,
    created_at    bigint NOT NULL,
    unfiltered    bigint NOT NULL,
    status        text COLLATE "C" NOT NULL,
    error         text COLLATE "C" NOT NULL,
    due_at        bigint NOT NULL,
    attempt       bigint NOT NULL,
    last_attempt  bigint NOT NULL,
    updated_at    bigint NOT NULL
);
CREATE UNIQUE INDEX deliveries_by_id ON deliveries (id);
CREATE INDEX deliveries_by_event ON deliveries (event, endpoint);
CREATE INDEX deliveries_by_endpoint ON deliveries (endpoint, position);
CREATE INDEX deliveries_by_field ON deliveries (field, position);
CREATE INDEX deliveries_by_tenant ON deliveries (tenant, position) WHERE tenant <> '';
CREATE INDEX deliveries_by_status ON deliveries (status, position);
CREATE INDEX deliveries_waiting ON deliveries (endpoint, due_at, position) WHERE status = 'pending';
CREATE INDEX deliveries_failed ON deliveries (endpoint, position) WHERE status = 'failed';
CREATE INDEX deliveries_failed_events ON deliveries (endpoint, event) WHERE status = 'failed';

-- An attempt that succeeded is its delivery's last, so deliveries.last_attempt finds it without an index.
CREATE TABLE attempts (
    position        bigint PRIMARY KEY,
    delivery        bigint NOT NULL,
    number          bigint NOT NULL,
    failed          bigint NOT NULL,
    started_at      bigint NOT NULL,
    duration_ms     bigint NOT NULL,
    response_status bigint NOT NULL,
    response_body   text COLLATE "C" NOT NULL,
    error           text COLLATE "C" NOT NULL
);
CREATE INDEX attempts_failed ON attempts (delivery) WHERE failed = 1;

-- One row for each running dispatcher. Renewing it renews all of that dispatcher's leases.
CREATE TABLE sessions (
    id         text COLLATE "C" PRIMARY KEY,
    busy       bigint NOT NULL,
    expires_at timestamptz NOT NULL
);

-- +goose StatementBegin
CREATE FUNCTION entrega_wrong_guess() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'another Entrega process wrote first; the transaction will be repeated, and nothing is lost' USING ERRCODE = '40E01';
END
$$;
-- +goose StatementEnd
