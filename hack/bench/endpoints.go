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
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

// madeByREST selects the endpoints that were created through the API.
var madeByREST = client.MatchingLabels{"entrega.dev/created-by": "rest"}

// endpoints makes and reads the endpoints of one namespace.
type endpoints struct {
	client client.Client
	// url is that of an endpoint which is given no other.
	namespace, url string
	discardStore   func(context.Context) error
	// made has how many endpoints exist with each prefix.
	made map[string]int
}

// ensure makes those of n endpoints that do not exist yet, each named like the field that it takes.
// If there are any, it discards the store first, so that no dispatcher spends time on watching.
func (e *endpoints) ensure(ctx context.Context, prefix string, n int, edit func(i int, s *spec)) error {
	first, began := e.made[prefix], time.Now()
	if first >= n {
		return nil
	}
	if err := e.discardStore(ctx); err != nil {
		return err
	}
	group, creating := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := first; i < n; i++ {
		name := prefix + strconv.Itoa(i)
		endpoint := &entregav1.WebhookEndpoint{
			ObjectMeta: metav1.ObjectMeta{Namespace: e.namespace, Name: name, Labels: map[string]string{prefixLabel: prefix}},
			Spec:       spec{URL: e.url, Events: []string{name}},
		}
		edit(i, &endpoint.Spec)
		group.Go(func() error { return client.IgnoreAlreadyExists(e.client.Create(creating, endpoint)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// The operator works in order, and asking for one endpoint takes little of the time that it needs.
	err := poll(ctx, 50*time.Millisecond, 10*time.Minute, func() error {
		last, err := e.get(ctx, prefix+strconv.Itoa(n-1))
		if err == nil && awaitsOperator(*last) {
			return fmt.Errorf("the operator has not acted on %s", last.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = poll(ctx, 200*time.Millisecond, 2*time.Minute, func() error {
		all, err := e.list(ctx, client.MatchingLabels{prefixLabel: prefix})
		if i := slices.IndexFunc(all, awaitsOperator); i >= 0 {
			return fmt.Errorf("%s has the conditions %v", all[i].Name, all[i].Status.Conditions)
		}
		return err
	})
	if err == nil {
		e.made[prefix] = n
		log.Printf("  made %d endpoints in %.0f s", n-first, time.Since(began).Seconds())
	}
	return err
}

func awaitsOperator(e entregav1.WebhookEndpoint) bool {
	ready := meta.FindStatusCondition(e.Status.Conditions, entregav1.ConditionReady)
	return ready == nil || ready.Status != metav1.ConditionTrue && ready.Reason != "Inactive"
}

func (e *endpoints) get(ctx context.Context, name string) (*entregav1.WebhookEndpoint, error) {
	endpoint := &entregav1.WebhookEndpoint{}
	return endpoint, e.client.Get(ctx, client.ObjectKey{Namespace: e.namespace, Name: name}, endpoint)
}

func (e *endpoints) list(ctx context.Context, labels client.MatchingLabels) ([]entregav1.WebhookEndpoint, error) {
	var list entregav1.WebhookEndpointList
	err := e.client.List(ctx, &list, client.InNamespace(e.namespace), labels)
	return list.Items, err
}

// remove discards the store and deletes endpoints. It takes their Secrets too, since this cluster collects no garbage.
func (e *endpoints) remove(ctx context.Context, labels client.MatchingLabels) error {
	discardErr := e.discardStore(ctx)
	all, err := e.list(ctx, labels)
	var group errgroup.Group
	group.SetLimit(16)
	for _, endpoint := range all {
		group.Go(func() error {
			if err := client.IgnoreNotFound(e.client.Delete(ctx, &endpoint)); err != nil || endpoint.Status.SigningSecretName == "" {
				return err
			}
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: e.namespace, Name: endpoint.Status.SigningSecretName}}
			return client.IgnoreNotFound(e.client.Delete(ctx, secret))
		})
	}
	return errors.Join(discardErr, err, group.Wait())
}

// clearFailures discards the store, and makes the pool's statuses agree with an empty one. It returns how many showed a failure.
func (e *endpoints) clearFailures(ctx context.Context) (int, error) {
	if err := e.discardStore(ctx); err != nil {
		return 0, err
	}
	all, err := e.list(ctx, client.MatchingLabels{prefixLabel: "pool"})
	failing := slices.DeleteFunc(all, func(ep entregav1.WebhookEndpoint) bool { return ep.Status.FailureCount == 0 })
	patch := client.RawPatch(types.MergePatchType, []byte(`{"status":{"failureCount":0,"lastFailure":null,"failingSince":null,"slowedSince":null,"nextAttemptAt":null}}`))
	var group errgroup.Group
	group.SetLimit(16)
	for i := range failing {
		group.Go(func() error { return e.client.Status().Patch(ctx, &failing[i], patch) })
	}
	return len(failing), errors.Join(err, group.Wait())
}
