package service

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// tenancy is what the service keeps for tenants and tokens.
type tenancy struct {
	tokens  *auth.Tokens
	metrics *telemetry.Tenants
	uses    uses
	erasers erasers
}

func newTenancy(opts *Options) *tenancy {
	return &tenancy{
		tokens: auth.NewTokens(opts.Store, opts.Clock), metrics: opts.Telemetry.NewTenants(opts.Registry.SuspendedCount),
		uses: uses{noted: map[credential]time.Time{}, unwritten: map[credential]time.Time{}},
		erasers: erasers{
			shares: fair.NewShares(maxErasures), running: map[store.ErasureKey]*erasing{}, logThrottle: rate.Sometimes{Interval: time.Minute},
		},
	}
}

// Token judges a token that Entrega has issued.
func (g *Gate) Token(ctx context.Context, text string) (auth.Principal, error) {
	s, err := g.Service()
	if err != nil {
		return auth.Principal{}, err
	}
	caller, err := s.tenancy.tokens.Authenticate(ctx, text)
	// Confirming the namespace may end the token. Begin refuses one that is not served.
	if namespace := caller.Scope.Namespace; err == nil && s.registry.Serves(namespace) {
		if err = s.confirm(namespace); err == nil {
			caller, err = s.tenancy.tokens.Authenticate(ctx, text)
		}
	}
	s.tenancy.metrics.TokenChecked(err)
	return caller, err
}

// ForgetTokens makes the next request with each token read it from the store.
func (s *Service) ForgetTokens() { s.tenancy.tokens.Forget() }

func (r *Request) applySuspension() {
	if scope := r.caller.Scope; scope.Tenant != "" && r.s.registry.Suspended(scope.Namespace, scope.Tenant) {
		r.caller.Suspend()
	}
}

// checkNotSuspended follows a wait, during which the caller's tenant may have been suspended or offboarded.
func (r *Request) checkNotSuspended() error {
	if r.applySuspension(); r.caller.Suspended() {
		return r.caller.Require(auth.Manage)
	}
	return nil
}

// admit applies the suspension of the caller's tenant, and notes the use of its key or token.
func (r *Request) admit() {
	r.applySuspension()
	if kind := r.caller.Kind; kind == auth.APIKey || kind == auth.TenantToken {
		r.s.tenancy.uses.note(credential{r.caller.Scope.Namespace, r.caller.Name, kind}, r.s.clock.Now())
	}
}

// Caller is who makes the request, with the scopes that are in effect.
func (r *Request) Caller() auth.Principal { return r.caller }

// Run finishes erasures and records the use of keys and tokens. ctx must last until the last request has ended.
func (s *Service) Run(ctx context.Context) {
	s.tenancy.erasers.open(ctx)
	var loops sync.WaitGroup
	loops.Go(func() {
		repeat(ctx, resumeErasuresEvery, "Cannot look for unfinished erasures; trying again", s.resumeErasures)
	})
	loops.Go(func() {
		repeat(ctx, writeUsesEvery, "Cannot record the use of keys and tokens; trying again", s.writeUses)
	})
	loops.Wait()
	s.tenancy.erasers.close()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.writeUses(last) // The time of a last use is not worth a slower shutdown.
}

func repeat(ctx context.Context, every time.Duration, failure string, pass func(context.Context) error) {
	logThrottle := rate.Sometimes{Interval: time.Minute}
	for ctx.Err() == nil {
		if err := pass(ctx); err != nil && ctx.Err() == nil {
			logThrottle.Do(func() { klog.FromContext(ctx).Error(err, failure) })
		}
		select {
		case <-ctx.Done():
		case <-time.After(every):
		}
	}
}

// tenantScope is the check of a use case that only the whole namespace's callers have, on one tenant.
func (r *Request) tenantScope(needed auth.Permission, tenant, action string) (webhook.Scope, error) {
	if err := r.requireWholeNamespace(needed, action); err != nil {
		return webhook.Scope{}, err
	}
	fault := textFault(tenant, maxNameChars)
	if strings.TrimSpace(tenant) == "" {
		fault = "must not be empty"
	}
	if fault != "" {
		return webhook.Scope{}, webhook.Errorf(webhook.Invalid, "tenant: %s", fault)
	}
	return webhook.Scope{Namespace: r.caller.Scope.Namespace, Tenant: tenant}, nil
}
