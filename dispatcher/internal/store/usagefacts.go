package store

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Whatever usage counts commits together with a fact in the namespace's usage log. So the counts depend
// on nothing that retention or erasure removes, and the writer pays one short row for a whole commit.

// whenCreated counts a fact in the hour of the entries that the transaction makes.
var whenCreated time.Time

func (t *txn) count(row *endpointRow, kind schema.FactKind, at time.Time, value int64) {
	if row.usageKey == 0 {
		row.usageKey = schema.EndpointKey(row.ID)
	}
	t.space(row.Namespace).usage.Add(schema.Fact{Kind: kind, Hour: schema.HourOf(at), Tenant: row.Tenant, Endpoint: row.usageKey, Value: value})
}

// countEvent takes the endpoint of each of the entry's targets.
func (t *txn) countEvent(n *lockedNamespace, e *schema.Entry, internal bool, rows []*endpointRow) {
	accepted := schema.Fact{Kind: schema.EventAccepted, Tenant: e.Tenant, Value: int64(e.Size)}
	if internal {
		accepted.Kind = schema.InternalEventAccepted
	}
	n.usage.Add(accepted)
	i := 0
	for target := range e.Targets() {
		if t.count(rows[i], schema.DeliveryMade, whenCreated, int64(e.Size)); target.Error != "" {
			t.count(rows[i], schema.DeliveryFailed, whenCreated, 0)
		}
		i++
	}
}

func (t *txn) countAttempt(row *endpointRow, a *webhook.Attempt) {
	kind := schema.AttemptFailed
	if a.Succeeded() {
		kind = schema.AttemptSucceeded
	}
	t.count(row, kind, t.now, a.Duration.Milliseconds())
}

// countDropped takes back a delivery whose entry the transaction has read.
func (t *txn) countDropped(row *endpointRow, position int64) {
	if ref, _ := findDelivery(t.deliveries.entries, position); ref.entry.Event == 0 {
		t.count(row, schema.DeliveryDropped, ref.entry.CreatedAt, int64(ref.entry.Size))
	} else {
		t.count(row, schema.CopyDropped, ref.entry.CreatedAt, 0)
	}
}

// countFailed counts deliveries whose endpoints the transaction has in hand.
func (t *txn) countFailed(waiting []schema.Pending) {
	rows := make(map[int64]*endpointRow, len(t.touched))
	for _, row := range t.touched {
		rows[row.Number] = row
	}
	for i := range waiting {
		if row := rows[waiting[i].Endpoint]; row != nil {
			t.count(row, schema.DeliveryFailed, t.now, 0)
		}
	}
}

// stageUsage adds the facts to the transaction's changes. Nothing may take a position after it.
func (t *txn) stageUsage() {
	for _, n := range t.spaces {
		t.changes.UsageLog = append(t.changes.UsageLog, n.usage.Rows(&n.Namespace, max(n.seen.Head, n.found.Head), t.now)...)
	}
}
