package store

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// erasureCountsLife is how long a finished erasure keeps its counts for a caller who has yet to see them.
	erasureCountsLife = 24 * time.Hour
	// maxListedErasures is how many of each namespace's unfinished erasures one read returns.
	maxListedErasures = 64
)

type (
	// Erasure is one that has begun, and that some replica will finish.
	Erasure = schema.Erasure
	// ErasureKey names an erasure.
	ErasureKey = schema.ErasureKey
)

// Erasures is what finishing an erasure, whoever disconnects or restarts, needs of the store.
type Erasures interface {
	BeginErasure(ctx context.Context, of webhook.Scope) error
	BeginOffboarding(ctx context.Context, of webhook.Scope, actor string, endpoints int) (Offboarding, error)
	Erasure(ctx context.Context, key ErasureKey) (Erasure, error)
	UnfinishedErasures(ctx context.Context) ([]Erasure, error)
	ClaimErasure(ctx context.Context, e *Erasure) (bool, error)
	RunErasure(ctx context.Context, e *Erasure) error
	FinishErasure(ctx context.Context, e *Erasure) error
	ForgetErasure(ctx context.Context, key ErasureKey) error
}

// errNoTenant keeps an empty name from selecting every event of the namespace.
var errNoTenant = webhook.Errorf(webhook.Invalid, "tenant: must not be empty")

// BeginErasure records that the events which a tenant has now must go.
func (s *Store) BeginErasure(ctx context.Context, of webhook.Scope) error {
	if of.Tenant == "" {
		return errNoTenant
	}
	return s.ledgerTask(ctx, of, 4, func(t *txn, n *namespaceRow) error {
		e, err := t.nextRound(ErasureKey{Scope: of}, n, false)
		if err != nil {
			return err
		}
		if err := t.addToLedger(of.Namespace, webhook.LedgerEntry{Kind: webhook.TenantErasure, Subject: of.Tenant}, 0); err != nil {
			return err
		}
		return t.tx.Send(t.ctx, t.sql.SaveErasure(&e)...)
	})
}

// Offboarding is what beginning one has done.
type Offboarding struct {
	Erasure

	Revoked []webhook.TokenHash
	// Repeated is true if an earlier call began it, whose caller has not seen it finish.
	Repeated bool
}

// BeginOffboarding suspends a tenant, deletes its tokens and records that the rest must go, all in one
// transaction. endpoints is how many of those there are.
func (s *Store) BeginOffboarding(ctx context.Context, of webhook.Scope, actor string, endpoints int) (Offboarding, error) {
	if of.Tenant == "" {
		return Offboarding{}, errNoTenant
	}
	var o Offboarding
	err := s.ledgerTask(ctx, of, taskRows, func(t *txn, n *namespaceRow) (err error) {
		if _, _, err = t.changeTenant(of, TenantChange{Suspended: new(true)}); err != nil {
			return err
		}
		if o.Erasure, err = t.nextRound(ErasureKey{Scope: of}, n, true); err != nil {
			return err
		}
		var live int64
		if err := t.tx.Run(t.ctx, t.sql.CountTokens(of, t.now, &live), t.sql.DeleteTokens(of, &o.Revoked)); err != nil {
			return err
		}
		for _, e := range [...]webhook.LedgerEntry{{Kind: webhook.Revocation}, {Kind: webhook.Offboarding, Subject: of.Tenant}} {
			if err := t.addToLedger(of.Namespace, e, 0); err != nil {
				return err
			}
		}
		o.Repeated, o.Offboard, o.Actor = o.Offboard, true, cmp.Or(o.Actor, actor)
		o.Endpoints, o.Tokens = max(o.Endpoints, endpoints), o.Tokens+int(live)
		return t.tx.Send(t.ctx, t.sql.SaveErasure(&o.Erasure)...)
	})
	if err != nil {
		return Offboarding{}, err
	}
	return o, nil
}

// nextRound extends an erasure to all that the namespace holds now, or makes a new one. A finished
// offboarding is taken up again only by another, whose caller is then told of both.
func (t *txn) nextRound(key ErasureKey, n *namespaceRow, offboard bool) (e Erasure, err error) {
	err = t.tx.Run(t.ctx, t.sql.Erasure(key, &e))
	if finished := !e.FinishedAt.IsZero(); finished && (!offboard || !e.Offboard) {
		e = Erasure{Round: e.Round}
	}
	if e.BeganAt.IsZero() || !e.FinishedAt.IsZero() {
		e.BeganAt, e.FinishedAt, e.Holder = t.now, time.Time{}, t.holder()
	}
	e.ErasureKey, e.UpTo, e.Round = key, n.Head, e.Round+1
	return e, err
}

// noteProgress keeps an erasure's row in step with the entries that the same transaction removes.
func (t *txn) noteProgress(key ErasureKey, n *namespaceRow, entries []schema.Entry) error {
	if key.Event == 0 {
		events := slices.DeleteFunc(slices.Clone(entries), func(e schema.Entry) bool { return e.Event != 0 })
		return t.tx.Send(t.ctx, t.sql.CountErased(key, len(events)))
	}
	e, err := t.nextRound(key, n, false)
	if err != nil {
		return err
	}
	return t.tx.Send(t.ctx, t.sql.SaveErasure(&e)...)
}

func (s *Store) holder() string {
	if session := s.currentSession(); session != nil {
		return session.ID()
	}
	return ""
}

// Erasure returns one whose Round is 0 if there is none.
func (s *Store) Erasure(ctx context.Context, key ErasureKey) (Erasure, error) {
	var e Erasure
	err := s.newSearch(ctx, key.Scope).run(s.sql.Erasure(key, &e))
	return e, unavailable(err)
}

// UnfinishedErasures returns the oldest of each namespace's, the namespaces in turns.
func (s *Store) UnfinishedErasures(ctx context.Context) ([]Erasure, error) {
	var erasures []Erasure
	err := s.own.Run(ctx, s.sql.UnfinishedErasures(maxListedErasures, &erasures))
	return erasures, unavailable(err)
}

// ClaimErasure reports whether an erasure is this replica's to run, and takes one whose holder is gone.
// That only saves work: two replicas that run the same one do no harm.
func (s *Store) ClaimErasure(ctx context.Context, e *Erasure) (bool, error) {
	holder := s.holder()
	if e.Holder == holder {
		return true, nil
	}
	peers, err := s.Peers(ctx)
	if err != nil || slices.ContainsFunc(peers, func(p Peer) bool { return p.Session == e.Holder }) {
		return false, err
	}
	var taken []int64
	take := s.sql.TakeErasure(e, holder, &taken)
	err = s.task(ctx, e.Scope, nil, 1, func(t *txn, _ *namespaceRow) error { return t.tx.Run(t.ctx, take) })
	return err == nil && len(taken) > 0, err
}

// RunErasure removes an erasure's events, in batches, and finishes that of a single event. It may be called again after any error.
func (s *Store) RunErasure(ctx context.Context, e *Erasure) error {
	if e.Event != 0 {
		return s.eraseEvent(ctx, e.ErasureKey)
	}
	_, err := s.eraseEvents(ctx, e.Scope, selection{filter: schema.EntryFilter{Tenant: e.Tenant}, upTo: e.UpTo})
	// These have no tenant, but hold one's payload, or its endpoint's name and metadata.
	fields := []string{webhook.FieldSourceRejected, webhook.FieldDegraded, webhook.FieldDisabled, webhook.FieldReactivated, webhook.FieldExhausted}
	upTo := e.UpTo
	if e.Offboard {
		// The tenant's last attempts may raise some after the offboarding has begun.
		upTo = schema.Everything.Last
	}
	for _, field := range fields {
		if err == nil {
			_, err = s.eraseEvents(ctx, e.Scope, selection{filter: schema.EntryFilter{Field: field}, upTo: upTo, about: e.Tenant})
		}
	}
	return unavailable(err)
}

// keepAbout keeps those of some operational events that are about a tenant.
func (s *search) keepAbout(tenant string, events []schema.Entry) ([]schema.Entry, error) {
	positions, payloads := make([]int64, len(events)), make(map[int64][]byte, len(events))
	for i := range events {
		positions[i] = events[i].Position
	}
	err := s.run(s.sql.Payloads(positions, payloads))
	return slices.DeleteFunc(events, func(e schema.Entry) bool {
		var notice struct {
			Tenant string `json:"tenant"`
		}
		return e.Tenant != tenant && (json.Unmarshal(payloads[e.Position], &notice) != nil || notice.Tenant != tenant)
	}), err
}

// FinishErasure follows RunErasure for a tenant, once an offboarded one's endpoints have gone. It erases the tenant's other
// records, scrubs the files, and marks the erasure as done, unless that has been asked for again since e was read.
func (s *Store) FinishErasure(ctx context.Context, e *Erasure) error {
	if err := s.eraseTenantRecords(ctx, e); err != nil {
		return err
	}
	if err := s.scrubTenants(ctx); err != nil {
		return err
	}
	finish := s.sql.FinishErasure(e, s.clock.Now())
	return s.task(ctx, e.Scope, nil, 1, func(t *txn, _ *namespaceRow) error { return t.tx.Send(t.ctx, finish) })
}

// ForgetErasure drops the counts of a finished erasure, once a caller has them.
func (s *Store) ForgetErasure(ctx context.Context, key ErasureKey) error {
	return s.task(ctx, key.Scope, nil, 1, func(t *txn, _ *namespaceRow) error { return t.tx.Send(t.ctx, t.sql.DeleteFinishedErasure(key)) })
}
