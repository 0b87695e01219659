// Package tenancy manages tenants: their names and suspensions, their tokens, and the erasure of their data.
package tenancy

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/erasure"
	tenancystore "github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/suspension"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Store is the part of the store that keeps tenants and tokens.
type Store interface {
	auth.TokenStore

	Tenant(ctx context.Context, of webhook.Scope) (webhook.Tenant, error)
	Tenants(ctx context.Context, namespace, after string, limit int) ([]webhook.Tenant, error)
	ChangeTenant(ctx context.Context, of webhook.Scope, change TenantChange) (before, after webhook.Tenant, err error)

	CreateToken(ctx context.Context, token *webhook.Token) (text string, err error)
	Tokens(ctx context.Context, of webhook.Scope, belowID string, limit int) ([]webhook.Token, error)
	RevokeToken(ctx context.Context, of webhook.Scope, id string) (webhook.TokenHash, error)
	NoteUses(ctx context.Context, namespace string, uses []tenancystore.Use) error
	KeyUses(ctx context.Context, namespace, after string, limit int) ([]KeyUse, error)
}

// Options are all required, except PublicURL.
type Options struct {
	Store       Store
	Erasures    Erasures
	Events      check.Events
	Fingerprint func(texts ...string) string
	Directory   *directory.Directory
	Suspensions *suspension.Tenants
	Serves      func(namespace string) bool
	NewTenants  check.NewTenants
	// Retention returns a namespace's period.
	Retention func(namespace string) time.Duration
	Trail     trail.Trail
	// DeleteEndpoints removes endpoints in a caller's name, and returns once the directory has lost them.
	DeleteEndpoints  func(ctx context.Context, by auth.Principal, entries []*directory.Entry) error
	ConfirmNamespace func(namespace string) error
	Metrics          *telemetry.Tenants
	Clock            clock.Clock
	// Users is asked only about tokens that stem from a sign-in.
	Users *auth.Users
	// PublicURL has no slash at its end. Without it, a portal link is only a path.
	PublicURL string
}

// Service manages tenants. It is safe for concurrent use.
type Service struct {
	Options

	tokens *auth.Tokens
	uses   uses
	eraser eraser
}

// New returns a service. No erasure runs until Run is called.
func New(opts Options) *Service {
	return &Service{
		Options: opts, tokens: auth.NewTokens(opts.Store, opts.Clock),
		uses: uses{write: opts.Store.NoteUses, clock: opts.Clock, noted: map[credential]time.Time{}, unwritten: map[credential]time.Time{}},
		eraser: eraser{
			store: opts.Erasures, directory: opts.Directory, serves: opts.Serves, deleteEndpoints: opts.DeleteEndpoints,
			metrics: opts.Metrics, clock: opts.Clock, logThrottle: rate.Sometimes{Interval: time.Minute},
			runs: erasureRuns{shares: fair.NewShares(maxErasures), running: map[erasure.Key]*erasureRun{}},
		},
	}
}

// Authenticate returns the caller that a token which Entrega has issued stands for.
func (s *Service) Authenticate(ctx context.Context, text string) (auth.Principal, error) {
	caller, err := s.tokens.Authenticate(ctx, text)
	// Confirming the namespace may end the token, so it is checked again. Admission refuses a namespace that is not served.
	if namespace := caller.Scope.Namespace; err == nil && s.Serves(namespace) {
		if err = s.ConfirmNamespace(namespace); err == nil {
			caller, err = s.tokens.Authenticate(ctx, text)
		}
	}
	if err == nil && caller.User != nil {
		caller, err = s.Users.Narrow(ctx, caller)
	}
	s.Metrics.TokenChecked(err)
	return caller, err
}

// ForgetTokens makes the next request with each token read it from the store.
func (s *Service) ForgetTokens() { s.tokens.Forget() }

// Run finishes erasures and records the use of keys and tokens. ctx must last until the last request has ended.
func (s *Service) Run(ctx context.Context) {
	s.eraser.runs.open(ctx)
	var loops sync.WaitGroup
	loops.Go(func() {
		s.repeat(ctx, resumeErasuresEvery, "Cannot look for unfinished erasures; trying again", s.eraser.resume)
	})
	loops.Go(func() {
		s.repeat(ctx, writeUsesEvery, "Cannot record the use of keys and tokens; trying again", s.uses.flushAll)
	})
	loops.Wait()
	s.eraser.runs.close()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.uses.flushAll(last) // The time of a last use is not worth a slower shutdown.
}

func (s *Service) repeat(ctx context.Context, every time.Duration, failure string, pass func(context.Context) error) {
	logThrottle := rate.Sometimes{Interval: time.Minute}
	for ctx.Err() == nil {
		if err := pass(ctx); err != nil && ctx.Err() == nil {
			logThrottle.Do(func() { klog.FromContext(ctx).Error(err, failure) })
		}
		select {
		case <-ctx.Done():
		case <-s.Clock.After(every):
		}
	}
}

// tenantScope returns the scope of the tenant that a request names. Only a whole namespace's callers may name one.
func tenantScope(r *admission.Request, needed auth.Permission, tenant, action string) (webhook.Scope, error) {
	if err := r.RequireWholeNamespace(needed, action); err != nil {
		return webhook.Scope{}, err
	}
	fault := check.TextFault(tenant, check.MaxNameChars)
	if strings.TrimSpace(tenant) == "" {
		fault = "must not be empty"
	}
	if fault != "" {
		return webhook.Scope{}, check.Invalid("tenant: %s", fault)
	}
	return webhook.Scope{Namespace: r.Caller.Scope.Namespace, Tenant: tenant}, nil
}
