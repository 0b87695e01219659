// Package erasure removes an event, a tag's events, a tenant's data or a namespace on request. An erasure is recorded before it
// runs, so that some replica finishes it even if the caller disconnects or the dispatcher restarts.
package erasure

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/retention"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// maxListedErasures is how many of each namespace's unfinished erasures one read returns.
const maxListedErasures = 64

type (
	// Erasure is an erasure that has begun, and that some replica will finish.
	Erasure = schema.Erasure
	// Key names an erasure.
	Key = schema.ErasureKey
)

// Eraser begins, runs and finishes erasures.
type Eraser struct {
	db        *reader.DB
	writer    *writer.Writer
	trail     *audit.Trail
	tenants   *tenancy.Tenancy
	retention *retention.Retention
	tags      knownTags
}

// New returns a store's eraser.
func New(db *reader.DB, w *writer.Writer, trail *audit.Trail, tenants *tenancy.Tenancy, r *retention.Retention) *Eraser {
	return &Eraser{db: db, writer: w, trail: trail, tenants: tenants, retention: r}
}

// errNoTenant keeps an empty name from selecting every event of the namespace.
var errNoTenant = webhook.Errorf(webhook.Invalid, "tenant: must not be empty")

// BeginErasure records that the events which a tenant has now must go.
func (s *Eraser) BeginErasure(ctx context.Context, of webhook.Scope) error {
	if of.Tenant == "" {
		return errNoTenant
	}
	return s.writer.LedgerTask(ctx, of, 4, func(t *writer.Txn, n *writer.NamespaceRow) error {
		e, err := s.nextRound(t, Key{Scope: of}, n, false)
		if err != nil {
			return err
		}
		if err := t.AddToLedger(of.Namespace, webhook.LedgerEntry{Kind: webhook.TenantErasure, Subject: of.Tenant}, 0); err != nil {
			return err
		}
		return t.Send(t.SQL.SaveErasure(&e)...)
	})
}

// Offboarding is the result of BeginOffboarding.
type Offboarding struct {
	Erasure

	Revoked []webhook.TokenHash
	// Repeated is true if an earlier call began it, whose caller has not seen it finish.
	Repeated bool
}

// BeginOffboarding suspends a tenant, deletes its tokens and contacts and records that the rest must go, all in one
// transaction. endpoints is how many of those there are.
func (s *Eraser) BeginOffboarding(ctx context.Context, of webhook.Scope, actor string, endpoints int) (Offboarding, error) {
	if of.Tenant == "" {
		return Offboarding{}, errNoTenant
	}
	var o Offboarding
	err := s.writer.LedgerTask(ctx, of, writer.TaskRows, func(t *writer.Txn, n *writer.NamespaceRow) (err error) {
		if _, _, err = tenancy.ChangeIn(t, of, tenancy.TenantChange{Suspended: new(true), Contacts: new([]string)}); err != nil {
			return err
		}
		if o.Erasure, err = s.nextRound(t, Key{Scope: of}, n, true); err != nil {
			return err
		}
		if err := t.RetireDataKeys(n, of.Tenant); err != nil {
			return err
		}
		var live int64
		if err := t.Run(t.SQL.CountTokens(of, t.Now, &live), t.SQL.DeleteTokens(of, &o.Revoked)); err != nil {
			return err
		}
		for _, e := range [...]webhook.LedgerEntry{{Kind: webhook.Revocation}, {Kind: webhook.Offboarding, Subject: of.Tenant}} {
			if err := t.AddToLedger(of.Namespace, e, 0); err != nil {
				return err
			}
		}
		o.Repeated, o.Offboard, o.Actor = o.Offboard, true, cmp.Or(o.Actor, actor)
		o.Endpoints, o.Tokens = max(o.Endpoints, endpoints), o.Tokens+int(live)
		return t.Send(t.SQL.SaveErasure(&o.Erasure)...)
	})
	if err != nil {
		return Offboarding{}, err
	}
	return o, nil
}

// nextRound extends an erasure to all that the namespace holds now, or makes a new one. Only another offboarding
// reopens a finished one, and its caller then gets the counts of both.
func (s *Eraser) nextRound(t *writer.Txn, key Key, n *writer.NamespaceRow, offboard bool) (e Erasure, err error) {
	err = t.Run(t.SQL.Erasure(key, &e))
	if finished := !e.FinishedAt.IsZero(); finished && (!offboard || !e.Offboard) {
		e = Erasure{Round: e.Round}
	}
	if e.BeganAt.IsZero() || !e.FinishedAt.IsZero() {
		e.BeganAt, e.FinishedAt, e.Holder = t.Now, time.Time{}, s.writer.SessionID()
	}
	e.ErasureKey, e.UpTo, e.Round = key, n.Head, e.Round+1
	return e, err
}

// noteProgress keeps an erasure's row in step with the entries that the same transaction removes.
func (s *Eraser) noteProgress(t *writer.Txn, key Key, n *writer.NamespaceRow, entries []schema.Entry) error {
	if key.Event == 0 {
		events := slices.DeleteFunc(slices.Clone(entries), func(e schema.Entry) bool { return e.Event != 0 })
		return t.Send(t.SQL.CountErased(key, len(events)))
	}
	e, err := s.nextRound(t, key, n, false)
	if err != nil {
		return err
	}
	return t.Send(t.SQL.SaveErasure(&e)...)
}

// Erasure returns the erasure with a key. Its Round is 0 if there is none.
func (s *Eraser) Erasure(ctx context.Context, key Key) (Erasure, error) {
	var e Erasure
	err := s.db.Search(ctx, key.Scope).Run(s.db.SQL.Erasure(key, &e))
	return e, database.Unavailable(err)
}

// UnfinishedErasures returns the oldest unfinished erasures of each namespace, with the namespaces interleaved.
func (s *Eraser) UnfinishedErasures(ctx context.Context) ([]Erasure, error) {
	var erasures []Erasure
	err := s.db.Run(ctx, s.db.SQL.UnfinishedErasures(maxListedErasures, &erasures))
	return erasures, database.Unavailable(err)
}

// ClaimErasure reports whether an erasure is this replica's to run, and takes one whose holder is gone.
// That only saves work: two replicas that run the same one do no harm.
func (s *Eraser) ClaimErasure(ctx context.Context, e *Erasure) (bool, error) {
	holder := s.writer.SessionID()
	if e.Holder == holder {
		return true, nil
	}
	peers, err := s.writer.Cluster().Peers(ctx, s.db.Own)
	if err != nil || slices.ContainsFunc(peers, func(p database.Peer) bool { return p.Session == e.Holder }) {
		return false, database.Unavailable(err)
	}
	var taken []int64
	take := s.db.SQL.TakeErasure(e, holder, &taken)
	err = s.writer.Task(ctx, e.Scope, 1, func(t *writer.Txn, _ *writer.NamespaceRow) error { return t.Run(take) })
	return err == nil && len(taken) > 0, err
}

// RunErasure removes an erasure's events, in batches, and finishes that of an event or a tag. It may be called again after any error.
func (s *Eraser) RunErasure(ctx context.Context, e *Erasure) error {
	if e.Event != 0 {
		return s.eraseEvent(ctx, e.ErasureKey)
	}
	if e.Tag != "" {
		return s.eraseTag(ctx, e)
	}
	_, err := s.eraseEvents(ctx, e.Scope, selection{filter: schema.EntryFilter{Tenant: e.Tenant}, upTo: e.UpTo})
	// These have no tenant, but hold one's payload, or its endpoint's name and metadata.
	fields := []string{
		webhook.FieldSourceRejected, webhook.FieldDegraded, webhook.FieldHealthy, webhook.FieldDisabled, webhook.FieldReactivated, webhook.FieldExhausted,
	}
	upTo := e.UpTo
	if e.Offboard {
		// The tenant's last attempts may cause such events after the offboarding has begun.
		upTo = schema.Everything.Last
	}
	for _, field := range fields {
		if err == nil {
			_, err = s.eraseEvents(ctx, e.Scope, selection{filter: schema.EntryFilter{Field: field}, upTo: upTo, about: e.Tenant})
		}
	}
	return database.Unavailable(err)
}

// keepAbout keeps those of some operational events that are about a tenant.
func keepAbout(s *reader.Search, tenant string, events []schema.Entry) ([]schema.Entry, error) {
	payloads, err := s.Payloads(schema.Map(events, func(e *schema.Entry) int64 { return e.Position }))
	return slices.DeleteFunc(events, func(e schema.Entry) bool {
		var notice struct {
			Tenant string `json:"tenant"`
		}
		return e.Tenant != tenant && (json.Unmarshal(payloads[e.Position], &notice) != nil || notice.Tenant != tenant)
	}), err
}

// FinishErasure follows RunErasure for a tenant, once an offboarded one's endpoints have gone. It erases the tenant's other
// records, scrubs the files, and marks the erasure as done, unless that has been asked for again since e was read.
func (s *Eraser) FinishErasure(ctx context.Context, e *Erasure) error {
	if err := s.eraseTenantRecords(ctx, e); err != nil {
		return err
	}
	if err := s.scrubTenants(ctx); err != nil {
		return err
	}
	finish := s.db.SQL.FinishErasure(e, s.db.Clock.Now())
	return s.writer.Exec(ctx, e.Scope, 1, finish)
}

// ForgetErasure drops the counts of a finished erasure, once a caller has them.
func (s *Eraser) ForgetErasure(ctx context.Context, key Key) error {
	return s.writer.Exec(ctx, key.Scope, 1, s.db.SQL.DeleteFinishedErasure(key))
}

// Repeat does again the erasure that a ledger entry records, if it records an event's or a tenant's. It keeps what was published later.
// It leaves an offboarded tenant's endpoints alone, since restoring the store does not bring them back to Kubernetes.
func (s *Eraser) Repeat(ctx context.Context, namespace string, e webhook.LedgerEntry) error {
	scope := webhook.Scope{Namespace: namespace}
	switch e.Kind {
	case webhook.EventErasure:
		event, err := s.db.Search(ctx, scope).FindEvent(scope, e.Subject)
		if webhook.KindOf(err) == webhook.NotFound {
			return nil
		} else if err != nil {
			return err
		}
		// The erasure's row stays. Whoever resumes it scrubs the files, for many such rows at once.
		return s.erase(ctx, eventErasureKey(namespace, event), []int64{event.Position})
	case webhook.TenantErasure, webhook.Offboarding:
		upTo, err := s.lastBefore(ctx, namespace, e)
		if err != nil {
			return err
		}
		repeated := Erasure{Offboard: e.Kind == webhook.Offboarding, UpTo: upTo}
		repeated.Scope = webhook.Scope{Namespace: namespace, Tenant: e.Subject}
		if err := s.RunErasure(ctx, &repeated); err != nil {
			return err
		}
		return s.eraseTenantRecords(ctx, &repeated)
	default:
		return nil
	}
}

// lastBefore returns the last position that a namespace had when a ledger entry was made, or 0.
func (s *Eraser) lastBefore(ctx context.Context, namespace string, e webhook.LedgerEntry) (int64, error) {
	n, err := s.db.Log(ctx).Namespace(namespace)
	if err != nil {
		return 0, err
	}
	before, err := s.db.Search(ctx, webhook.Scope{Namespace: namespace}).SpansIn(&n, n.Span(), reader.Period{Until: schema.FromMicros(e.At + 1)})
	if err != nil || len(before) == 0 {
		return 0, err
	}
	return before[len(before)-1].Last, nil
}
