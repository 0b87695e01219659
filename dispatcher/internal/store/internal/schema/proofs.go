package schema

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var proofsTable = newTable("namespace_proofs", "name:t proof:t namespace:t bound_at")

// Proof is something by which a namespace in Kubernetes shows that a history is its own.
type Proof struct {
	Text string
	// History is the namespace's name in the store: its own, or the one under which it has been set aside.
	History string
}

// Proofs reads, oldest first, those of all the namespaces that have had a name.
func (SQL) Proofs(name string, into *[]Proof) Statement {
	return Statement{
		SQL: `SELECT proof, namespace FROM namespace_proofs WHERE name = $1 ORDER BY bound_at, proof`, Args: row{name},
		Each: collect(into, func(s scanner, p *Proof) error { return s.Scan(&p.Text, &p.History) }),
	}
}

// AddProof binds a proof to the history that has the name now, unless it is bound already.
func (SQL) AddProof(name, proof string, at time.Time) Statement {
	return Statement{
		SQL:  `INSERT INTO namespace_proofs (` + proofsTable.ColumnList() + `) VALUES ($1, $2, $1, $3) ON CONFLICT (name, proof) DO NOTHING`,
		Args: row{name, proof, Micros(at)},
	}
}

// tablesByName are those, but for endpoints, whose rows belong to a history by its name. key is the rest of a
// primary key that begins with that name.
var tablesByName = [...]struct {
	*database.Table
	key string
}{
	{proofsTable, ""}, {revisionsTable, ""}, {tokensTable, ""}, {auditTable, "at"}, {tenantsTable, "id"},
	{keyUsesTable, "name"}, {erasuresTable, "tenant, event"}, {ledgerTable, "kind, subject"}, {fieldsTable, "field"},
}

// moveNamedRows gives one history's rows to another. Where both have a row, the one that moves wins.
func moveNamedRows(from, to string) (statements []Statement) {
	for _, t := range tablesByName {
		if t.key != "" {
			statements = append(statements, Statement{
				SQL:  `DELETE FROM ` + t.Name + ` WHERE namespace = $2 AND (` + t.key + `) IN (SELECT ` + t.key + ` FROM ` + t.Name + ` WHERE namespace = $1)`,
				Args: row{from, to},
			})
		}
		statements = append(statements, Statement{SQL: `UPDATE ` + t.Name + ` SET namespace = $2 WHERE namespace = $1`, Args: row{from, to}})
	}
	return statements
}

// RenameNamespace sets a history aside, or brings it back, and changes n to match. The row must be locked. Every
// lease ends. An endpoint's id is the same in each namespace of one name, so it has a suffix while it is set aside.
func (q SQL) RenameNamespace(n *Namespace, name string) []Statement {
	from, suffix := n.Name, webhook.SetAsideName("", n.Number)
	id, due := `id || $5`, `0`
	if !webhook.IsSetAside(name) {
		id, due = `replace(id, $5, '')`, `1 - deleted`
	}
	n.Name, n.Revision = name, n.Take(1)
	n.Purged = n.Revision
	return append(moveNamedRows(from, name),
		Statement{SQL: `UPDATE namespaces SET name = $2 WHERE number = $1`, Args: row{n.Number, name}},
		q.SaveNamespace(n),
		Statement{
			SQL: `UPDATE endpoints SET namespace = $3, id = ` + id + `, holder = '', token = $4, revision = $4, due_at = ` + due + `
				WHERE number > $1 AND number <= $2`,
			Args: row{n.Span().After, n.Head, name, n.Revision, suffix},
		},
		q.MarkSuspensions(), q.MarkFields())
}
