// Package writer makes the store's writes. A goroutine commits whatever has queued as one transaction. SQLite has
// one such goroutine, and PostgreSQL several, each for some of the namespaces.
//
// That transaction first locks the counter row of each namespace that it touches, in sorted order. This one
// lock makes positions commit in order, and serialises every change to the namespace's endpoints, leases
// included, across all replicas.
package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/commit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Hooks connect the writer to the rest of the dispatcher. They run on the writer's goroutines, so they must not
// block or write to the store. One namespace's calls come in commit order, and those of different namespaces
// may come at once. Any may be nil.
type Hooks struct {
	// Grant receives, after each commit, the endpoints it touched that this dispatcher holds.
	// Without it the store takes no leases.
	Grant func(Grant)
	// Changed receives, after each commit, the endpoints whose counter or lifecycle it changed.
	Changed func(webhook.EndpointState)
	// Announce turns a notice into the operational events that have subscribers. They commit with their cause.
	Announce func(webhook.Notice) []webhook.Publication
	// TenantToMail returns an endpoint's tenant, or "". Without it, nothing is kept to be mailed.
	TenantToMail func(endpointID string) string
	// Committed reports each transaction: the requests it carried, how long it took, and its error.
	Committed func(requests int, took time.Duration, err error)
	// Waited is told of waits for the store's shared resources, on any goroutine.
	Waited fair.Observer
	// LedgerChanged is called after a revocation, suspension or erasure has committed, on its caller's goroutine,
	// which waits for it. It may use the store.
	LedgerChanged func(ctx context.Context, namespace string)
}

const (
	// ExpandAfter is how many positions above a namespace's expanded mark make the writer signal Growths.
	ExpandAfter = 8192
	// LongTail is how many positions above that mark show that expansion is falling behind.
	LongTail = 4 * ExpandAfter
	// MaxPlainTargets is how many deliveries an event may have before it counts as a fan-out.
	MaxPlainTargets = 16
)

// Writer commits requests. It is safe for concurrent use once it has been started.
type Writer struct {
	// Cutoffs is notified when a commit cuts off an endpoint's deliveries, and Growths when a namespace needs expanding.
	Cutoffs, Growths database.Signal

	db          *reader.DB
	queues      *commit.Queues[work]
	hooks       Hooks
	onPublished func()
	// cluster is nil in a store that takes no leases.
	cluster  database.Cluster
	draining atomic.Bool
	inDoubt  inDoubtEndpoints
	progress logProgress
}

// New returns a writer that calls onPublished, which must not block, after each commit that adds events.
func New(db *reader.DB, onPublished func()) *Writer {
	writers := 1
	if db.SQL.Remote() {
		writers = database.RemoteWriters
	}
	return &Writer{
		Cutoffs: database.NewSignal(), Growths: database.NewSignal(), db: db, queues: commit.NewQueues[work](writers), onPublished: onPublished,
		inDoubt:  inDoubtEndpoints{views: map[string]webhook.EndpointLifecycle{}},
		progress: logProgress{heads: map[string]int64{}, queued: map[string]bool{}, longTail: map[string]bool{}},
	}
}

// Start must precede Run. With a Grant hook, it joins the store's dispatchers.
func (w *Writer) Start(ctx context.Context, hooks Hooks) error {
	w.hooks = hooks
	w.queues.Observe(hooks.Waited)
	if hooks.Grant == nil {
		return nil
	}
	cluster, err := w.db.Database.Join(ctx)
	if err != nil {
		return database.Unavailable(fmt.Errorf("joining the store's dispatchers: %w", err))
	}
	w.cluster = cluster
	return nil
}

// Run commits requests until Close.
func (w *Writer) Run() { w.queues.Run(w.newTransact, w.hooks.Committed) }

// Close makes Run return once the queued requests have committed.
func (w *Writer) Close() { w.queues.Close() }

// Drain stops the writer from taking new leases.
func (w *Writer) Drain() { w.draining.Store(true) }

// Cluster returns nil in a store that takes no leases.
func (w *Writer) Cluster() database.Cluster { return w.cluster }

// Session returns the current session, or nil in a store that takes no leases.
func (w *Writer) Session() database.Session {
	if w.cluster == nil {
		return nil
	}
	return w.cluster.Session()
}

// SessionID returns the id of the current session, or "" in a store that takes no leases.
func (w *Writer) SessionID() string {
	if session := w.Session(); session != nil {
		return session.ID()
	}
	return ""
}

// InDoubt lists the endpoints of failed commits, which need an Acquire.
func (w *Writer) InDoubt() []webhook.EndpointLifecycle { return w.inDoubt.list() }

// HasLongTail reports whether a namespace's expansion was falling behind at its latest commit.
func (w *Writer) HasLongTail(namespace string) bool {
	w.progress.mu.Lock()
	defer w.progress.mu.Unlock()
	return w.progress.longTail[namespace]
}

// newTransact returns what commits for one goroutine, with a cache of that goroutine's namespaces.
func (w *Writer) newTransact() commit.Transact[work] {
	cache := &rowCache{}
	return func(ctx context.Context, requests []*request) (func(), error) {
		announce, err := w.transactOnce(ctx, cache, requests)
		if errors.Is(err, errRowReplaced) {
			return w.transactOnce(ctx, cache, requests)
		}
		return announce, err
	}
}

func (w *Writer) transactOnce(ctx context.Context, cache *rowCache, requests []*request) (func(), error) {
	b, err := w.begin(ctx, cache, requests)
	announce := func() { w.announce(b.txn, b.recorder.recorded) }
	if err == nil && b.canWriteOptimistically() {
		if err = b.write(b.applyOptimistically); err == nil {
			return announce, b.rebase()
		} else if !errors.Is(err, database.ErrOptimisticConflict) {
			return nil, err
		}
		b, err = w.begin(ctx, cache, requests)
	}
	if err != nil {
		return nil, err
	}
	if !b.writes() {
		return announce, b.catchUp()
	}
	return announce, b.write(b.applyLocked)
}

// begin sorts requests by kind, and finds the rows of their namespaces.
func (w *Writer) begin(ctx context.Context, cache *rowCache, requests []*request) (*batch, error) {
	t := &Txn{
		Ctx: ctx, SQL: w.db.SQL, Holder: Holder{cluster: w.cluster, session: w.Session(), draining: &w.draining},
		db: w.db, cache: cache, inDoubt: &w.inDoubt,
	}
	b := &batch{txn: t, requests: requests, recorder: recorder{txn: t}, operationalEvents: w.hooks.Announce, tenantToMail: w.hooks.TenantToMail}
	cache.resetForSession(t.Holder.session)
	names := map[string]bool{}
	for _, r := range requests {
		switch {
		case r.Work.publish != nil:
			b.publishes = append(b.publishes, r)
		case r.Work.report != nil:
			b.recorder.reports = append(b.recorder.reports, r)
		case r.Work.release != nil:
			b.releases = append(b.releases, r)
		case r.Work.run != nil:
			b.runs = append(b.runs, r)
		default:
			w.progress.dequeued(r.Owner.Namespace)
		}
		r.Err, names[r.Owner.Namespace] = nil, true
	}
	for name := range names {
		n, err := cache.open(ctx, w.db, name)
		if err != nil {
			return nil, err
		}
		n.dropIdleEndpoints()
		t.spaces = append(t.spaces, &lockedNamespace{NamespaceRow: n, seen: n.Namespace})
	}
	slices.SortFunc(t.spaces, func(a, b *lockedNamespace) int { return cmp.Compare(a.Name, b.Name) })
	return b, nil
}

// announce tells the rest of the dispatcher, and its peers, what a transaction has committed.
func (w *Writer) announce(t *Txn, recorded map[int64]bool) {
	if len(t.added) > 0 {
		w.onPublished()
	}
	(&announcer{txn: t, hooks: &w.hooks, cutoffs: w.Cutoffs, recorded: recorded}).announce()
	for _, n := range t.spaces {
		w.progress.reached(n.NamespaceRow)
		if n.Head-n.Expanded > ExpandAfter {
			w.Growths.Notify()
		}
	}
}

// work is what a request asks of a transaction. At most one of publish, report, release and run is set;
// with none, the writer only catches up with what peers have published to the namespace.
type work struct {
	// endpoint, if set, is a row that the work needs, which the writer reads with the others'.
	endpoint *webhook.EndpointLifecycle

	publish *publishing
	report  *Report
	release *release
	run     func(*Txn) error
	// acquires is true if run only takes a lease, and so may be tried optimistically and repeated.
	acquires bool
}

type request = commit.Request[work]

var errFull = webhook.Errorf(webhook.Unavailable, "the store's volume is full; enlarge it, shorten --retention or erase some history")

// submit queues a request and waits for its commit. A nearly full store refuses publishes and then reports, so that
// its last room is left for tasks, which include retention and erasure.
func (w *Writer) submit(ctx context.Context, r *request) error {
	if full := w.db.Database.Fullness(); r.Work.publish != nil && full >= database.FullForEvents || r.Work.report != nil && full >= database.FullForOutcomes {
		return errFull
	}
	return database.Unavailable(w.queues.Of(r.Owner.Namespace).Submit(ctx, r))
}

// submitFor queues bookkeeping on one endpoint.
func (w *Writer) submitFor(ctx context.Context, v *webhook.EndpointLifecycle, tenant string, job work) error {
	// Anything but a first success writes the endpoint's row, or several other rows, with their indexes.
	cost := 6
	job.endpoint = v
	if job.report != nil {
		if job.report.allFirstSuccesses() {
			cost = 1
		}
		cost *= max(len(job.report.Verdicts), 1)
	}
	return w.submit(ctx, &request{Work: job, Owner: fair.Owner{Namespace: v.Namespace, Tenant: tenant}, Cost: cost})
}

// Edit runs fn, which has no SQL of its own, on one endpoint's row.
func (w *Writer) Edit(ctx context.Context, v *webhook.EndpointLifecycle, fn func(*Txn, *EndpointRow) error) error {
	return w.submitFor(ctx, v, "", work{run: func(t *Txn) error { return fn(t, t.Endpoint(v)) }})
}

// Acquire leases an endpoint unless a live peer holds it.
func (w *Writer) Acquire(ctx context.Context, v *webhook.EndpointLifecycle) error {
	return w.submitFor(ctx, v, "", work{acquires: true, run: func(t *Txn) error { return t.acquire(t.Endpoint(v)) }})
}

// Report commits a holder's verdicts on some of an endpoint's deliveries, in the tenant's turn.
func (w *Writer) Report(ctx context.Context, v *webhook.EndpointLifecycle, tenant string, r *Report) error {
	return w.submitFor(ctx, v, tenant, work{report: r})
}

// Release gives a lease up, to successor if that is set.
func (w *Writer) Release(ctx context.Context, lease Lease, v *webhook.EndpointLifecycle, successor string) error {
	return w.submitFor(ctx, v, "", work{release: &release{lease, successor}})
}

// TaskRows is how many rows one task touches, so that publishing never waits long.
const TaskRows = reader.RowsPerBatch

// Task runs fn in a transaction of its own, under the namespace's lock, in the scope's turn. rows is about how many it writes.
func (w *Writer) Task(ctx context.Context, scope webhook.Scope, rows int, fn func(*Txn, *NamespaceRow) error) error {
	return w.TaskOn(ctx, scope, nil, rows, fn)
}

// TaskOn is Task for a function that calls Txn.Endpoint with v.
func (w *Writer) TaskOn(ctx context.Context, scope webhook.Scope, v *webhook.EndpointLifecycle, rows int, fn func(*Txn, *NamespaceRow) error) error {
	return w.submit(ctx, &request{
		Kind: commit.Task, Owner: fair.Owner{Namespace: scope.Namespace, Tenant: scope.Tenant, Member: "tasks"}, Cost: rows,
		Work: work{endpoint: v, run: func(t *Txn) error { return fn(t, t.cache.namespaces[scope.Namespace]) }},
	})
}

// Exec is a Task that only sends statements.
func (w *Writer) Exec(ctx context.Context, scope webhook.Scope, rows int, statements ...database.Statement) error {
	return w.Task(ctx, scope, rows, func(t *Txn, _ *NamespaceRow) error { return t.Send(statements...) })
}

// LedgerTask is Task for work that may add to the ledger. It returns after the LedgerChanged hook has run.
func (w *Writer) LedgerTask(ctx context.Context, scope webhook.Scope, rows int, fn func(*Txn, *NamespaceRow) error) error {
	err := w.Task(ctx, scope, rows, fn)
	if err == nil {
		w.LedgerChanged(ctx, scope.Namespace)
	}
	return err
}

// LedgerChanged runs the hook of that name.
func (w *Writer) LedgerChanged(ctx context.Context, namespace string) {
	if w.hooks.LedgerChanged != nil {
		w.hooks.LedgerChanged(ctx, namespace)
	}
}
