BEGIN TRANSACTION;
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
INSERT INTO "attempts" VALUES(17592186044421,17592186044419,1,1,1785160800000000,12,500,'body','');
INSERT INTO "attempts" VALUES(17592186044422,17592186044419,2,0,1785160800000000,12,200,'body','');
INSERT INTO "attempts" VALUES(17592186044425,17592186044424,1,1,1785160800000000,12,503,'body','');
INSERT INTO "attempts" VALUES(17592186044426,17592186044424,2,1,1785160800000000,12,500,'body','');
INSERT INTO "attempts" VALUES(17592186044430,17592186044429,1,1,1785160860000000,12,429,'body','');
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
INSERT INTO "deliveries" VALUES(17592186044419,'whd_01KYHY05R0DAC9YF6QB4FSASMZ',17592186044417,17592186044418,'messages','',26,0,'',1785160800000000,0,'succeeded','',0,2,17592186044422,1785160800000000);
INSERT INTO "deliveries" VALUES(17592186044424,'whd_01KYHY05R0DAC9YF6QB83Q4J9S',17592186044423,17592186044418,'messages','',2,0,'',1785160800000000,0,'failed','',0,2,17592186044426,1785160800000000);
INSERT INTO "deliveries" VALUES(17592186044427,'whd_01KYHY20B05WVTTQ9CQC0ZVEHK',17592186044423,17592186044418,'messages','',2,1,'whd_01KYHY05R0DAC9YF6QB83Q4J9S',1785160860000000,0,'pending','',0,0,0,1785160860000000);
INSERT INTO "deliveries" VALUES(17592186044429,'whd_01KYHY20B05WVTTQ9CQH1KXJHQ',17592186044428,17592186044418,'messages','',2,0,'',1785160860000000,0,'pending','',1785160920012000,1,17592186044430,1785160860000000);
INSERT INTO "deliveries" VALUES(17592186044433,'whd_01KYHY20B05WVTTQ9CQNF4DY4W',17592186044431,17592186044432,'messages','açme',2,0,'',1785160860000000,0,'failed','Endpoint is inactive.',0,0,0,1785160860000000);
INSERT INTO "deliveries" VALUES(17592186044435,'whd_01KYHY20B05WVTTQ9CQQFHV5BA',17592186044431,17592186044432,'messages','açme',2,2,'whd_01KYHY20B05WVTTQ9CQNF4DY4W',1785160860000000,0,'pending','',-1,0,0,1785160860000000);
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
INSERT INTO "endpoints" VALUES(17592186044418,'whe_crm','shop','crm','uid',1785160800000000,0,'',0,3,1785160800012000,1785160860012000,429,'',0,'',0,'2N43WKN7LIS6IA4VX3A4XP23Y7',17592186044420,0,0);
INSERT INTO "endpoints" VALUES(17592186044432,'whe_acme','shop','acme','uid',1785160801000000,0,'',0,0,0,0,0,'',17592186044434,'Endpoint is inactive.',17592186044434,'2N43WKN7LIS6IA4VX3A4XP23Y7',17592186044434,0,0);
CREATE TABLE entrega_migrations (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO "entrega_migrations" VALUES(1,0,1,'2026-12-25 20:28:39');
INSERT INTO "entrega_migrations" VALUES(2,1,1,'2026-12-25 20:28:39');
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
INSERT INTO "events" VALUES(17592186044417,'evt_01KYHY05R0DAC9YF6QB2XGY5D6','messages','',1785160800000000,'first','',X'7B227A223A312C0D0A202273223A22E282AC5C7530303030227D');
INSERT INTO "events" VALUES(17592186044423,'evt_01KYHY05R0DAC9YF6QB7MXMT76','messages','',1785160800000000,'','',X'7B7D');
INSERT INTO "events" VALUES(17592186044428,'evt_01KYHY20B05WVTTQ9CQD5FCAV4','messages','',1785160860000000,'','',X'7B7D');
INSERT INTO "events" VALUES(17592186044431,'evt_01KYHY20B05WVTTQ9CQJCP9MTH','messages','açme',1785160860000000,'','',X'7B7D');
INSERT INTO "events" VALUES(35184372088833,'evt_01KYHY20B05WVTTQ9CQS7WFR96','unmatched','',1785160860000000,'','',X'7B7D');
CREATE TABLE namespaces (
    number   INTEGER PRIMARY KEY,
    name     TEXT NOT NULL UNIQUE,
    head     INTEGER NOT NULL,
    head_at  INTEGER NOT NULL,
    trimmed  INTEGER NOT NULL,
    revision INTEGER NOT NULL
);
INSERT INTO "namespaces" VALUES(1,'shop',17592186044435,1785160860000000,0,4587174593670378630);
INSERT INTO "namespaces" VALUES(2,'bank',35184372088833,1785160860000000,0,0);
CREATE INDEX endpoints_by_name ON endpoints (name);
CREATE INDEX endpoints_due ON endpoints (due_at) WHERE due_at > 0;
CREATE UNIQUE INDEX events_by_id ON events (id);
CREATE INDEX events_by_field ON events (field);
CREATE INDEX events_by_tenant ON events (tenant) WHERE tenant <> '';
CREATE INDEX events_by_key ON events (idempotency_key, tenant) WHERE idempotency_key <> '';
CREATE UNIQUE INDEX deliveries_by_id ON deliveries (id);
CREATE INDEX deliveries_by_event ON deliveries (event, endpoint);
CREATE INDEX deliveries_by_endpoint ON deliveries (endpoint);
CREATE INDEX deliveries_by_field ON deliveries (field);
CREATE INDEX deliveries_by_tenant ON deliveries (tenant) WHERE tenant <> '';
CREATE INDEX deliveries_by_status ON deliveries (status);
CREATE INDEX deliveries_waiting ON deliveries (endpoint, due_at) WHERE status = 'pending';
CREATE INDEX deliveries_failed ON deliveries (endpoint) WHERE status = 'failed';
CREATE INDEX deliveries_failed_events ON deliveries (endpoint, event) WHERE status = 'failed';
CREATE INDEX attempts_failed ON attempts (delivery) WHERE failed = 1;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('entrega_migrations',2);
COMMIT;
