package store

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// A publish with more deliveries than this beyond one for each event is a fan-out, and behind a long
	// tail so is any with more in all. Those take little time to commit and much to expand, so together
	// they may have only maxUnexpanded deliveries waiting for that.
	maxPlainTargets = 16
	maxUnexpanded   = 150_000
	// eventWeight is what an event counts as, since readers of the tail pass over each.
	eventWeight   = 8
	fanOutTimeout = 900 * time.Millisecond
	// fanOutDelay lets the deliveries of a small fan-out end before they would get pending rows.
	fanOutDelay = 250 * time.Millisecond
)

// reserveFanOut waits for the owner's turn, if the publish is a fan-out. Call the result after the commit.
func (s *Store) reserveFanOut(ctx context.Context, owner fair.Owner, events, deliveries int) (expandLater func(), err error) {
	if deliveries-events <= maxPlainTargets && (deliveries <= maxPlainTargets || !s.expansions.isBehind(owner.Namespace)) {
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
				// What a failure leaves, CatchUp expands.
				_, _ = s.expand(s.background, webhook.Scope{Namespace: owner.Namespace, Tenant: owner.Tenant})
			}
		}()
	}, nil
}
