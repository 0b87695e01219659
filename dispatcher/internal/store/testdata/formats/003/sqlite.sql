BEGIN;
CREATE TABLE attempt_log (
    position INTEGER PRIMARY KEY,
    attempts BLOB NOT NULL
);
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
, actor_name TEXT NOT NULL DEFAULT '');
CREATE TABLE batches (
    last_member  INTEGER PRIMARY KEY,
    first_member INTEGER NOT NULL,
    endpoint     INTEGER NOT NULL,
    size         INTEGER NOT NULL,
    id           TEXT NOT NULL,
    members      BLOB NOT NULL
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
CREATE TABLE early_trims (
    position   INTEGER PRIMARY KEY,
    created_at INTEGER NOT NULL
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
, tenant TEXT NOT NULL DEFAULT '', revision INTEGER NOT NULL DEFAULT 0, url_number INTEGER NOT NULL DEFAULT 0, url_hash INTEGER NOT NULL DEFAULT 0, batch_cap INTEGER NOT NULL DEFAULT 0, batch_cap_settings INTEGER NOT NULL DEFAULT 0, expression_failing_since INTEGER NOT NULL DEFAULT 0, expression_error TEXT NOT NULL DEFAULT '', expression_digest INTEGER NOT NULL DEFAULT 0, successes INTEGER NOT NULL DEFAULT 0, successes_uncounted INTEGER NOT NULL DEFAULT 1, slowed_since INTEGER NOT NULL DEFAULT 0, next_attempt_at INTEGER NOT NULL DEFAULT 0, probed INTEGER NOT NULL DEFAULT 0);
CREATE TABLE entrega_migrations (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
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
CREATE TABLE failed_attempts (
    delivery        INTEGER NOT NULL,
    number          INTEGER NOT NULL,
    started_at      INTEGER NOT NULL,
    duration_ms     INTEGER NOT NULL,
    response_status INTEGER NOT NULL,
    url_number      INTEGER NOT NULL,
    response_body   TEXT NOT NULL,
    error           TEXT NOT NULL, details BLOB NOT NULL DEFAULT x'',
    PRIMARY KEY (delivery, number)
);
CREATE TABLE fields (
    namespace       TEXT NOT NULL,
    field           TEXT NOT NULL,
    internal        INTEGER NOT NULL,
    type_uid        TEXT NOT NULL,
    type_created_at INTEGER NOT NULL,
    type_generation INTEGER NOT NULL,
    PRIMARY KEY (namespace, field)
) WITHOUT ROWID;
CREATE TABLE key_uses (
    namespace    TEXT NOT NULL,
    name         TEXT NOT NULL,
    last_used_at INTEGER NOT NULL,
    PRIMARY KEY (namespace, name)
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
CREATE TABLE namespace_proofs (
    name      TEXT NOT NULL,
    proof     TEXT NOT NULL,
    namespace TEXT NOT NULL,
    bound_at  INTEGER NOT NULL,
    PRIMARY KEY (name, proof)
) WITHOUT ROWID;
CREATE TABLE namespaces (
    number   INTEGER PRIMARY KEY,
    name     TEXT NOT NULL UNIQUE,
    head     INTEGER NOT NULL,
    latest_at  INTEGER NOT NULL,
    trimmed  INTEGER NOT NULL,
    revision INTEGER NOT NULL
, late_trims INTEGER NOT NULL DEFAULT 0, purged INTEGER NOT NULL DEFAULT 0, expanded INTEGER NOT NULL DEFAULT 0, indexed_to INTEGER NOT NULL DEFAULT 0, unconverted INTEGER NOT NULL DEFAULT 0, clock_steps BLOB NOT NULL DEFAULT x'');
CREATE TABLE old_ids (
    id       BLOB PRIMARY KEY,
    position INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE pending (
    position   INTEGER PRIMARY KEY,
    endpoint   INTEGER NOT NULL,
    tenant     INTEGER NOT NULL,
    event      INTEGER NOT NULL,
    due_at     INTEGER NOT NULL,
    attempts   INTEGER NOT NULL,
    size       INTEGER NOT NULL,
    created_at INTEGER NOT NULL
, scheduled_at INTEGER NOT NULL DEFAULT 0);
CREATE TABLE postings (
    term        INTEGER NOT NULL,
    first_entry INTEGER NOT NULL,
    last_entry  INTEGER NOT NULL,
    entries     BLOB NOT NULL,
    PRIMARY KEY (term, first_entry)
) WITHOUT ROWID;
CREATE TABLE recent_acts (
    namespace TEXT NOT NULL,
    action    TEXT NOT NULL,
    subject   TEXT NOT NULL,
    actor     TEXT NOT NULL,
    at        INTEGER NOT NULL,
    PRIMARY KEY (namespace, action, subject, actor)
) WITHOUT ROWID;
CREATE TABLE recoveries (
    first_copy INTEGER PRIMARY KEY,
    last_copy  INTEGER NOT NULL,
    recovery   INTEGER NOT NULL,
    endpoint   INTEGER NOT NULL,
    made_at    INTEGER NOT NULL,
    replay     INTEGER NOT NULL,
    reached    INTEGER NOT NULL
);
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
, details BLOB NOT NULL DEFAULT x'');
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
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
) WITHOUT ROWID;
CREATE TABLE sign_ins (
    id             TEXT PRIMARY KEY,
    ticket_hash    BLOB NOT NULL,
    signed_in_user TEXT NOT NULL,
    expires_at     INTEGER NOT NULL
);
CREATE TABLE store_keys (
    number  INTEGER PRIMARY KEY,
    id      BLOB NOT NULL,
    file    TEXT NOT NULL,
    active  INTEGER NOT NULL,
    wrapped BLOB NOT NULL
);
CREATE TABLE tenant_trims (
    namespace INTEGER NOT NULL,
    tenant    TEXT NOT NULL,
    trimmed   INTEGER NOT NULL,
    trims     INTEGER NOT NULL,
    PRIMARY KEY (namespace, tenant)
) WITHOUT ROWID;
CREATE TABLE tenants (
    namespace TEXT NOT NULL,
    id        TEXT NOT NULL,
    name      TEXT NOT NULL,
    suspended INTEGER NOT NULL, contacts TEXT NOT NULL DEFAULT '', language TEXT NOT NULL DEFAULT '', retention INTEGER NOT NULL DEFAULT 0, metadata TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (namespace, id)
) WITHOUT ROWID;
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
, signed_in_user TEXT NOT NULL DEFAULT '');
CREATE TABLE urls (
    endpoint INTEGER NOT NULL,
    number   INTEGER NOT NULL,
    replaced INTEGER NOT NULL,
    url      TEXT NOT NULL, shape TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (endpoint, number)
) WITHOUT ROWID;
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
CREATE TABLE usage_log (
    position  INTEGER PRIMARY KEY,
    logged_at INTEGER NOT NULL,
    facts     BLOB NOT NULL
);
CREATE INDEX audit_by_endpoint ON audit (namespace, endpoint_id, at);
CREATE INDEX audit_by_tenant ON audit (namespace, tenant, at);
CREATE UNIQUE INDEX audit_by_time ON audit (namespace, at);
CREATE INDEX batches_by_endpoint ON batches (endpoint, last_member, first_member);
CREATE INDEX data_keys_by_tenant ON data_keys (namespace, tenant);
CREATE INDEX endpoints_by_name ON endpoints (name);
CREATE INDEX endpoints_by_revision ON endpoints (revision);
CREATE INDEX endpoints_due ON endpoints (due_at) WHERE due_at > 0;
CREATE INDEX endpoints_failing ON endpoints (namespace, tenant) WHERE failure_count + expression_failing_since > 0 AND deleted = 0;
CREATE INDEX endpoints_held ON endpoints (holder) WHERE holder <> '';
CREATE INDEX endpoints_unswept ON endpoints (number) WHERE swept < cutoff;
CREATE INDEX entries_by_event ON entries (event) WHERE event <> 0;
CREATE INDEX entries_by_key ON entries (key_hash) WHERE key_hash <> 0;
CREATE INDEX entries_missed ON entries (key_hash, event) WHERE key_hash < 0;
CREATE INDEX failed_by_endpoint ON results (endpoint) WHERE endpoint <> 0;
CREATE INDEX failed_by_event ON results (endpoint, event) WHERE event <> 0;
CREATE INDEX failed_by_position ON results (position) WHERE endpoint <> 0;
CREATE INDEX failed_by_tenant ON results (tenant) WHERE tenant <> 0;
CREATE INDEX ledger_by_page ON ledger (namespace, page);
CREATE INDEX ledger_unoffered ON ledger (namespace, page) WHERE offered < at;
CREATE INDEX mail_news_by_tenant ON mail_news (namespace, tenant, number);
CREATE INDEX mailboxes_waiting ON mailboxes (due_at) WHERE waiting_since <> 0;
CREATE INDEX pending_by_due ON pending (endpoint, due_at);
CREATE INDEX pending_by_endpoint ON pending (endpoint);
CREATE INDEX pending_by_schedule ON pending (scheduled_at) WHERE scheduled_at <> 0;
CREATE INDEX pending_by_tenant ON pending (tenant) WHERE tenant <> 0;
CREATE INDEX postings_by_age ON postings (first_entry);
CREATE INDEX recoveries_by_endpoint ON recoveries (endpoint, recovery);
CREATE INDEX revisions_by_tenant ON revisions (namespace, tenant, uid);
CREATE INDEX revisions_deleted ON revisions (deleted_at) WHERE deleted_at <> 0;
CREATE INDEX sign_ins_by_ticket ON sign_ins (ticket_hash);
CREATE INDEX tenants_suspended ON tenants (namespace, id) WHERE suspended <> 0;
CREATE INDEX tenants_with_retention ON tenants (namespace, id, retention) WHERE retention <> 0;
CREATE INDEX tokens_by_expiry ON tokens (expires_at);
CREATE UNIQUE INDEX tokens_by_hash ON tokens (hash);
CREATE INDEX tokens_by_tenant ON tokens (namespace, tenant, id);
CREATE INDEX urls_by_age ON urls (replaced) WHERE replaced <> 0;
INSERT INTO attempt_log VALUES(17592186044422,X'000401');
INSERT INTO attempt_log VALUES(17592186044424,X'000402');
INSERT INTO attempt_log VALUES(17592186044428,X'000B01');
INSERT INTO attempt_log VALUES(17592186044430,X'000B02');
INSERT INTO attempt_log VALUES(17592186044435,X'001201');
INSERT INTO endpoints VALUES(17592186044417,'whe_crm','shop','crm','uid',1785160800000000,0,'',0,3,1785160800012000,1785160860012000,429,'',0,'',0,'ended',17592186044418,0,0,'',17592186044436,2,9153908677056611067,0,0,0,'',0,1,0,0,0,0);
INSERT INTO endpoints VALUES(17592186044437,'whe_acme','shop','acme','uid',1785160801000000,0,'',0,0,0,0,0,'',17592186044441,'Endpoint is inactive.',17592186044441,'ended',17592186044438,0,0,'açme',17592186044444,0,0,0,0,0,'',0,0,0,0,0,0);
INSERT INTO entrega_migrations VALUES(1,0,1,'2026-07-27 14:00:00');
INSERT INTO entrega_migrations VALUES(2,1,1,'2026-07-27 14:00:00');
INSERT INTO entrega_migrations VALUES(3,2,1,'2026-07-27 14:00:00');
INSERT INTO entrega_migrations VALUES(4,3,1,'2026-07-27 14:00:00');
INSERT INTO entries VALUES(17592186044419,1,1785160800000000,0,7747401974918217729,26,'','messages',X'0005666972737410E14D56156BF238EE1053F4124335F483000000000801',X'28B52FFD0000D100007B227A223A312C0D0A202273223A22E282AC5C7530303030227D');
INSERT INTO entries VALUES(17592186044426,1,1785160800000000,0,0,2,'','messages',X'100B6F726465723A38313732330A73C3A36F207061756C6F0000000000000801',X'28B52FFD00001100007B7D');
INSERT INTO entries VALUES(17592186044432,0,1785160860000000,17592186044426,0,2,'','messages',X'010000001E6576745F30314B5948593035523046563642445A414737454556593543351E7768645F30314B594859303552304752575237424D353336365741345946000001',X'');
INSERT INTO entries VALUES(17592186044433,1,1785160860000000,0,0,2,'','messages',X'000000000000000801',X'28B52FFD00001100007B7D');
INSERT INTO entries VALUES(17592186044439,1,1785160860000000,0,0,2,'açme','messages',X'000000000000000815',X'28B52FFD00001100007B7D');
INSERT INTO entries VALUES(17592186044445,0,1785160860000000,17592186044439,0,2,'açme','messages',X'020000001E6576745F30314B594859323042305233574D5430324B364B4D59435756471E7768645F30314B5948593230423043564158533630463335594244565848000015',X'');
INSERT INTO entries VALUES(35184372088833,0,1785160860000000,0,0,2,'','unmatched',X'04000000000000',X'28B52FFD00001100007B7D');
INSERT INTO failed_attempts VALUES(17592186044420,1,1785160800000000,12,500,1,'body','',X'');
INSERT INTO failed_attempts VALUES(17592186044427,1,1785160800000000,12,503,2,'body','',X'');
INSERT INTO failed_attempts VALUES(17592186044427,2,1785160800000000,12,500,2,'body','',X'');
INSERT INTO failed_attempts VALUES(17592186044434,1,1785160860000000,12,429,2,'body','',X'');
INSERT INTO fields VALUES('shop','fraud.flagged',1,'uid',1785160800000000,1);
INSERT INTO ledger VALUES('shop','suspension','globex',1785160860000000,0,0,0,0);
INSERT INTO namespace_proofs VALUES('shop','identity:THEIDENTITYOFTHEFIXTURE','shop',1785160860000000);
INSERT INTO namespace_proofs VALUES('shop','uid:uid','shop',1785160860000000);
INSERT INTO namespaces VALUES(1,'shop',17592186044445,1785160860000000,0,17592186044444,0,0,17592186044445,17592186044445,0,X'');
INSERT INTO namespaces VALUES(2,'bank',35184372088833,1785160860000000,0,35184372088832,0,0,35184372088832,35184372088832,0,X'');
INSERT INTO pending VALUES(17592186044432,17592186044417,0,17592186044426,0,0,2,1785160860000000,0);
INSERT INTO pending VALUES(17592186044434,17592186044417,0,17592186044433,1785160920012000,1,2,1785160860000000,1785160860012000);
INSERT INTO pending VALUES(17592186044445,17592186044437,2263973046809916733,17592186044439,-1,0,2,1785160860000000,0);
INSERT INTO postings VALUES(-9187343239695804285,17592186044426,17592186044426,X'00');
INSERT INTO postings VALUES(-9187343239620467587,17592186044426,17592186044426,X'00');
INSERT INTO postings VALUES(17592186044417,17592186044419,17592186044433,X'00070601');
INSERT INTO postings VALUES(17592186044437,17592186044439,17592186044445,X'0006');
INSERT INTO postings VALUES(2263973046809916733,17592186044439,17592186044445,X'0006');
INSERT INTO postings VALUES(5904069273428652167,17592186044419,17592186044445,X'000706010606');
INSERT INTO recoveries VALUES(17592186044445,17592186044445,17592186044445,17592186044437,1785160860000000,0,17592186044439);
INSERT INTO results VALUES(17592186044420,0,0,0,1785160800000000,1785160800000000,1,2,12,200,1,'body',X'');
INSERT INTO results VALUES(17592186044427,17592186044417,0,17592186044426,1785160800000000,0,2,2,0,0,0,'',X'');
INSERT INTO results VALUES(17592186044440,17592186044437,2263973046809916733,0,1785160860000000,0,2,0,0,0,0,'Endpoint is inactive.',X'');
INSERT INTO settings VALUES('fields',X'4134334A49324A43514934374458484A364C35424B4A51493544');
INSERT INTO settings VALUES('secret',X'74686520736563726574206F662074686520666F726D61742066697874757265');
INSERT INTO settings VALUES('suspensions',X'36475148435144414C5258434D4655355250355A4E534B50504B');
INSERT INTO tenants VALUES('shop','globex','',1,'','',0,'');
INSERT INTO urls VALUES(17592186044417,1,17592186044428,'https://crm.example.com/old','');
INSERT INTO urls VALUES(17592186044417,2,0,'https://crm.example.com/new','');
INSERT INTO usage_days VALUES(1,0,495864,0,'',17592186044436,16384,X'F307031E040101053C0C8B04');
INSERT INTO usage_days VALUES(1,1,495864,0,'',17592186044436,16384,X'F307031E040101053C0C8B04');
INSERT INTO usage_days VALUES(1,2,495864,7990589225390028081,'',17592186044436,16384,X'F307031E040101053C0C8B04');
INSERT INTO usage_log VALUES(17592186044441,1785160860000000,X'020561C3A76D6502087F36349DEEB6DC2102');
INSERT INTO usage_log VALUES(17592186044443,1785160860000000,X'2386A21E0561C3A76D657F36349DEEB6DC2100');
INSERT INTO usage_log VALUES(17592186044445,1785160860000000,X'0E0561C3A76D657F36349DEEB6DC2100');
INSERT INTO usage_log VALUES(35184372088833,1785160860000000,X'0402');
COMMIT;
