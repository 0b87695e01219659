package store

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/erasure"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/ledger"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/retention"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/usage"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type Recovery = queue.Recovery
type Lease = queue.Lease
type Grant = queue.Grant
type Outcome = queue.Outcome
type Line = queue.Line

const Retries = queue.Retries
const Live = queue.Live
const Recovered = queue.Recovered
const InOrder = queue.InOrder

type Ticket = queue.Ticket
type Regrouping = queue.Regrouping
type Rejection = queue.Rejection
type Split = queue.Split
type EndpointMark = queue.EndpointMark
type Backlog = queue.Backlog
type EventQuery = history.EventQuery
type DeliveryQuery = history.DeliveryQuery
type AttemptQuery = history.AttemptQuery

const CursorNow = history.CursorNow

type FieldKey = history.FieldKey
type FieldRecord = history.FieldRecord
type FieldSnapshot = history.FieldSnapshot
type FieldHistory = history.FieldHistory

const NoEvidence = history.NoEvidence
const WasInternal = history.WasInternal
const WasShown = history.WasShown

type Fields = *history.Fields
type UsageQuery = usage.Query
type Bucket = usage.Bucket
type Interval = usage.Interval

const Hourly = usage.Hourly
const Daily = usage.Daily

type AuditQuery = audit.Query

const MaxObservations = audit.MaxObservations

type TenantChange = tenancy.TenantChange
type Suspensions = tenancy.Suspensions
type Use = tenancy.Use
type KeyUse = tenancy.KeyUse

const MaxTokens = tenancy.MaxTokens

type Erasure = erasure.Erasure
type ErasureKey = erasure.Key
type Offboarding = erasure.Offboarding
type Retained = retention.Retained
type Cutoff = retention.Cutoff
type Evidence = ledger.Evidence
type Binding = ledger.Binding
type Ledger = ledger.Ledger
type Identities = ledger.Identities

type transitional struct {
	*queue.Publisher
	*queue.Copier
	*queue.Queue
	*queue.Endpoints
	*queue.Expander
	*history.History
	*usage.Meter
	*audit.Trail
	*tenancy.Tenancy
	*retention.Retention
	*erasure.Eraser
}

func (s *Store) wireTransitional() {
	s.transitional = transitional{s.Publisher, s.Copier, s.Queue, s.Endpoints, s.Expander, s.History, s.Meter, s.Trail, s.Tenancy, s.Retention, s.Eraser}
}

func (s *Store) Fields() *history.Fields        { return s.FieldRecords }
func (s *Store) Ledger() *ledger.Ledger         { return s.Ledgers }
func (s *Store) Identities() *ledger.Identities { return s.Namespaces }

type Queue interface {
	Due(ctx context.Context, by time.Time) ([]webhook.EndpointLifecycle, error)
	Orphans(ctx context.Context) ([]webhook.EndpointLifecycle, error)
	Acquire(ctx context.Context, v webhook.EndpointLifecycle) error
	Release(ctx context.Context, lease Lease, v webhook.EndpointLifecycle, successor string) error
	Drain()
	Cluster() Cluster
	Peers(ctx context.Context) ([]Peer, error)

	Waiting(ctx context.Context, endpointID string, line Line, after int64, limit int) ([]Ticket, error)
	Jobs(ctx context.Context, positions []int64) ([]webhook.Job, error)
	Record(ctx context.Context, o *Outcome) error
	Reject(ctx context.Context, lease Lease, v webhook.EndpointLifecycle, position int64, reason string) error

	Batches(ctx context.Context, endpointID string, positions []int64) (map[int64]*webhook.Batch, error)
	Regroup(ctx context.Context, lease Lease, ep *webhook.Endpoint, g Regrouping) error
	SplitBatch(ctx context.Context, lease Lease, v webhook.EndpointLifecycle, split Split) error
	RecordBatch(ctx context.Context, batch *webhook.Batch, members []Outcome) error
}

type History interface {
	Tenants
	Tokens
	Erasures

	AuditTrail

	Publish(ctx context.Context, namespace string, events []webhook.Publication) ([]webhook.Receipt, error)
	RedeliverOnce(ctx context.Context, scope webhook.Scope, id, key string, v webhook.EndpointLifecycle) (webhook.Delivery, error)
	Redelivered(ctx context.Context, scope webhook.Scope, original *webhook.Delivery, key string) (webhook.Delivery, bool, error)
	Fingerprint(texts ...string) string
	Recover(ctx context.Context, r Recovery) (created int, hasMore bool, err error)
	Observe(ctx context.Context, v webhook.EndpointLifecycle) (webhook.EndpointState, error)

	Event(ctx context.Context, scope webhook.Scope, id string) (webhook.Event, error)
	Events(ctx context.Context, q EventQuery) (Page[webhook.Event], error)
	AwaitEvent(ctx context.Context, scope webhook.Scope, cursor string) (bool, error)
	DeliveryIDs(ctx context.Context, scope webhook.Scope, eventID string, endpointIDs []string) (map[string][]string, error)
	Delivery(ctx context.Context, scope webhook.Scope, id string) (webhook.Delivery, []webhook.Attempt, error)
	Deliveries(ctx context.Context, q DeliveryQuery) (Page[webhook.Delivery], error)
	Attempts(ctx context.Context, q AttemptQuery) (Page[webhook.Delivery], error)
	Usage(ctx context.Context, q UsageQuery) (Page[Bucket], error)
	Traffic(ctx context.Context, q UsageQuery) ([]Bucket, error)
	ScopeBacklog(ctx context.Context, scope webhook.Scope) (Backlog, error)
	EachFailingEndpoint(ctx context.Context, scope webhook.Scope, visit func(*webhook.EndpointState)) error
	EndpointBacklog(ctx context.Context, endpointID string) (Backlog, error)
	EndpointStatesByID(ctx context.Context, ids []string) (map[string]webhook.EndpointState, error)

	BeginEventErasure(ctx context.Context, namespace, id string) (*Erasure, error)
}

type Tenants interface {
	Tenant(ctx context.Context, of webhook.Scope) (webhook.Tenant, error)
	Tenants(ctx context.Context, namespace, after string, limit int) ([]webhook.Tenant, error)
	ChangeTenant(ctx context.Context, of webhook.Scope, change TenantChange) (before, after webhook.Tenant, err error)
}

type Tokens interface {
	CreateToken(ctx context.Context, token *webhook.Token) (text string, err error)
	TokenExpiry(text string) (time.Time, bool)
	TokenByHash(ctx context.Context, reader webhook.Scope, hash webhook.TokenHash) (webhook.Token, error)
	Tokens(ctx context.Context, of webhook.Scope, belowID string, limit int) ([]webhook.Token, error)
	RevokeToken(ctx context.Context, of webhook.Scope, id string) (webhook.TokenHash, error)

	NoteUses(ctx context.Context, namespace string, uses []Use) error
	KeyUses(ctx context.Context, namespace, after string, limit int) ([]KeyUse, error)
}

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

type AuditTrail interface {
	Audit(ctx context.Context, namespace string, line webhook.AuditLine) error
	AuditChange(ctx context.Context, namespace string, line webhook.AuditLine, before *webhook.ObservedRevision, after webhook.Revision) error
	CheckAuditRoom(ctx context.Context, scope webhook.Scope) error
	AuditLines(ctx context.Context, q AuditQuery) (Page[webhook.AuditLine], error)
}
