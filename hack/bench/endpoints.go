package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

const (
	prefixLabel = "bench.entrega.dev/prefix"
	heavyTenant = "heavy"
	smallTenant = "small"
	orderField  = "order.created"
	// unwantedField has no subscriber.
	unwantedField = "unwanted"

	everydayTenants = 200
	plainEndpoints  = 10
)

type spec = entregav1.WebhookEndpointSpec

func (r *rig) makeCommonEndpoints(ctx context.Context) error {
	return errors.Join(
		r.endpoints(ctx, "plain", plainEndpoints, func(int, *spec) {}),
		r.endpoints(ctx, "everyday", r.scaled(everydayTenants), func(i int, s *spec) {
			s.URL, s.Tenant, s.Events = r.tlsURL, tenantName(i), []string{orderField}
		}),
	)
}

// pool makes sure of the heavy tenant's first n endpoints, and returns how many those are at this scale.
// Each has a field of its own, and firstOfPool gives fields that many share.
func (r *rig) pool(ctx context.Context, n int) (int, error) {
	return r.scaled(n), r.endpoints(ctx, "pool", r.scaled(n), func(i int, s *spec) {
		s.Tenant = heavyTenant
		for _, size := range []int{100, 2000, 2100} {
			if i < r.scaled(size) {
				s.Events = append(s.Events, firstOfPool(size))
			}
		}
	})
}

func firstOfPool(n int) string { return "first" + strconv.Itoa(n) }

// endpoints makes those of n endpoints that do not exist yet, each named like the field that it takes.
// If there are any, it discards the store first, so that no dispatcher spends time on watching.
func (r *rig) endpoints(ctx context.Context, prefix string, n int, edit func(i int, s *spec)) error {
	first, began := r.made[prefix], time.Now()
	if first >= n {
		return nil
	}
	if err := r.discardStore(ctx); err != nil {
		return err
	}
	group, creating := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := first; i < n; i++ {
		name := prefix + strconv.Itoa(i)
		endpoint := &entregav1.WebhookEndpoint{
			ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name, Labels: map[string]string{prefixLabel: prefix}},
			Spec:       spec{URL: r.sinkURL, Events: []string{name}},
		}
		edit(i, &endpoint.Spec)
		group.Go(func() error { return client.IgnoreAlreadyExists(r.Client.Create(creating, endpoint)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// The operator works in order, and asking for one endpoint takes little of the time that it needs.
	err := poll(ctx, 50*time.Millisecond, 10*time.Minute, func() error {
		last, err := r.endpoint(ctx, prefix+strconv.Itoa(n-1))
		if err == nil && awaitsOperator(*last) {
			return fmt.Errorf("the operator has not acted on %s", last.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = poll(ctx, 200*time.Millisecond, 2*time.Minute, func() error {
		all, err := r.listEndpoints(ctx, client.MatchingLabels{prefixLabel: prefix})
		if i := slices.IndexFunc(all, awaitsOperator); i >= 0 {
			return fmt.Errorf("%s has the conditions %v", all[i].Name, all[i].Status.Conditions)
		}
		return err
	})
	if err == nil {
		r.made[prefix] = n
		log.Printf("  made %d endpoints in %.0f s", n-first, time.Since(began).Seconds())
	}
	return err
}

func awaitsOperator(e entregav1.WebhookEndpoint) bool {
	ready := meta.FindStatusCondition(e.Status.Conditions, entregav1.ConditionReady)
	return ready == nil || ready.Status != metav1.ConditionTrue && ready.Reason != "Inactive"
}

func (r *rig) endpoint(ctx context.Context, name string) (*entregav1.WebhookEndpoint, error) {
	endpoint := &entregav1.WebhookEndpoint{}
	return endpoint, r.Client.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: name}, endpoint)
}

func (r *rig) listEndpoints(ctx context.Context, labels client.MatchingLabels) ([]entregav1.WebhookEndpoint, error) {
	var list entregav1.WebhookEndpointList
	err := r.Client.List(ctx, &list, client.InNamespace(r.namespace), labels)
	return list.Items, err
}
