package service

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// createdByLabel marks the endpoints that REST may change and delete.
	createdByLabel, createdByREST = "entrega.dev/created-by", "rest"
	maxPerTenant                  = 100
	// undoTimeout is the longest that the API server works on a request.
	undoTimeout = time.Minute
)

func madeByREST(e *registry.Entry) bool { return e.Object.Labels[createdByLabel] == createdByREST }

// NewEndpoint is all that REST may set.
type NewEndpoint struct {
	Name, URL, Tenant string
	// Events is nil for all.
	Events []string
}

// CreateEndpoint returns once the endpoint gets deliveries. If it fails, it leaves nothing behind.
func (r *Request) CreateEndpoint(ctx context.Context, n NewEndpoint) (Endpoint, error) {
	if err := r.require(auth.Manage); err != nil {
		return Endpoint{}, err
	}
	s, scope := r.s, r.caller.Scope
	if n.Tenant == "" {
		n.Tenant = scope.Tenant
	}
	if !scope.Sees(scope.Namespace, n.Tenant) {
		return Endpoint{}, webhook.Errorf(webhook.Forbidden, "tenant: this key creates endpoints only for its own tenant")
	}
	if fault := textFault(n.Tenant, maxNameChars); fault != "" {
		return Endpoint{}, webhook.Errorf(webhook.Invalid, "tenant: %s", fault)
	}
	// The name is chosen here, so that a create whose answer is lost can still be undone.
	obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{
		Namespace: scope.Namespace, Name: "rest-" + strings.ToLower(rand.Text()[:12]),
		Labels: map[string]string{createdByLabel: createdByREST},
	}}
	obj.Spec.Tenant = n.Tenant
	if err := s.setSpec(&obj.Spec, Change{Name: &n.Name, URL: &n.URL, Events: n.Events}); err != nil {
		return Endpoint{}, err
	}
	endTurn, err := r.takeTurn(ctx, n.Tenant)
	if err != nil {
		return Endpoint{}, err
	}
	defer endTurn()
	if err := s.checkQuota(scope.Namespace, n.Tenant, nil); err != nil {
		return Endpoint{}, err
	}
	// If the caller's leaving cut the write short, the undo could overtake it.
	detached := context.WithoutCancel(ctx)
	if err := s.write(detached, func(ctx context.Context, c client.Client) error { return c.Create(ctx, obj) }); err != nil {
		if webhook.KindOf(err) == webhook.Unavailable {
			s.undoCreate(detached, obj, errors.Is(err, context.DeadlineExceeded) || apierrors.IsTimeout(err))
		}
		return Endpoint{}, err
	}
	created, err := s.awaitCreated(ctx, obj)
	if err != nil {
		s.undoCreate(detached, obj, false)
	}
	return created, err
}

// undoCreate removes an endpoint that its caller was not given. It goes on trying in the background
// if the API server does not answer, or may still be working on the create.
func (s *Service) undoCreate(ctx context.Context, obj *entregav1.WebhookEndpoint, mayAppear bool) {
	removed := func(ctx context.Context) bool {
		err := s.write(ctx, func(ctx context.Context, c client.Client) error { return c.Delete(ctx, obj) })
		return err == nil || webhook.KindOf(err) == webhook.NotFound && !mayAppear
	}
	if removed(ctx) {
		return
	}
	giveUp := func() {
		klog.FromContext(ctx).Info("An endpoint whose create failed may exist", "namespace", obj.Namespace, "name", obj.Name)
	}
	select {
	case s.undoing <- struct{}{}:
		go func() {
			defer func() { <-s.undoing }()
			done := func(ctx context.Context) (bool, error) { return removed(ctx), nil }
			if wait.PollUntilContextTimeout(ctx, 2*time.Second, undoTimeout, false, done) != nil {
				giveUp()
			}
		}()
	default:
		giveUp()
	}
}

func (s *Service) awaitCreated(ctx context.Context, obj *entregav1.WebhookEndpoint) (Endpoint, error) {
	e, err := s.await(ctx, obj.Namespace, obj.Name, func(e *registry.Entry) bool { return e != nil && e.Blocked == "" })
	if err != nil {
		return Endpoint{}, err
	}
	if err := s.checkQuota(e.Namespace, e.Tenant, e); err != nil {
		return Endpoint{}, err
	}
	return s.inEffect(ctx, e)
}

// checkQuota counts the endpoints that came before own, which is nil until it exists. Every replica's
// watch shows them in one order, so racing creates agree on which of them were too late.
func (s *Service) checkQuota(namespace, tenant string, own *registry.Entry) error {
	earlier := s.registry.Select(func(e *registry.Entry) bool {
		return e.Namespace == namespace && e.Tenant == tenant && madeByREST(e) && (own == nil || e.Arrival < own.Arrival)
	})
	if tenant != "" && len(earlier) >= maxPerTenant {
		return webhook.Errorf(webhook.Invalid, "tenant: it has %d endpoints already, which is the limit; delete one first", maxPerTenant)
	}
	return nil
}

// DeleteEndpoint returns once no new attempt starts.
func (r *Request) DeleteEndpoint(ctx context.Context, ref EndpointRef) error {
	e, endTurn, err := r.findToChange(ctx, ref)
	if err != nil {
		return err
	}
	defer endTurn()
	s := r.s
	if !madeByREST(e) {
		return webhook.Errorf(webhook.Forbidden, "endpoint %s is managed in Kubernetes; delete it there", e.ID)
	}
	err = s.write(ctx, func(ctx context.Context, c client.Client) error {
		return c.Delete(ctx, e.Object, client.Preconditions{UID: &e.Object.UID})
	})
	if err != nil {
		return err
	}
	left, err := s.await(ctx, e.Namespace, e.Name, func(now *registry.Entry) bool {
		return now == nil || now.UID != e.UID || now.Object.DeletionTimestamp != nil
	})
	if err != nil || left != nil {
		return err
	}
	gone := e.View
	gone.Deleted = true
	_, err = s.store.Observe(ctx, gone)
	return err
}
