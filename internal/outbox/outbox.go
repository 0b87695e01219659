// Package outbox defines the table in a product's database from which an EventSource publishes.
package outbox

import (
	"errors"
	"regexp"
	"strings"
)

const (
	// DefaultTable is the table of a URL that names none.
	DefaultTable = "entrega_outbox"
	// Channel is notified of each statement that adds rows to an outbox whose reader sleeps.
	Channel = "entrega_outbox"
	// SleepLock and the table's OID are the keys of the advisory lock that a sleeping reader holds. It spells "entr".
	SleepLock = "1701737586"
)

// The name of the trigger's function adds to the table's, and PostgreSQL cuts a name at 63 bytes.
var tableName = regexp.MustCompile(`^([a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,55}$`)

// CheckTable refuses a name that would mean one thing in quotes and another without.
func CheckTable(name string) error {
	if !tableName.MatchString(name) {
		return errors.New("must be up to 56 lower-case letters, digits and underscores, after a schema and a dot if need be")
	}
	return nil
}

// Quote returns a name that CheckTable has passed as SQL, so that it may be a keyword too.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, ".", `"."`) + `"` }

// Schema returns the statements that create an outbox. They may be run again.
func Schema(table string) string {
	return strings.NewReplacer("{table}", Quote(table), "{function}", Quote(table+"_notify"), "{channel}", Channel, "{lock}", SleepLock).Replace(schema)
}

const schema = `-- Entrega's role needs SELECT and DELETE on this table, and USAGE on its schema.
-- No constraint judges an event, so a bad one never fails your transaction.
CREATE TABLE IF NOT EXISTS {table} (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id       uuid NOT NULL DEFAULT gen_random_uuid(),
    field    text,
    tenant   text,
    payload  text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

-- This wakes Entrega at a commit. Without it, Entrega looks once a second. Commits that notify take
-- turns, so it does that only while Entrega sleeps, which it shows by holding this lock. Entrega never
-- takes the lock on a server that allows PREPARE TRANSACTION, which cannot follow a NOTIFY.
CREATE OR REPLACE FUNCTION {function}() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock_shared({lock}, TG_RELID::int) THEN
        NOTIFY {channel};
    END IF;
    RETURN NULL;
END
$$;

DROP TRIGGER IF EXISTS entrega_notify ON {table};
CREATE TRIGGER entrega_notify AFTER INSERT ON {table}
FOR EACH STATEMENT EXECUTE FUNCTION {function}();
`
