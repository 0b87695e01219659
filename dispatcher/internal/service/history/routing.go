package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// routingTimeout bounds the judging of one page's filters.
const routingTimeout = 2 * time.Second

// RoutingQuery asks what became of an event at the endpoints of its tenant.
type RoutingQuery struct {
	EventID string
	// EndpointID, if set, keeps one endpoint.
	EndpointID string
	// Limit is at least 1.
	Limit  int
	Cursor string
}

// Routing emits a page of an event's routing, by endpoint id.
func (r *Request) Routing(ctx context.Context, q RoutingQuery, emit Emit[webhook.Routing]) (end PageEnd, err error) {
	if err := r.require(auth.Read); err != nil {
		return end, err
	}
	after, ok := webhook.ParseID(webhook.EndpointPrefix, q.Cursor)
	if !ok && q.Cursor != "" {
		return end, webhook.Errorf(webhook.Malformed, "cursor: not a value that this list returned; pass it on unchanged")
	}
	event, err := r.Event(ctx, webhook.Scope{}, q.EventID)
	if err != nil {
		return end, err
	}
	endpoints := slices.DeleteFunc(r.s.registry.OfTenant(event.Namespace, event.Tenant), func(e *registry.Entry) bool {
		return e.ID <= after || q.EndpointID != "" && e.ID != q.EndpointID
	})
	slices.SortFunc(endpoints, func(a, b *registry.Entry) int { return cmp.Compare(a.ID, b.ID) })
	if len(endpoints) > q.Limit {
		endpoints, end = endpoints[:q.Limit], PageEnd{NextCursor: endpoints[q.Limit-1].ID, HasMore: true}
	}
	if err := r.hold(ctx, &r.work, forReplies, listBytes+EventBytes(&event)+len(endpoints)*rowBytes); err != nil {
		return PageEnd{}, err
	}
	page, err := r.route(ctx, &event, endpoints)
	if err != nil {
		return PageEnd{}, err
	}
	return end, emit(page)
}

func (r *Request) route(ctx context.Context, event *webhook.Event, endpoints []*registry.Entry) ([]webhook.Routing, error) {
	ids := make([]string, len(endpoints))
	for i, e := range endpoints {
		ids[i] = e.ID
	}
	deliveries, err := r.s.store.DeliveryIDs(ctx, r.caller.Scope, event.ID, ids)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, routingTimeout)
	defer cancel()
	undelivered := slices.DeleteFunc(slices.Clone(endpoints), func(e *registry.Entry) bool { return len(deliveries[e.ID]) > 0 })
	if slices.ContainsFunc(undelivered, func(e *registry.Entry) bool { return e.Filter != nil }) {
		// Trying filters on an event is a preview's work, so as few do it at once.
		if !r.s.previews.Acquire(ctx, r.caller.Owner(), 1, routingTimeout) {
			return nil, webhook.Errorf(webhook.Unavailable, "too many filters are being tried; make fewer requests at once")
		}
		defer r.s.previews.Release(r.caller.Owner(), 1)
	}
	wanted, err := r.s.registry.Wanted(ctx, r.caller.Owner(), event, undelivered)
	if err != nil {
		return nil, webhook.Errorf(webhook.Unavailable, "the endpoints' filters were not judged within %s; give a lower limit, or an endpointId", routingTimeout)
	}
	page := make([]webhook.Routing, len(endpoints))
	for i, e := range endpoints {
		page[i] = webhook.Routing{EndpointID: e.ID, EndpointName: e.Name, DeliveryIDs: deliveries[e.ID]}
		if len(page[i].DeliveryIDs) == 0 {
			page[i].Reason = reasonOf(event, e, wanted[e])
			page[i].MatchesNow = wanted[e] && page[i].Reason != webhook.ReasonInternal
		}
	}
	return page, nil
}

// reasonOf says why an endpoint has no delivery. If it wants the event now, its settings have changed
// since, and the reason is the likelier of the two that they can give.
func reasonOf(event *webhook.Event, e *registry.Entry, wanted bool) webhook.RoutingReason {
	switch {
	case event.Internal && event.Tenant != "":
		return webhook.ReasonInternal
	case createdAfter(e, event.CreatedAt, wanted):
		return webhook.ReasonCreatedLater
	case !e.Subscribes(event.Field) || e.Filter == nil && e.FilterError() == nil:
		return webhook.ReasonNotSubscribed
	default:
		return webhook.ReasonFiltered
	}
}

// createdAfter has only whole seconds from Kubernetes. Within the same one, an endpoint came later if
// it would otherwise have got the event, unless it was active by then.
func createdAfter(e *registry.Entry, at time.Time, wanted bool) bool {
	created := e.Object.CreationTimestamp.Time
	if !created.Equal(at.Truncate(time.Second)) {
		return created.After(at)
	}
	if e.Activation.IsZero() || e.Activation.Sub(created) > operatorTimeout {
		return wanted
	}
	return e.Activation.After(at)
}
