package queue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// ProbeQuery asks for the deliveries that a slowed endpoint tries next.
type ProbeQuery struct {
	EndpointID string
	// After is the endpoint's cut-off.
	After int64
	Now   time.Time
	// Newest takes them from the back of the backlog, newest first.
	Newest bool
	Limit  int
}

// Probes returns the oldest or the newest deliveries that are due, whatever their line. If none is due, it returns the
// retry that falls due first, if there is one.
func (s *Queue) Probes(ctx context.Context, q ProbeQuery) ([]Ticket, error) {
	tickets, err := s.probes(ctx, q)
	return tickets, database.Unavailable(err)
}

func (s *Queue) probes(ctx context.Context, q ProbeQuery) (tickets []Ticket, err error) {
	var e schema.EndpointLog
	if err := s.db.Run(ctx, s.db.SQL.EndpointLog(q.EndpointID, &e)); err != nil || e.Number == 0 {
		return nil, err
	}
	// The log is read first, so that a delivery that gets its pending row meanwhile is in at least one of the reads.
	sp, to := e.Span.Above(q.After), reader.Recipient{Tenant: e.Tenant, Endpoint: e.Number}
	err = s.db.Log(ctx).EachUnexpanded(sp.Above(e.Expanded), to, reader.Waits, func(refs []reader.DeliveryRef) (bool, error) {
		tickets = append(tickets, schema.Map(refs, untriedTicket)...)
		if q.Newest {
			tickets = tickets[max(len(tickets)-q.Limit, 0):]
		}
		return q.Newest || len(tickets) < q.Limit, nil
	})
	if err != nil {
		return nil, err
	}
	order := schema.OldestFirst
	if q.Newest {
		order = schema.NewestFirst
	}
	var due, retry []Ticket
	if err := s.db.Run(ctx, s.db.SQL.TicketsDue(e.Number, sp, q.Now, order, q.Limit, &due)); err != nil {
		return nil, err
	}
	if tickets = append(tickets, due...); len(tickets) == 0 {
		err := s.db.Run(ctx, s.db.SQL.TicketsInLine(e.Number, Retries, sp, 1, &retry))
		return retry, err
	}
	tickets = byPosition(tickets)
	if q.Newest {
		slices.Reverse(tickets)
	}
	return tickets[:min(len(tickets), q.Limit)], nil
}

func untriedTicket(r *reader.DeliveryRef) Ticket {
	return Ticket{Position: r.Position(), Size: r.Entry.Size}
}

// byPosition sorts tickets, and keeps the first of those for one delivery.
func byPosition(tickets []Ticket) []Ticket {
	slices.SortStableFunc(tickets, func(a, b Ticket) int { return cmp.Compare(a.Position, b.Position) })
	return slices.CompactFunc(tickets, func(a, b Ticket) bool { return a.Position == b.Position })
}

// EndGap ends a slowed endpoint's current gap, whichever replica sends for it. It writes nothing for any other endpoint.
func (s *Endpoints) EndGap(ctx context.Context, v webhook.EndpointLifecycle) error {
	state, _, err := s.EndpointState(ctx, v.ID)
	if err != nil || state.SlowedSince.IsZero() {
		return err
	}
	return s.writer.Edit(ctx, &v, func(t *writer.Txn, row *writer.EndpointRow) error {
		row.EndGap(t.Now)
		row.MarkDue()
		return nil
	})
}
