package reader

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// RowsPerBatch is how many deliveries EachUnexpanded visits at a time.
const RowsPerBatch = 500

// Log reads entries and deliveries through one transaction or one set of connections.
type Log struct {
	Ctx context.Context
	SQL schema.SQL
	q   database.Querier
}

// Run runs statements in one round trip.
func (l Log) Run(statements ...database.Statement) error { return l.q.Run(l.Ctx, statements...) }

// Namespace returns an empty row, whose span holds nothing, for a namespace with no history.
func (l Log) Namespace(name string) (schema.Namespace, error) {
	n := schema.Namespace{Name: name}
	err := l.Run(l.SQL.Namespace(name, &n))
	return n, err
}

// Endpoint returns an endpoint, whose Number is 0 if the store has never been told of it, and its namespace.
func (l Log) Endpoint(id string) (schema.Endpoint, schema.Namespace, error) {
	var n schema.Namespace
	var rows []schema.Endpoint
	err := l.Run(l.SQL.NamespaceOfEndpoint(id, &n), l.SQL.EndpointsByID([]string{id}, &rows))
	if len(rows) == 0 {
		return schema.Endpoint{}, schema.Namespace{}, err
	}
	return rows[0], n, err
}

// EndpointsOf reads the deliveries' endpoints, by number, and runs more statements in the same round trip.
func (l Log) EndpointsOf(refs []DeliveryRef, more ...database.Statement) (map[int64]*schema.Endpoint, error) {
	numbers := schema.Map(refs, func(r *DeliveryRef) int64 { return r.Target.Endpoint })
	slices.Sort(numbers)
	var rows []schema.Endpoint
	err := l.Run(append(more, l.SQL.EndpointsByNumber(slices.Compact(numbers), &rows))...)
	endpoints := make(map[int64]*schema.Endpoint, len(rows))
	for i := range rows {
		endpoints[rows[i].Number] = &rows[i]
	}
	return endpoints, err
}

// Payloads returns, by position, the payloads of those events that exist.
func (l Log) Payloads(positions []int64) (map[int64][]byte, error) {
	payloads := make(map[int64][]byte, len(positions))
	return payloads, l.Run(l.SQL.Payloads(positions, payloads))
}

// DeliveryRef is a delivery as the log has it. Its state is zero until it has been read.
type DeliveryRef struct {
	Entry  *schema.Entry
	Target schema.Target
	State  schema.State
}

// Position identifies the delivery in the log.
func (r *DeliveryRef) Position() int64 { return r.Entry.Position + r.Target.Offset }

// Status is empty for a delivery that its filter has dropped.
func (r *DeliveryRef) Status() webhook.Status {
	switch {
	case r.State.Status == schema.Succeeded:
		return webhook.Succeeded
	case r.State.Status == schema.Dropped:
		return ""
	case r.State.Status == schema.Failed || r.State.Status == schema.Cancelled || r.Target.Error != "":
		return webhook.Failed
	default:
		return webhook.Pending
	}
}

// PassedFilter reports whether the endpoint's filter is known to have wanted the event.
func (r *DeliveryRef) PassedFilter() bool { return !r.Target.FilterPending || r.State.Attempts > 0 }

// PositionsOf returns the positions of deliveries, in the same order.
func PositionsOf(refs []DeliveryRef) []int64 {
	return schema.Map(refs, func(r *DeliveryRef) int64 { return r.Position() })
}

// SortEntries sorts entries by position.
func SortEntries(entries []schema.Entry) {
	slices.SortFunc(entries, func(a, b schema.Entry) int { return cmp.Compare(a.Position, b.Position) })
}

// DeliveryAt finds the delivery with a position in entries that are sorted.
func DeliveryAt(entries []schema.Entry, position int64) (DeliveryRef, bool) {
	i, _ := slices.BinarySearchFunc(entries, position+1, func(e schema.Entry, above int64) int { return cmp.Compare(e.Position, above) })
	if i > 0 && entries[i-1].Last() >= position {
		if target, found := entries[i-1].TargetAt(position); found {
			return DeliveryRef{Entry: &entries[i-1], Target: target}, true
		}
	}
	return DeliveryRef{}, false
}

// Refs returns, in the order given and with their states, those of the deliveries that exist.
func (l Log) Refs(positions []int64) ([]DeliveryRef, error) {
	var entries []schema.Entry
	states := make(map[int64]schema.State, len(positions))
	if err := l.Run(l.SQL.States(positions, states), l.SQL.EntriesNear(positions, &entries)); err != nil {
		return nil, err
	}
	refs := make([]DeliveryRef, 0, len(positions))
	for _, position := range positions {
		if ref, exists := DeliveryAt(entries, position); exists {
			ref.State = states[position]
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

// ReadStates fills in the states of deliveries.
func (l Log) ReadStates(refs []DeliveryRef) error {
	states := make(map[int64]schema.State, len(refs))
	err := l.Run(l.SQL.States(PositionsOf(refs), states))
	for i := range refs {
		refs[i].State = states[refs[i].Position()]
	}
	return err
}

// EventDeliveries is an event with some of its deliveries, copies included, by position.
type EventDeliveries struct {
	Event      *schema.Entry
	Deliveries []DeliveryRef
}

// Events returns, by position, those of the events that exist, each with the deliveries that keep
// accepts and that have not been dropped.
func (l Log) Events(positions []int64, keep func(event int64, target schema.Target) bool) ([]EventDeliveries, error) {
	var events, copies []schema.Entry
	err := l.Run(l.SQL.EntriesAt(positions, schema.EntryFilter{EventsOnly: true}, schema.OldestFirst, &events), l.SQL.CopiesOf(positions, &copies))
	if err != nil {
		return nil, err
	}
	var refs []DeliveryRef
	for _, entries := range [][]schema.Entry{events, copies} {
		for i := range entries {
			for target := range entries[i].Targets() {
				if keep(entries[i].EventPosition(), target) {
					refs = append(refs, DeliveryRef{Entry: &entries[i], Target: target})
				}
			}
		}
	}
	if err := l.ReadStates(refs); err != nil {
		return nil, err
	}
	byEvent := map[int64][]DeliveryRef{}
	for _, ref := range refs {
		if ref.Status() != "" {
			byEvent[ref.Entry.EventPosition()] = append(byEvent[ref.Entry.EventPosition()], ref)
		}
	}
	found := make([]EventDeliveries, len(events))
	for i := range events {
		found[i] = EventDeliveries{&events[i], byEvent[events[i].Position]}
	}
	return found, nil
}

// Recipient selects the deliveries of a tenant, or those to the endpoint with a number and that tenant. Zero fields do not filter.
type Recipient struct {
	Tenant   string
	Endpoint int64
}

func (r Recipient) targetsIn(e *schema.Entry) iter.Seq[schema.Target] {
	if r.Endpoint == 0 {
		return e.Targets()
	}
	return func(yield func(schema.Target) bool) {
		if target, found := e.TargetTo(r.Endpoint); found {
			yield(target)
		}
	}
}

// Waits is true of a delivery that has not failed from the start.
func Waits(t schema.Target) bool { return t.Error == "" }

// EachUnexpanded calls visit, oldest first and some at a time, for a recipient's deliveries in a span that keep
// accepts and that have neither a result nor a pending row. It stops when visit returns false.
func (l Log) EachUnexpanded(sp schema.Span, to Recipient, keep func(schema.Target) bool, visit func([]DeliveryRef) (bool, error)) error {
	f := schema.EntryFilter{Tenant: to.Tenant, Unfinished: true}
	if to.Tenant == "" {
		// A tenant leaves out most entries, and at less cost.
		f.MayGoTo = to.Endpoint
	}
	const entriesPerRead = 256
	var refs []DeliveryRef
	var yielder fair.Yielder
	flush := func() (bool, error) {
		if err := l.ReadStates(refs); err != nil {
			return false, err
		}
		bare := slices.DeleteFunc(refs, func(r DeliveryRef) bool { return r.State != schema.State{} })
		refs = nil
		if len(bare) == 0 {
			return true, nil
		}
		return visit(bare)
	}
	for !sp.Empty() {
		var entries []schema.Entry
		err := l.Run(l.SQL.EntriesIn(sp, f, schema.OldestFirst, entriesPerRead, &entries))
		if err != nil {
			return err
		}
		for i := range entries {
			yielder.Did(int(entries[i].Width) / 16)
			for target := range to.targetsIn(&entries[i]) {
				if sp.Holds(entries[i].Position+target.Offset) && keep(target) {
					refs = append(refs, DeliveryRef{Entry: &entries[i], Target: target})
				}
				if len(refs) < RowsPerBatch {
					continue
				}
				if more, err := flush(); !more || err != nil {
					return err
				}
			}
		}
		if more, err := flush(); !more || err != nil || len(entries) < entriesPerRead {
			return err
		}
		sp.After = entries[entriesPerRead-1].Last()
	}
	return nil
}

// Delivery returns the delivery without its attempt and its error.
func (r *DeliveryRef) Delivery(codec *schema.Codec, e *schema.Endpoint) webhook.Delivery {
	return webhook.Delivery{
		ID: codec.DeliveryID(r.Entry, r.Target), Namespace: e.Namespace, EndpointID: e.ID, EndpointName: e.Name,
		EventID: codec.EventID(r.Entry), Field: r.Entry.Field, Tenant: r.Entry.Tenant, Status: r.Status(),
		NextRetryAt: schema.FromMicros(r.State.DueAt), RedeliveryOf: r.Entry.RedeliveryOf, CreatedAt: r.Entry.CreatedAt,
	}
}

// JobOf returns what an entry's jobs have in common.
func JobOf(codec *schema.Codec, e *schema.Entry, payload []byte) webhook.Job {
	return webhook.Job{
		EventID: codec.EventID(e), Field: e.Field, Tenant: e.Tenant, Payload: payload, Trace: e.Trace, CreatedAt: e.CreatedAt, Attempt: 1,
		EventPosition: e.EventPosition(), StoredSize: e.Size,
	}
}
