package service

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// Change is a patch of an endpoint.
type Change struct {
	Settings

	// Keys names the settings that it sets. A zero value clears one, and the others stay as they are.
	Keys []string
	// Active is nil to leave it as it is.
	Active *bool
	// DryRun makes every check and writes nothing.
	DryRun bool
}

// patch is a change that the API server has stored.
type patch struct {
	*draft

	before *registry.Entry
	// reactivates is true if it starts a new activation, and resolves if the cache must first show its credentials.
	reactivates, resolves bool
}

// ChangeEndpoint returns once the change is in effect.
func (r *Request) ChangeEndpoint(ctx context.Context, ref EndpointRef, change Change) (Endpoint, error) {
	e, endTurn, err := r.findToChange(ctx, ref)
	if err != nil {
		return Endpoint{}, err
	}
	defer endTurn()
	// What is written must be checked and tidied up, whether or not the caller waits.
	s, ctx := r.s, context.WithoutCancel(ctx)
	var p *patch
	err = retry.OnError(conflictBackoff, apierrors.IsConflict, func() (err error) {
		p, err = r.tryChange(ctx, e, change)
		return err
	})
	if err != nil {
		return Endpoint{}, err
	}
	if change.DryRun {
		return r.described(ctx, s.registry.Unstored(p.obj, p.secrets))
	}
	if err := r.keepExternalID(ctx, p); err != nil {
		return Endpoint{}, err
	}
	defer s.deleteReplacedSecrets(ctx, p.before.Object, p.obj)
	changed, err := s.await(ctx, e.Namespace, e.Name, func(now *registry.Entry) bool { return now == nil || p.shows(now) })
	if err != nil {
		return Endpoint{}, err
	}
	if changed == nil {
		return Endpoint{}, endpointNotFound(e.ID)
	}
	return r.inEffect(ctx, changed)
}

func (p *patch) shows(now *registry.Entry) bool {
	return now.Object.Status.ObservedGeneration >= p.obj.Generation && !endpoint.Held(now.Object) &&
		(!p.reactivates || now.Activation.After(p.before.Activation)) && (!p.resolves || now.Credentials.Secret != "")
}

// tryChange writes under an optimistic lock, so what it has checked still holds.
func (r *Request) tryChange(ctx context.Context, cached *registry.Entry, change Change) (*patch, error) {
	s := r.s
	e, err := s.settledLive(ctx, cached)
	if err != nil {
		return nil, err
	}
	if !madeByREST(e) && len(change.Keys) > 0 {
		return nil, forbidden("endpoint %s is managed in Kubernetes, so only active may be changed here", e.ID)
	}
	p := &patch{before: e}
	if p.draft, err = r.newDraft(ctx, e.Object, change.Settings, change.Keys, randomVersion()); err != nil {
		return nil, err
	}
	if len(p.secrets) > 0 || slices.Contains(change.Keys, "signatures") {
		if p.resolves, err = r.resolves(ctx, p.draft, nil, e.Credentials.Secret == ""); err != nil {
			return nil, err
		}
	}
	if err := s.checkNewExternalID(ctx, p); err != nil {
		return nil, err
	}
	state, err := r.described(ctx, e)
	if err != nil {
		return nil, err
	}
	obj, activate := p.obj, change.Active != nil && *change.Active
	// The store may have disabled it before any field shows that, so a reactivation goes by the status.
	if p.reactivates = activate && !state.InactiveSince.IsZero(); change.Active != nil && !p.reactivates {
		obj.Spec.Active = change.Active
	}
	if change.DryRun {
		return p, s.write(ctx, func(ctx context.Context, c client.Client) error {
			return c.Patch(ctx, obj, lockedMergeFrom(e.Object), client.DryRunAll)
		})
	}
	if err := s.writePatch(ctx, p); err != nil {
		return nil, err
	}
	if activate {
		base := obj.DeepCopy()
		if obj.Status.Active = true; p.reactivates {
			obj.Status.DisabledAt = cmp.Or(obj.Status.DisabledAt, new(metav1.NewTime(state.InactiveSince)))
		}
		err = s.write(ctx, func(ctx context.Context, c client.Client) error {
			return c.Status().Patch(ctx, obj, lockedMergeFrom(base))
		})
		if err != nil {
			// The first write stands, and another try starts from it.
			obj.Status = base.Status
			s.deleteReplacedSecrets(ctx, e.Object, obj)
		}
	}
	r.auditEndpoint(ctx, e.Object, obj, p.secretKeys...)
	return p, err
}

// settledLive is settled for a write, which needs the managed fields and annotations that the cache leaves out.
func (s *Service) settledLive(ctx context.Context, cached *registry.Entry) (*registry.Entry, error) {
	e, err := s.settled(ctx, cached.Namespace, cached.Name)
	if err == nil && e != nil && e.Object.ManagedFields == nil {
		e, err = s.registry.Live(ctx, cached.Namespace, cached.Name)
		err = fromKubernetes(err)
	}
	if err == nil && (e == nil || e.ID != cached.ID) {
		err = endpointNotFound(cached.ID)
	}
	return e, err
}

// writePatch removes the new Secrets again unless the endpoint may have come to name them.
func (s *Service) writePatch(ctx context.Context, p *patch) error {
	err, unnamed := s.createSecrets(ctx, p.obj, p.secrets), true
	if err == nil {
		err = s.write(ctx, func(ctx context.Context, c client.Client) error {
			return c.Patch(ctx, p.obj, lockedMergeFrom(p.before.Object))
		})
		unnamed = webhook.KindOf(err) != webhook.Unavailable || apierrors.IsConflict(err)
	}
	if err != nil && unnamed {
		s.deleteSecrets(ctx, p.obj.Namespace, secretNames(p.secrets)...)
	}
	return err
}

func (s *Service) deleteReplacedSecrets(ctx context.Context, before, after *entregav1.WebhookEndpoint) {
	kept := endpoint.SecretNames(after)
	s.deleteSecrets(ctx, before.Namespace, slices.DeleteFunc(credentialSecretNames(before), func(name string) bool { return slices.Contains(kept, name) })...)
}

func (p *patch) claimsExternalID() bool {
	return p.obj.Spec.ExternalID != "" && p.obj.Spec.ExternalID != p.before.Object.Spec.ExternalID
}

func (s *Service) checkNewExternalID(ctx context.Context, p *patch) error {
	if !p.claimsExternalID() {
		return nil
	}
	return s.checkExternalID(ctx, p.obj, s.registry.OfTenant(p.obj.Namespace, p.obj.Spec.Tenant))
}

// keepExternalID takes a patch back if another request has raced it for its externalId. Once the watch shows
// the patch it has shown every earlier write, so two requests can both lose, but not both win.
func (r *Request) keepExternalID(ctx context.Context, p *patch) error {
	if !p.claimsExternalID() {
		return nil
	}
	s, obj := r.s, p.obj
	_, err := s.await(ctx, obj.Namespace, obj.Name, func(now *registry.Entry) bool { return now == nil || now.Object.Generation >= obj.Generation })
	if err != nil {
		return err
	}
	refusal := s.checkNewExternalID(ctx, p)
	if webhook.KindOf(refusal) != webhook.Conflict {
		return refusal
	}
	undone := obj.DeepCopy()
	undone.Spec = *p.before.Object.Spec.DeepCopy()
	markSetByREST(undone, changedFields(&obj.Spec, &undone.Spec))
	if err := s.write(ctx, func(ctx context.Context, c client.Client) error { return c.Patch(ctx, undone, client.MergeFrom(obj)) }); err != nil {
		return err
	}
	r.auditEndpoint(ctx, obj, undone)
	s.deleteReplacedSecrets(ctx, obj, undone)
	return refusal
}

func lockedMergeFrom(base client.Object) client.Patch {
	return client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})
}

// inEffect does not leave it to the registry to tell the store, which it might do after the caller's next request.
func (r *Request) inEffect(ctx context.Context, e *registry.Entry) (Endpoint, error) {
	state, err := r.s.store.Observe(ctx, e.EndpointLifecycle)
	return r.withState(e, &state), err
}
