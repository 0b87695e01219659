package endpoints

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/transform"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

const (
	// maxChanges is few enough for the API server and the operator to answer each in time.
	maxChanges        = 32
	maxQueuedChanges  = 256
	changeWaitTimeout = 4 * time.Second
)

var errTooManyChanges = webhook.Errorf(webhook.Unavailable,
	"this caller's share of the %d endpoint changes that run at once is taken, and nothing was changed; make fewer at once", maxChanges)

// acquireChangeSlot waits until the caller may change an endpoint of the tenant's.
func (s *Service) acquireChangeSlot(ctx context.Context, r *admission.Request, tenant string) (done func(), err error) {
	owner := r.Caller.Owner()
	owner.Tenant = tenant
	if !s.changeQueue.Acquire(ctx, owner, 1, 0) {
		return nil, errTooManyChanges
	}
	if !s.changeSlots.Acquire(ctx, owner, 1, changeWaitTimeout) {
		s.changeQueue.Release(owner, 1)
		return nil, errTooManyChanges
	}
	done = func() {
		s.changeSlots.Release(owner, 1)
		s.changeQueue.Release(owner, 1)
	}
	if err := r.CheckNotSuspended(); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// findToChange finds an endpoint, checks that the audit trail has room for a change, and acquires a slot.
func (s *Service) findToChange(ctx context.Context, r *admission.Request, ref Ref) (e *directory.Entry, done func(), err error) {
	if e, err = s.Find(ctx, r, auth.Manage, ref); err == nil {
		err = s.Trail.CheckRoom(ctx, &r.Caller)
	}
	if err == nil {
		done, err = s.acquireChangeSlot(ctx, r, e.Tenant)
	}
	return e, done, err
}

// NewEndpoint is all that a create may set. Endpoints keep a fingerprint of its JSON, so that must never change.
type NewEndpoint struct {
	setting.Settings

	Tenant string `json:"tenant,omitempty"`
	// Secret is the signing secret that the receiver already holds. By default one is generated.
	Secret string `json:"secret,omitempty"`
	// IdempotencyKey makes a create safe to repeat, for as long as its endpoint exists.
	IdempotencyKey string `json:"-"`
	// DryRun makes every check and writes nothing. Its result has no secret.
	DryRun bool `json:"-"`
	// Verified spares the URL its challenge.
	Verified bool `json:"-"`
}

// Created is the result of a create.
type Created struct {
	Endpoint

	// Secret is empty if it is a private key, or if this is a repeat and the secret has since been set in Kubernetes.
	Secret string
	// First is true if this request has made the endpoint, and false for a repeat or a dry run.
	First bool
}

// Create returns once the endpoint gets deliveries. If it fails, it leaves nothing behind, except
// what a repeat with the same idempotency key may be completing.
func (s *Service) Create(ctx context.Context, r *admission.Request, n NewEndpoint) (Created, error) {
	if err := r.Require(auth.Manage); err != nil {
		return Created{}, err
	}
	scope := r.Caller.Scope
	n.Tenant = cmp.Or(n.Tenant, scope.Tenant)
	if !scope.Sees(scope.Namespace, n.Tenant) {
		return Created{}, check.Forbidden("tenant: this key creates endpoints only for its own tenant")
	}
	if fault := check.TextFault(n.Tenant, check.MaxNameChars); fault != "" {
		return Created{}, check.Invalid("tenant: %s", fault)
	}
	if err := s.NewTenants.Check(ctx, webhook.Scope{Namespace: scope.Namespace, Tenant: n.Tenant}); err != nil {
		return Created{}, err
	}
	if err := check.IdempotencyKey(n.IdempotencyKey); err != nil {
		return Created{}, err
	}
	release, err := s.acquireChangeSlot(ctx, r, n.Tenant)
	if err != nil {
		return Created{}, err
	}
	defer release()
	by, err := s.author(r).trusting(n.Verified)
	if err != nil {
		return Created{}, err
	}
	challenge, err := s.Verifier.reserve(by, n.Tenant, n.URL)
	if err != nil {
		return Created{}, err
	}
	defer challenge.release()
	created, err := s.Repository.Create(ctx, by, n)
	if err == nil && created.First {
		created.Entry = challenge.send(ctx, created.Entry)
	}
	return created, err
}

// Change is a patch of an endpoint.
type Change struct {
	setting.Settings

	// Keys names the settings that it sets. A zero value clears one, and the others stay as they are.
	Keys []string
	// Keep names the stored secret values that the credentials among them take over, such as tls.key.
	Keep []string
	// Active is nil to leave it as it is.
	Active *bool
	// DryRun makes every check and writes nothing.
	DryRun bool
	// Verified spares a new URL its challenge.
	Verified bool
}

// Change returns once the change is in effect.
func (s *Service) Change(ctx context.Context, r *admission.Request, ref Ref, change Change) (Endpoint, error) {
	e, release, err := s.findToChange(ctx, r, ref)
	if err != nil {
		return Endpoint{}, err
	}
	defer release()
	by, err := s.author(r).If(ref.only).trusting(change.Verified)
	if err != nil {
		return Endpoint{}, err
	}
	var challenge *firstChallenge
	if slices.Contains(change.Keys, "url") && change.URL != e.URL {
		if challenge, err = s.Verifier.reserve(by, e.Tenant, change.URL); err != nil {
			return Endpoint{}, err
		}
	}
	defer challenge.release()
	// What is written must be checked and tidied up, whether or not the caller waits.
	ctx = context.WithoutCancel(ctx)
	if e, err = s.Repository.Change(ctx, by, e, change); err != nil {
		return Endpoint{}, err
	}
	if change.DryRun {
		return by.WithStoredState(ctx, e)
	}
	return by.SyncAndDescribe(ctx, challenge.send(ctx, e))
}

// Delete returns once no new attempt starts.
func (s *Service) Delete(ctx context.Context, r *admission.Request, ref Ref) error {
	e, release, err := s.findToChange(ctx, r, ref)
	if err != nil {
		return err
	}
	defer release()
	if !e.MadeByREST {
		return check.Forbidden("endpoint %s is managed in Kubernetes; delete it there", e.ID)
	}
	ctx = context.WithoutCancel(ctx)
	if gone, err := s.Repository.Delete(ctx, s.author(r).If(ref.only), e); !gone {
		return err
	}
	deleted := e.EndpointLifecycle
	deleted.Deleted = true
	_, err = s.Store.Observe(ctx, deleted)
	return err
}

// DeleteAll removes endpoints that REST made, in the name of a caller who need not be there any more.
func (s *Service) DeleteAll(ctx context.Context, by auth.Principal, entries []*directory.Entry) error {
	return s.Repository.DeleteAll(ctx, s.author(&admission.Request{Caller: by}), entries)
}

// Secret returns the signing secret of an endpoint that REST made. It is empty for a private key.
func (s *Service) Secret(ctx context.Context, r *admission.Request, ref Ref) (string, error) {
	e, err := s.Find(ctx, r, auth.Manage, ref)
	if err != nil {
		return "", err
	}
	release, err := s.acquireChangeSlot(ctx, r, e.Tenant)
	if err != nil {
		return "", err
	}
	defer release()
	secret, err := s.Repository.Secret(ctx, e)
	if err != nil {
		return "", err
	}
	if err := s.author(r).AuditSecretRead(ctx, e); err != nil {
		return "", err
	}
	return secret, nil
}

// Rotation asks for a new signing secret. Every field is optional.
type Rotation struct {
	// Secret is the new one. By default it is generated.
	Secret string
	// Overlap is how long the old secret signs too.
	Overlap        *metav1.Duration
	IdempotencyKey string
	// DryRun makes every check, writes nothing and returns no secret.
	DryRun bool
}

// RotateSecret replaces the signing secret, and returns it once it signs. It is empty for a private key.
func (s *Service) RotateSecret(ctx context.Context, r *admission.Request, ref Ref, rotation Rotation) (string, error) {
	e, release, err := s.findToChange(ctx, r, ref)
	if err != nil {
		return "", err
	}
	defer release()
	if err := check.IdempotencyKey(rotation.IdempotencyKey); err != nil {
		return "", err
	}
	if o := rotation.Overlap; o != nil && (o.Duration < 0 || o.Duration > endpoint.MaxOverlap) {
		return "", check.Invalid("overlap: must be from 0s to 720h")
	}
	return s.Repository.Rotate(context.WithoutCancel(ctx), s.author(r), e, rotation)
}

// Author is the caller of one write. The Repository knows the endpoint as it is, and asks the Author whether what it
// would become is allowed, and to record what was done.
type Author struct {
	Request *admission.Request

	opts *Options
	only Precondition
	// trustsURL is true if the URL that it sets counts as verified.
	trustsURL bool
}

func (s *Service) author(r *admission.Request) Author { return Author{Request: r, opts: &s.Options} }

// Settings returns those of the caller's namespace.
func (a Author) Settings() *webhooksettings.Settings {
	return a.opts.Settings.Of(a.Request.Caller.Scope.Namespace)
}

// CheckSettings checks the given keys of a spec, as far as the API server cannot.
func (a Author) CheckSettings(ctx context.Context, spec *entregav1.WebhookEndpointSpec, keys []string) error {
	given := func(key string) bool { return slices.Contains(keys, key) }
	if given("events") {
		if len(spec.Events) == 0 {
			return check.Invalid(`events: must name at least one event; "*" means all`)
		}
		for i, pattern := range spec.Events {
			if fault := check.TextFault(pattern, check.MaxNameChars); fault != "" {
				return check.Invalid("events[%d]: %s", i, fault)
			}
		}
	}
	if given("filter") && spec.Filter != "" {
		err := a.inTurn(ctx, spec.Tenant, func() error {
			if _, err := expr.NewCompiler(ctx).Filter(spec.Filter); err != nil {
				return check.Invalid("filter: %s", webhook.Excerpt(err.Error()))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if reshape := a.Settings().Defaults.TransformOf(spec); reshape != nil && (given("transform") || given("batch")) {
		err := a.inTurn(ctx, spec.Tenant, func() error {
			_, err := compileTransform(ctx, reshape, spec.Batch != nil)
			return err
		})
		if err != nil {
			return err
		}
	}
	if given("signatures") {
		if err := endpoint.CheckSignatures(spec.Signatures); err != nil {
			return check.Invalid("%s", err)
		}
	}
	if given("url") {
		return a.CheckDestination("url", spec.URL, spec.Tenant)
	}
	return nil
}

// compileTransform is stricter than a stored endpoint's own compilation, which lets Slack go on with batches.
func compileTransform(ctx context.Context, spec *entregav1.Transform, batched bool) (*transform.Transform, error) {
	if batched && spec.Preset == entregav1.TransformSlack {
		return nil, webhook.CodeNotBatchable.Errorf(webhook.Invalid, "batch: cannot be set together with the preset slack, since Slack takes one message in a request")
	}
	compiled, err := transform.CompileContext(ctx, spec, batched)
	if _, is := errors.AsType[transform.BatchError](err); is {
		return nil, webhook.CodeNotBatchable.Errorf(webhook.Invalid, "%v", err)
	} else if err != nil {
		return nil, check.Invalid("%s", webhook.Excerpt(err.Error()))
	}
	return compiled, nil
}

// inTurn runs work on the expressions of a tenant's endpoint. The turn is that tenant's, whoever's key asks.
func (a Author) inTurn(ctx context.Context, tenant string, work func() error) error {
	owner := a.Request.Caller.Owner()
	owner.Tenant = tenant
	return a.opts.Expressions.Run(ctx, owner, work)
}

// CheckTenantLimits judges the keys whose values a request changes.
func (a Author) CheckTenantLimits(spec *entregav1.WebhookEndpointSpec, changed []string) error {
	if !a.Request.IsTenant() {
		return nil
	}
	for _, key := range changed {
		if setting.Of(key).ProviderOnly {
			return webhook.CodeProviderOnly.Errorf(webhook.Forbidden, "%s: only the provider can set this", key)
		}
		if slices.Contains(spec.Locked, key) {
			return webhook.CodeProviderOnly.Errorf(webhook.Forbidden, "%s: is locked, so only the provider can change it", key)
		}
	}
	most := a.Settings().Defaults.RateLimit
	if slices.Contains(changed, "rateLimit") && most != nil && spec.RateLimit != nil && spec.RateLimit.PerSecond > most.PerSecond {
		return webhook.CodeTooLarge.Limitf(webhook.Forbidden, "rateLimit", "only the provider can set more than %d a second", int(most.PerSecond))
	}
	return nil
}

// CheckDestination asks the egress guard about a URL's text.
func (a Author) CheckDestination(key, text, tenant string) error {
	err := a.opts.CheckURL(text, tenant)
	if err == nil {
		return nil
	}
	var code webhook.Code
	if check.IsEgressRefusal(err) {
		code = webhook.CodeDestinationRefused
	} else if brokerurl.KindOf(text) != "" {
		code = webhook.CodeBrokerURL
	}
	return code.Errorf(webhook.Invalid, "%s: %s", key, a.Request.RedactForCaller(err.Error()))
}

// CheckGivenSecret accepts a short secret from the namespace, which may be importing one that a customer already
// holds. A tenant chooses its own, and is not shown the warning about it.
func (a Author) CheckGivenSecret(spec *entregav1.WebhookEndpointSpec, secret string) error {
	if a.Request.IsTenant() && endpoint.IsShortSecret(secret) {
		return webhook.CodeTooShort.Limitf(webhook.Invalid, "secret", "must have at least %d characters", endpoint.MinSafeSecretChars)
	}
	if err := a.Settings().Defaults.CheckSecret(spec, secret); err != nil {
		return check.Invalid("secret: %s", err)
	}
	return nil
}

// CheckAuditRoom refuses a tenant whose audit trail is full.
func (a Author) CheckAuditRoom(ctx context.Context) error {
	return a.opts.Trail.CheckRoom(ctx, &a.Request.Caller)
}

// AuditChange records a create, a change or a deletion. before is nil for a create.
func (a Author) AuditChange(ctx context.Context, line webhook.AuditLine, before *webhook.ObservedRevision, after webhook.Revision) {
	a.opts.Trail.RecordChange(ctx, &a.Request.Caller, line, before, after)
}

// AuditRotation records that the signing secret has been replaced, or may have been.
func (a Author) AuditRotation(ctx context.Context, e *directory.Entry) {
	a.opts.Trail.RecordOrLog(ctx, &a.Request.Caller, webhook.AuditLine{Action: webhook.SecretRotated, Tenant: e.Tenant, EndpointID: e.ID})
}

// AuditSecretRead must succeed before the caller is given the signing secret.
func (a Author) AuditSecretRead(ctx context.Context, e *directory.Entry) error {
	if err := a.CheckAuditRoom(ctx); err != nil {
		return err
	}
	return a.opts.Trail.Record(ctx, &a.Request.Caller, webhook.AuditLine{Action: webhook.SecretRead, Tenant: e.Tenant, EndpointID: e.ID})
}

// WithStoredState adds what the store knows to an entry.
func (a Author) WithStoredState(ctx context.Context, e *directory.Entry) (Endpoint, error) {
	return withStoredState(ctx, a.opts.Store, a.Request, e)
}

// SyncAndDescribe writes the endpoint's state to SQL now. The background sync could lag behind the caller's next request.
func (a Author) SyncAndDescribe(ctx context.Context, e *directory.Entry) (Endpoint, error) {
	state, err := a.opts.Store.Observe(ctx, e.EndpointLifecycle)
	return WithState(a.Request, e, &state), err
}
