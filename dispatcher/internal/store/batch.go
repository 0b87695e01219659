package store

import (
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Regrouping is what a lease's holder decides of some deliveries before it sends them as a batch.
type Regrouping struct {
	// Ended is a stored batch that will not be sent as it is, and Formed the one to store. Either may be nil.
	Ended, Formed *webhook.Batch
	Rejected      []Rejection
}

// Rejection ends a delivery as Reject does.
type Rejection struct {
	Position int64
	Reason   string
}

// Regroup commits all of a regrouping together. Committing it again changes nothing.
func (s *Store) Regroup(ctx context.Context, lease Lease, ep *webhook.Endpoint, g Regrouping) error {
	r := &report{lease: lease, ended: g.Ended, formed: g.Formed}
	for _, rejection := range g.Rejected {
		r.verdicts = append(r.verdicts, verdict{position: rejection.Position, reason: webhook.Excerpt(rejection.Reason)})
	}
	return s.submitFor(ctx, &ep.EndpointLifecycle, ep.Tenant, work{report: r})
}

// Split replaces a batch that was refused for its size.
type Split struct {
	Refused *webhook.Batch
	Halves  [2]*webhook.Batch
	Cap     webhook.BatchCap
}

// SplitBatch commits the halves and the endpoint's cap together. Committing them again changes nothing.
func (s *Store) SplitBatch(ctx context.Context, lease Lease, v webhook.EndpointLifecycle, split Split) error {
	return s.edit(ctx, &v, func(t *txn, row *endpointRow) error {
		if err := t.checkLease(row, lease); err != nil {
			return err
		}
		t.regroup(row, &report{ended: split.Refused, formed: split.Halves[0]})
		t.regroup(row, &report{formed: split.Halves[1]})
		row.BatchCap = row.BatchCap.Tightened(split.Cap)
		return nil
	})
}

// RecordBatch is Record for the members of a batch, which share a lease and an endpoint. The counter moves once.
func (s *Store) RecordBatch(ctx context.Context, batch *webhook.Batch, members []Outcome) error {
	r := &report{lease: members[0].Lease, verdicts: make([]verdict, len(members)), ended: batch}
	for i := range members {
		if r.verdicts[i] = (verdict{position: members[i].Job.Position, outcome: &members[i]}); !members[i].RetryAt.IsZero() {
			r.ended = nil
		}
	}
	return s.submitFor(ctx, &members[0].Endpoint.EndpointLifecycle, members[0].Job.Tenant, work{report: r})
}

// Batches returns the stored batch of each of an endpoint's deliveries that has one.
func (s *Store) Batches(ctx context.Context, endpointID string, positions []int64) (map[int64]*webhook.Batch, error) {
	batches := map[int64]*webhook.Batch{}
	if len(positions) == 0 {
		return batches, nil
	}
	return batches, unavailable(s.own.Run(ctx, s.sql.BatchesOf(endpointID, slices.Sorted(slices.Values(positions)), batches)))
}

func (t *txn) regroup(row *endpointRow, r *report) {
	if r.ended != nil {
		t.changes.DeletedBatches = append(t.changes.DeletedBatches, schema.BatchKey(r.ended))
	}
	if r.formed != nil {
		t.changes.Batches = append(t.changes.Batches, schema.Batch{Batch: r.formed, Endpoint: row.Number})
	}
}
