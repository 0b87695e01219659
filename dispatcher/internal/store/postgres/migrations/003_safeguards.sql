-- Format 3 only adds tables and columns, so it takes no longer for a longer history. Package schema explains them.

-- +goose Up
-- Replicas of format 2 may be at work, and lock these tables in other orders. After a deadlock or a long wait,
-- the locks are given back and taken anew.
-- +goose StatementBegin
DO $$
BEGIN
    FOR round IN 1..10 LOOP
        BEGIN
            PERFORM set_config('lock_timeout', 2 * round || 's', true);
            LOCK TABLE namespaces, endpoints, pending, results, failed_attempts, urls, tenants, tokens, audit, replicas IN ACCESS EXCLUSIVE MODE;
            RETURN;
        EXCEPTION WHEN deadlock_detected OR lock_not_available THEN
            PERFORM pg_sleep(0.2);
        END;
    END LOOP;
    RAISE 'another session, such as pg_dump or a frozen dispatcher, keeps the tables from being upgraded; nothing has changed';
END
$$;
-- +goose StatementEnd

CREATE TABLE namespace_proofs (
    name      text COLLATE "C" NOT NULL,
    proof     text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    bound_at  bigint NOT NULL,
    PRIMARY KEY (name, proof)
);

CREATE TABLE ledger (
    namespace text COLLATE "C" NOT NULL,
    kind      text COLLATE "C" NOT NULL,
    subject   text COLLATE "C" NOT NULL,
    at        bigint NOT NULL,
    offered   bigint NOT NULL,
    lifted    bigint NOT NULL,
    page      bigint NOT NULL,
    position  bigint NOT NULL,
    PRIMARY KEY (namespace, kind, subject)
);
CREATE INDEX ledger_by_page ON ledger (namespace, page);
CREATE INDEX ledger_unoffered ON ledger (namespace, page) WHERE offered < at;
-- Tenants that are suspended already get the earliest possible time, so that any later record overrules theirs.
INSERT INTO ledger
SELECT namespace, 'suspension', id, 1, 0, 0, (row_number() OVER (PARTITION BY namespace ORDER BY id) - 1) / 200, 0
FROM tenants WHERE suspended <> 0;

ALTER TABLE endpoints
    ADD COLUMN batch_cap bigint NOT NULL DEFAULT 0,
    ADD COLUMN batch_cap_settings bigint NOT NULL DEFAULT 0;

ALTER TABLE endpoints ADD COLUMN expression_failing_since bigint NOT NULL DEFAULT 0,
    ADD COLUMN expression_error text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN expression_digest bigint NOT NULL DEFAULT 0;
DROP INDEX endpoints_failing;
CREATE INDEX endpoints_failing ON endpoints (namespace, tenant) WHERE failure_count + expression_failing_since > 0 AND deleted = 0;

-- The successes of an endpoint that exists already are counted from its history when it next fails.
ALTER TABLE endpoints
    ADD COLUMN successes bigint NOT NULL DEFAULT 0,
    ADD COLUMN successes_uncounted bigint NOT NULL DEFAULT 1,
    ADD COLUMN slowed_since bigint NOT NULL DEFAULT 0,
    ADD COLUMN next_attempt_at bigint NOT NULL DEFAULT 0,
    ADD COLUMN probed bigint NOT NULL DEFAULT 0;

CREATE TABLE fields (
    namespace       text COLLATE "C" NOT NULL,
    field           text COLLATE "C" NOT NULL,
    internal        bigint NOT NULL,
    type_uid        text COLLATE "C" NOT NULL,
    type_created_at bigint NOT NULL,
    type_generation bigint NOT NULL,
    PRIMARY KEY (namespace, field)
);

-- Retries that were scheduled before this format keep 0, and their due times.
ALTER TABLE pending ADD COLUMN scheduled_at bigint NOT NULL DEFAULT 0;
CREATE INDEX pending_by_schedule ON pending (scheduled_at) WHERE scheduled_at <> 0;

ALTER TABLE urls ADD COLUMN shape text COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE results ADD COLUMN details bytea NOT NULL DEFAULT '';
ALTER TABLE failed_attempts ADD COLUMN details bytea NOT NULL DEFAULT '';

CREATE TABLE recoveries (
    first_copy bigint PRIMARY KEY,
    last_copy  bigint NOT NULL,
    recovery   bigint NOT NULL,
    endpoint   bigint NOT NULL,
    made_at    bigint NOT NULL,
    replay     bigint NOT NULL,
    reached    bigint NOT NULL
);
CREATE INDEX recoveries_by_endpoint ON recoveries (endpoint, recovery);

ALTER TABLE tenants ADD COLUMN contacts text NOT NULL DEFAULT '';
ALTER TABLE tenants ADD COLUMN language text NOT NULL DEFAULT '';

CREATE TABLE mailboxes (
    namespace     text COLLATE "C" NOT NULL,
    tenant        text COLLATE "C" NOT NULL,
    latest        bigint NOT NULL,
    told_all      bigint NOT NULL,
    told          text NOT NULL,
    waiting_since bigint NOT NULL,
    due_at        bigint NOT NULL,
    refusals      bigint NOT NULL,
    PRIMARY KEY (namespace, tenant)
);
CREATE INDEX mailboxes_waiting ON mailboxes (due_at) WHERE waiting_since <> 0;

CREATE TABLE mail_news (
    namespace       text COLLATE "C" NOT NULL,
    endpoint_id     text COLLATE "C" NOT NULL,
    tenant          text COLLATE "C" NOT NULL,
    number          bigint NOT NULL,
    changes         bigint NOT NULL,
    field           text NOT NULL,
    degraded_at     bigint NOT NULL,
    disabled_at     bigint NOT NULL,
    healthy_at      bigint NOT NULL,
    reactivated_at  bigint NOT NULL,
    cause           text NOT NULL,
    disabled_reason text NOT NULL,
    PRIMARY KEY (namespace, endpoint_id)
);
CREATE INDEX mail_news_by_tenant ON mail_news (namespace, tenant, number);

ALTER TABLE tokens ADD COLUMN signed_in_user text NOT NULL DEFAULT '';

CREATE TABLE sign_ins (
    id             text COLLATE "C" PRIMARY KEY,
    ticket_hash    bytea NOT NULL,
    signed_in_user text NOT NULL,
    expires_at     bigint NOT NULL
);
CREATE INDEX sign_ins_by_ticket ON sign_ins (ticket_hash);

ALTER TABLE audit ADD COLUMN actor_name text NOT NULL DEFAULT '';

CREATE TABLE recent_acts (
    namespace text COLLATE "C" NOT NULL,
    action    text COLLATE "C" NOT NULL,
    subject   text COLLATE "C" NOT NULL,
    actor     text COLLATE "C" NOT NULL,
    at        bigint NOT NULL,
    PRIMARY KEY (namespace, action, subject, actor)
);

ALTER TABLE tenants ADD COLUMN retention bigint NOT NULL DEFAULT 0, ADD COLUMN metadata text NOT NULL DEFAULT '';
CREATE INDEX tenants_with_retention ON tenants (namespace, id, retention) WHERE retention <> 0;

CREATE TABLE tenant_trims (
    namespace bigint NOT NULL,
    tenant    text COLLATE "C" NOT NULL,
    trimmed   bigint NOT NULL,
    trims     bigint NOT NULL,
    PRIMARY KEY (namespace, tenant)
);

CREATE TABLE early_trims (
    position   bigint PRIMARY KEY,
    created_at bigint NOT NULL
);

CREATE TABLE store_keys (
    number  bigint PRIMARY KEY,
    id      bytea NOT NULL,
    file    text COLLATE "C" NOT NULL,
    active  bigint NOT NULL,
    wrapped bytea NOT NULL
);

CREATE TABLE data_keys (
    id        bytea PRIMARY KEY,
    namespace bigint NOT NULL,
    tenant    bigint NOT NULL,
    epoch     bigint NOT NULL,
    retired   bigint NOT NULL,
    store_key bytea NOT NULL,
    wrapped   bytea NOT NULL
);
CREATE INDEX data_keys_by_tenant ON data_keys (namespace, tenant);

-- The number of the latest store key that the replica has said it holds.
ALTER TABLE replicas ADD COLUMN store_key bigint NOT NULL DEFAULT 0;
