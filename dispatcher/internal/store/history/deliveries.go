package store

import (
	"cmp"
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Delivery returns one delivery with all of its attempts, or NotFound.
func (s *Store) Delivery(ctx context.Context, scope webhook.Scope, id string) (webhook.Delivery, []webhook.Attempt, error) {
	search := s.newSearch(ctx, scope)
	ref, err := search.findDelivery(scope, id)
	if err != nil {
		return webhook.Delivery{}, nil, unavailable(err)
	}
	earlier, urls := map[int64][]webhook.Attempt{}, map[int]string{}
	found, err := search.describe([]deliveryRef{ref}, nil,
		s.sql.FailedAttempts([]int64{ref.position()}, 1, ref.state.Attempts-1, earlier), s.sql.AttemptURLs(ref.position(), ref.target.Endpoint, urls))
	switch {
	case err != nil || len(found) == 0:
		return webhook.Delivery{}, nil, cmp.Or(unavailable(err), errNoDelivery(id))
	case ref.state.Attempts == 0:
		return found[0], nil, nil
	}
	attempts := earlier[ref.position()]
	attempts = append(attempts, found[0].Last)
	for i := range attempts {
		attempts[i].URL = urls[attempts[i].Number]
	}
	return found[0], attempts, nil
}

func errNoDelivery(id string) error {
	return webhook.Errorf(webhook.NotFound, "delivery %q not found", id)
}

func (s *search) findDelivery(scope webhook.Scope, id string) (deliveryRef, error) {
	var refs []deliveryRef
	found, err := s.locate(webhook.DeliveryPrefix, id, func(id string, position int64) (matched bool, err error) {
		refs, err = s.readRefs(s.ctx, s, []int64{position})
		return len(refs) == 1 && refs[0].status() != "" && s.codec.DeliveryID(refs[0].entry, refs[0].target) == id, err
	})
	if err != nil {
		return deliveryRef{}, err
	}
	n, err := s.readNamespace(s.ctx, s, scope.Namespace)
	if err != nil || !found || !sees(scope, &n, refs[0].entry) {
		return deliveryRef{}, cmp.Or(err, errNoDelivery(id))
	}
	return refs[0], nil
}

// describe returns deliveries as their states show them, and leaves out any removed since. Last is the
// attempt that shown numbers or, if that is nil, the latest. It runs more statements in the same round trip.
func (s *search) describe(refs []deliveryRef, shown []int, more ...database.Statement) ([]webhook.Delivery, error) {
	if shown == nil {
		shown = make([]int, len(refs))
		for i := range refs {
			shown[i] = refs[i].state.Attempts
		}
	}
	var ended []int64
	byNumber := map[int][]int64{}
	for i := range refs {
		ref := &refs[i]
		if ref.state.Status != 0 {
			ended = append(ended, ref.position())
		}
		if shown[i] > 0 && (ref.state.Status != schema.Succeeded || shown[i] < ref.state.Attempts) {
			byNumber[shown[i]] = append(byNumber[shown[i]], ref.position())
		}
	}
	results, failures := make(map[int64]schema.Result, len(ended)), map[int64][]webhook.Attempt{}
	more = append(more, s.sql.Results(ended, results))
	for number, positions := range byNumber {
		more = append(more, s.sql.FailedAttempts(positions, number, number, failures))
	}
	endpoints, err := s.readEndpointsOf(s.ctx, s, refs, more...)
	if err != nil {
		return nil, err
	}
	var deliveries []webhook.Delivery
	for i := range refs {
		ref, result := &refs[i], results[refs[i].position()]
		e := endpoints[ref.target.Endpoint]
		if e == nil {
			continue
		}
		d := s.deliveryOf(ref, e)
		for _, a := range append(failures[ref.position()], result.Success) {
			if a.Number == shown[i] {
				d.Last = a
			}
		}
		if d.Error = cmp.Or(ref.target.Error, result.Reason, d.Last.Error); d.Last.Number == shown[i] {
			deliveries = append(deliveries, d)
		}
	}
	return deliveries, nil
}

// deliveryOf lacks the attempt and the error.
func (s *Store) deliveryOf(ref *deliveryRef, e *schema.Endpoint) webhook.Delivery {
	return webhook.Delivery{
		ID: s.codec.DeliveryID(ref.entry, ref.target), Namespace: e.Namespace, EndpointID: e.ID, EndpointName: e.Name,
		EventID: s.codec.EventID(ref.entry), Field: ref.entry.Field, Tenant: ref.entry.Tenant, Status: ref.status(),
		NextRetryAt: schema.FromMicros(ref.state.DueAt), RedeliveryOf: ref.entry.RedeliveryOf, CreatedAt: ref.entry.CreatedAt,
	}
}
