-- Format 2; package schema explains the tables. Nothing here takes longer for a longer history, which
-- stays in the format1 tables until package migrate has converted it.

-- +goose Up
-- Old replicas may be at work. A waiting lock goes ahead of their later statements, so they cannot starve it.
-- Their reads lock tables in other orders, so a deadlock gives back all of the locks, and they are taken anew.
-- A wait must outlast deadlock_timeout, after which autovacuum gives way.
-- +goose StatementBegin
DO $$
BEGIN
    FOR round IN 1..10 LOOP
        BEGIN
            PERFORM set_config('lock_timeout', 2 * round || 's', true);
            LOCK TABLE namespaces, deliveries, events, endpoints, attempts, sessions IN ACCESS EXCLUSIVE MODE;
            RETURN;
        EXCEPTION WHEN deadlock_detected OR lock_not_available THEN
            PERFORM pg_sleep(0.2);
        END;
    END LOOP;
    RAISE 'another session, such as pg_dump or a frozen dispatcher, keeps the tables from being upgraded; nothing has changed';
END
$$;
-- +goose StatementEnd

-- Every write of format 1 begins by reading this column, so a replica of that release fails from here on.
ALTER TABLE namespaces RENAME COLUMN head_at TO latest_at;
ALTER TABLE events RENAME TO format1_events;
ALTER TABLE deliveries RENAME TO format1_deliveries;
ALTER TABLE attempts RENAME TO format1_attempts;
DROP TABLE sessions;

-- One row for each running dispatcher. Renewing it renews all of that dispatcher's leases.
CREATE TABLE replicas (
    id         text COLLATE "C" PRIMARY KEY,
    busy       bigint NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE TABLE settings (
    name  text COLLATE "C" PRIMARY KEY,
    value bytea NOT NULL
);
INSERT INTO settings VALUES ('secret', uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

ALTER TABLE namespaces
    ADD COLUMN late_trims bigint NOT NULL DEFAULT 0,
    ADD COLUMN purged bigint NOT NULL DEFAULT 0,
    ADD COLUMN expanded bigint NOT NULL DEFAULT 0,
    ADD COLUMN indexed_to bigint NOT NULL DEFAULT 0,
    ADD COLUMN unconverted bigint NOT NULL DEFAULT 0,
    ADD COLUMN clock_steps bytea NOT NULL DEFAULT '';
UPDATE namespaces SET revision = head, expanded = head, indexed_to = head, unconverted = head;

ALTER TABLE endpoints
    ADD COLUMN tenant text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN revision bigint NOT NULL DEFAULT 0,
    ADD COLUMN url_number bigint NOT NULL DEFAULT 0,
    ADD COLUMN url_hash bigint NOT NULL DEFAULT 0;
-- Only the index has this order. With an equality, the planner might search the whole history instead.
UPDATE endpoints SET tenant = coalesce((
    SELECT CASE WHEN endpoint = endpoints.number THEN tenant END FROM format1_deliveries
    WHERE endpoint >= endpoints.number ORDER BY endpoint, position LIMIT 1), '');
CREATE INDEX endpoints_by_revision ON endpoints (revision);
CREATE INDEX endpoints_held ON endpoints (holder) WHERE holder <> '';
CREATE INDEX endpoints_unswept ON endpoints (number) WHERE swept < cutoff;
CREATE INDEX endpoints_failing ON endpoints (namespace, tenant) WHERE failure_count > 0 AND deleted = 0;

CREATE TABLE entries (
    position   bigint PRIMARY KEY,
    created_at bigint NOT NULL,
    event      bigint NOT NULL,
    key_hash   bigint NOT NULL,
    width      integer NOT NULL,
    size       integer NOT NULL,
    tenant     text COLLATE "C" NOT NULL,
    field      text COLLATE "C" NOT NULL,
    details    bytea NOT NULL,
    payload    bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
-- It is compressed already.
ALTER TABLE entries ALTER COLUMN payload SET STORAGE EXTERNAL;
CREATE INDEX entries_by_key ON entries (key_hash) WHERE key_hash <> 0;
CREATE INDEX entries_by_event ON entries (event) WHERE event <> 0;
CREATE INDEX entries_missed ON entries (key_hash, event) WHERE key_hash < 0;

CREATE TABLE pending (
    position   bigint PRIMARY KEY,
    endpoint   bigint NOT NULL,
    tenant     bigint NOT NULL,
    event      bigint NOT NULL,
    due_at     bigint NOT NULL,
    created_at bigint NOT NULL,
    attempts   integer NOT NULL,
    size       integer NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX pending_by_due ON pending (endpoint, due_at, position);
CREATE INDEX pending_by_endpoint ON pending (endpoint, position);
CREATE INDEX pending_by_tenant ON pending (tenant, position) WHERE tenant <> 0;

CREATE TABLE results (
    position        bigint PRIMARY KEY,
    endpoint        bigint NOT NULL,
    tenant          bigint NOT NULL,
    event           bigint NOT NULL,
    ended_at        bigint NOT NULL,
    started_at      bigint NOT NULL,
    duration_ms     bigint NOT NULL,
    attempts        integer NOT NULL,
    url_number      integer NOT NULL,
    status          smallint NOT NULL,
    response_status smallint NOT NULL,
    text            text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX failed_by_position ON results (position) WHERE endpoint <> 0;
CREATE INDEX failed_by_endpoint ON results (endpoint, position) WHERE endpoint <> 0;
CREATE INDEX failed_by_tenant ON results (tenant, position) WHERE tenant <> 0;
CREATE INDEX failed_by_event ON results (endpoint, event) WHERE event <> 0;

CREATE TABLE failed_attempts (
    delivery        bigint NOT NULL,
    started_at      bigint NOT NULL,
    duration_ms     bigint NOT NULL,
    number          integer NOT NULL,
    url_number      integer NOT NULL,
    response_status smallint NOT NULL,
    response_body   text COLLATE "C" NOT NULL,
    error           text COLLATE "C" NOT NULL,
    PRIMARY KEY (delivery, number)
);

CREATE TABLE batches (
    last_member  bigint PRIMARY KEY,
    first_member bigint NOT NULL,
    endpoint     bigint NOT NULL,
    size         bigint NOT NULL,
    id           text COLLATE "C" NOT NULL,
    members      bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX batches_by_endpoint ON batches (endpoint, last_member, first_member);

CREATE TABLE urls (
    endpoint bigint NOT NULL,
    number   bigint NOT NULL,
    replaced bigint NOT NULL,
    url      text COLLATE "C" NOT NULL,
    PRIMARY KEY (endpoint, number)
);
CREATE INDEX urls_by_age ON urls (replaced) WHERE replaced <> 0;

CREATE TABLE attempt_log (
    position bigint PRIMARY KEY,
    attempts bytea NOT NULL
);

CREATE TABLE usage_log (
    position  bigint PRIMARY KEY,
    logged_at bigint NOT NULL,
    facts     bytea NOT NULL
);
-- A row fits in a page and lives for seconds, so compressing it would be wasted.
ALTER TABLE usage_log ALTER COLUMN facts SET STORAGE PLAIN;

CREATE TABLE usage_days (
    namespace bigint NOT NULL,
    level     bigint NOT NULL,
    day       bigint NOT NULL,
    endpoint  bigint NOT NULL,
    rolled_to bigint NOT NULL,
    hours     bigint NOT NULL,
    tenant    text COLLATE "C" NOT NULL,
    counts    bytea NOT NULL,
    PRIMARY KEY (namespace, level, day, endpoint, tenant)
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);

CREATE TABLE postings (
    term        bigint NOT NULL,
    first_entry bigint NOT NULL,
    last_entry  bigint NOT NULL,
    entries     bytea NOT NULL,
    PRIMARY KEY (term, first_entry)
);
CREATE INDEX postings_by_age ON postings (first_entry);

CREATE TABLE audit (
    namespace   text COLLATE "C" NOT NULL,
    at          bigint NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    endpoint_id text COLLATE "C" NOT NULL,
    actor       text COLLATE "C" NOT NULL,
    action      text COLLATE "C" NOT NULL,
    charged     bigint NOT NULL,
    has_urls    bigint NOT NULL,
    changes     text COLLATE "C" NOT NULL,
    PRIMARY KEY (namespace, at)
);
CREATE INDEX audit_by_tenant ON audit (namespace, tenant, at);
CREATE INDEX audit_by_endpoint ON audit (namespace, endpoint_id, at);

CREATE TABLE revisions (
    uid         text COLLATE "C" PRIMARY KEY,
    namespace   text COLLATE "C" NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    name        text COLLATE "C" NOT NULL,
    endpoint_id text COLLATE "C" NOT NULL,
    generation  bigint NOT NULL,
    deleted_at  bigint NOT NULL,
    rotations   text COLLATE "C" NOT NULL,
    settings    text COLLATE "C" NOT NULL
);
CREATE INDEX revisions_by_tenant ON revisions (namespace, tenant, uid);
CREATE INDEX revisions_deleted ON revisions (deleted_at) WHERE deleted_at <> 0;

CREATE TABLE tenants (
    namespace text COLLATE "C" NOT NULL,
    id        text COLLATE "C" NOT NULL,
    name      text COLLATE "C" NOT NULL,
    suspended bigint NOT NULL,
    PRIMARY KEY (namespace, id)
);
CREATE INDEX tenants_suspended ON tenants (namespace, id) WHERE suspended <> 0;

CREATE TABLE tokens (
    id           text COLLATE "C" PRIMARY KEY,
    hash         bytea NOT NULL,
    namespace    text COLLATE "C" NOT NULL,
    tenant       text COLLATE "C" NOT NULL,
    name         text COLLATE "C" NOT NULL,
    scopes       text COLLATE "C" NOT NULL,
    return_url   text COLLATE "C" NOT NULL,
    created_at   bigint NOT NULL,
    expires_at   bigint NOT NULL,
    last_used_at bigint NOT NULL
);
CREATE UNIQUE INDEX tokens_by_hash ON tokens (hash);
CREATE INDEX tokens_by_tenant ON tokens (namespace, tenant, id);
CREATE INDEX tokens_by_expiry ON tokens (expires_at);

CREATE TABLE key_uses (
    namespace    text COLLATE "C" NOT NULL,
    name         text COLLATE "C" NOT NULL,
    last_used_at bigint NOT NULL,
    PRIMARY KEY (namespace, name)
);

CREATE TABLE erasures (
    namespace   text COLLATE "C" NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    event       bigint NOT NULL,
    up_to       bigint NOT NULL,
    offboard    bigint NOT NULL,
    round       bigint NOT NULL,
    holder      text COLLATE "C" NOT NULL,
    began_at    bigint NOT NULL,
    finished_at bigint NOT NULL,
    endpoints   bigint NOT NULL,
    tokens      bigint NOT NULL,
    events      bigint NOT NULL,
    actor       text COLLATE "C" NOT NULL,
    PRIMARY KEY (namespace, tenant, event)
);

CREATE TABLE old_ids (
    id       bytea PRIMARY KEY,
    position bigint NOT NULL
);

-- +goose StatementBegin
CREATE FUNCTION entrega_other_server() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'this server has started since the dispatcher joined; the dispatcher will join again' USING ERRCODE = '40E02';
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM namespaces) THEN
        DROP TABLE format1_events, format1_deliveries, format1_attempts;
    END IF;
END
$$;
-- +goose StatementEnd
