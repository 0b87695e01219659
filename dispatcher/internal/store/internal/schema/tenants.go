package schema

import (
	"crypto/rand"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var tenantsTable = newTable("tenants", "namespace:t id:t name:t suspended")

const selectTenants = `SELECT id, name, suspended, coalesce((SELECT offboard FROM erasures AS e
	WHERE e.namespace = t.namespace AND e.tenant = t.id AND e.event = 0 AND e.finished_at = 0), 0) FROM tenants AS t `

func scanTenant(s scanner, t *webhook.Tenant) error {
	var suspended, offboarding int64
	err := s.Scan(&t.ID, &t.Name, &suspended, &offboarding)
	t.Suspended, t.Offboarding = suspended != 0, offboarding != 0
	return err
}

// Tenant reads one tenant, and leaves into as it is if nothing has been said of it.
func (SQL) Tenant(of webhook.Scope, into *webhook.Tenant) Statement {
	return Statement{
		SQL: selectTenants + `WHERE namespace = $1 AND id = $2`, Args: row{of.Namespace, of.Tenant},
		Each: func(s scanner) error { return scanTenant(s, into) },
	}
}

// Tenants reads, by id, up to limit of a namespace's tenants whose ids sort after one.
func (SQL) Tenants(namespace, after string, limit int, into *[]webhook.Tenant) Statement {
	return Statement{
		SQL:  selectTenants + `WHERE namespace = $1 AND id > $2 ORDER BY id LIMIT $3`,
		Args: row{namespace, after, int64(limit)}, Each: collect(into, scanTenant),
	}
}

const insertTenant = `INSERT INTO tenants (namespace, id, name, suspended) VALUES ($1, $2, $3, $4) ON CONFLICT (namespace, id) `

// ListTenant gives a tenant a row, unless it has one.
func (SQL) ListTenant(of webhook.Scope) Statement {
	return Statement{SQL: insertTenant + `DO NOTHING`, Args: row{of.Namespace, of.Tenant, "", int64(0)}}
}

// SaveTenant writes a tenant's row. A change of its suspension needs MarkSuspensions too.
func (SQL) SaveTenant(namespace string, t *webhook.Tenant) Statement {
	return Statement{
		SQL: insertTenant + `DO UPDATE SET name = excluded.name, suspended = excluded.suspended`, Args: row{namespace, t.ID, t.Name, flag(t.Suspended)},
	}
}

// MarkSuspensions tells the replicas to read the suspended tenants again. The mark is random, since a
// counter could come round to the same value after a failover has lost commits.
func (SQL) MarkSuspensions() Statement {
	return Statement{
		SQL:  `INSERT INTO settings (name, value) VALUES ('suspensions', $1) ON CONFLICT (name) DO UPDATE SET value = excluded.value`,
		Args: row{[]byte(rand.Text())},
	}
}

// SuspensionsMark reads the mark, and leaves into as it is if no tenant was ever suspended.
func (SQL) SuspensionsMark(into *[]byte) Statement {
	return Statement{SQL: `SELECT value FROM settings WHERE name = 'suspensions'`, Each: single(into)}
}

// SuspendedTenants reads those of every namespace.
func (SQL) SuspendedTenants(into *[]webhook.Scope) Statement {
	return Statement{
		SQL:  `SELECT namespace, id FROM tenants WHERE suspended <> 0`,
		Each: collect(into, func(s scanner, of *webhook.Scope) error { return s.Scan(&of.Namespace, &of.Tenant) }),
	}
}

// DeleteTenancy deletes a namespace's tenants, tokens, erasures, uses of keys and records of fields.
func (q SQL) DeleteTenancy(namespace string) []Statement {
	var statements []Statement
	for _, table := range [...]string{tenantsTable.Name, tokensTable.Name, erasuresTable.Name, keyUsesTable.Name, fieldsTable.Name} {
		statements = append(statements, Statement{SQL: `DELETE FROM ` + table + ` WHERE namespace = $1`, Args: row{namespace}})
	}
	return append(statements, q.MarkSuspensions(), q.MarkFields())
}
