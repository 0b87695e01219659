package store

import "strings"

// A position is unique in the whole store: its high bits are the namespace's number and its low
// bits count what that namespace has committed. A namespace is therefore a range of any table's key.
const positionBits = 44

// Values of deliveries.due_at other than the time of a retry.
const (
	dueLive      int64 = 0
	dueRecovered int64 = -1
)

// Values of deliveries.origin.
const (
	originPublished int64 = iota
	originRedelivered
	originRecovered
)

var (
	namespacesTable = &Table{Name: "namespaces", Keys: 1, Columns: []Column{
		{"number", Int}, {"name", Text}, {"head", Int}, {"head_at", Int}, {"trimmed", Int}, {"revision", Int},
	}}
	endpointsTable = &Table{Name: "endpoints", Keys: 1, Columns: []Column{
		{"number", Int}, {"id", Text}, {"namespace", Text}, {"name", Text}, {"uid", Text}, {"activation", Int},
		{"disabled_at", Int}, {"disabled_reason", Text}, {"deleted", Int},
		{"failure_count", Int}, {"failing_since", Int},
		{"last_failure_at", Int}, {"last_failure_status", Int}, {"last_failure_error", Text},
		{"cutoff", Int}, {"cutoff_error", Text}, {"swept", Int},
		{"holder", Text}, {"token", Int}, {"epoch", Int}, {"due_at", Int},
	}}
	eventsTable = &Table{Name: "events", Keys: 1, Columns: []Column{
		{"position", Int}, {"id", Text}, {"field", Text}, {"tenant", Text}, {"created_at", Int},
		{"idempotency_key", Text}, {"trace", Text}, {"payload", Bytes},
	}}
	deliveriesTable = &Table{Name: "deliveries", Keys: 1, Columns: []Column{
		{"position", Int}, {"id", Text}, {"event", Int}, {"endpoint", Int}, {"field", Text}, {"tenant", Text},
		{"size", Int}, {"origin", Int}, {"redelivery_of", Text}, {"created_at", Int}, {"unfiltered", Int},
		{"status", Text}, {"error", Text}, {"due_at", Int}, {"attempt", Int}, {"last_attempt", Int}, {"updated_at", Int},
	}}
	attemptsTable = &Table{Name: "attempts", Keys: 1, Columns: []Column{
		{"position", Int}, {"delivery", Int}, {"number", Int}, {"failed", Int}, {"started_at", Int},
		{"duration_ms", Int}, {"response_status", Int}, {"response_body", Text}, {"error", Text},
	}}

	// outcomeUpdate also matches on the attempts made so far, so an outcome recorded twice counts once.
	outcomeUpdate = &Table{Name: "deliveries", Keys: 2, Columns: []Column{
		{"position", Int}, {"attempt", Int},
		{"status", Text}, {"error", Text}, {"due_at", Int}, {"attempt", Int}, {"last_attempt", Int}, {"updated_at", Int},
	}}

	// accountGuard locks a namespace's row if that is as the writer left it.
	accountGuard = &Table{Name: "namespaces", Keys: 4, Columns: []Column{
		{"number", Int}, {"head", Int}, {"trimmed", Int}, {"revision", Int}, {"head_at", Int},
	}}

	allTables = []*Table{namespacesTable, endpointsTable, eventsTable, deliveriesTable, attemptsTable}
)

// ColumnList returns the names of the columns, separated by commas.
func (t *Table) ColumnList() string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}
