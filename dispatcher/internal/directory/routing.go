package directory

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/expr"
)

const (
	// filterBudget is what the filters of one publish may cost together: ten times the limit of one.
	filterBudget = 100_000
	// freeFilterCost is the part of each evaluation that the budget does not count, so simple filters never spend it.
	freeFilterCost = 50
	// A decoded payload can take tens of times its size, so those over smallPayload share decodingBytes.
	smallPayload    = 64 << 10
	decodingBytes   = 3 << 20
	decodingTimeout = 2 * time.Second
)

// Subscribers returns, by name, the endpoints whose tenant and patterns match an event, inactive and
// blocked ones too. It takes no longer for many endpoints that do not match.
func (d *Directory) Subscribers(namespace, tenant, field string) []*Entry {
	return d.subscribers(nil, namespace, tenant, field)
}

// subscribers builds its result in found, which is empty and may have room.
func (d *Directory) subscribers(found []*Entry, namespace, tenant, field string) []*Entry {
	d.mu.RLock()
	n := d.namespaces[namespace]
	if n == nil {
		d.mu.RUnlock()
		return found
	}
	if routes := n.routes[tenant]; routes != nil {
		found = routes.appendMatching(found, field)
	} else {
		for _, e := range n.tenants[tenant] {
			if e.Subscribes(field) {
				found = append(found, e)
			}
		}
	}
	d.mu.RUnlock()
	if len(found) < 2 {
		return found
	}
	slices.SortFunc(found, compareNames)
	return slices.Compact(found)
}

// Router finds the targets of one publish's events. Once their filters have used up its budget, it leaves
// the rest to the endpoints' lanes. It is not safe for concurrent use.
type Router struct {
	directory *Directory
	namespace string
	spent     int
}

// Router begins a publish.
func (d *Directory) Router(namespace string) Router {
	return Router{directory: d, namespace: namespace}
}

// Targets returns the endpoints that get a delivery of an event. It decodes the payload once at most.
func (r *Router) Targets(tenant, field string, payload []byte) []webhook.Target {
	return r.TargetsOfDecoded(tenant, field, payload, nil)
}

// TargetsOfDecoded is Targets for an event that its type has read already, under TryDecoding. event may be nil.
func (r *Router) TargetsOfDecoded(tenant, field string, payload []byte, event *expr.Event) []webhook.Target {
	var buffer [8]*Entry
	subscribers := r.directory.subscribers(buffer[:0], r.namespace, tenant, field)
	if len(subscribers) == 0 {
		return nil
	}
	if event == nil && r.spent < filterBudget && slices.ContainsFunc(subscribers, (*Entry).filtersAtOnce) {
		if release, ok := r.directory.TryDecoding(context.Background(), fair.Owner{Namespace: r.namespace, Tenant: tenant}, len(payload)); ok {
			defer release()
			event = expr.NewEvent(field, tenant, payload)
		} else {
			r.spent = filterBudget
		}
	}
	targets := make([]webhook.Target, 0, len(subscribers))
	for _, e := range subscribers {
		if r.spent >= filterBudget || !e.filtersAtOnce() {
			targets = append(targets, e.PostponedTarget())
			continue
		}
		verdict := e.filter.Value.Evaluate(event)
		r.spent += max(verdict.Cost-freeFilterCost, 0)
		if errors.Is(verdict.Err, expr.ErrCostLimit) {
			e.filter.costly.Store(true)
		}
		if verdict.Err != nil {
			targets = append(targets, webhook.Target{Endpoint: &e.EndpointLifecycle, Error: webhook.FilterFailure(verdict.Err), Digests: &e.Digests})
		} else if verdict.Match {
			targets = append(targets, webhook.Target{Endpoint: &e.EndpointLifecycle})
		}
	}
	return targets
}

// TryDecoding waits briefly until a request may decode a payload of that size.
func (d *Directory) TryDecoding(ctx context.Context, owner fair.Owner, size int) (release func(), ok bool) {
	return d.acquireDecoding(ctx, owner, size, decodingTimeout)
}

// ReserveDecoding waits until a postponed filter may decode a payload of that size. It fails only when ctx ends.
func (d *Directory) ReserveDecoding(ctx context.Context, owner fair.Owner, size int) (release func(), err error) {
	release, ok := d.acquireDecoding(ctx, owner, size, math.MaxInt64)
	if !ok {
		return nil, ctx.Err()
	}
	return release, nil
}

func (d *Directory) acquireDecoding(ctx context.Context, owner fair.Owner, size int, timeout time.Duration) (release func(), ok bool) {
	if size <= smallPayload {
		return func() {}, true
	}
	if !d.decoding.Acquire(ctx, owner, size, timeout) {
		return nil, false
	}
	return func() { d.decoding.Release(owner, size) }, true
}

// filtersAtOnce is false for a filter that does not compile or has proved costly. Those are left to the
// endpoint's lane, where they can wait and slow nobody else.
func (e *Entry) filtersAtOnce() bool {
	return e.filter != nil && e.filter.Err == nil && !e.filter.costly.Load()
}

// PostponedTarget makes a delivery that the endpoint's filter, if any, judges later.
func (e *Entry) PostponedTarget() webhook.Target {
	return webhook.Target{Endpoint: &e.EndpointLifecycle, FilterPending: e.filter != nil}
}

// Verdict is what an endpoint's present settings make of an event. It is zero if the filter is broken or fails on it.
type Verdict struct {
	Wanted bool
	// Refusal is ReasonNotSubscribed or ReasonFiltered if the settings make no delivery.
	Refusal webhook.RoutingReason
}

// Judge returns each endpoint's verdict on an event. It decodes the payload once at most, in the owner's turn.
func (d *Directory) Judge(ctx context.Context, owner fair.Owner, stored *webhook.Event, endpoints []*Entry) (map[*Entry]Verdict, error) {
	release, err := d.ReserveDecoding(ctx, owner, len(stored.Payload))
	if err != nil {
		return nil, err
	}
	defer release()
	var yielder fair.Yielder
	event, verdicts := expr.NewEvent(stored.Field, stored.Tenant, stored.Payload), make(map[*Entry]Verdict, len(endpoints))
	for _, e := range endpoints {
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !e.Subscribes(stored.Field):
			verdicts[e] = Verdict{Refusal: webhook.ReasonNotSubscribed}
		case e.FilterError() != nil:
		case e.filter == nil:
			verdicts[e] = Verdict{Wanted: true}
		default:
			verdict := e.filter.Value.Evaluate(event)
			yielder.Did(verdict.Cost)
			if verdict.Err == nil && verdict.Match {
				verdicts[e] = Verdict{Wanted: true}
			} else if verdict.Err == nil {
				verdicts[e] = Verdict{Refusal: webhook.ReasonFiltered}
			}
		}
	}
	return verdicts, nil
}
