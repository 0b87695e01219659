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
	"github.com/entrega-dev/entrega/dispatcher/internal/store/erasure"
	historystore "github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// offboardingWait is how long a caller waits before it is told that an offboarding is still going on.
	offboardingWait = 5 * time.Second
	// erasurePollEvery is how often a caller looks at an erasure that waits for its turn, or runs on another replica.
	erasurePollEvery = 200 * time.Millisecond
)

// EraseEvent removes an event with its deliveries, attempts and idempotency key.
func (s *Service) EraseEvent(ctx context.Context, r *admission.Request, id string) error {
	if err := r.RequireWholeNamespace(auth.Manage, "erase events"); err != nil {
		return err
	}
	begun, err := s.Erasures.BeginEventErasure(context.WithoutCancel(ctx), r.Caller.Scope.Namespace, id)
	if err != nil {
		return err
	}
	// The event is gone even if the rest fails, and a repeat would not find it.
	id, _ = webhook.ParseID(webhook.EventPrefix, id)
	s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{Action: webhook.EventErased, Changes: webhook.Changes{}.With("eventId", id, nil)})
	return s.Erasures.RunErasure(context.WithoutCancel(ctx), begun)
}

// EraseTenant is EraseEvent for all of a tenant's events, and removes its URLs from the audit trail. It returns
// when that is done. After an error, or if the caller leaves, an erasure that has begun still finishes.
func (s *Service) EraseTenant(ctx context.Context, r *admission.Request, tenant string) error {
	of, err := tenantScope(r, auth.Manage, tenant, "erase events")
	if webhook.KindOf(err) == webhook.Invalid {
		// No event can have such a tenant.
		return nil
	} else if err != nil {
		return err
	}
	if err := s.Erasures.BeginErasure(context.WithoutCancel(ctx), of); err != nil {
		return err
	}
	s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{Action: webhook.TenantErased, Tenant: tenant})
	var e erasure.Erasure
	e.Scope = of
	return s.eraser.await(ctx, &e)
}

// EraseTag is EraseTenant for the events that have a tag. With a tenant, it takes only that one's.
func (s *Service) EraseTag(ctx context.Context, r *admission.Request, tag, tenant string) error {
	if err := r.RequireWholeNamespace(auth.Manage, "erase events"); err != nil {
		return err
	}
	// A tag is often pasted, and no stored one has white space around it.
	if tag = strings.TrimSpace(tag); tag == "" {
		return check.Invalid("tag: is required, and names the events to erase")
	}
	for _, text := range [...]struct{ name, value string }{{"tag", tag}, {"tenant", tenant}} {
		if fault := check.TextFault(text.value, check.MaxNameChars); fault != "" {
			return check.Invalid("%s: %s", text.name, fault)
		}
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	key, err := s.Erasures.BeginTagErasure(ctx, webhook.Scope{Namespace: r.Caller.Scope.Namespace, Tenant: tenant}, tag)
	if err != nil {
		return err
	}
	s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{Action: webhook.EventErased, Tenant: tenant, Changes: webhook.Changes{}.With("tag", "[hidden]", nil)})
	return s.eraser.await(ctx, &erasure.Erasure{ErasureKey: key})
}

// OffboardTenant suspends a tenant, and removes its REST-made endpoints, its tokens and every event about it.
// If that is not done in a few seconds it goes on without the caller, who may ask again for the counts.
func (s *Service) OffboardTenant(ctx context.Context, r *admission.Request, tenant string) (removed webhook.Removed, done bool, err error) {
	of, err := tenantScope(r, auth.Manage, tenant, "offboard tenants")
	if err != nil {
		return removed, false, err
	}
	if err := s.NewTenants.Check(ctx, of); err != nil {
		return removed, false, err
	}
	key := erasure.Key{Scope: of}
	e, err := s.Erasures.Erasure(ctx, key)
	if err != nil {
		return removed, false, err
	}
	waiting, cancel := context.WithTimeout(ctx, offboardingWait)
	defer cancel()
	// A repeat joins the offboarding that has begun. If each began it anew, a long one would never be seen to finish.
	begins := !e.Offboard
	if !begins {
		done = s.eraser.await(waiting, &e) == nil
		begins = done && !s.isOffboarded(ctx, of)
	}
	if begins {
		if e, err = s.beginOffboarding(ctx, r, of); err != nil {
			return removed, false, err
		}
		done = s.eraser.await(waiting, &e) == nil
	}
	if done {
		_ = s.Erasures.ForgetErasure(ctx, key) // Otherwise a repeat gives the same counts, until they lapse.
	} else if now, err := s.Erasures.Erasure(ctx, key); err == nil && now.Round != 0 {
		e = now
	}
	return e.Removed, done, nil
}

func (s *Service) beginOffboarding(ctx context.Context, r *admission.Request, of webhook.Scope) (erasure.Erasure, error) {
	o, err := s.Erasures.BeginOffboarding(context.WithoutCancel(ctx), of, r.Caller.Actor(), len(endpointsToOffboard(s.Directory, of)))
	if err != nil {
		return erasure.Erasure{}, err
	}
	s.tokens.Revoked(o.Revoked...)
	if !o.Repeated {
		s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{Action: webhook.TenantOffboarded, Tenant: of.Tenant})
	}
	s.Suspensions.Spread(ctx)
	return o.Erasure, nil
}

// isOffboarded is false if a tenant has been resumed or given anything since, and if that cannot be told.
func (s *Service) isOffboarded(ctx context.Context, of webhook.Scope) bool {
	if !s.Suspensions.Suspended(of.Namespace, of.Tenant) || len(endpointsToOffboard(s.Directory, of)) > 0 {
		return false
	}
	if tokens, err := s.Store.Tokens(ctx, of, "", 1); err != nil || len(tokens) > 0 {
		return false
	}
	query := historystore.EventQuery{Scope: webhook.Scope{Namespace: of.Namespace}, Tenant: of.Tenant}
	latest, err := check.LatestEvent(ctx, s.Events, query, func(*webhook.Event) bool { return true })
	return err == nil && latest == nil
}

const (
	// maxErasures is how many a replica runs at once. The others wait in the store.
	maxErasures         = 12
	resumeErasuresEvery = 2 * time.Second
)

// Erasures is the part of the store that records and runs erasures.
type Erasures interface {
	BeginErasure(ctx context.Context, of webhook.Scope) error
	BeginEventErasure(ctx context.Context, namespace, id string) (*erasure.Erasure, error)
	BeginTagErasure(ctx context.Context, of webhook.Scope, tag string) (erasure.Key, error)
	BeginOffboarding(ctx context.Context, of webhook.Scope, actor string, endpoints int) (erasure.Offboarding, error)
	Erasure(ctx context.Context, key erasure.Key) (erasure.Erasure, error)
	UnfinishedErasures(ctx context.Context) ([]erasure.Erasure, error)
	ClaimErasure(ctx context.Context, e *erasure.Erasure) (bool, error)
	RunErasure(ctx context.Context, e *erasure.Erasure) error
	FinishErasure(ctx context.Context, e *erasure.Erasure) error
	ForgetErasure(ctx context.Context, key erasure.Key) error
}

// eraser finishes the erasures that the store has recorded. They belong to no request.
type eraser struct {
	store           Erasures
	directory       *directory.Directory
	serves          func(namespace string) bool
	deleteEndpoints func(context.Context, auth.Principal, []*directory.Entry) error
	metrics         *telemetry.Tenants
	clock           clock.Clock

	runs        erasureRuns
	logThrottle rate.Sometimes
}

// erasureRuns are the erasures that this replica is running.
type erasureRuns struct {
	mu sync.Mutex
	// ctx is nil while none may start.
	ctx     context.Context
	shares  *fair.Shares
	running map[erasure.Key]*erasureRun
	all     sync.WaitGroup
}

// erasureRun is one run. err may be read once ended is closed.
type erasureRun struct {
	ended chan struct{}
	err   error
}

func (e *erasureRuns) open(ctx context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ctx = ctx
}

func (e *erasureRuns) close() {
	e.mu.Lock()
	e.ctx = nil
	e.mu.Unlock()
	e.all.Wait()
}

// start returns the run that is under way, or a new one, or nil if the namespace's share is taken.
func (e *erasureRuns) start(key erasure.Key, work func(context.Context) error) *erasureRun {
	e.mu.Lock()
	defer e.mu.Unlock()
	ctx, owner := e.ctx, fair.Owner{Namespace: key.Namespace, Tenant: key.Tenant}
	if e.running[key] != nil || ctx == nil || !e.shares.Admits(owner, 1) {
		return e.running[key]
	}
	run := &erasureRun{ended: make(chan struct{})}
	e.running[key] = run
	e.shares.Take(owner, 1)
	e.all.Go(func() {
		defer close(run.ended)
		run.err = work(ctx)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.running, key)
		e.shares.Give(owner, 1)
	})
	return run
}

// resume starts the erasures that wait for a turn, have failed, or have lost their replica.
func (s *eraser) resume(ctx context.Context) error {
	unfinished, err := s.store.UnfinishedErasures(ctx)
	if err != nil {
		return err
	}
	var oldest time.Duration
	for _, e := range unfinished {
		oldest = max(oldest, s.clock.Since(e.BeganAt))
	}
	s.metrics.OldestErasure(oldest)
	for _, e := range unfinished {
		if _, err := s.start(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// start returns nil for an erasure that cannot run on this replica now.
func (s *eraser) start(ctx context.Context, e erasure.Erasure) (*erasureRun, error) {
	// Without a list of the namespace's endpoints, the tenant would seem to have none. A history that has been set aside really has none.
	if e.Offboard && !webhook.IsSetAside(e.Namespace) && !s.serves(e.Namespace) {
		return nil, nil
	}
	if own, err := s.store.ClaimErasure(ctx, &e); !own {
		return nil, err
	}
	return s.runs.start(e.ErasureKey, func(ctx context.Context) error {
		err := s.run(ctx, e.ErasureKey)
		if err != nil && ctx.Err() == nil {
			s.logThrottle.Do(func() {
				klog.FromContext(ctx).Error(err, "An erasure has not finished; trying again", "namespace", e.Namespace, "tenant", e.Tenant)
			})
		}
		return err
	}), nil
}

// run can be cut off and repeated at any step.
func (s *eraser) run(ctx context.Context, key erasure.Key) error {
	// The row is read afresh: one that has finished meanwhile must not take the endpoints of a tenant who is back.
	e, err := s.store.Erasure(ctx, key)
	if err != nil || e.Round == 0 || !e.FinishedAt.IsZero() {
		return err
	}
	// The events go even while the API server is down. The second pass finds an endpoint that was being made.
	_ = s.offboardEndpoints(ctx, &e)
	if err := s.store.RunErasure(ctx, &e); err != nil || e.Event != 0 || e.Tag != "" {
		return err
	}
	if err := s.offboardEndpoints(ctx, &e); err != nil {
		return err
	}
	return s.store.FinishErasure(ctx, &e)
}

func endpointsToOffboard(in *directory.Directory, of webhook.Scope) (entries []*directory.Entry) {
	for _, e := range in.OfTenant(of.Namespace, of.Tenant) {
		if e.MadeByREST && !e.Deleting {
			entries = append(entries, e)
		}
	}
	return entries
}

// offboardEndpoints deletes the tenant's REST-made endpoints, in the name of whoever asked for the offboarding.
func (s *eraser) offboardEndpoints(ctx context.Context, e *erasure.Erasure) error {
	if !e.Offboard {
		return nil
	}
	return s.deleteEndpoints(ctx, auth.Recorded(e.Namespace, e.Actor), endpointsToOffboard(s.directory, e.Scope))
}

// await starts an erasure if it can, and keeps e up to date until that has finished, or its run here has failed.
func (s *eraser) await(ctx context.Context, e *erasure.Erasure) error {
	for {
		now, err := s.store.Erasure(ctx, e.ErasureKey)
		// Round is zero without a row, and only a finished erasure loses its row.
		if err != nil || now.Round == 0 {
			return err
		}
		*e = now
		if !e.FinishedAt.IsZero() {
			return nil
		}
		run, err := s.start(ctx, now)
		if err != nil {
			return err
		}
		var ended <-chan struct{}
		poll := s.clock.After(erasurePollEvery)
		if run != nil {
			ended, poll = run.ended, nil
		}
		select {
		case <-ended:
			if run.err != nil {
				return run.err
			}
		case <-poll:
		case <-ctx.Done():
			return webhook.Errorf(webhook.Unavailable, "the erasure is still going on, and will finish")
		}
	}
}
