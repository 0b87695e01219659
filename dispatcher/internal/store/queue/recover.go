package queue

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Recovery asks for one new delivery for each event in a period that an endpoint has not received.
type Recovery struct {
	Endpoint *webhook.Endpoint
	reader.Period
	// IncludeMissed adds the events that match the endpoint now and never had a delivery to it.
	IncludeMissed bool
	// DryRun counts without creating.
	DryRun bool
	Limit  int
	// InTurn, if set, waits until the filter may read a payload of that size, and then calls runFilter. Its error ends the recovery.
	InTurn func(size int, runFilter func()) error
}

// recoveryStep is how many events one transaction copies. Each takes three rows.
const recoveryStep = writer.TaskRows / 2

// recovering is a Recovery under way.
type recovering struct {
	search    *reader.Search
	writer    *writer.Writer
	bookmarks *bookmarks
	Recovery

	scope     webhook.Scope
	namespace schema.Namespace
	// number is the endpoint's.
	number  int64
	created int
	began   time.Time
}

// Recover makes up to Limit deliveries, oldest event first, and reports whether more remain. Each
// batch is checked again under the namespace's lock, so racing calls double nothing. The error is a
// Conflict if the endpoint is inactive, except in a dry run.
//
// A search for missed events also stops when its time is up, and the same call then goes on from there.
func (s *Copier) Recover(ctx context.Context, recovery Recovery) (created int, hasMore bool, err error) {
	ep := recovery.Endpoint
	scope := webhook.Scope{Namespace: ep.Namespace, Tenant: ep.Tenant}
	r := &recovering{search: s.db.Search(ctx, scope), writer: s.writer, bookmarks: &s.bookmarks, Recovery: recovery, scope: scope}
	err = s.writer.Edit(ctx, &ep.EndpointLifecycle, func(t *writer.Txn, row *writer.EndpointRow) error {
		r.number = row.Number
		if r.DryRun {
			return nil
		}
		return t.Admit(row, &ep.EndpointLifecycle)
	})
	if err != nil {
		return 0, false, err
	}
	if r.namespace, err = s.expander.Expand(ctx, r.scope); err != nil {
		return 0, false, database.Unavailable(err)
	}
	spans, err := r.search.SpansIn(&r.namespace, schema.Everything, r.Period)
	if err == nil && len(spans) > 0 {
		err = reader.CheckConverted(&r.namespace, spans[0])
	}
	if err == nil {
		hasMore, err = r.walkSpans(spans)
	}
	return r.created, hasMore, database.Unavailable(err)
}

// walkSpans recovers from the spans, and reports whether the limit or the time has left events out.
func (r *recovering) walkSpans(spans []schema.Span) (hasMore bool, err error) {
	r.began = r.search.DB.Clock.Now()
	key := bookmarkKeyOf(&r.Recovery)
	var mark bookmark
	if r.IncludeMissed {
		mark = r.bookmarks.take(key, r.began)
	}
	r.created = mark.counted
	moved := false
	for _, sp := range spans {
		for sp = sp.Above(mark.after); !sp.Empty(); moved = true {
			if moved && r.IncludeMissed && r.outOfTime() {
				mark = bookmark{after: sp.After, savedAt: r.search.DB.Clock.Now()}
				if r.DryRun {
					mark.counted = r.created
				}
				r.bookmarks.save(key, mark)
				return true, nil
			}
			var events []int64
			if events, sp, err = r.candidates(sp); err != nil {
				return false, err
			}
			if hasMore, err = r.take(events); hasMore || err != nil {
				return hasMore, err
			}
		}
	}
	return false, nil
}

func (r *recovering) outOfTime() bool {
	return r.search.DB.Clock.Now().Sub(r.began) >= reader.SearchTimeout
}

// take recovers those of the events that need it, and reports whether the limit has left one out.
func (r *recovering) take(events []int64) (hasMore bool, err error) {
	if r.DryRun || r.created+len(events) > r.Limit {
		unreceived, err := r.unreceived(r.search.Log, events)
		if err != nil {
			return false, err
		}
		events = nil
		for _, e := range unreceived {
			if hasMore = r.created+len(events) == r.Limit; hasMore {
				break
			}
			events = append(events, e.Event.Position)
		}
	}
	if r.DryRun || len(events) == 0 {
		r.created += len(events)
		return hasMore, nil
	}
	return hasMore, r.copyEvents(events)
}

// unreceived keeps the events that the endpoint may have, and that have no pending or succeeded delivery there.
func (r *recovering) unreceived(log reader.Log, events []int64) ([]reader.EventDeliveries, error) {
	found, err := log.Events(events, func(_ int64, t schema.Target) bool { return t.Endpoint == r.number })
	return slices.DeleteFunc(found, func(e reader.EventDeliveries) bool {
		return reader.Hidden(r.scope, e.Event) || slices.ContainsFunc(e.Deliveries, func(d reader.DeliveryRef) bool { return d.Status() != webhook.Failed })
	}), err
}

// candidates looks at the front of a span. It returns events that may need recovering, and what is left of the span.
func (r *recovering) candidates(sp schema.Span) (events []int64, rest schema.Span, err error) {
	if r.IncludeMissed {
		return r.failedOrMissed(sp)
	}
	err = r.search.Run(r.search.SQL.FailedEvents(r.number, sp, recoveryStep, &events))
	if len(events) == recoveryStep {
		rest = sp.Above(events[recoveryStep-1])
	}
	return events, rest, err
}

func (r *recovering) failedOrMissed(sp schema.Span) (events []int64, rest schema.Span, err error) {
	f := schema.EntryFilter{Tenant: r.Endpoint.Tenant, EventsOnly: true}
	entries, rest, err := r.search.NextEntries(&r.namespace, sp, reader.TermOf(f), f, schema.OldestFirst, recoveryStep)
	if err != nil {
		return nil, rest, err
	}
	var positions []int64
	for i := range entries {
		if sp.Holds(entries[i].Position) && entries[i].Tenant == f.Tenant {
			positions = append(positions, entries[i].Position)
		}
	}
	unreceived, err := r.unreceived(r.search.Log, positions)
	var missed []*schema.Entry
	for _, e := range unreceived {
		if len(e.Deliveries) > 0 {
			events = append(events, e.Event.Position)
		} else if r.Endpoint.Subscribes(e.Event.Field) {
			missed = append(missed, e.Event)
		}
	}
	slices.SortFunc(missed, func(a, b *schema.Entry) int { return cmp.Compare(a.Position, b.Position) })
	for len(missed) > 0 && err == nil {
		var wanted []int64
		wanted, missed, err = r.filterSome(missed)
		events = append(events, wanted...)
		if len(missed) > 0 && r.outOfTime() {
			// The events that the filter has not reached are left for the next call.
			rest = sp.Above(missed[0].Position - 1)
			events = slices.DeleteFunc(events, rest.Holds)
			break
		}
	}
	slices.Sort(events)
	return events, rest, err
}

// filterSome applies the endpoint's filter to as many of the events as fit in memory and in the time that is left,
// and to one at least. It returns the others.
func (r *recovering) filterSome(events []*schema.Entry) (wanted []int64, rest []*schema.Entry, err error) {
	const maxBytes = 1 << 20
	var positions []int64
	for bytes := 0; len(positions) < len(events) && bytes < maxBytes; {
		bytes += events[len(positions)].Size
		positions = append(positions, events[len(positions)].Position)
	}
	if r.Endpoint.Filter == nil {
		return positions, events[len(positions):], nil
	}
	payloads, err := r.search.Payloads(positions)
	if err != nil {
		return nil, nil, err
	}
	for i, e := range events[:len(positions)] {
		if i > 0 && r.outOfTime() {
			return wanted, events[i:], nil
		}
		passed, err := r.passes(e, payloads[e.Position])
		if err != nil {
			return nil, nil, err
		}
		if passed {
			wanted = append(wanted, e.Position)
		}
	}
	return wanted, events[len(positions):], nil
}

func (r *recovering) passes(e *schema.Entry, payload []byte) (passed bool, err error) {
	runFilter := func() {
		match, failure := r.Endpoint.Filter.Match(e.Field, e.Tenant, payload)
		passed = match && failure == nil
	}
	if r.InTurn == nil {
		runFilter()
	} else {
		err = r.InTurn(len(payload), runFilter)
	}
	return passed, err
}

// copyEvents makes a delivery for each of the events that still has none pending or succeeded.
func (r *recovering) copyEvents(events []int64) error {
	ep, made := r.Endpoint, 0
	err := r.writer.TaskOn(r.search.Ctx, r.scope, &ep.EndpointLifecycle, 2*len(events), func(t *writer.Txn, n *writer.NamespaceRow) error {
		row := t.Endpoint(&ep.EndpointLifecycle)
		if err := t.Admit(row, &ep.EndpointLifecycle); err != nil {
			return err
		}
		unreceived, err := r.unreceived(t.Log(), events)
		if err != nil {
			return err
		}
		var failures []int64
		for _, e := range unreceived {
			// A blocked endpoint's filter may not have compiled, so it must still run on a missed event.
			original, filterPending := (*reader.DeliveryRef)(nil), ep.Blocked != ""
			if len(e.Deliveries) > 0 {
				original = &e.Deliveries[len(e.Deliveries)-1]
				filterPending = !slices.ContainsFunc(e.Deliveries, func(d reader.DeliveryRef) bool { return d.PassedFilter() })
			}
			t.AddCopy(n, row, e.Event, schema.Recovered, original, filterPending)
			failures = append(failures, reader.PositionsOf(e.Deliveries)...)
		}
		made = len(unreceived)
		return t.Send(t.SQL.SettleFailures(failures))
	})
	if err == nil {
		r.created += made
	}
	return err
}

const (
	bookmarkLifetime = 5 * time.Minute
	maxBookmarks     = 1024
)

// bookmark is how far a recovery had got when its time ran out.
type bookmark struct {
	// after is the last position that it has dealt with.
	after int64
	// counted is a dry run's count so far.
	counted int
	savedAt time.Time
}

// bookmarkKey has all that decides which events a recovery takes.
type bookmarkKey struct {
	endpointID, events string
	filter             webhook.Filter
	since, until       time.Time
	dryRun             bool
}

func bookmarkKeyOf(r *Recovery) bookmarkKey {
	return bookmarkKey{
		endpointID: r.Endpoint.ID, events: strings.Join(r.Endpoint.Events, "\x00"), filter: r.Endpoint.Filter,
		since: r.Since.UTC(), until: r.Until.UTC(), dryRun: r.DryRun,
	}
}

// bookmarks lets the same call, made again, go on where the last one stopped. An event that a filter rejects leaves
// nothing in the store, so each call would otherwise spend its time on the same events. A lost bookmark only
// repeats work. The zero value is ready, and safe for concurrent use.
type bookmarks struct {
	mu    sync.Mutex
	saved map[bookmarkKey]bookmark
}

// take removes a bookmark. It returns the zero value if there is no recent one.
func (b *bookmarks) take(key bookmarkKey, now time.Time) bookmark {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.saved, func(_ bookmarkKey, mark bookmark) bool { return now.Sub(mark.savedAt).Abs() > bookmarkLifetime })
	mark := b.saved[key]
	delete(b.saved, key)
	return mark
}

func (b *bookmarks) save(key bookmarkKey, mark bookmark) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.saved == nil {
		b.saved = map[bookmarkKey]bookmark{}
	}
	if len(b.saved) >= maxBookmarks {
		delete(b.saved, slices.MinFunc(slices.Collect(maps.Keys(b.saved)), func(x, y bookmarkKey) int {
			return b.saved[x].savedAt.Compare(b.saved[y].savedAt)
		}))
	}
	b.saved[key] = mark
}
