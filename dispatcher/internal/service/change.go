package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpointspec"
)

// Change is a patch of an endpoint. Nil fields stay as they are.
type Change struct {
	Active    *bool
	Name, URL *string
	Events    []string
}

// ChangeEndpoint returns once the change is in effect.
func (r *Request) ChangeEndpoint(ctx context.Context, ref EndpointRef, change Change) (Endpoint, error) {
	e, endTurn, err := r.findToChange(ctx, ref)
	if err != nil {
		return Endpoint{}, err
	}
	defer endTurn()
	s := r.s
	var done func(*registry.Entry) bool
	err = retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() (err error) {
		done, err = s.tryChange(ctx, e, change)
		return err
	})
	if err != nil {
		return Endpoint{}, err
	}
	changed, err := s.await(ctx, e.Namespace, e.Name, func(now *registry.Entry) bool { return now == nil || done(now) })
	if err != nil {
		return Endpoint{}, err
	}
	if changed == nil {
		return Endpoint{}, endpointNotFound(e.ID)
	}
	return s.inEffect(ctx, changed)
}

// tryChange writes under an optimistic lock, so what it has checked still holds. It returns the test
// for the change having taken effect.
func (s *Service) tryChange(ctx context.Context, cached *registry.Entry, change Change) (func(*registry.Entry) bool, error) {
	e, err := s.settled(ctx, cached.Namespace, cached.Name)
	if err != nil {
		return nil, err
	}
	if e == nil || e.ID != cached.ID {
		return nil, endpointNotFound(cached.ID)
	}
	if !madeByREST(e) && (change.Name != nil || change.URL != nil || change.Events != nil) {
		return nil, webhook.Errorf(webhook.Forbidden, "endpoint %s is managed in Kubernetes, so only active may be changed here", e.ID)
	}
	before, err := s.describe(ctx, e)
	if err != nil {
		return nil, err
	}
	obj := e.Object.DeepCopy()
	if err := s.setSpec(&obj.Spec, change); err != nil {
		return nil, err
	}
	activate := change.Active != nil && *change.Active
	// The store may have disabled it before any field shows that, so a reactivation goes by the status.
	reactivate := activate && !before.InactiveSince.IsZero()
	if change.Active != nil && !reactivate {
		obj.Spec.Active = change.Active
	}
	err = s.write(ctx, func(ctx context.Context, c client.Client) error {
		if err := c.Patch(ctx, obj, lockedMergeFrom(e.Object)); err != nil || !activate {
			return err
		}
		base := obj.DeepCopy()
		if obj.Status.Active = true; reactivate {
			obj.Status.DisabledAt = cmp.Or(obj.Status.DisabledAt, new(metav1.NewTime(before.InactiveSince)))
		}
		return c.Status().Patch(ctx, obj, lockedMergeFrom(base))
	})
	return func(now *registry.Entry) bool {
		return now.Object.Status.ObservedGeneration >= obj.Generation && !endpointspec.Held(now.Object) &&
			(!reactivate || now.Activation.After(e.Activation))
	}, err
}

func lockedMergeFrom(base client.Object) client.Patch {
	return client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})
}

// setSpec checks only what the API server cannot.
func (s *Service) setSpec(spec *entregav1.WebhookEndpointSpec, change Change) error {
	if change.Name != nil {
		spec.DisplayName = *change.Name
	}
	if change.Events != nil {
		if len(change.Events) == 0 {
			return webhook.Errorf(webhook.Invalid, `events: must name at least one event; "*" means all`)
		}
		for i, pattern := range change.Events {
			if fault := textFault(pattern, maxNameChars); fault != "" {
				return webhook.Errorf(webhook.Invalid, "events[%d]: %s", i, fault)
			}
		}
		spec.Events = change.Events
	}
	if change.URL == nil {
		return nil
	}
	url, err := pastedURL(*change.URL)
	if err != nil {
		return err
	}
	if url != spec.URL && (len(spec.Headers) > 0 || spec.HeadersSecretName != "" || spec.TLS != nil || spec.OAuth2 != nil) {
		return webhook.Errorf(webhook.Forbidden, "url: this endpoint sends credentials, so its URL can be changed only in Kubernetes")
	}
	if err := s.checkURL(url, spec.Tenant); err != nil {
		return webhook.Errorf(webhook.Invalid, "url: %s", err)
	}
	spec.URL = url
	return nil
}

// inEffect does not leave it to the registry to tell the store, which it might do after the caller's next request.
func (s *Service) inEffect(ctx context.Context, e *registry.Entry) (Endpoint, error) {
	if _, err := s.store.Observe(ctx, e.View); err != nil {
		return Endpoint{}, err
	}
	return s.describe(ctx, e)
}

// RotateSecret has the operator generate a new signing secret, and returns it once it signs.
func (r *Request) RotateSecret(ctx context.Context, ref EndpointRef) (string, error) {
	e, endTurn, err := r.findToChange(ctx, ref)
	if err != nil {
		return "", err
	}
	defer endTurn()
	s := r.s
	if own := e.Object.Spec.SigningSecretName; own != "" {
		return "", webhook.Errorf(webhook.Conflict,
			"endpoint %s signs with a Secret of its owner's; move its entry secret to previous there, and set a new one", e.ID)
	}
	request := rand.Text()
	if err := s.annotateRotation(ctx, e, request); err != nil {
		return "", err
	}
	var secret string
	answered := func(*registry.Entry) bool {
		secret = s.registry.Rotated(e, request)
		return secret != ""
	}
	if _, err := s.await(ctx, e.Namespace, e.Name, answered); err != nil {
		// Left standing, the request would later replace the secret with one that nobody was given.
		return "", errors.Join(err, s.annotateRotation(context.WithoutCancel(ctx), e, ""))
	}
	return secret, nil
}

func (s *Service) annotateRotation(ctx context.Context, e *registry.Entry, request string) error {
	base := e.Object.DeepCopy()
	base.Annotations = nil
	obj := base.DeepCopy()
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, endpointspec.RotateAnnotation, request)
	return s.write(ctx, func(ctx context.Context, c client.Client) error { return c.Patch(ctx, obj, client.MergeFrom(base)) })
}
