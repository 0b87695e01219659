// Package schema is all that knows the current format: its rows, ids, cursors and statements.
//
// Each namespace has a log of entries, which are written once. An entry is an event with the endpoints
// that it goes to, or a copy: a redelivered or recovered delivery. Everything that a namespace commits
// takes a position, and an entry's deliveries have the positions that follow its own.
//
// A delivery gets a result when it ends. Until then it has a pending row, but only from when it has
// failed an attempt or the namespace's expanded mark has passed it; most never get one. Postings, which
// list entries by tenant, field, endpoint and tag, are likewise written behind the indexed mark. What lies
// above a mark is short, and is read from the log.
package schema

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/crypt"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// A position is unique in the whole store: its high bits are the namespace's number and its low
// bits count what that namespace has committed. A namespace is therefore a range of any table's key.
const positionBits = 44

// NamespaceOf returns the number of the namespace that a position belongs to.
func NamespaceOf(position int64) int64 { return position >> positionBits }

func baseOf(position int64) int64 { return NamespaceOf(position) << positionBits }

// Span is the positions above After, up to and including Last.
type Span struct{ After, Last int64 }

// Everything spans all namespaces.
var Everything = Span{0, math.MaxInt64}

// Empty reports whether the span holds no position.
func (s Span) Empty() bool { return s.After >= s.Last }

// Holds reports whether a position is in the span.
func (s Span) Holds(position int64) bool { return position > s.After && position <= s.Last }

// Above is the part of the span that lies above a position.
func (s Span) Above(position int64) Span { return Span{max(s.After, position), s.Last} }

// UpTo is the part of the span that lies at or below a position.
func (s Span) UpTo(position int64) Span { return Span{s.After, min(s.Last, position)} }

// Within is the part of the span that lies in another.
func (s Span) Within(other Span) Span { return s.Above(other.After).UpTo(other.Last) }

// At is the span of one position.
func At(position int64) Span { return Span{position - 1, position} }

// SQL makes the statements for one database.
type SQL struct {
	database.Dialect

	// Keys is nil unless the store is encrypted.
	Keys *crypt.Keys
	// LeavesSealed lets a process without keys move and delete encrypted entries, whose tags, keys and errors it cannot read.
	LeavesSealed bool
}

type (
	// Statement is what the methods of SQL return.
	Statement = database.Statement
	scanner   = database.Scanner
	row       = database.Row
)

// Micros is a time's stored form, in which the zero time is 0.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// FromMicros is the inverse of Micros.
func FromMicros(micros int64) time.Time {
	if micros <= 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// newTable takes columns as names, those of text and bytes followed by a colon and t or b.
func newTable(name, columns string) *database.Table {
	t := &database.Table{Name: name}
	for column := range strings.FieldsSeq(columns) {
		column, kind, _ := strings.Cut(column, ":")
		t.Columns = append(t.Columns, database.Column{Name: column, Type: map[string]database.Type{"t": database.Text, "b": database.Bytes}[kind]})
	}
	return t
}

// replacing makes a row that is inserted into t replace the one with the same first column.
func replacing(t *database.Table) *database.Table {
	t.Replaces = true
	return t
}

// Map returns what convert makes of each value.
func Map[T, U any](values []T, convert func(*T) U) []U {
	converted := make([]U, len(values))
	for i := range values {
		converted[i] = convert(&values[i])
	}
	return converted
}

// collect appends what scan makes of each row.
func collect[T any](into *[]T, scan func(scanner, *T) error) func(scanner) error {
	return func(s scanner) error {
		var value T
		err := scan(s, &value)
		*into = append(*into, value)
		return err
	}
}

func column[T int64 | string](into *[]T) func(scanner) error {
	return collect(into, func(s scanner, value *T) error { return s.Scan(value) })
}

// pairs puts each row's second column into a map, under its first.
func pairs[K comparable, V any](into map[K]V) func(scanner) error {
	return func(s scanner) error {
		var key K
		var value V
		err := s.Scan(&key, &value)
		into[key] = value
		return err
	}
}

func single(into ...any) func(scanner) error {
	return func(s scanner) error { return s.Scan(into...) }
}

// forInts is a statement about the list bound to $1, or none for an empty list.
func (q SQL) forInts(list []int64, sql string, each func(scanner) error) Statement {
	if len(list) == 0 {
		return Statement{}
	}
	return Statement{SQL: sql, Args: row{q.Ints(list)}, Each: each}
}

// conditions builds a WHERE clause with numbered placeholders.
type conditions struct {
	terms []string
	args  row
}

// add appends a term, with %s for its argument's placeholder.
func (c *conditions) add(term string, arg any) {
	c.terms = append(c.terms, fmt.Sprintf(term, c.bind(arg)))
}

func (c *conditions) bind(arg any) string {
	c.args = append(c.args, arg)
	return fmt.Sprintf("$%d", len(c.args))
}

func (c *conditions) within(name string, sp Span) {
	c.add(name+` > %s`, sp.After)
	c.add(name+` <= %s`, sp.Last)
}

func (c *conditions) String() string { return ` WHERE ` + strings.Join(c.terms, ` AND `) }

// Order is the direction in which positions are read.
type Order bool

// The two orders.
const (
	OldestFirst Order = false
	NewestFirst Order = true
)

// From is what is left of a span once a reader has come to the front of part.
func (o Order) From(sp, part Span) Span {
	if o == NewestFirst {
		return sp.UpTo(part.Last)
	}
	return sp.Above(part.After)
}

// Past is what is left of a span once a reader has passed part.
func (o Order) Past(sp, part Span) Span {
	if o == NewestFirst {
		return sp.UpTo(part.After)
	}
	return sp.Above(part.Last)
}

// Through is what a reader has seen of a span once it has passed part.
func (o Order) Through(sp, part Span) Span { return (!o).From(sp, part) }

func (o Order) by(name string) string {
	if o == NewestFirst {
		return ` ORDER BY ` + name + ` DESC`
	}
	return ` ORDER BY ` + name
}

// Tables lists every table that holds data, for copying a store.
func Tables() []*database.Table {
	return []*database.Table{
		settingsTable, namespacesTable, endpointsTable, entriesTable, pendingTable, resultsTable, usageLogTable, usageDaysTable,
		failedAttemptsTable, attemptLogTable, postingsTable, urlsTable, oldIDsTable, batchesTable,
		auditTable, revisionsTable, storeKeysTable, dataKeysTable, recentActsTable, tenantTrimsTable, earlyTrimsTable,
		tenantsTable, tokensTable, signInsTable, keyUsesTable, erasuresTable, mailboxesTable, mailNewsTable,
		proofsTable, ledgerTable, fieldsTable, recoveriesTable,
	}
}

// Count counts a table's rows.
func Count(table *database.Table, into *int64) Statement {
	return Statement{SQL: `SELECT count(*) FROM ` + table.Name, Each: single(into)}
}

// Dump reads all of a table's rows.
func Dump(table *database.Table, each func(scanner) error) Statement {
	return Statement{SQL: `SELECT ` + table.ColumnList() + ` FROM ` + table.Name + ` ORDER BY ` + table.Columns[0].Name, Each: each}
}
