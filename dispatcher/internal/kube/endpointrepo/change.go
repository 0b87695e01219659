package endpointrepo

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// hiddenValue stands in changes for what is kept in a Secret.
const hiddenValue = "[hidden]"

// patch is a change that the API server has stored.
type patch struct {
	*draft

	before *watch.Endpoint
	// reactivates is true if it starts a new activation, and resolves if the cache must first show its credentials.
	reactivates, resolves bool
}

// Change returns once the cache shows the change.
func (r *Repository) Change(ctx context.Context, by endpoints.Author, e *directory.Entry, change endpoints.Change) (*directory.Entry, error) {
	var p *patch
	resolves := false
	err := retry.OnError(conflictBackoff, apierrors.IsConflict, func() (err error) {
		p, err = r.tryChange(ctx, by, e, change)
		if p != nil && !change.DryRun {
			// The settings are written, so another try only has the activation left. It must not fail for this one's
			// own write, nor undo a later one.
			resolves = resolves || p.resolves
			p.resolves, by, change = resolves, by.If(nil), endpoints.Change{Active: change.Active}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if change.DryRun {
		p.foresee(change.Active, r.Clock.Now())
		return entryOf(r.Cache.Unstored(p.obj, p.secrets)), nil
	}
	if err := r.keepExternalID(ctx, by, p); err != nil {
		return nil, err
	}
	defer r.secrets.deleteReplaced(ctx, p.before.Object(), p.obj)
	changed, err := r.await(ctx, e.Namespace, e.Name, func(now *watch.Endpoint) bool { return now == nil || p.isInEffect(now) })
	if err == nil && changed == nil {
		err = endpoints.NotFound(e.ID)
	}
	return entryOf(changed), err
}

// foresee gives a dry run's object what the status patch and the operator would add to a real change of active.
func (p *patch) foresee(active *bool, now time.Time) {
	status := &p.obj.Status
	switch {
	case active == nil:
	case p.reactivates:
		p.obj.Spec.Active, status.Active, status.ActivatedAt = active, true, new(metav1.NewMicroTime(now))
		status.DisabledAt, status.DisabledReason, status.FailureCount = nil, "", 0
	case *active:
		status.Active = true
	default:
		status.Active, status.DisabledAt = false, cmp.Or(status.DisabledAt, new(metav1.NewTime(now)))
	}
}

func (p *patch) isInEffect(now *watch.Endpoint) bool {
	return now.Object().Status.ObservedGeneration >= p.obj.Generation && !endpoint.Held(now.Object()) &&
		(!p.reactivates || now.Activation.After(p.before.Activation)) && (!p.resolves || now.Credentials.Secret != "")
}

// tryChange writes under an optimistic lock, so what it has checked still holds.
func (r *Repository) tryChange(ctx context.Context, by endpoints.Author, cached *directory.Entry, change endpoints.Change) (*patch, error) {
	e, err := r.getForWrite(ctx, cached)
	if err != nil {
		return nil, err
	}
	if !e.MadeByREST && len(change.Keys) > 0 {
		return nil, check.Forbidden("endpoint %s is managed in Kubernetes, so only active may be changed here", e.ID)
	}
	if err := by.CheckPrecondition(&e.Entry); err != nil {
		return nil, err
	}
	p := &patch{before: e}
	if p.draft, err = r.patchedDraft(ctx, by, e.Object(), &change); err != nil {
		return nil, err
	}
	if len(p.secrets) > 0 || slices.Contains(change.Keys, "signatures") {
		if p.resolves, err = r.resolves(ctx, by, p.draft, nil, e.Credentials.Secret == ""); err != nil {
			return nil, err
		}
	}
	if err := r.checkNewExternalID(ctx, p); err != nil {
		return nil, err
	}
	state, err := by.WithStoredState(ctx, &e.Entry)
	if err != nil {
		return nil, err
	}
	obj, activate := p.obj, change.Active != nil && *change.Active
	// The store may have disabled it before any field shows that, so a reactivation goes by the status.
	p.reactivates = activate && !state.InactiveSince.IsZero()
	if change.Active != nil && !p.reactivates {
		obj.Spec.Active = change.Active
	}
	if change.DryRun {
		return p, r.patch(ctx, obj, lockedMergeFrom(e.Object()), client.DryRunAll)
	}
	if err := r.writePatch(ctx, p); err != nil {
		return nil, err
	}
	if activate {
		base := obj.DeepCopy()
		obj.Status.Active = true
		if p.reactivates {
			obj.Status.DisabledAt = cmp.Or(obj.Status.DisabledAt, new(metav1.NewTime(state.InactiveSince)))
		}
		err = callAPIServer(ctx, r.Client, func(ctx context.Context, c client.Client) error {
			return c.Status().Patch(ctx, obj, lockedMergeFrom(base))
		})
		if err != nil {
			// The first write stands, and another try starts from it.
			obj.Status = base.Status
			r.secrets.deleteReplaced(ctx, e.Object(), obj)
		}
	}
	auditChange(ctx, by, e.Object(), obj, p.secretKeys...)
	return p, err
}

// patchedDraft is newDraft for a patch, which may keep stored values.
func (r *Repository) patchedDraft(ctx context.Context, by endpoints.Author, base *entregav1.WebhookEndpoint, change *endpoints.Change) (*draft, error) {
	settings, err := r.secrets.withKept(ctx, base, change)
	if err != nil {
		return nil, err
	}
	d, err := r.newDraft(ctx, by, base, settings, change.Keys, randomVersion())
	if err != nil {
		return nil, err
	}
	return d, checkKeptStayHome(&base.Spec, &d.obj.Spec, change.Keep)
}

// writePatch removes the new Secrets again unless the endpoint may have come to name them.
func (r *Repository) writePatch(ctx context.Context, p *patch) error {
	err, unnamed := r.secrets.create(ctx, p.obj, p.secrets), true
	if err == nil {
		err = r.patch(ctx, p.obj, lockedMergeFrom(p.before.Object()))
		unnamed = webhook.KindOf(err) != webhook.Unavailable || apierrors.IsConflict(err)
	}
	if err != nil && unnamed {
		r.secrets.delete(ctx, p.obj.Namespace, secretNames(p.secrets)...)
	}
	return err
}

func (p *patch) claimsExternalID() bool {
	return p.obj.Spec.ExternalID != "" && p.obj.Spec.ExternalID != p.before.Spec().ExternalID
}

func (r *Repository) checkNewExternalID(ctx context.Context, p *patch) error {
	if !p.claimsExternalID() {
		return nil
	}
	return r.checkExternalID(ctx, p.obj, r.Directory.OfTenant(p.obj.Namespace, p.obj.Spec.Tenant))
}

// keepExternalID takes a patch back if another request has raced it for its externalId. Once the watch shows
// the patch it has shown every earlier write, so two requests can both lose, but not both win.
func (r *Repository) keepExternalID(ctx context.Context, by endpoints.Author, p *patch) error {
	if !p.claimsExternalID() {
		return nil
	}
	obj := p.obj
	_, err := r.await(ctx, obj.Namespace, obj.Name, func(now *watch.Endpoint) bool { return now == nil || now.Object().Generation >= obj.Generation })
	if err != nil {
		return err
	}
	refusal := r.checkNewExternalID(ctx, p)
	if webhook.KindOf(refusal) != webhook.Conflict {
		return refusal
	}
	undone := obj.DeepCopy()
	undone.Spec = *p.before.Spec().DeepCopy()
	endpoint.SetUnverified(undone, endpoint.IsUnverified(p.before.Object()))
	markSetByREST(undone, changedFields(&obj.Spec, &undone.Spec))
	if err := r.patch(ctx, undone, client.MergeFrom(obj)); err != nil {
		return err
	}
	auditChange(ctx, by, obj, undone)
	r.secrets.deleteReplaced(ctx, obj, undone)
	return refusal
}

// auditChange records that the caller has created (before is nil), deleted (after is nil) or changed an
// endpoint. secretKeys names the settings that went into a Secret. The watch holds its own line back for a few
// seconds, so this must follow the write at once. If it fails, that line takes its place.
func auditChange(ctx context.Context, by endpoints.Author, before, after *entregav1.WebhookEndpoint, secretKeys ...string) {
	var seen *webhook.ObservedRevision
	var from webhook.Settings
	var next webhook.Revision
	action := webhook.EndpointCreated
	if before != nil {
		seen = new(audit.ObservedRevisionOf(before))
		action, from, next = webhook.EndpointDeleted, seen.Settings, seen.Revision
		next.Deleted, next.Settings = true, nil
	}
	if after != nil {
		next = audit.RevisionOf(after)
		if before != nil {
			action = webhook.EndpointUpdated
		}
	}
	line := webhook.AuditLine{Action: action, Tenant: next.Tenant, EndpointID: next.EndpointID, Changes: from.ChangesTo(next.Settings)}
	if slices.Contains(secretKeys, "secret") {
		line.Changes.With("secret", nil, hiddenValue)
	}
	for _, kind := range credentialKinds {
		from, to := kind.audited(before), kind.audited(after)
		if cleared := after != nil && from != nil && to == nil; cleared || slices.Contains(secretKeys, kind.key) {
			line.Changes.With(kind.key, from, to)
		}
	}
	if len(line.Changes) > 0 {
		by.AuditChange(ctx, line, seen, next)
	}
}
