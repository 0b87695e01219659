package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// maxFailingShown is how many endpoints an overview names.
const maxFailingShown = 10

// Overview is the state of a namespace or a tenant at a glance.
type Overview struct {
	Stats

	Endpoints EndpointCounts
	// Failing has, of the endpoints that are failing or that failures have disabled, those with the most failures in a row.
	Failing []endpoints.Endpoint
}

// EndpointCounts has, for each health, how many endpoints a list by that health finds.
type EndpointCounts struct {
	Total, Disabled, Paused, NotReady, Failing, Healthy int
}

// Overview sums up the caller's scope or, if tenant is not empty, that tenant within it. It takes time in
// proportion to the backlog and the troubled endpoints, not to all of them.
func (s *Service) Overview(ctx context.Context, r *admission.Request, tenant string, p Period, interval Interval) (o Overview, err error) {
	if err := r.Require(auth.Read); err != nil {
		return o, err
	}
	scope := r.Caller.Scope
	o.Stats, err = s.traffic(ctx, r, UsageQuery{Tenant: tenant, Period: p, Interval: interval})
	if err != nil || tenant != "" && !scope.Sees(scope.Namespace, tenant) {
		return o, err
	}
	scope.Tenant = cmp.Or(scope.Tenant, tenant)
	if o.Backlog, err = s.States.ScopeBacklog(ctx, scope); err != nil {
		return o, err
	}
	var tally healthTally
	total, err := s.Endpoints.EachTroubled(ctx, r, scope, tally.add)
	o.Endpoints = tally.counts
	o.Endpoints.Total, o.Endpoints.Healthy = total, total-tally.troubled
	if err != nil || len(tally.worst) == 0 {
		return o, err
	}
	ids := make([]string, len(tally.worst))
	for i := range tally.worst {
		ids[i] = tally.worst[i].entry.ID
	}
	states, err := s.States.EndpointStatesByID(ctx, ids)
	for i, id := range ids {
		o.Failing = append(o.Failing, endpoints.WithState(r, tally.worst[i].entry, new(states[id])))
	}
	return o, err
}

// healthTally counts the endpoints that are not healthy, and keeps the worst in order.
type healthTally struct {
	counts   EndpointCounts
	troubled int
	worst    []failingEndpoint
}

type failingEndpoint struct {
	entry    *directory.Entry
	failures int
}

func compareFailing(a, b failingEndpoint) int {
	return cmp.Or(cmp.Compare(b.failures, a.failures), cmp.Compare(a.entry.ID, b.entry.ID))
}

func (t *healthTally) add(e *endpoints.Endpoint) {
	count := func(of *int, health endpoint.Health) {
		if e.Is(health) {
			*of++
		}
	}
	t.troubled++
	count(&t.counts.Disabled, endpoint.HealthDisabled)
	count(&t.counts.Paused, endpoint.HealthPaused)
	count(&t.counts.NotReady, endpoint.HealthNotReady)
	count(&t.counts.Failing, endpoint.HealthFailing)
	if !e.Is(endpoint.HealthFailing) && (e.FailureCount == 0 || e.InactiveReason == webhook.Manual) {
		return
	}
	candidate := failingEndpoint{e.Entry, e.FailureCount}
	if i, _ := slices.BinarySearchFunc(t.worst, candidate, compareFailing); i < maxFailingShown {
		t.worst = slices.Insert(t.worst[:min(len(t.worst), maxFailingShown-1)], i, candidate)
	}
}
