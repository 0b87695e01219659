// Package endpoints finds, creates, changes, deletes and tests endpoints. It decides what a caller may do, and
// leaves the writing to a Repository.
package endpoints

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/expressions"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

// OperatorTimeout is how long a caller waits for the operator to act.
const OperatorTimeout = 10 * time.Second

// Repository is where endpoints are kept. Its reads are live, and return nil for an endpoint that does not exist.
// Its writes return once the Directory shows them, and ask the Author about what the caller may do.
type Repository interface {
	Get(ctx context.Context, namespace, name string) (*directory.Entry, error)
	// GetAfterReactivation is Get, but waits for a reactivation that has been asked for.
	GetAfterReactivation(ctx context.Context, namespace, name string) (*directory.Entry, error)

	// ETag stands for an endpoint's settings, credentials and signing secret, and reveals none of them.
	ETag(e *directory.Entry) string

	Create(ctx context.Context, by Author, n NewEndpoint) (Created, error)
	// Change returns, for a dry run, the entry that the endpoint would have.
	Change(ctx context.Context, by Author, e *directory.Entry, change Change) (*directory.Entry, error)
	// MarkVerified records that the URL of e has answered a challenge. It is a Conflict if the endpoint has another by now.
	MarkVerified(ctx context.Context, e *directory.Entry) (*directory.Entry, error)
	// Delete reports false for gone while a finalizer keeps the endpoint.
	Delete(ctx context.Context, by Author, e *directory.Entry) (gone bool, err error)
	// DeleteAll passes over the endpoints that are gone already.
	DeleteAll(ctx context.Context, by Author, entries []*directory.Entry) error

	// Secret and Rotate return the signing secret, which is empty for a private key.
	Secret(ctx context.Context, e *directory.Entry) (string, error)
	Rotate(ctx context.Context, by Author, e *directory.Entry, rotation Rotation) (string, error)
}

// Directory finds endpoints in memory. It may trail the Repository.
type Directory interface {
	ByID(id string) *directory.Entry
	OfTenant(namespace, tenant string) []*directory.Entry
	EachTenant(namespace string, visit func(tenant string, entries []*directory.Entry))
	Troubled(namespace string) (troubled []*directory.Entry, total int)
}

// Store is the part of the store that keeps endpoints' exact state.
type Store interface {
	Observe(ctx context.Context, v webhook.EndpointLifecycle) (webhook.EndpointState, error)
	EndGap(ctx context.Context, v webhook.EndpointLifecycle) error
	EndpointStatesByID(ctx context.Context, ids []string) (map[string]webhook.EndpointState, error)
	EachFailingEndpoint(ctx context.Context, scope webhook.Scope, visit func(*webhook.EndpointState)) error
}

// Options are all required.
type Options struct {
	Repository  Repository
	Directory   Directory
	Store       Store
	EventTypes  *eventtype.Catalogue
	Settings    *webhooksettings.Index
	NewTenants  check.NewTenants
	Trail       trail.Trail
	Expressions *expressions.Limiter
	// Suspensions returns the suspended tenants of every namespace.
	Suspensions func() map[webhook.Scope]bool
	// Send makes one attempt now, and records nothing.
	Send func(context.Context, *webhook.Endpoint, webhook.Job) webhook.Attempt
	// CheckURL is the egress guard's verdict on a URL's text.
	CheckURL        func(url, tenant string) error
	Waited          fair.Observer
	Clock           clock.PassiveClock
	MaxPayloadBytes int
}

// Service manages endpoints. It is safe for concurrent use.
type Service struct {
	Options

	Verifier *Verifier

	// A change of an endpoint holds a place in changeQueue while it waits for, and has, one of changeSlots.
	changeQueue, changeSlots *fair.Pool
	tests                    testSlots
	previewRates             *auth.Limiter
}

// New returns a service.
func New(opts Options) *Service {
	s := &Service{
		Options: opts, tests: testSlots{shares: fair.NewShares(maxTests)}, previewRates: auth.NewLimiter(opts.Clock),
		changeQueue: fair.NewPool("endpoint_changes", maxQueuedChanges, opts.Waited),
		changeSlots: fair.NewPool("endpoint_changes", maxChanges, opts.Waited),
	}
	s.Verifier = &Verifier{opts: &s.Options, find: s.Find, slots: testSlots{shares: fair.NewShares(maxTests)}, rates: auth.NewLimiter(opts.Clock)}
	return s
}

// Endpoint is an endpoint with its exact state, which its status may trail.
type Endpoint struct {
	*directory.Entry

	FailureCount int
	// FailingSince is zero unless the latest attempt that counted has failed.
	FailingSince time.Time
	// LastFailure outlasts successes and reactivations. Its At is zero if there has been none.
	LastFailure webhook.Failure
	// ExpressionFailure is zero unless the latest deliveries have failed in the present filter or transform.
	ExpressionFailure webhook.ExpressionFailure
	// SlowedSince is zero unless Entrega has slowed down. NextAttemptAt is zero then too, and while the endpoint is sent nothing.
	SlowedSince, NextAttemptAt time.Time
	TenantSuspended            bool
	// InactiveSince is zero while the endpoint is active.
	InactiveSince  time.Time
	InactiveReason webhook.DisabledReason
	// Rotating is true while the previous secret signs too.
	Rotating bool

	reader diagnosis.Reader
}

// Ref names one of the caller's endpoints.
type Ref struct {
	text   string
	byName bool
	only   Precondition
}

// ByID finds an endpoint in the directory.
func ByID(id string) Ref { return Ref{text: id} }

// ByName finds an endpoint by a live read, so that it has what the caller has just applied.
func ByName(name string) Ref { return Ref{text: name, byName: true} }

// Find returns an endpoint that the caller may see, if the caller has the scope that is needed.
func (s *Service) Find(ctx context.Context, r *admission.Request, needed auth.Permission, ref Ref) (e *directory.Entry, err error) {
	if err := r.Require(needed); err != nil {
		return nil, err
	}
	switch {
	case !ref.byName:
		canonical, _ := webhook.ParseID(webhook.EndpointPrefix, ref.text)
		e = s.Directory.ByID(canonical)
	case strings.ContainsAny(ref.text, "/%") || strings.Trim(ref.text, ".") == "":
		return nil, check.Invalid("endpoint: must be the name of a WebhookEndpoint")
	default:
		if e, err = s.Repository.Get(ctx, r.Caller.Scope.Namespace, ref.text); err != nil {
			return nil, err
		}
	}
	if e == nil || !r.Caller.Scope.Sees(e.Namespace, e.Tenant) {
		return nil, NotFound(ref.text)
	}
	return e, nil
}

// NotFound is the error for an endpoint that does not exist, or that is outside the caller's scope.
func NotFound(id string) error {
	return webhook.Errorf(webhook.NotFound, "endpoint %q not found", id)
}

// Fault says what must be repaired before an endpoint gets deliveries. It is empty if nothing must.
func Fault(e *directory.Entry) string {
	switch err := e.FilterError(); {
	case e.Credentials.Secret == "" || e.Unverified():
		return e.Blocked
	case err != nil:
		return webhook.Excerpt("its filter does not compile: " + err.Error())
	default:
		return ""
	}
}

// checkReady refuses a request that bypasses the lanes, if the endpoint could not get a real delivery.
func checkReady(r *admission.Request, e *directory.Entry) error {
	if cause := Fault(e); cause != "" {
		return webhook.Errorf(webhook.Conflict, "endpoint %s is not ready: %s", e.ID, r.RedactForCaller(cause))
	}
	return nil
}

// WithState joins an entry with its stored state, worded for the caller.
func WithState(r *admission.Request, e *directory.Entry, state *webhook.EndpointState) Endpoint {
	described := Endpoint{Entry: e, InactiveSince: e.DisabledAt, InactiveReason: e.DisabledReason, reader: diagnosis.Provider}
	described.Rotating = e.Credentials.Overlaps(r.Now())
	described.TenantSuspended = r.TenantSuspended(e.Namespace, e.Tenant)
	if state.UID == e.UID {
		described.LastFailure = state.LastFailure
	}
	if state.SameActivation(&e.EndpointLifecycle) {
		described.FailureCount, described.FailingSince = state.FailureCount, state.FailingSince
		described.ExpressionFailure = state.ExpressionFailure.Under(e.Digests)
		described.SlowedSince, described.NextAttemptAt = state.Slowing(&e.Endpoint)
		if described.TenantSuspended {
			described.NextAttemptAt = time.Time{}
		}
		if !state.DisabledAt.IsZero() {
			described.InactiveSince, described.InactiveReason = state.DisabledAt, state.DisabledReason
		}
	}
	if r.IsTenant() {
		described.reader, described.LastFailure.Error = diagnosis.Tenant, admission.RedactForTenant(described.LastFailure.Error)
	}
	return described
}

// Get returns one endpoint.
func (s *Service) Get(ctx context.Context, r *admission.Request, ref Ref) (Endpoint, error) {
	e, err := s.Find(ctx, r, auth.Read, ref)
	if err != nil {
		return Endpoint{}, err
	}
	return withStoredState(ctx, s.Store, r, e)
}

func withStoredState(ctx context.Context, from Store, r *admission.Request, e *directory.Entry) (Endpoint, error) {
	states, err := from.EndpointStatesByID(ctx, []string{e.ID})
	return WithState(r, e, new(states[e.ID])), err
}

// Active returns an endpoint that may be sent to. If the directory shows it as active, the store still
// checks that. A refusal is based on a live read, since the caller may just have reactivated it.
func (s *Service) Active(ctx context.Context, namespace, name, id string) (*directory.Entry, error) {
	usable := func(e *directory.Entry) bool { return e != nil && e.Refusal() == "" && !e.Held }
	cached := s.Directory.ByID(id)
	if usable(cached) {
		return cached, nil
	}
	e, err := s.Repository.GetAfterReactivation(ctx, namespace, name)
	switch {
	case err != nil:
		return nil, err
	case e == nil || e.ID != id:
		return nil, webhook.Errorf(webhook.Conflict, "endpoint %s (%s) was deleted", name, id)
	case !usable(e):
		return nil, webhook.Errorf(webhook.Conflict, "endpoint %s (%s) is inactive; reactivate it first", name, id)
	}
	return e, nil
}

// Warnings returns the warnings of the endpoint's status, under REST's keys. A tenant gets none that names a Secret.
func (e *Endpoint) Warnings() []string {
	warnings := []string{}
	for _, warning := range e.StatusWarnings {
		if e.reader != diagnosis.Tenant || admission.RedactForTenant(warning) == warning {
			warnings = append(warnings, strings.TrimPrefix(warning, "spec."))
		}
	}
	return warnings
}

// HeaderNames returns the names of the extra request headers, in order.
func (e *Endpoint) HeaderNames() []string {
	return append([]string{}, slices.Sorted(maps.Keys(e.Credentials.Headers))...)
}

// OAuth2 returns the grant without its secret, or nil. Of one that was set in Kubernetes it shows
// nothing from the Secret, and to a tenant nothing at all.
func (e *Endpoint) OAuth2() *setting.OAuth2 {
	spec := e.Spec().OAuth2
	if spec == nil {
		return nil
	}
	shown := &setting.OAuth2{TokenURL: spec.TokenURL, Scopes: spec.Scopes, Params: spec.Params}
	switch own := e.MadeByREST && IsRESTSecretName(spec.SecretName, e.Name, "oauth2"); {
	case own && e.Credentials.OAuth2 != nil:
		shown.ClientID = e.Credentials.OAuth2.ClientID
	case !own && e.reader == diagnosis.Tenant:
		return &setting.OAuth2{}
	}
	return shown
}

// PublicKey is empty unless the endpoint signs with Ed25519. The status may still show the key before a rotation.
func (e *Endpoint) PublicKey() string {
	if !endpoint.IsEd25519(e.Spec()) {
		return ""
	}
	return endpoint.PublicKey(e.Credentials.Secret)
}

// SecretVersionChars is the length of the hexadecimal end of the name of a Secret that holds credentials set over REST.
const SecretVersionChars = 10

// IsRESTSecretName reports whether a Secret is named as REST names the one for that key of an endpoint.
func IsRESTSecretName(secret, endpointName, key string) bool {
	version, ok := strings.CutPrefix(secret, endpointName+"-"+key+"-")
	return ok && len(version) == SecretVersionChars && strings.Trim(version, "0123456789abcdef") == ""
}
