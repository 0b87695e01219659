package queue

import (
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// A fan-out is a publish whose deliveries outnumber its events by more than writer.MaxPlainTargets or, while
	// expansion is falling behind, that has more than that in all. Fan-outs are quick to commit and slow to expand,
	// so together they may have only maxUnexpanded deliveries that wait for expansion.
	maxUnexpanded = 150_000
	// eventWeight is how many deliveries an event counts as, since readers of the tail pass over each event.
	eventWeight   = 8
	fanOutTimeout = 900 * time.Millisecond
	// fanOutDelay lets the deliveries of a small fan-out end before they would get pending rows.
	fanOutDelay = 250 * time.Millisecond
)

// Publisher adds events and their deliveries.
type Publisher struct {
	db         *reader.DB
	writer     *writer.Writer
	expander   *Expander
	fanOut     *fair.Pool
	background context.Context
}

// NewPublisher returns a publisher that expands fan-outs until background ends.
func NewPublisher(background context.Context, db *reader.DB, w *writer.Writer, expander *Expander) *Publisher {
	return &Publisher{db: db, writer: w, expander: expander, fanOut: db.NewPool("fan_out", maxUnexpanded), background: background}
}

// Publish commits events and their deliveries, all or none, and returns a receipt for each. An
// idempotency key that was used with other content is a Conflict.
func (s *Publisher) Publish(ctx context.Context, namespace string, events []webhook.Publication) ([]webhook.Receipt, error) {
	if s.db.Converter != nil && slices.ContainsFunc(events, func(p webhook.Publication) bool { return p.IdempotencyKey != "" }) {
		if err := s.db.Converter.ConvertKeys(ctx, namespace, events); err != nil {
			return nil, database.Unavailable(err)
		}
	}
	owner, deliveries := ownerOf(namespace, events), 0
	for i := range events {
		deliveries += len(events[i].Targets)
	}
	expandLater, err := s.reserveFanOut(ctx, owner, len(events), deliveries)
	if err != nil {
		return nil, err
	}
	defer expandLater()
	return s.writer.Publish(ctx, owner, events, deliveries)
}

// ownerOf charges a request to its tenant, or to the namespace itself if it is for several.
func ownerOf(namespace string, events []webhook.Publication) fair.Owner {
	if len(events) == 0 || slices.ContainsFunc(events, func(p webhook.Publication) bool { return p.Tenant != events[0].Tenant }) {
		return fair.Owner{Namespace: namespace, Member: "batches"}
	}
	return fair.Owner{Namespace: namespace, Tenant: events[0].Tenant}
}

// reserveFanOut waits for the owner's turn, if the publish is a fan-out. Call the result after the commit.
func (s *Publisher) reserveFanOut(ctx context.Context, owner fair.Owner, events, deliveries int) (expandLater func(), err error) {
	if deliveries-events <= writer.MaxPlainTargets && (deliveries <= writer.MaxPlainTargets || !s.writer.HasLongTail(owner.Namespace)) {
		return func() {}, nil
	}
	weight := deliveries + eventWeight*events
	if !s.fanOut.Acquire(ctx, owner, weight, fanOutTimeout) {
		return nil, webhook.Errorf(webhook.Unavailable,
			"deliveries are being made faster than the store queues them: this sender's share of the %d that may wait for that is full", maxUnexpanded)
	}
	return func() {
		go func() {
			defer s.fanOut.Release(owner, weight)
			select {
			case <-s.background.Done():
			case <-time.After(fanOutDelay):
				// If this fails, the next CatchUp expands the deliveries.
				_, _ = s.expander.Expand(s.background, webhook.Scope{Namespace: owner.Namespace, Tenant: owner.Tenant})
			}
		}()
	}, nil
}
