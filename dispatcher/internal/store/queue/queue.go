package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Line is one of the three lines in which an endpoint's pending deliveries wait.
type Line = schema.Line

// The lines, in the order in which they are served.
const (
	Retries   = schema.RetryLine
	Live      = schema.LiveLine
	Recovered = schema.RecoveredLine
	// InOrder is all three merged by position, for an ordered endpoint.
	InOrder = schema.AllLines
)

// Ticket is a pending delivery's place in its line.
type Ticket struct {
	Position int64
	// DueAt is zero for a first attempt.
	DueAt time.Time
	Size  int
}

// readEndpoint returns an endpoint, whose Number is 0 if the store has never been told of it, and its namespace.
func (s *Store) readEndpoint(ctx context.Context, q database.Querier, id string) (schema.Endpoint, schema.Namespace, error) {
	var n schema.Namespace
	var rows []schema.Endpoint
	err := q.Run(ctx, s.sql.NamespaceOfEndpoint(id, &n), s.sql.EndpointsByID([]string{id}, &rows))
	if len(rows) == 0 {
		return schema.Endpoint{}, schema.Namespace{}, err
	}
	return rows[0], n, err
}

// Waiting returns the front of a line, from the positions above after.
func (s *Store) Waiting(ctx context.Context, endpointID string, line Line, after int64, limit int) ([]Ticket, error) {
	e, n, err := s.readEndpoint(ctx, s.own, endpointID)
	if err != nil || e.Number == 0 {
		return nil, unavailable(err)
	}
	// Both reads end at one head, so neither shows a later commit than the other.
	sp := n.Span().Above(after)
	var rows []schema.Pending
	read := s.sql.PendingInLine(e.Number, line, sp, limit, &rows)
	if err := s.own.Run(ctx, read); err != nil {
		return nil, unavailable(err)
	}
	var tickets []Ticket
	if tail := sp.Above(n.Expanded); (line == Live || line == InOrder) && !tail.Empty() && (len(rows) < limit || rows[limit-1].Position > n.Expanded) {
		err := s.eachUnexpanded(ctx, s.own, tail, e.Tenant, waitsFor(e.Number), func(refs []deliveryRef) (bool, error) {
			for i := range refs {
				tickets = append(tickets, Ticket{Position: refs[i].position(), Size: refs[i].entry.Size})
			}
			return len(tickets) < limit, nil
		})
		// What has got its pending row meanwhile is in neither of the reads so far.
		if rows = nil; err == nil {
			err = s.own.Run(ctx, read)
		}
		if err != nil {
			return nil, unavailable(err)
		}
	}
	for i := range rows {
		tickets = slices.Insert(tickets, i, Ticket{Position: rows[i].Position, DueAt: schema.FromMicros(rows[i].DueAt), Size: rows[i].Size})
	}
	if len(tickets) > len(rows) {
		slices.SortStableFunc(tickets, func(a, b Ticket) int { return cmp.Compare(a.Position, b.Position) })
		tickets = slices.CompactFunc(tickets, func(a, b Ticket) bool { return a.Position == b.Position })
	}
	return tickets[:min(len(tickets), limit)], nil
}

func waitsFor(endpoint int64) func(schema.Target) bool {
	return func(t schema.Target) bool { return t.Endpoint == endpoint && t.Error == "" }
}

// Jobs returns, in no particular order, those of the deliveries that may still be sent.
func (s *Store) Jobs(ctx context.Context, positions []int64) ([]webhook.Job, error) {
	refs, err := s.readRefs(ctx, s.own, positions)
	if err != nil {
		return nil, unavailable(err)
	}
	refs = slices.DeleteFunc(refs, func(r deliveryRef) bool { return r.status() != webhook.Pending })
	events := make([]int64, len(refs))
	for i := range refs {
		events[i] = refs[i].entry.EventPosition()
	}
	payloads := make(map[int64][]byte, len(refs))
	endpoints, err := s.readEndpointsOf(ctx, s.own, refs, s.sql.Payloads(events, payloads))
	if err != nil {
		return nil, unavailable(err)
	}
	jobs := make([]webhook.Job, 0, len(refs))
	for i, ref := range refs {
		payload, exists := payloads[events[i]]
		if e := endpoints[ref.target.Endpoint]; !exists || e == nil || ref.position() <= e.Cutoff {
			continue
		}
		job := s.jobOf(ref.entry, payload)
		job.Position, job.DeliveryID = ref.position(), s.codec.DeliveryID(ref.entry, ref.target)
		job.Attempt, job.FilterPending = ref.state.Attempts+1, !ref.passedFilter()
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// readEndpointsOf reads the deliveries' endpoints, by number, and runs more statements in the same round trip.
func (s *Store) readEndpointsOf(ctx context.Context, q database.Querier, refs []deliveryRef, more ...database.Statement) (map[int64]*schema.Endpoint, error) {
	numbers := make([]int64, len(refs))
	for i := range refs {
		numbers[i] = refs[i].target.Endpoint
	}
	slices.Sort(numbers)
	var rows []schema.Endpoint
	err := q.Run(ctx, append(more, s.sql.EndpointsByNumber(slices.Compact(numbers), &rows))...)
	endpoints := make(map[int64]*schema.Endpoint, len(rows))
	for i := range rows {
		endpoints[rows[i].Number] = &rows[i]
	}
	return endpoints, err
}
