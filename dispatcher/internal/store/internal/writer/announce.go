package store

import (
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// A commit hands lanes at most this many jobs, for one endpoint and for all of its fan-outs. They read the rest from the store.
const (
	maxJobsPerGrant  = 1024
	maxJobsPerCommit = 2048
)

// announce tells the hooks and the peers what has committed.
func (t *txn) announce() {
	for _, n := range t.spaces {
		t.offerPeersEntries(n)
		if t.expansions.noteTail(&n.Namespace); n.Head-n.Expanded > expandAfter {
			signal(t.growths)
		}
	}
	for _, added := range t.added {
		job, i := t.jobOf(added.entry, added.payload), 0
		for target := range added.entry.Targets() {
			if row := added.rows[i]; target.Error == "" && t.holds(row) {
				t.offerJob(row, &job, added.entry, target)
			}
			i++
		}
	}
	if len(t.added) > 0 {
		t.awaiters.poke()
	}
	for _, row := range t.touched {
		t.announceEndpoint(row)
	}
	for _, n := range t.spaces {
		t.arrivals.reached(n.namespaceRow)
	}
}

// jobOf returns what an entry's jobs have in common.
func (s *Store) jobOf(e *schema.Entry, payload []byte) webhook.Job {
	return webhook.Job{
		EventID: s.codec.EventID(e), Field: e.Field, Tenant: e.Tenant, Payload: payload, Trace: e.Trace, CreatedAt: e.CreatedAt, Attempt: 1,
	}
}

func (t *txn) offerJob(row *endpointRow, common *webhook.Job, e *schema.Entry, target schema.Target) {
	if turn := row.turn; turn.backlog || len(turn.jobs) == maxJobsPerGrant || t.offered >= maxJobsPerCommit && e.Width > maxPlainTargets {
		turn.backlog = true
		return
	}
	job := *common
	job.Position, job.DeliveryID, job.FilterPending = e.Position+target.Offset, t.codec.DeliveryID(e, target), target.FilterPending
	row.turn.jobs = append(row.turn.jobs, job)
	if t.offered++; len(row.untried) < maxUntried {
		row.untried = append(row.untried, job.Position)
	}
}

func (t *txn) announceEndpoint(row *endpointRow) {
	turn := row.turn
	row.turn = nil
	if row.EndpointState != turn.before.EndpointState && t.hooks.Changed != nil {
		t.hooks.Changed(row.EndpointState)
	}
	if row.Cutoff != turn.before.Cutoff {
		signal(t.cutoffs)
	}
	if turn.acquired {
		t.inDoubt.settle(row.ID)
	}
	if t.holds(row) {
		row.namespace.held[row.Number] = heldLease{row.EndpointLifecycle, row.Token}
		t.hooks.Grant(Grant{
			Lease: Lease{Session: t.session, Token: row.Token}, State: row.EndpointState,
			Epoch: row.Epoch, Backlog: turn.backlog, Jobs: turn.jobs, BatchCap: row.BatchCap,
		})
		return
	}
	delete(row.namespace.held, row.Number)
	switch {
	case row.Holder == "" || t.cluster == nil:
	case turn.markedDue:
		t.cluster.Wake(row.Holder, row.ID)
	case turn.forPeer:
		t.cluster.Published(row.Holder, row.Namespace)
	}
}
