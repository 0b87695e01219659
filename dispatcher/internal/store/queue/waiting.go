package queue

import (
	"cmp"
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Rescheduler brings pending deliveries forward, or cancels them. It works on any replica, whichever holds the lease.
type Rescheduler struct {
	db     *reader.DB
	writer *writer.Writer
}

// Rescheduler returns what changes the queue's deliveries for callers who hold no lease.
func (s *Queue) Rescheduler() *Rescheduler { return &Rescheduler{s.db, s.writer} }

// RetryAll makes an endpoint's retries due now, and returns how many it has moved, even with an error. It passes each
// delivery once, so one that fails again meanwhile keeps its next interval. The error is a Conflict if the endpoint is inactive.
func (s *Rescheduler) RetryAll(ctx context.Context, ep *webhook.Endpoint) (retried int, err error) {
	scope := webhook.Scope{Namespace: ep.Namespace, Tenant: ep.Tenant}
	search := s.db.Search(ctx, scope)
	e, n, err := search.Endpoint(ep.ID)
	if err != nil || e.Number == 0 {
		return 0, database.Unavailable(err)
	}
	for sp, first := n.Span(), true; ; first = false {
		var later, moved []int64
		if err := search.Run(s.db.SQL.RetriesDueAfter(e.Number, sp, s.db.Clock.Now(), writer.TaskRows, &later)); err != nil {
			return retried, database.Unavailable(err)
		}
		err := s.writer.TaskOn(ctx, scope, &ep.EndpointLifecycle, 1+len(later), func(t *writer.Txn, _ *writer.NamespaceRow) (err error) {
			row := t.Endpoint(&ep.EndpointLifecycle)
			if err := t.Admit(row, &ep.EndpointLifecycle); err != nil {
				return err
			}
			moved, err = makeDue(t, row, later, first)
			return err
		})
		if err != nil {
			return retried, err
		}
		retried += len(moved)
		if len(later) < writer.TaskRows {
			return retried, nil
		}
		sp = sp.Above(later[len(later)-1])
	}
}

// makeDue returns the deliveries whose retries it has brought forward. endGap also ends a slowed endpoint's current gap.
func makeDue(t *writer.Txn, row *writer.EndpointRow, positions []int64, endGap bool) (moved []int64, err error) {
	if err := t.Run(t.SQL.MakeDue(positions, t.Now, &moved)); err != nil {
		return nil, err
	}
	before := row.EndpointState
	if endGap {
		row.EndGap(t.Now)
	}
	if len(moved) > 0 || row.EndpointState != before {
		t.Reschedule(row)
	}
	return moved, nil
}

// Retry makes one delivery's retry due now, with the rest of its batch if it is in one. The error is a Conflict unless it is pending.
func (s *Rescheduler) Retry(ctx context.Context, scope webhook.Scope, id string) error {
	return s.onPending(ctx, scope, id, func(t *writer.Txn, row *writer.EndpointRow, ref *reader.DeliveryRef) error {
		positions, batches := []int64{ref.Position()}, map[int64]*webhook.Batch{}
		if err := t.Run(t.SQL.BatchesOf(row.ID, positions, batches)); err != nil {
			return err
		}
		if batch := batches[ref.Position()]; batch != nil {
			positions = batch.Members
		}
		_, err := makeDue(t, row, positions, true)
		return err
	})
}

// Cancel fails a delivery with webhook.MessageCancelled. An attempt in flight is still recorded, and only its success
// changes the result. The error is a Conflict unless the delivery is pending.
func (s *Rescheduler) Cancel(ctx context.Context, scope webhook.Scope, id string) error {
	return s.onPending(ctx, scope, id, func(t *writer.Txn, row *writer.EndpointRow, ref *reader.DeliveryRef) error {
		waiting := schema.NewPending(ref.Entry, ref.Target)
		waiting.Attempts = ref.State.Attempts
		t.Cancel(row, &waiting)
		return nil
	})
}

// onPending runs change under the namespace's lock, if the delivery is pending there.
func (s *Rescheduler) onPending(
	ctx context.Context, scope webhook.Scope, id string, change func(*writer.Txn, *writer.EndpointRow, *reader.DeliveryRef) error,
) error {
	found, err := s.db.Search(ctx, scope).FindDelivery(scope, id)
	if err != nil {
		return database.Unavailable(err)
	}
	if found.Status() != webhook.Pending {
		return notPending(id, found.Status())
	}
	return s.writer.Task(ctx, scope, 2, func(t *writer.Txn, _ *writer.NamespaceRow) error {
		refs, err := t.Log().Refs([]int64{found.Position()})
		if err != nil || len(refs) == 0 || refs[0].Status() == "" {
			return cmp.Or(err, reader.DeliveryNotFound(id))
		}
		rows, err := t.EndpointsByNumber([]int64{refs[0].Target.Endpoint})
		switch {
		case err != nil || len(rows) == 0:
			return cmp.Or(err, reader.DeliveryNotFound(id))
		case refs[0].Status() != webhook.Pending:
			return notPending(id, refs[0].Status())
		case found.Position() <= rows[0].Cutoff:
			// It has failed with its endpoint, and the sweep has yet to say so.
			return notPending(id, webhook.Failed)
		}
		return change(t, rows[0], &refs[0])
	})
}

func notPending(id string, status webhook.Status) error {
	return webhook.Errorf(webhook.Conflict, "delivery %s is not pending: it has %s; to send its event again, redeliver it", id, status)
}
