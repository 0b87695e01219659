package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// maxFailingShown is how many endpoints an overview names.
const maxFailingShown = 10

// Overview is the state of a namespace or a tenant at a glance.
type Overview struct {
	Stats

	Endpoints EndpointCounts
	// Failing has the endpoints with the most failures in a row, but for those that somebody has paused or switched off.
	Failing []Endpoint
}

// EndpointCounts has each endpoint under the first of Disabled, Paused, NotReady, Failing and Healthy that it is.
type EndpointCounts struct {
	Total, Disabled, Paused, NotReady, Failing, Healthy int
}

// Overview sums up the caller's scope or, if tenant is not empty, that tenant within it. It takes time in
// proportion to the backlog and the troubled endpoints, not to all of them.
func (r *Request) Overview(ctx context.Context, tenant string, p Period, interval Interval) (o Overview, err error) {
	if err := r.require(auth.Read); err != nil {
		return o, err
	}
	scope := r.caller.Scope
	o.Stats, err = r.traffic(ctx, UsageQuery{Tenant: tenant, Period: p, Interval: interval})
	if err != nil || tenant != "" && !scope.Sees(scope.Namespace, tenant) {
		return o, err
	}
	scope.Tenant = cmp.Or(scope.Tenant, tenant)
	if o.Backlog, err = r.s.store.ScopeBacklog(ctx, scope); err != nil {
		return o, err
	}
	worst, err := r.s.countEndpoints(ctx, scope, &o.Endpoints)
	if err != nil || len(worst) == 0 {
		return o, err
	}
	ids := make([]string, len(worst))
	for i := range worst {
		ids[i] = worst[i].entry.ID
	}
	states, err := r.s.store.EndpointStatesByID(ctx, ids)
	for i, id := range ids {
		o.Failing = append(o.Failing, r.withState(worst[i].entry, new(states[id])))
	}
	return o, err
}

type failingEndpoint struct {
	entry    *registry.Entry
	failures int
}

func compareFailing(a, b failingEndpoint) int {
	return cmp.Or(cmp.Compare(b.failures, a.failures), cmp.Compare(a.entry.ID, b.entry.ID))
}

// countEndpoints takes the counters from the store, since statuses trail them when many endpoints fail at
// once. It returns the worst endpoints, in order.
func (s *Service) countEndpoints(ctx context.Context, scope webhook.Scope, c *EndpointCounts) (worst []failingEndpoint, err error) {
	var entries []*registry.Entry
	if scope.Tenant == "" {
		entries, c.Total = s.registry.Troubled(scope.Namespace)
	} else {
		entries = s.registry.OfTenant(scope.Namespace, scope.Tenant)
		c.Total = len(entries)
	}
	c.Healthy = c.Total
	for _, e := range entries {
		if stopped := c.ofStopped(e); stopped != nil {
			*stopped, c.Healthy = *stopped+1, c.Healthy-1
		}
	}
	err = s.store.EachFailingEndpoint(ctx, scope, func(state *webhook.EndpointState) {
		e := s.registry.ByID(state.ID)
		if e == nil || !state.SameActivation(&e.EndpointLifecycle) {
			return
		}
		// The cache may have gained the endpoint since it was counted.
		if c.ofStopped(e) == nil && c.Healthy > 0 {
			if c.Healthy--; state.DisabledAt.IsZero() {
				c.Failing++
			} else {
				c.Disabled++
			}
		}
		candidate := failingEndpoint{e, state.FailureCount}
		if i, _ := slices.BinarySearchFunc(worst, candidate, compareFailing); i < maxFailingShown && e.Health() != registry.Paused {
			worst = slices.Insert(worst[:min(len(worst), maxFailingShown-1)], i, candidate)
		}
	})
	return worst, err
}

// ofStopped returns the count that an endpoint which is sent nothing belongs to, and nil for any other.
func (c *EndpointCounts) ofStopped(e *registry.Entry) *int {
	switch health := e.Health(); {
	case health == registry.Disabled || health == registry.Paused && !e.DisabledAt.IsZero():
		return &c.Disabled
	case health == registry.Paused:
		return &c.Paused
	case health == registry.NotReady:
		return &c.NotReady
	default:
		return nil
	}
}
