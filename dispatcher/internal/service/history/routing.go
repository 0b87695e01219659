package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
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
func (s *Service) Routing(ctx context.Context, r *admission.Request, q RoutingQuery, emit admission.Emit[webhook.Routing]) (end admission.PageEnd, err error) {
	if err := r.Require(auth.Read); err != nil {
		return end, err
	}
	after, ok := webhook.ParseID(webhook.EndpointPrefix, q.Cursor)
	if !ok && q.Cursor != "" {
		return end, admission.ErrBadCursor
	}
	event, err := s.Event(ctx, r, webhook.Scope{}, q.EventID)
	if err != nil {
		return end, err
	}
	entries := slices.DeleteFunc(s.Directory.OfTenant(event.Namespace, event.Tenant), func(e *directory.Entry) bool {
		return e.ID <= after || q.EndpointID != "" && e.ID != q.EndpointID
	})
	slices.SortFunc(entries, func(a, b *directory.Entry) int { return cmp.Compare(a.ID, b.ID) })
	if len(entries) > q.Limit {
		entries, end = entries[:q.Limit], admission.PageEnd{NextCursor: entries[q.Limit-1].ID, HasMore: true}
	}
	if err := r.Memory.HoldForReply(ctx, admission.ListBytes+EventBytes(&event)+len(entries)*admission.RowBytes); err != nil {
		return admission.PageEnd{}, err
	}
	page, err := s.route(ctx, r, &event, entries)
	if err != nil {
		return admission.PageEnd{}, err
	}
	return end, emit(page)
}

func (s *Service) route(ctx context.Context, r *admission.Request, event *webhook.Event, entries []*directory.Entry) ([]webhook.Routing, error) {
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ID
	}
	deliveries, err := s.Records.DeliveryIDs(ctx, r.Caller.Scope, event.ID, ids)
	if err != nil {
		return nil, err
	}
	undelivered := slices.DeleteFunc(slices.Clone(entries), func(e *directory.Entry) bool { return len(deliveries[e.ID]) > 0 })
	verdicts, err := s.judge(ctx, r, event, undelivered)
	if err != nil {
		return nil, err
	}
	page := make([]webhook.Routing, len(entries))
	rewinds := map[int]*webhook.Rewind{}
	for i, e := range entries {
		page[i] = webhook.Routing{EndpointID: e.ID, EndpointName: e.Name, DeliveryIDs: deliveries[e.ID], MatchesNow: verdicts[e].Wanted}
		switch {
		case len(page[i].DeliveryIDs) > 0:
		case event.Internal && event.Tenant != "":
			page[i].Reason, page[i].MatchesNow = webhook.ReasonInternal, false
		case createdAfter(e, event.CreatedAt, verdicts[e].Wanted):
			page[i].Reason = webhook.ReasonCreatedLater
		default:
			rewinds[i] = webhook.NewRewind(&e.Endpoint, e.Spec().Filter, event.Field)
		}
	}
	if err := s.Audit.Rewind(ctx, r.Caller.Scope, event.CreatedAt, slices.Collect(maps.Values(rewinds))); err != nil {
		return nil, err
	}
	for i, rewind := range rewinds {
		page[i].Reason = rewind.Reason(verdicts[entries[i]].Refusal)
	}
	return page, nil
}

// judge tries the endpoints' present settings on an event.
func (s *Service) judge(ctx context.Context, r *admission.Request, event *webhook.Event, entries []*directory.Entry) (map[*directory.Entry]directory.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, routingTimeout)
	defer cancel()
	if slices.ContainsFunc(entries, func(e *directory.Entry) bool { return e.Filter != nil }) {
		// Trying filters on an event is a preview's work, so as few do it at once.
		if !s.Expressions.Trials.Acquire(ctx, r.Caller.Owner(), 1, routingTimeout) {
			return nil, webhook.Errorf(webhook.Unavailable, "too many filters are being tried; make fewer requests at once")
		}
		defer s.Expressions.Trials.Release(r.Caller.Owner(), 1)
	}
	verdicts, err := s.Directory.Judge(ctx, r.Caller.Owner(), event, entries)
	if err != nil {
		return nil, webhook.Errorf(webhook.Unavailable, "the endpoints' filters were not judged within %s; give a lower limit, or an endpointId", routingTimeout)
	}
	return verdicts, nil
}

// createdAfter has only whole seconds from Kubernetes. Within the same one, an endpoint came later if
// it would otherwise have got the event, unless it was active by then.
func createdAfter(e *directory.Entry, at time.Time, wanted bool) bool {
	created := e.CreatedAt()
	if !created.Equal(at.Truncate(time.Second)) {
		return created.After(at)
	}
	if e.Activation.IsZero() || e.Activation.Sub(created) > endpoints.OperatorTimeout {
		return wanted
	}
	return e.Activation.After(at)
}
