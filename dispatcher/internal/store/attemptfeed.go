package store

import (
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// AttemptQuery follows a namespace's attempts as they are recorded.
type AttemptQuery struct {
	Namespace string
	// EndpointName may be empty.
	EndpointName string
	// Limit is at least 1.
	Limit int
	// Cursor is empty to start from now.
	Cursor string
}

// Attempts returns the attempts recorded after the cursor, oldest first. Each comes as its delivery,
// as that stands now, with the attempt in Last.
func (s *Store) Attempts(ctx context.Context, q AttemptQuery) (Page[webhook.Delivery], error) {
	page, err := s.newSearch(ctx, webhook.Scope{Namespace: q.Namespace}).feedAttempts(q)
	return page, unavailable(err)
}

func (s *search) feedAttempts(q AttemptQuery) (page Page[webhook.Delivery], err error) {
	n, err := s.readNamespace(s.ctx, s, q.Namespace)
	if err != nil {
		return page, err
	}
	from := schema.Cursor{Position: n.Head}
	if q.Cursor != "" {
		if from, err = s.codec.ParseCursor(q.Cursor, schema.AttemptFeed); err != nil {
			return page, err
		}
	}
	sp := n.Span().Above(min(from.Position, n.Head))
	if err := converted(&n, sp); err != nil {
		return page, err
	}
	var endpoints []schema.Endpoint
	if q.EndpointName != "" {
		if endpoints, err = s.endpointsNamed(q.Namespace, "", q.EndpointName); err != nil {
			return page, err
		}
	}
	var refs []deliveryRef
	var numbers []int
	for !sp.Empty() && len(refs) < q.Limit && time.Now().Before(s.deadline) {
		attempts, found, reached, err := s.nextAttempts(sp)
		if err != nil {
			return page, err
		}
		for _, a := range attempts {
			ref, exists := found[a.Delivery]
			if !exists || q.EndpointName != "" && !slices.ContainsFunc(endpoints, func(e schema.Endpoint) bool { return e.Number == ref.target.Endpoint }) {
				continue
			}
			if refs, numbers = append(refs, ref), append(numbers, a.Number); len(refs) == q.Limit {
				reached = a.Position
				break
			}
		}
		sp.After = reached
	}
	page.NextCursor, page.HasMore = s.codec.CursorText(schema.Cursor{Listing: schema.AttemptFeed, Position: sp.After}), !sp.Empty()
	page.Items, err = s.describe(refs, numbers)
	return page, err
}

// nextAttempts reads the first attempts of a span with their deliveries, and returns how far it has read.
func (s *search) nextAttempts(sp schema.Span) (attempts []schema.LoggedAttempt, found map[int64]deliveryRef, reached int64, err error) {
	const commitsPerRead = 32
	var more bool
	if err := s.run(s.sql.AttemptLog(sp, commitsPerRead, &attempts, &more)); err != nil {
		return nil, nil, 0, err
	}
	if reached = sp.Last; more || len(attempts) > maxStep {
		attempts = attempts[:min(len(attempts), maxStep)]
		reached = attempts[len(attempts)-1].Position
	}
	positions := make([]int64, len(attempts))
	for i, a := range attempts {
		positions[i] = a.Delivery
	}
	refs, err := s.readRefs(s.ctx, s, positions)
	found = make(map[int64]deliveryRef, len(refs))
	for _, ref := range refs {
		found[ref.position()] = ref
	}
	return attempts, found, reached, err
}
