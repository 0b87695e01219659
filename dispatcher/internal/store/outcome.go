package store

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Outcome is an attempt that a lease's holder has made.
type Outcome struct {
	Lease    Lease
	Endpoint *webhook.Endpoint
	// Activation is the store's activation when the attempt began.
	Activation time.Time
	Job        webhook.Job
	Attempt    webhook.Attempt
	// RetryAt is zero if the attempt succeeded or was the last.
	RetryAt time.Time
}

// Record commits an attempt, the counter and the next due time together. Recording it again changes
// nothing. A lease that is no longer held is a Conflict.
func (s *Store) Record(ctx context.Context, o *Outcome) error {
	return s.submit(ctx, &request{namespace: o.Endpoint.Namespace, endpoints: []string{o.Endpoint.ID}, rows: 1, outcome: o})
}

func (t *txn) record(requests []*request) error {
	type entry struct {
		*Outcome

		row       *endpointRow
		position  int64
		exhausted bool
	}
	entries := make([]entry, 0, len(requests))
	updates := make([]Row, 0, len(requests))
	for _, r := range requests {
		o := r.outcome
		row, err := t.endpoint(&o.Endpoint.View)
		if err != nil {
			return err
		}
		if r.err = row.check(o.Lease); r.err != nil {
			continue
		}
		e := entry{Outcome: o, row: row, position: row.namespaceRow.next()}
		status, reason, due := webhook.Failed, "", dueLive
		switch {
		case o.Attempt.Succeeded():
			status = webhook.Succeeded
		case o.RetryAt.IsZero():
			e.exhausted = true
		case o.Job.Position <= row.Cutoff:
			reason = row.CutoffError
		default:
			status, due = webhook.Pending, micros(o.RetryAt)
		}
		number := int64(o.Attempt.Number)
		entries = append(entries, e)
		updates = append(updates, Row{o.Job.Position, number - 1, string(status), reason, due, number, e.position, micros(t.now)})
	}
	matched, err := t.tx.Update(t.ctx, outcomeUpdate, updates)
	if err != nil {
		return err
	}
	for i, e := range entries {
		if !matched[i] {
			continue
		}
		a := e.Attempt
		a.ResponseBody, a.Error = webhook.Excerpt(a.ResponseBody), webhook.Excerpt(a.Error)
		t.attempts = append(t.attempts, Row{
			e.position, e.Job.Position, int64(a.Number), flag(!a.Succeeded()), micros(a.StartedAt),
			a.Duration.Milliseconds(), int64(a.ResponseStatus), a.ResponseBody, a.Error,
		})
		raised := e.row.Count(a, e.Activation, &e.Endpoint.Policy, e.row.namespaceRow.head)
		if webhook.IsOperational(e.Job.Field) {
			continue
		}
		if e.exhausted {
			t.notices = append(t.notices,
				webhook.Notice{Field: webhook.FieldExhausted, Endpoint: e.row.EndpointState, Job: e.Job, Attempt: a})
		}
		t.note(e.row, raised)
	}
	return nil
}

// Reject ends a delivery that its endpoint's postponed filter did not pass. With a reason it
// fails; without one it is removed, as if it had never been made.
func (s *Store) Reject(ctx context.Context, lease Lease, v webhook.View, position int64, reason string) error {
	return s.edit(ctx, &v, func(t *txn, row *endpointRow) error {
		if err := row.check(lease); err != nil {
			return err
		}
		if reason == "" {
			return t.tx.Exec(t.ctx, `DELETE FROM deliveries WHERE position = $1 AND attempt = 0`, position)
		}
		return t.fail([]int64{position}, webhook.Excerpt(reason))
	})
}

// fail ends, without a request, those of the deliveries that are still pending.
func (t *txn) fail(positions []int64, reason string) error {
	return t.tx.Exec(t.ctx, `UPDATE deliveries `+t.dialect.Using("")+` SET status = 'failed', error = $1, due_at = 0, updated_at = $2
		WHERE position `+t.dialect.In("$3")+` AND status = 'pending'`, reason, micros(t.now), t.dialect.Ints(positions))
}
