package registry

import (
	"cmp"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// Health sums up an endpoint's state in the words of the metrics.
type Health string

// The states of health.
const (
	Healthy  Health = "healthy"
	Paused   Health = "paused"
	Degraded Health = "degraded"
	Disabled Health = "disabled"
	NotReady Health = "not_ready"
)

// Health counts an endpoint that was switched off by hand as paused: nobody needs an alert for it.
func (e *Entry) Health() Health {
	switch disabled := endpoint.Disabled(e.Object); {
	case disabled && e.DisabledReason != webhook.Manual:
		return Disabled
	case disabled || e.Object.Spec.Paused:
		return Paused
	case e.Blocked != "":
		return NotReady
	case e.Policy.WarnAfter > 0 && int(e.Object.Status.FailureCount) >= e.Policy.WarnAfter:
		return Degraded
	default:
		return Healthy
	}
}

// namespaceIndex answers for a tenant, or for what needs attention, without a look at every endpoint.
type namespaceIndex struct {
	// tenants has each tenant's endpoints by Arrival. Those without a tenant are under "".
	tenants map[string][]*Entry
	total   int
	// troubled has the endpoints that are not Healthy, or whose latest attempt has failed.
	troubled map[*Entry]struct{}
}

func compareArrivals(a, b *Entry) int { return cmp.Compare(a.Arrival, b.Arrival) }

// addToNamespace needs the mutex, as does removeFromNamespace.
func (r *Registry) addToNamespace(e *Entry) {
	n := r.namespaces[e.Namespace]
	if n == nil {
		n = &namespaceIndex{tenants: map[string][]*Entry{}, troubled: map[*Entry]struct{}{}}
		r.namespaces[e.Namespace] = n
	}
	putSorted(n.tenants, e.Tenant, e, compareArrivals)
	n.total++
	if e.Health() != Healthy || e.Object.Status.FailureCount > 0 {
		n.troubled[e] = struct{}{}
	}
}

func (r *Registry) removeFromNamespace(e *Entry) {
	n := r.namespaces[e.Namespace]
	deleteSorted(n.tenants, e.Tenant, e, compareArrivals)
	delete(n.troubled, e)
	if n.total--; n.total == 0 {
		delete(r.namespaces, e.Namespace)
	}
}

// OfTenant returns a tenant's endpoints, or with "" those that have no tenant, by Arrival.
func (r *Registry) OfTenant(namespace, tenant string) []*Entry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if n := r.namespaces[namespace]; n != nil {
		return slices.Clone(n.tenants[tenant])
	}
	return nil
}

// EachTenant visits, in no order, each tenant that has endpoints, and "" for those without one. visit
// runs under the cache's lock, so it must be quick, keep no slice, and not call the registry.
func (r *Registry) EachTenant(namespace string, visit func(tenant string, endpoints []*Entry)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if n := r.namespaces[namespace]; n != nil {
		for tenant, endpoints := range n.tenants {
			visit(tenant, endpoints)
		}
	}
}

// Troubled returns, in no order, the endpoints that are not Healthy or whose latest attempt has failed, and how
// many endpoints there are in all. An empty namespace stands for every one.
func (r *Registry) Troubled(namespace string) (troubled []*Entry, total int) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for name, n := range r.namespaces {
		if namespace == "" || name == namespace {
			total += n.total
			for e := range n.troubled {
				troubled = append(troubled, e)
			}
		}
	}
	return troubled, total
}
