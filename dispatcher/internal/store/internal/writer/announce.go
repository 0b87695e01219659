package writer

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/commit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// A commit hands lanes at most this many jobs, for one endpoint and for all of its fan-outs. They read the rest from the store.
const (
	maxJobsPerGrant  = 1024
	maxJobsPerCommit = 2048
)

// announcer hands the deliveries of a committed transaction to the lanes, and wakes the peers that hold the others.
type announcer struct {
	txn     *Txn
	hooks   *Hooks
	cutoffs database.Signal
	// recorded has the deliveries whose outcomes the transaction has recorded.
	recorded map[int64]bool
	// offered counts the jobs handed to lanes.
	offered int
}

// announce tells the hooks and the peers what has committed.
func (a *announcer) announce() {
	for _, n := range a.txn.spaces {
		a.offerPeersEntries(n)
	}
	for _, added := range a.txn.added {
		job, i := reader.JobOf(a.txn.db.Codec, added.entry, added.payload), 0
		for target := range added.entry.Targets() {
			if row := added.rows[i]; target.Error == "" && a.txn.Holder.holds(row) {
				a.offerJob(row, &job, added.entry, target)
			}
			i++
		}
	}
	for _, row := range a.txn.touched {
		a.announceEndpoint(row)
	}
}

func (a *announcer) offerJob(row *EndpointRow, common *webhook.Job, e *schema.Entry, target schema.Target) {
	state := row.inTxn
	if state.backlog || len(state.jobs) == maxJobsPerGrant || a.offered >= maxJobsPerCommit && e.Width > MaxPlainTargets {
		state.backlog = true
		return
	}
	job := *common
	job.Position, job.DeliveryID, job.FilterPending = e.Position+target.Offset, a.txn.db.Codec.DeliveryID(e, target), target.FilterPending
	state.jobs = append(state.jobs, job)
	a.offered++
	if len(row.untried) < maxUntried {
		row.untried = append(row.untried, job.Position)
	}
}

func (a *announcer) announceEndpoint(row *EndpointRow) {
	state := row.inTxn
	row.inTxn = nil
	if row.EndpointState != state.before.EndpointState && a.hooks.Changed != nil {
		a.hooks.Changed(row.EndpointState)
	}
	if row.Cutoff != state.before.Cutoff {
		a.cutoffs.Notify()
	}
	if state.acquired {
		a.txn.inDoubt.remove(row.ID)
	}
	if a.txn.Holder.holds(row) {
		row.namespace.held[row.Number] = heldLease{row.EndpointLifecycle, row.Token}
		a.hooks.Grant(Grant{
			Lease: Lease{Session: a.txn.Holder.session, Token: row.Token}, State: row.EndpointState,
			Epoch: row.Epoch, Backlog: state.backlog || state.recovered, OnlyRecovered: state.recovered && !state.backlog,
			Jobs: state.jobs, BatchCap: row.BatchCap,
		})
		return
	}
	delete(row.namespace.held, row.Number)
	switch {
	case row.Holder == "" || a.txn.Holder.cluster == nil:
	case state.markedDue:
		a.txn.Holder.cluster.Wake(row.Holder, row.ID)
	case state.forPeer:
		a.txn.Holder.cluster.Published(row.Holder, row.Namespace)
	}
}

// offerPeersEntries hands lanes the deliveries that precede the transaction's own.
func (a *announcer) offerPeersEntries(n *lockedNamespace) {
	if len(n.published) == maxCaughtUp {
		for number := range n.held {
			if row := a.heldRow(n, number); row != nil {
				row.inTxn.backlog = true
			}
		}
		return
	}
	for i := range n.published {
		e := &n.published[i]
		if e.Position > n.found.Head {
			return
		}
		var job webhook.Job
		for target := range e.Targets() {
			// A lane may have read a delivery for itself, and even have sent it by now.
			if target.Error != "" || a.recorded[e.Position+target.Offset] {
				continue
			}
			row := a.heldRow(n, target.Endpoint)
			if row == nil {
				continue
			}
			if job.Payload == nil && len(e.Payload) > 0 {
				// The lane that reads a damaged payload for itself reports it.
				if payload, err := schema.Decompress(e.Payload); err == nil {
					job = reader.JobOf(a.txn.db.Codec, e, payload)
				}
			}
			row.inTxn.backlog = row.inTxn.backlog || job.Payload == nil
			a.offerJob(row, &job, e, target)
		}
	}
}

// heldRow touches and returns the row of an endpoint that this dispatcher held before the transaction and still holds.
func (a *announcer) heldRow(n *lockedNamespace, number int64) *EndpointRow {
	lease, held := n.held[number]
	if !held {
		return nil
	}
	row := n.endpoints[lease.view.ID]
	switch {
	case row == nil:
		a.txn.inDoubt.add(lease.view)
		return nil
	case !a.txn.Holder.holds(row) || row.Token != lease.token:
		if row.inTxn == nil {
			delete(n.held, number)
		}
		return nil
	case row.inTxn == nil:
		a.txn.touch(row, row.ID)
	}
	return row
}

// A replica finds what peers have published for its endpoints by following the namespace's log. Each of
// its own transactions reads what is new; only an idle replica needs to be told to look.
const (
	// maxCaughtUp entries are read at once. Past that, every lane of the namespace reads for itself.
	maxCaughtUp = 2000
	// maxOfferedPayload is the size up to which a payload is read with its entry.
	maxOfferedPayload = 4 << 10
)

// logProgress is what other goroutines may know of the namespaces' logs.
type logProgress struct {
	mu sync.Mutex
	// heads has how far the writer has read each namespace in which this dispatcher holds leases.
	heads map[string]int64
	// queued has the namespaces with a catch-up in the queue, and longTail those whose expansion is falling behind.
	queued, longTail map[string]bool
}

func (p *logProgress) reached(n *NamespaceRow) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.longTail[n.Name] = n.Head-n.Expanded > LongTail
	p.heads[n.Name] = n.Head
	if len(n.held) == 0 {
		delete(p.heads, n.Name)
	}
}

// request reports whether a catch-up has to be queued for a namespace whose head is at least head.
func (p *logProgress) request(namespace string, head int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen, held := p.heads[namespace]
	if !held || seen >= head || p.queued[namespace] {
		return false
	}
	p.queued[namespace] = true
	return true
}

func (p *logProgress) dequeued(namespace string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.queued, namespace)
}

func (p *logProgress) namespaces() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.heads))
}

// FollowPeers queues catch-ups until ctx ends. It drops errors, since the next poll tries again.
func (w *Writer) FollowPeers(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case namespace := <-w.cluster.Arrivals():
			found := []schema.Namespace{{Name: namespace, Head: schema.Everything.Last}}
			if namespace == "" {
				found = w.pollHeads(ctx)
			}
			for i := range found {
				if w.progress.request(found[i].Name, found[i].Head) {
					_ = w.queues.Of(found[i].Name).Add(&request{Owner: fair.Owner{Namespace: found[i].Name}, Cost: 1})
				}
			}
		}
	}
}

func (w *Writer) pollHeads(ctx context.Context) (found []schema.Namespace) {
	if names := w.progress.namespaces(); len(names) > 0 {
		ctx, cancel := context.WithTimeout(ctx, commit.WaitTimeout)
		defer cancel()
		_ = w.db.Run(ctx, w.db.SQL.Namespaces(names, false, &found))
	}
	return found
}
