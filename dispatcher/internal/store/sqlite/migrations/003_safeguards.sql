-- Format 3 only adds tables and columns, so it takes no longer for a longer history. Package schema explains them.

-- +goose Up
CREATE TABLE namespace_proofs (
    name      TEXT NOT NULL,
    proof     TEXT NOT NULL,
    namespace TEXT NOT NULL,
    bound_at  INTEGER NOT NULL,
    PRIMARY KEY (name, proof)
) WITHOUT ROWID;

CREATE TABLE ledger (
    namespace TEXT NOT NULL,
    kind      TEXT NOT NULL,
    subject   TEXT NOT NULL,
    at        INTEGER NOT NULL,
    offered   INTEGER NOT NULL,
    lifted    INTEGER NOT NULL,
    page      INTEGER NOT NULL,
    position  INTEGER NOT NULL,
    PRIMARY KEY (namespace, kind, subject)
) WITHOUT ROWID;
CREATE INDEX ledger_by_page ON ledger (namespace, page);
CREATE INDEX ledger_unoffered ON ledger (namespace, page) WHERE offered < at;
-- Tenants that are suspended already get the earliest possible time, so that any later record overrules theirs.
INSERT INTO ledger
SELECT namespace, 'suspension', id, 1, 0, 0, (row_number() OVER (PARTITION BY namespace ORDER BY id) - 1) / 200, 0
FROM tenants WHERE suspended <> 0;

ALTER TABLE endpoints ADD COLUMN batch_cap INTEGER NOT NULL DEFAULT 0;
ALTER TABLE endpoints ADD COLUMN batch_cap_settings INTEGER NOT NULL DEFAULT 0;

ALTER TABLE endpoints ADD COLUMN expression_failing_since INTEGER NOT NULL DEFAULT 0;
ALTER TABLE endpoints ADD COLUMN expression_error TEXT NOT NULL DEFAULT '';
ALTER TABLE endpoints ADD COLUMN expression_digest INTEGER NOT NULL DEFAULT 0;
DROP INDEX endpoints_failing;
CREATE INDEX endpoints_failing ON endpoints (namespace, tenant) WHERE failure_count + expression_failing_since > 0 AND deleted = 0;

-- The successes of an endpoint that exists already are counted from its history when it next fails.
ALTER TABLE endpoints ADD COLUMN successes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE endpoints ADD COLUMN successes_uncounted INTEGER NOT NULL DEFAULT 1;
ALTER TABLE endpoints ADD COLUMN slowed_since INTEGER NOT NULL DEFAULT 0;
ALTER TABLE endpoints ADD COLUMN next_attempt_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE endpoints ADD COLUMN probed INTEGER NOT NULL DEFAULT 0;

CREATE TABLE fields (
    namespace       TEXT NOT NULL,
    field           TEXT NOT NULL,
    internal        INTEGER NOT NULL,
    type_uid        TEXT NOT NULL,
    type_created_at INTEGER NOT NULL,
    type_generation INTEGER NOT NULL,
    PRIMARY KEY (namespace, field)
) WITHOUT ROWID;

-- Retries that were scheduled before this format keep 0, and their due times.
ALTER TABLE pending ADD COLUMN scheduled_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX pending_by_schedule ON pending (scheduled_at) WHERE scheduled_at <> 0;

ALTER TABLE urls ADD COLUMN shape TEXT NOT NULL DEFAULT '';
ALTER TABLE results ADD COLUMN details BLOB NOT NULL DEFAULT x'';
ALTER TABLE failed_attempts ADD COLUMN details BLOB NOT NULL DEFAULT x'';

CREATE TABLE recoveries (
    first_copy INTEGER PRIMARY KEY,
    last_copy  INTEGER NOT NULL,
    recovery   INTEGER NOT NULL,
    endpoint   INTEGER NOT NULL,
    made_at    INTEGER NOT NULL,
    replay     INTEGER NOT NULL,
    reached    INTEGER NOT NULL
);
CREATE INDEX recoveries_by_endpoint ON recoveries (endpoint, recovery);

ALTER TABLE tenants ADD COLUMN contacts TEXT NOT NULL DEFAULT '';
ALTER TABLE tenants ADD COLUMN language TEXT NOT NULL DEFAULT '';

CREATE TABLE mailboxes (
    namespace     TEXT NOT NULL,
    tenant        TEXT NOT NULL,
    latest        INTEGER NOT NULL,
    told_all      INTEGER NOT NULL,
    told          TEXT NOT NULL,
    waiting_since INTEGER NOT NULL,
    due_at        INTEGER NOT NULL,
    refusals      INTEGER NOT NULL,
    PRIMARY KEY (namespace, tenant)
) WITHOUT ROWID;
CREATE INDEX mailboxes_waiting ON mailboxes (due_at) WHERE waiting_since <> 0;

CREATE TABLE mail_news (
    namespace       TEXT NOT NULL,
    endpoint_id     TEXT NOT NULL,
    tenant          TEXT NOT NULL,
    number          INTEGER NOT NULL,
    changes         INTEGER NOT NULL,
    field           TEXT NOT NULL,
    degraded_at     INTEGER NOT NULL,
    disabled_at     INTEGER NOT NULL,
    healthy_at      INTEGER NOT NULL,
    reactivated_at  INTEGER NOT NULL,
    cause           TEXT NOT NULL,
    disabled_reason TEXT NOT NULL,
    PRIMARY KEY (namespace, endpoint_id)
) WITHOUT ROWID;
CREATE INDEX mail_news_by_tenant ON mail_news (namespace, tenant, number);

ALTER TABLE tokens ADD COLUMN signed_in_user TEXT NOT NULL DEFAULT '';

CREATE TABLE sign_ins (
    id             TEXT PRIMARY KEY,
    ticket_hash    BLOB NOT NULL,
    signed_in_user TEXT NOT NULL,
    expires_at     INTEGER NOT NULL
);
CREATE INDEX sign_ins_by_ticket ON sign_ins (ticket_hash);

ALTER TABLE audit ADD COLUMN actor_name TEXT NOT NULL DEFAULT '';

CREATE TABLE recent_acts (
    namespace TEXT NOT NULL,
    action    TEXT NOT NULL,
    subject   TEXT NOT NULL,
    actor     TEXT NOT NULL,
    at        INTEGER NOT NULL,
    PRIMARY KEY (namespace, action, subject, actor)
) WITHOUT ROWID;

ALTER TABLE tenants ADD COLUMN retention INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tenants ADD COLUMN metadata TEXT NOT NULL DEFAULT '';
CREATE INDEX tenants_with_retention ON tenants (namespace, id, retention) WHERE retention <> 0;

CREATE TABLE tenant_trims (
    namespace INTEGER NOT NULL,
    tenant    TEXT NOT NULL,
    trimmed   INTEGER NOT NULL,
    trims     INTEGER NOT NULL,
    PRIMARY KEY (namespace, tenant)
) WITHOUT ROWID;

CREATE TABLE early_trims (
    position   INTEGER PRIMARY KEY,
    created_at INTEGER NOT NULL
);

CREATE TABLE store_keys (
    number  INTEGER PRIMARY KEY,
    id      BLOB NOT NULL,
    file    TEXT NOT NULL,
    active  INTEGER NOT NULL,
    wrapped BLOB NOT NULL
);

CREATE TABLE data_keys (
    id        BLOB PRIMARY KEY,
    namespace INTEGER NOT NULL,
    tenant    INTEGER NOT NULL,
    store_key BLOB NOT NULL,
    epoch     INTEGER NOT NULL,
    retired   INTEGER NOT NULL,
    wrapped   BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX data_keys_by_tenant ON data_keys (namespace, tenant);
