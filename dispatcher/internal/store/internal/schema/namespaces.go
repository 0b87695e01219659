package schema

import (
	"errors"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var namespacesTable = newTable("namespaces", "number name:t head latest_at trimmed late_trims revision purged expanded indexed_to unconverted clock_steps:b")

// Namespace is a namespace's counter row.
type Namespace struct {
	Number int64
	Name   string
	// Head is the latest position, and LatestAt the latest entry's creation time.
	Head, LatestAt int64
	// Trimmed is the highest position of an event that retention has removed. LateTrims counts the
	// times that it has removed one below that, which it had kept at first.
	Trimmed, LateTrims int64
	// Revision grows when an endpoint's row changes, and never passes Head. Purged is the one at which a row was last deleted.
	Revision, Purged int64
	// Every delivery up to Expanded has a pending row or a result. Every entry up to Indexed has its postings.
	Expanded, Indexed int64
	// Unconverted is 0, or the position up to which history may still be in format 1 only.
	Unconverted int64
	// ClockSteps are the positions after which creation times went back. Between two of them they never do.
	ClockSteps []int64
}

// Span holds all that the namespace has committed.
func (n *Namespace) Span() Span { return Span{n.Number << positionBits, n.Head} }

// Take returns the first of count new positions.
func (n *Namespace) Take(count int64) int64 {
	n.Head += count
	return n.Head - count + 1
}

const (
	// ClockTolerance is how far clocks may differ before one of them counts as wrong.
	ClockTolerance = time.Minute
	// maxClockSteps bounds the work of a time filter. Beyond it, time stands still in place of going back.
	maxClockSteps = 16
)

// Stamp returns the creation time of an entry made now, in the milliseconds that users see.
func (n *Namespace) Stamp(now time.Time) time.Time {
	at := now.Truncate(time.Millisecond).UnixMicro()
	if n.LatestAt > at+ClockTolerance.Microseconds() && len(n.ClockSteps) < maxClockSteps {
		n.ClockSteps, n.LatestAt = append(n.ClockSteps[:len(n.ClockSteps):len(n.ClockSteps)], n.Head), at
	}
	n.LatestAt = max(n.LatestAt, at)
	return FromMicros(n.LatestAt)
}

// Runs cuts a span where creation times went back. The oldest part comes first.
func (n *Namespace) Runs(sp Span) []Span {
	var runs []Span
	for _, step := range n.ClockSteps {
		if run := sp.UpTo(step); !run.Empty() {
			runs = append(runs, run)
		}
		sp = sp.Above(step)
	}
	if !sp.Empty() {
		runs = append(runs, sp)
	}
	return runs
}

func (n *Namespace) row() row {
	return row{
		n.Number, n.Name, n.Head, n.LatestAt, n.Trimmed, n.LateTrims, n.Revision, n.Purged, n.Expanded, n.Indexed,
		n.Unconverted, packRising(0, n.ClockSteps),
	}
}

var selectNamespaces = `SELECT ` + namespacesTable.ColumnList() + ` FROM namespaces `

func scanNamespace(s scanner, n *Namespace) error {
	var steps []byte
	scanErr := s.Scan(&n.Number, &n.Name, &n.Head, &n.LatestAt, &n.Trimmed, &n.LateTrims, &n.Revision, &n.Purged, &n.Expanded, &n.Indexed,
		&n.Unconverted, &steps)
	var err error
	n.ClockSteps, err = unpackRising(0, steps)
	return errors.Join(scanErr, err)
}

// AllNamespaces reads every namespace, by number.
func (SQL) AllNamespaces(into *[]Namespace) Statement {
	return Statement{SQL: selectNamespaces + `ORDER BY number`, Each: collect(into, scanNamespace)}
}

// NamespacesBehind reads the namespaces that have positions to expand, or more than unindexed to index.
func (SQL) NamespacesBehind(unindexed int64, into *[]Namespace) Statement {
	return Statement{
		SQL: selectNamespaces + `WHERE head > expanded OR head > indexed_to + $1`, Args: row{unindexed}, Each: collect(into, scanNamespace),
	}
}

// Namespace reads one namespace, and leaves into as it is if there is none.
func (SQL) Namespace(name string, into *Namespace) Statement {
	return Statement{SQL: selectNamespaces + `WHERE name = $1`, Args: row{name}, Each: func(s scanner) error { return scanNamespace(s, into) }}
}

// NamespaceOfEndpoint is Namespace for the one that an endpoint belongs to.
func (SQL) NamespaceOfEndpoint(id string, into *Namespace) Statement {
	return Statement{
		SQL: selectNamespaces + `WHERE name = (SELECT namespace FROM endpoints WHERE id = $1)`, Args: row{id},
		Each: func(s scanner) error { return scanNamespace(s, into) },
	}
}

// Namespaces reads the named ones. With lock it locks them, in the order of their names.
func (q SQL) Namespaces(names []string, lock bool, into *[]Namespace) Statement {
	sql := selectNamespaces + `WHERE name ` + q.In("$1") + ` ORDER BY name `
	if lock {
		sql += q.ForUpdate()
	}
	return Statement{SQL: sql, Args: row{q.Texts(names)}, Each: collect(into, scanNamespace)}
}

// CreateNamespace does nothing if another replica has taken the name or the next number first.
func (SQL) CreateNamespace(name string) Statement {
	return Statement{SQL: `INSERT INTO namespaces (` + namespacesTable.ColumnList() + `)
		SELECT n, $1, n * $2, 0, 0, 0, n * $2, 0, n * $2, n * $2, 0, $3 FROM (SELECT coalesce(max(number), 0) + 1 AS n FROM namespaces) AS free
		WHERE true ON CONFLICT DO NOTHING`, Args: row{name, int64(1) << positionBits, []byte{}}}
}

// SaveNamespace writes a row that the transaction has locked.
func (SQL) SaveNamespace(n *Namespace) Statement {
	return Statement{SQL: `UPDATE namespaces SET head = $3, latest_at = $4, trimmed = $5, late_trims = $6, revision = $7, purged = $8,
		expanded = $9, indexed_to = $10, unconverted = $11, clock_steps = $12 WHERE number = $1 AND name = $2`, Args: n.row()}
}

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
	{mailboxesTable, "tenant"}, {mailNewsTable, "endpoint_id"}, {recentActsTable, "action, subject, actor"},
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
