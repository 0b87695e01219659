package outbox

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	table "github.com/entrega-dev/entrega/internal/outbox"
)

const (
	// This reads only the catalogue. Naming the table would fail without USAGE, and if the name has no schema it
	// would fail as if there were no such table.
	checkSchema = `SELECT coalesce(bool_or(has_schema_privilege(n.oid, 'USAGE')), true)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relname = $2::text AND $1::text IN ('', n.nspname::text)`
	// Row security hides rows without an error. All are visible only if a permissive policy for the user's reads
	// is plainly true, and every restrictive one is too.
	checkTable = `SELECT current_setting('transaction_read_only') = 'on',
		has_table_privilege($1::text, 'DELETE') AND has_any_column_privilege($1::text, 'SELECT'),
		NOT row_security_active($1::text) OR (
			SELECT coalesce(bool_or(polpermissive AND passes) AND bool_and(polpermissive OR passes), false)
			FROM pg_policy, LATERAL (SELECT pg_get_expr(polqual, polrelid) = 'true' AS passes) AS test
			WHERE polrelid = $1::text::regclass AND polcmd IN ('r', '*') AND polqual IS NOT NULL
				AND EXISTS (SELECT FROM unnest(polroles) AS r WHERE CASE WHEN r = 0 THEN true ELSE pg_has_role(r, 'USAGE') END))`
)

// checkAccess fails unless the user can see and delete the table's rows, and names the right that is missing.
func checkAccess(ctx context.Context, conn *pgx.Conn, name string) error {
	schema, relation, qualified := strings.Cut(name, ".")
	if !qualified {
		schema, relation = "", name
	}
	var hasUsage, readOnly, hasRights, seesAll bool
	if err := conn.QueryRow(ctx, checkSchema, schema, relation).Scan(&hasUsage); err != nil {
		return err
	}
	if !hasUsage {
		return broker.Refusef(broker.Credentials, "the user needs USAGE on the table's schema")
	}
	switch err := conn.QueryRow(ctx, checkTable, table.Quote(name)).Scan(&readOnly, &hasRights, &seesAll); {
	case err != nil:
		return err
	case readOnly:
		return errReadOnly
	case !hasRights:
		return broker.Refusef(broker.Credentials, "the user needs SELECT and DELETE on the table")
	case !seesAll:
		return broker.Refusef(broker.Credentials,
			"the table's row security can hide rows from the user; give it a policy with USING (true), and no restrictive one")
	}
	return nil
}
