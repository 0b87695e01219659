package store

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Queue is what sending needs of the store: leases, waiting deliveries and outcomes.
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

// Maintenance is the store's background passes.
type Maintenance interface {
	Cluster() Cluster
	Peers(ctx context.Context) ([]Peer, error)

	Growths() <-chan struct{}
	CatchUp(ctx context.Context) error
	RollUp(ctx context.Context) error
	UsageLag(ctx context.Context) (time.Duration, error)
	Cutoffs() <-chan struct{}
	Sweep(ctx context.Context) (failed int, err error)
	Retain(ctx context.Context, horizon time.Time, rest func(worked time.Duration)) (Retained, error)
	Reclaim(ctx context.Context, rest func(worked time.Duration)) (bytes int64, err error)
}

// History is what the use cases need of the store: adding to its records, reading them and erasing them.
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
