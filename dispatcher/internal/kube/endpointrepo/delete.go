package service

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// DeleteEndpoint returns once no new attempt starts.
func (r *Request) DeleteEndpoint(ctx context.Context, ref EndpointRef) error {
	e, endTurn, err := r.findToChange(ctx, ref)
	if err != nil {
		return err
	}
	defer endTurn()
	if !madeByREST(e) {
		return forbidden("endpoint %s is managed in Kubernetes; delete it there", e.ID)
	}
	return r.s.removeEndpoint(context.WithoutCancel(ctx), e, func(obj *entregav1.WebhookEndpoint) { r.auditEndpoint(ctx, obj, nil) })
}

// removeEndpoint deletes a REST-made endpoint with its Secrets. It calls deleted, with the object as it last was,
// as soon as the API server has answered.
func (s *Service) removeEndpoint(ctx context.Context, e *registry.Entry, deleted func(*entregav1.WebhookEndpoint)) error {
	live, err := s.registry.Live(ctx, e.Namespace, e.Name)
	if err != nil {
		return fromKubernetes(err)
	}
	if live == nil || live.UID != e.UID {
		return endpointNotFound(e.ID)
	}
	obj := live.Object
	err = s.write(ctx, func(ctx context.Context, c client.Client) error {
		return c.Delete(ctx, obj, client.Preconditions{UID: &obj.UID})
	})
	if err != nil {
		return err
	}
	deleted(obj)
	left, err := s.await(ctx, e.Namespace, e.Name, func(now *registry.Entry) bool {
		return now == nil || now.UID != e.UID || now.Object.DeletionTimestamp != nil
	})
	if err != nil || left != nil {
		return err
	}
	s.deleteOwnedSecrets(ctx, obj)
	gone := e.EndpointLifecycle
	gone.Deleted = true
	_, err = s.store.Observe(ctx, gone)
	return err
}

// deleteOwnedSecrets does not wait for the garbage collector, or an endpoint that the same idempotency key
// makes next would inherit the signing secret.
func (s *Service) deleteOwnedSecrets(ctx context.Context, obj *entregav1.WebhookEndpoint) {
	if strings.HasPrefix(obj.Name, namePrefix) {
		s.deleteSecrets(ctx, obj.Namespace, append(credentialSecretNames(obj), endpoint.GeneratedSecretName(obj))...)
	}
}

type undoOptions struct {
	// mayAppear is true if the API server may still be working on the create.
	mayAppear bool
	// untouchedOnly keeps an endpoint that the operator has acted on, since a repeat may have been given it.
	untouchedOnly bool
}

// undoCreate removes an endpoint that its caller was not given. It goes on trying in the background
// if the API server does not answer, or may still be working on the create.
func (s *Service) undoCreate(ctx context.Context, obj *entregav1.WebhookEndpoint, opts undoOptions) {
	var only client.Preconditions
	if obj.UID != "" {
		only.UID = &obj.UID
	}
	if opts.untouchedOnly {
		only.ResourceVersion = &obj.ResourceVersion
	}
	removed := func(ctx context.Context) bool {
		err := s.write(ctx, func(ctx context.Context, c client.Client) error { return c.Delete(ctx, obj, only) })
		gone := err == nil || webhook.KindOf(err) == webhook.NotFound && !opts.mayAppear
		if gone {
			s.deleteOwnedSecrets(ctx, obj)
		}
		return gone || apierrors.IsConflict(err)
	}
	if removed(ctx) {
		return
	}
	giveUp := func() {
		klog.FromContext(ctx).Info("An endpoint whose create failed may exist", "namespace", obj.Namespace, "name", obj.Name)
		if opts.mayAppear {
			s.deleteOwnedSecrets(ctx, obj)
		}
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
