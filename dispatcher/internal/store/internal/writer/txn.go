package writer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Txn is a transaction in progress, as its requests see it. They change rows in memory, and the batch writes
// those changes at the end.
type Txn struct {
	Ctx    context.Context
	Tx     database.Tx
	SQL    schema.SQL
	Now    time.Time
	Holder Holder
	// Changes has the rows to write.
	Changes schema.Changes

	db      *reader.DB
	cache   *rowCache
	inDoubt *inDoubtEndpoints
	// optimistic is true if the transaction does not hold its locks yet, and so must read nothing.
	optimistic bool
	// spaces has the batch's namespaces, sorted by name.
	spaces  []*lockedNamespace
	touched []*EndpointRow
	notices []webhook.Notice
	// news has the changes of state that may be mailed.
	news []webhook.Notice
	// added has the events that the transaction publishes, by position within each namespace.
	added []addedEvent
}

// lockedNamespace is a namespace in one transaction.
type lockedNamespace struct {
	*NamespaceRow

	// seen is the row before the transaction, and found as the lock found it.
	seen, found schema.Namespace
	// revised and published are what peers have done between those two.
	revised   []schema.Endpoint
	published []schema.Entry
	attempts  []schema.LoggedAttempt
	usage     schema.UsageLog
}

func (t *Txn) space(name string) *lockedNamespace {
	i, _ := slices.BinarySearchFunc(t.spaces, name, func(n *lockedNamespace, name string) int { return cmp.Compare(n.Name, name) })
	return t.spaces[i]
}

// Run runs statements and waits for their rows.
func (t *Txn) Run(statements ...database.Statement) error { return t.Tx.Run(t.Ctx, statements...) }

// Send runs statements, perhaps only with a later round trip.
func (t *Txn) Send(statements ...database.Statement) error { return t.Tx.Send(t.Ctx, statements...) }

// Log reads the log within the transaction. It does not see Changes.
func (t *Txn) Log() reader.Log { return t.db.LogOn(t.Ctx, t.Tx) }

// CheckSession refuses to write what was worked out under an earlier session, perhaps on another server.
func (t *Txn) CheckSession(began database.Session) error {
	if began != t.Holder.session {
		return webhook.Errorf(webhook.Unavailable, "the connection to the store was interrupted")
	}
	return nil
}

// AddToLedger records an act in the transaction that does it. position is an erased event's, and 0 otherwise.
func (t *Txn) AddToLedger(namespace string, e webhook.LedgerEntry, position int64) error {
	// A repeated erasure removes the events up to the entry's time, so that time must not precede any stored event.
	e.At = max(schema.Micros(t.Now), t.cache.namespaces[namespace].LatestAt)
	return t.Send(t.SQL.AddToLedger(namespace, e, position))
}

func (t *Txn) fetchEndpoints(q database.Querier, ids map[string]bool) error {
	var rows []schema.Endpoint
	err := q.Run(t.Ctx, t.SQL.EndpointsByID(slices.Collect(maps.Keys(ids)), &rows))
	t.cache.add(rows)
	return err
}

// Endpoint returns the row of an endpoint that the request named, and makes the row if there is none.
// The transaction saves whatever is changed in it.
func (t *Txn) Endpoint(v *webhook.EndpointLifecycle) *EndpointRow {
	n := t.cache.namespaces[v.Namespace]
	row := n.endpoints[v.ID]
	if row == nil {
		row = &EndpointRow{namespace: n}
		n.endpoints[v.ID] = row
	}
	if row.inTxn == nil {
		t.touch(row, v.ID)
		if row.Number == 0 {
			row.Number, row.ID, row.Namespace, row.Name = n.Take(1), v.ID, v.Namespace, v.Name
		}
		t.Holder.consumeDueMark(row)
	}
	return row
}

func (t *Txn) touch(row *EndpointRow, id string) {
	// A failed commit may have stored deliveries, which the lane must read before it takes later ones.
	row.inTxn = &endpointTxnState{before: row.Endpoint, backlog: t.inDoubt.has(id)}
	t.touched = append(t.touched, row)
}

// EndpointsByNumber reads some of the namespace's endpoints, and returns their rows as Endpoint does.
func (t *Txn) EndpointsByNumber(numbers []int64) ([]*EndpointRow, error) {
	var stored []schema.Endpoint
	if err := t.Run(t.SQL.EndpointsByNumber(slices.Compact(slices.Sorted(slices.Values(numbers))), &stored)); err != nil {
		return nil, err
	}
	t.cache.add(stored)
	return schema.Map(stored, func(e *schema.Endpoint) *EndpointRow { return t.Endpoint(&e.EndpointLifecycle) }), nil
}

// InvalidateLaneCaches makes the holders of some endpoints drop the deliveries that they keep in memory. It returns the rows.
func (t *Txn) InvalidateLaneCaches(numbers []int64) ([]*EndpointRow, error) {
	rows, err := t.EndpointsByNumber(numbers)
	for _, row := range rows {
		row.Epoch, row.untried = row.Epoch+1, nil
	}
	return rows, err
}

// Observe applies what Kubernetes shows of an endpoint to its row.
func (t *Txn) Observe(row *EndpointRow, v *webhook.EndpointLifecycle) {
	t.addNotices(row, row.Observe(v, row.namespace.Head))
}

// Adopt replaces a row's lifecycle with the one that a live read has shown.
func (t *Txn) Adopt(row *EndpointRow, live *webhook.EndpointLifecycle) {
	t.addNotices(row, row.Adopt(live, row.namespace.Head))
}

func (t *Txn) addNotices(row *EndpointRow, fields []string) {
	t.addNews(row, fields)
	for _, field := range fields {
		t.notices = append(t.notices, webhook.Notice{Field: field, Endpoint: row.EndpointState})
	}
}

// Admit observes an endpoint, and returns Conflict unless it is active. Call it before AddCopy.
func (t *Txn) Admit(row *EndpointRow, v *webhook.EndpointLifecycle) error {
	t.Observe(row, v)
	switch {
	case v.Deleted || row.refusalFor(v) == webhook.MessageDeleted:
		return webhook.Errorf(webhook.Conflict, "endpoint %s (%s) was deleted", row.Name, row.ID)
	case row.refusalFor(v) != "":
		return webhook.Errorf(webhook.Conflict, "endpoint %s (%s) is inactive; reactivate it first", row.Name, row.ID)
	default:
		return nil
	}
}

// AddCopy makes a new delivery of source's event. original is nil for an event that never had one.
func (t *Txn) AddCopy(
	n *NamespaceRow, row *EndpointRow, source *schema.Entry, origin schema.Origin, original *reader.DeliveryRef, filterPending bool,
) reader.DeliveryRef {
	e := &schema.Entry{
		CreatedAt: n.Stamp(t.Now), Event: source.EventPosition(), EventID: t.db.Codec.EventID(source), Origin: origin,
		Tenant: source.Tenant, Field: source.Field, Size: source.Size, Trace: source.Trace, Internal: source.Internal,
	}
	if original != nil {
		e.RedeliveryOf = t.db.Codec.DeliveryID(original.Entry, original.Target)
	}
	target := schema.Target{Endpoint: row.Number, FilterPending: filterPending}
	e.AddTarget(target)
	t.Holder.findHolder(row)
	e.Position, row.Tenant = n.Take(1), source.Tenant
	if origin == schema.Recovered {
		row.inTxn.recovered = true
	} else {
		row.inTxn.backlog = true
	}
	t.Changes.Entries, t.Changes.Pending = append(t.Changes.Entries, e), append(t.Changes.Pending, schema.NewPending(e, target))
	t.count(row, schema.CopyMade, whenCreated, 0)
	return reader.DeliveryRef{Entry: e, Target: target}
}

// Regroup deletes one stored batch and stores another. Either may be nil.
func (t *Txn) Regroup(row *EndpointRow, ended, formed *webhook.Batch) {
	if ended != nil {
		t.Changes.DeletedBatches = append(t.Changes.DeletedBatches, schema.BatchKey(ended))
	}
	if formed != nil {
		t.Changes.Batches = append(t.Changes.Batches, schema.Batch{Batch: formed, Endpoint: row.Number})
	}
}

// Fail ends pending deliveries without an attempt. The transaction must have read their rows and touched their endpoints.
func (t *Txn) Fail(waiting []schema.Pending, reason string) {
	rows := make(map[int64]*EndpointRow, len(t.touched))
	for _, row := range t.touched {
		rows[row.Number] = row
	}
	for i := range waiting {
		if row := rows[waiting[i].Endpoint]; row != nil {
			t.count(row, schema.DeliveryFailed, t.Now, 0)
		}
		t.Changes.DeletedPending = append(t.Changes.DeletedPending, waiting[i].Position)
		t.Changes.Results = append(t.Changes.Results, waiting[i].Fail(t.Now, reason))
	}
}

// stageEndpoints adds the changed rows to the transaction's changes, under a new revision.
func (t *Txn) stageEndpoints() {
	revised := map[*NamespaceRow]bool{}
	for _, row := range t.touched {
		before := &row.inTxn.before
		if row.Holder != "" && !t.Holder.holds(row) && (row.EndpointLifecycle != before.EndpointLifecycle || row.Epoch != before.Epoch) {
			row.MarkDue()
		}
		if !row.changed() {
			continue
		}
		if n := row.namespace; !revised[n] {
			revised[n], n.Revision = true, n.Take(1)
		}
		row.Revision = row.namespace.Revision
		t.Changes.SaveEndpoint(&row.Endpoint, before)
	}
}

// Everything that usage counts commits together with a fact in the namespace's usage log. The counts therefore
// survive retention and erasure, and cost the writer one short row for a whole commit.

// whenCreated counts a fact in the hour of the entries that the transaction makes.
var whenCreated time.Time

func (t *Txn) count(row *EndpointRow, kind schema.FactKind, at time.Time, value int64) {
	if row.usageKey == 0 {
		row.usageKey = schema.EndpointKey(row.ID)
	}
	t.space(row.Namespace).usage.Add(schema.Fact{Kind: kind, Hour: schema.HourOf(at), Tenant: row.Tenant, Endpoint: row.usageKey, Value: value})
}

// countEvent takes the endpoint of each of the entry's targets.
func (t *Txn) countEvent(n *lockedNamespace, e *schema.Entry, internal bool, rows []*EndpointRow) {
	accepted := schema.Fact{Kind: schema.EventAccepted, Tenant: e.Tenant, Value: int64(e.Size)}
	if internal {
		accepted.Kind = schema.InternalEventAccepted
	}
	n.usage.Add(accepted)
	i := 0
	for target := range e.Targets() {
		t.count(rows[i], schema.DeliveryMade, whenCreated, int64(e.Size))
		if target.Error != "" {
			t.count(rows[i], schema.DeliveryFailed, whenCreated, 0)
		}
		i++
	}
}

// stageUsage adds the facts to the transaction's changes. Nothing may take a position after it.
func (t *Txn) stageUsage() {
	for _, n := range t.spaces {
		t.Changes.UsageLog = append(t.Changes.UsageLog, n.usage.Rows(&n.Namespace, max(n.seen.Head, n.found.Head), t.Now)...)
	}
}
