package controllers

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

const (
	// Types are applied a directory at a time, and a warning about the half that has yet to come would be wrong. So
	// endpoints are looked at once their namespace's fields have not changed for quietPeriod, or after maxQuietWait.
	quietPeriod  = time.Second
	maxQuietWait = 30 * time.Second
)

// subscriptions warns of patterns that match no event type. It remembers the warnings of each endpoint, so that
// a change of the types reconciles only the endpoints whose warnings it changes.
type subscriptions struct {
	catalogue *eventtype.Catalogue
	// listed is closed once every namespace's types have been listed, or the list has been refused.
	listed chan struct{}

	mu sync.Mutex
	// warned has, by namespace and name, the latest warnings of each endpoint with a pattern that needs a type.
	warned map[string]map[string]unique.Handle[advice]
	// changed has the namespaces whose endpoints are to be looked at.
	changed map[string]changes
}

// advice is a subscription with its warnings. Many endpoints have the same.
type advice struct {
	// patterns and warnings are joined by line breaks, which neither can hold.
	patterns, warnings string
	forTenant          bool
}

// changes has the times of the first and the latest change that endpoints have yet to be checked against.
type changes struct{ first, last time.Time }

func newSubscriptions(catalogue *eventtype.Catalogue) *subscriptions {
	return &subscriptions{
		catalogue: catalogue, listed: make(chan struct{}),
		warned: map[string]map[string]unique.Handle[advice]{}, changed: map[string]changes{},
	}
}

func (s *subscriptions) awaitList(ctx context.Context) {
	select {
	case <-s.listed:
	case <-ctx.Done():
	}
}

// warnings returns the warnings about obj's patterns, and remembers them.
func (s *subscriptions) warnings(obj *entregav1.WebhookEndpoint) []string {
	if !slices.ContainsFunc(obj.Spec.Events, eventtype.NeedsType) {
		s.forget(client.ObjectKeyFromObject(obj))
		return nil
	}
	forTenant := obj.Spec.Tenant != ""
	for {
		listing := s.catalogue.List(obj.Namespace)
		warnings := eventtype.SubscriptionWarnings(listing.Visible(forTenant), obj.Spec.Events)
		given := unique.Make(advice{strings.Join(obj.Spec.Events, "\n"), strings.Join(warnings, "\n"), forTenant})
		s.mu.Lock()
		if s.warned[obj.Namespace] == nil {
			s.warned[obj.Namespace] = map[string]unique.Handle[advice]{}
		}
		s.warned[obj.Namespace][obj.Name] = given
		s.mu.Unlock()
		// A change from now on finds this endpoint in warned. An earlier one may have missed it.
		if s.catalogue.List(obj.Namespace) == listing {
			return warnings
		}
	}
}

func (s *subscriptions) forget(endpoint client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.warned[endpoint.Namespace], endpoint.Name)
	if len(s.warned[endpoint.Namespace]) == 0 {
		delete(s.warned, endpoint.Namespace)
	}
}

func (s *subscriptions) typesChanged(change eventtype.Change) {
	if !change.Fields {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c, waiting := s.changed[change.Namespace]
	c.last = time.Now()
	if !waiting {
		c.first = c.last
	}
	s.changed[change.Namespace] = c
}

// outdated returns the endpoints whose warnings have changed, in the namespaces that have been quiet until now.
func (s *subscriptions) outdated(now time.Time) (requests []reconcile.Request) {
	due := map[string]map[string]unique.Handle[advice]{}
	s.mu.Lock()
	for namespace, c := range s.changed {
		if now.Sub(c.last) >= quietPeriod || now.Sub(c.first) >= maxQuietWait {
			delete(s.changed, namespace)
			due[namespace] = maps.Clone(s.warned[namespace])
		}
	}
	s.mu.Unlock()
	for namespace, endpoints := range due {
		listing, differs := s.catalogue.List(namespace), map[unique.Handle[advice]]bool{}
		for name, given := range endpoints {
			if _, judged := differs[given]; !judged {
				a := given.Value()
				current := eventtype.SubscriptionWarnings(listing.Visible(a.forTenant), strings.Split(a.patterns, "\n"))
				differs[given] = strings.Join(current, "\n") != a.warnings
			}
			if differs[given] {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}})
			}
		}
	}
	return requests
}

// start is a source of the endpoints' controller. It holds that back until the types are listed, or a restart would
// remove every warning and then write it again.
func (s *subscriptions) start(ctx context.Context, queue requestQueue) error {
	s.awaitList(ctx)
	go func() {
		ticker := time.NewTicker(quietPeriod / 4)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case now := <-ticker.C:
				enqueueLast(queue, s.outdated(now))
			}
		}
	}()
	return nil
}

// enqueueLast keeps thousands of warnings from holding up a new endpoint or a disable.
func enqueueLast(queue requestQueue, requests []reconcile.Request) {
	for _, request := range requests {
		if prioritised, ok := queue.(priorityqueue.PriorityQueue[reconcile.Request]); ok {
			prioritised.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, request)
		} else {
			queue.Add(request)
		}
	}
}
