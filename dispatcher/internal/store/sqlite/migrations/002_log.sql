-- Format 2; package schema explains the tables. A file with format 1's history is never changed in
-- place, but converted into a new one, so the old tables must be empty here.

-- +goose Up
CREATE TABLE format1_is_empty (namespaces INTEGER CONSTRAINT format1_must_be_converted_first CHECK (namespaces = 0));
INSERT INTO format1_is_empty SELECT count(*) FROM namespaces;
DROP TABLE format1_is_empty;
DROP TABLE events;
DROP TABLE deliveries;
DROP TABLE attempts;

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
) WITHOUT ROWID;
INSERT INTO settings VALUES ('secret', randomblob(32));

ALTER TABLE namespaces RENAME COLUMN head_at TO latest_at;
ALTER TABLE namespaces ADD COLUMN late_trims INTEGER NOT NULL DEFAULT 0;
ALTER TABLE namespaces ADD COLUMN purged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE namespaces ADD COLUMN expanded INTEGER NOT NULL DEFAULT 0;
ALTER TABLE namespaces ADD COLUMN indexed_to INTEGER NOT NULL DEFAULT 0;
ALTER TABLE namespaces ADD COLUMN unconverted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE namespaces ADD COLUMN clock_steps BLOB NOT NULL DEFAULT x'';

ALTER TABLE endpoints ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE endpoints ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE endpoints ADD COLUMN url_number INTEGER NOT NULL DEFAULT 0;
ALTER TABLE endpoints ADD COLUMN url_hash INTEGER NOT NULL DEFAULT 0;
CREATE INDEX endpoints_by_revision ON endpoints (revision);
CREATE INDEX endpoints_held ON endpoints (holder) WHERE holder <> '';
CREATE INDEX endpoints_unswept ON endpoints (number) WHERE swept < cutoff;
CREATE INDEX endpoints_failing ON endpoints (namespace, tenant) WHERE failure_count > 0 AND deleted = 0;

CREATE TABLE entries (
    position   INTEGER PRIMARY KEY,
    width      INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    event      INTEGER NOT NULL,
    key_hash   INTEGER NOT NULL,
    size       INTEGER NOT NULL,
    tenant     TEXT NOT NULL,
    field      TEXT NOT NULL,
    details    BLOB NOT NULL,
    payload    BLOB NOT NULL
);
CREATE INDEX entries_by_key ON entries (key_hash) WHERE key_hash <> 0;
CREATE INDEX entries_by_event ON entries (event) WHERE event <> 0;
CREATE INDEX entries_missed ON entries (key_hash, event) WHERE key_hash < 0;

CREATE TABLE pending (
    position   INTEGER PRIMARY KEY,
    endpoint   INTEGER NOT NULL,
    tenant     INTEGER NOT NULL,
    event      INTEGER NOT NULL,
    due_at     INTEGER NOT NULL,
    attempts   INTEGER NOT NULL,
    size       INTEGER NOT NULL,
    created_at INTEGER NOT NULL
);
CREATE INDEX pending_by_due ON pending (endpoint, due_at);
CREATE INDEX pending_by_endpoint ON pending (endpoint);
CREATE INDEX pending_by_tenant ON pending (tenant) WHERE tenant <> 0;

CREATE TABLE results (
    position        INTEGER PRIMARY KEY,
    endpoint        INTEGER NOT NULL,
    tenant          INTEGER NOT NULL,
    event           INTEGER NOT NULL,
    ended_at        INTEGER NOT NULL,
    started_at      INTEGER NOT NULL,
    status          INTEGER NOT NULL,
    attempts        INTEGER NOT NULL,
    duration_ms     INTEGER NOT NULL,
    response_status INTEGER NOT NULL,
    url_number      INTEGER NOT NULL,
    text            TEXT NOT NULL
);
CREATE INDEX failed_by_position ON results (position) WHERE endpoint <> 0;
CREATE INDEX failed_by_endpoint ON results (endpoint) WHERE endpoint <> 0;
CREATE INDEX failed_by_tenant ON results (tenant) WHERE tenant <> 0;
CREATE INDEX failed_by_event ON results (endpoint, event) WHERE event <> 0;

CREATE TABLE failed_attempts (
    delivery        INTEGER NOT NULL,
    number          INTEGER NOT NULL,
    started_at      INTEGER NOT NULL,
    duration_ms     INTEGER NOT NULL,
    response_status INTEGER NOT NULL,
    url_number      INTEGER NOT NULL,
    response_body   TEXT NOT NULL,
    error           TEXT NOT NULL,
    PRIMARY KEY (delivery, number)
);

CREATE TABLE batches (
    last_member  INTEGER PRIMARY KEY,
    first_member INTEGER NOT NULL,
    endpoint     INTEGER NOT NULL,
    size         INTEGER NOT NULL,
    id           TEXT NOT NULL,
    members      BLOB NOT NULL
);
CREATE INDEX batches_by_endpoint ON batches (endpoint, last_member, first_member);

CREATE TABLE urls (
    endpoint INTEGER NOT NULL,
    number   INTEGER NOT NULL,
    replaced INTEGER NOT NULL,
    url      TEXT NOT NULL,
    PRIMARY KEY (endpoint, number)
) WITHOUT ROWID;
CREATE INDEX urls_by_age ON urls (replaced) WHERE replaced <> 0;

CREATE TABLE attempt_log (
    position INTEGER PRIMARY KEY,
    attempts BLOB NOT NULL
);

CREATE TABLE usage_log (
    position  INTEGER PRIMARY KEY,
    logged_at INTEGER NOT NULL,
    facts     BLOB NOT NULL
);

CREATE TABLE usage_days (
    namespace INTEGER NOT NULL,
    level     INTEGER NOT NULL,
    day       INTEGER NOT NULL,
    endpoint  INTEGER NOT NULL,
    tenant    TEXT NOT NULL,
    rolled_to INTEGER NOT NULL,
    hours     INTEGER NOT NULL,
    counts    BLOB NOT NULL,
    PRIMARY KEY (namespace, level, day, endpoint, tenant)
) WITHOUT ROWID;

CREATE TABLE postings (
    term        INTEGER NOT NULL,
    first_entry INTEGER NOT NULL,
    last_entry  INTEGER NOT NULL,
    entries     BLOB NOT NULL,
    PRIMARY KEY (term, first_entry)
) WITHOUT ROWID;
CREATE INDEX postings_by_age ON postings (first_entry);

CREATE TABLE audit (
    namespace   TEXT NOT NULL,
    at          INTEGER NOT NULL,
    tenant      TEXT NOT NULL,
    endpoint_id TEXT NOT NULL,
    actor       TEXT NOT NULL,
    action      TEXT NOT NULL,
    charged     INTEGER NOT NULL,
    has_urls    INTEGER NOT NULL,
    changes     TEXT NOT NULL
);
CREATE UNIQUE INDEX audit_by_time ON audit (namespace, at);
CREATE INDEX audit_by_tenant ON audit (namespace, tenant, at);
CREATE INDEX audit_by_endpoint ON audit (namespace, endpoint_id, at);

CREATE TABLE revisions (
    uid         TEXT PRIMARY KEY,
    namespace   TEXT NOT NULL,
    tenant      TEXT NOT NULL,
    name        TEXT NOT NULL,
    endpoint_id TEXT NOT NULL,
    generation  INTEGER NOT NULL,
    deleted_at  INTEGER NOT NULL,
    rotations   TEXT NOT NULL,
    settings    TEXT NOT NULL
);
CREATE INDEX revisions_by_tenant ON revisions (namespace, tenant, uid);
CREATE INDEX revisions_deleted ON revisions (deleted_at) WHERE deleted_at <> 0;

CREATE TABLE tenants (
    namespace TEXT NOT NULL,
    id        TEXT NOT NULL,
    name      TEXT NOT NULL,
    suspended INTEGER NOT NULL,
    PRIMARY KEY (namespace, id)
) WITHOUT ROWID;
CREATE INDEX tenants_suspended ON tenants (namespace, id) WHERE suspended <> 0;

CREATE TABLE tokens (
    id           TEXT PRIMARY KEY,
    hash         BLOB NOT NULL,
    namespace    TEXT NOT NULL,
    tenant       TEXT NOT NULL,
    name         TEXT NOT NULL,
    scopes       TEXT NOT NULL,
    return_url   TEXT NOT NULL,
    created_at   INTEGER NOT NULL,
    expires_at   INTEGER NOT NULL,
    last_used_at INTEGER NOT NULL
);
CREATE UNIQUE INDEX tokens_by_hash ON tokens (hash);
CREATE INDEX tokens_by_tenant ON tokens (namespace, tenant, id);
CREATE INDEX tokens_by_expiry ON tokens (expires_at);

CREATE TABLE key_uses (
    namespace    TEXT NOT NULL,
    name         TEXT NOT NULL,
    last_used_at INTEGER NOT NULL,
    PRIMARY KEY (namespace, name)
) WITHOUT ROWID;

CREATE TABLE erasures (
    namespace   TEXT NOT NULL,
    tenant      TEXT NOT NULL,
    event       INTEGER NOT NULL,
    up_to       INTEGER NOT NULL,
    offboard    INTEGER NOT NULL,
    round       INTEGER NOT NULL,
    holder      TEXT NOT NULL,
    began_at    INTEGER NOT NULL,
    finished_at INTEGER NOT NULL,
    endpoints   INTEGER NOT NULL,
    tokens      INTEGER NOT NULL,
    events      INTEGER NOT NULL,
    actor       TEXT NOT NULL,
    PRIMARY KEY (namespace, tenant, event)
) WITHOUT ROWID;

CREATE TABLE old_ids (
    id       BLOB PRIMARY KEY,
    position INTEGER NOT NULL
) WITHOUT ROWID;
