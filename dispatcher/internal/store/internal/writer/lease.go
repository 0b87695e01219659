package writer

import (
	"slices"
	"sync/atomic"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Lease is the right to send one endpoint's deliveries. It lasts until it is released or its
// session lapses.
type Lease struct {
	Session database.Session
	// Token grows with every change of holder.
	Token int64
}

// Grant tells a lease's holder what a commit means for it.
type Grant struct {
	Lease Lease
	State webhook.EndpointState
	// Epoch changes when jobs that the holder keeps in memory may no longer be pending.
	Epoch int64
	// Backlog is true when the store has deliveries that the holder has not been told of.
	Backlog bool
	// OnlyRecovered means that all of that backlog is a recovery's copies, so the other lines need no reading.
	OnlyRecovered bool
	// Jobs are new deliveries, in order: those that the commit made, after those that peers had made before it.
	Jobs []webhook.Job
	// BatchCap is what SplitBatch has stored.
	BatchCap webhook.BatchCap
}

// Holder is this dispatcher as a holder of leases, during one transaction.
type Holder struct {
	// cluster and session are nil in a store that takes no leases.
	cluster  database.Cluster
	session  database.Session
	draining *atomic.Bool
	// peers is nil until the transaction needs it.
	peers []database.Peer
}

func (h *Holder) holds(row *EndpointRow) bool {
	return h.session != nil && row.Holder == h.session.ID()
}

// CheckLease returns Conflict unless the lease is still held. It refuses a lease of an earlier session whatever
// the row says, because after a failover the positions that its holder names may belong to other deliveries.
func (h *Holder) CheckLease(row *EndpointRow, lease Lease) error {
	if lease.Session != h.session || !h.holds(row) || row.Token != lease.Token {
		return webhook.Errorf(webhook.Conflict, "the lease on %s has passed to another holder", row.ID)
	}
	return nil
}

// take leases an endpoint that has no live holder.
func (h *Holder) take(row *EndpointRow) {
	if h.session == nil || h.draining.Load() || !h.session.Alive() {
		return
	}
	row.Holder, row.Token = h.session.ID(), row.namespace.Take(1)
	h.consumeDueMark(row)
}

// consumeDueMark clears the due mark of an endpoint that this dispatcher holds, and tells its lane of the backlog.
func (h *Holder) consumeDueMark(row *EndpointRow) {
	if h.holds(row) && row.DueAt != 0 {
		row.DueAt, row.inTxn.backlog = 0, true
	}
}

// findHolder makes sure that some dispatcher will send a new delivery. A peer that holds the lease finds it in the log.
func (h *Holder) findHolder(row *EndpointRow) {
	if row.Holder == "" {
		h.take(row)
	}
	if row.Holder == "" {
		row.MarkDue()
	}
	row.inTxn.forPeer = !h.holds(row)
}

// acquire leases an endpoint unless a live peer holds it.
func (t *Txn) acquire(row *EndpointRow) (err error) {
	row.inTxn.acquired, row.inTxn.backlog = true, true
	if row.Holder != "" && !t.Holder.holds(row) {
		if t.optimistic {
			return errNeedsLock
		}
		if t.Holder.peers == nil {
			if t.Holder.peers, err = t.Holder.cluster.Peers(t.Ctx, t.Tx); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(t.Holder.peers, func(p database.Peer) bool { return p.Session == row.Holder }) {
			// Whatever a failed commit has stored for that holder, it finds in the log.
			return nil
		}
		row.Holder, row.DueAt = "", schema.DueNow
	}
	if row.Holder == "" {
		t.Holder.take(row)
	}
	return nil
}

// release gives a lease up, to successor if that is set.
type release struct {
	lease     Lease
	successor string
}

func (b *batch) release() error {
	idle := map[int64]*EndpointRow{}
	var numbers []int64
	for _, r := range b.releases {
		row := b.txn.Endpoint(r.Work.endpoint)
		if b.txn.Holder.CheckLease(row, r.Work.release.lease) != nil {
			continue
		}
		row.Holder, row.Token, row.DueAt = r.Work.release.successor, row.namespace.Take(1), 0
		// What this transaction has recorded is not in the tables yet.
		// A long tail would take too long to search under the lock. In both cases the next holder looks for work.
		if n := row.namespace; row.Holder != "" || row.inTxn.backlog || row.inTxn.retrying || n.Head-n.Expanded > LongTail {
			row.MarkDue()
		} else {
			idle[row.Number], numbers = row, append(numbers, row.Number)
		}
	}
	if len(idle) == 0 {
		return nil
	}
	if b.txn.optimistic {
		return errNeedsLock
	}
	due := map[int64]int64{}
	if err := b.txn.Run(b.txn.SQL.FirstDue(numbers, due)); err != nil {
		return err
	}
	for _, n := range b.txn.spaces {
		if !slices.ContainsFunc(numbers, func(number int64) bool { return schema.NamespaceOf(number) == n.Number }) {
			continue
		}
		err := b.txn.Log().EachUnexpanded(n.found.Span().Above(n.Expanded), reader.Recipient{},
			func(target schema.Target) bool { return idle[target.Endpoint] != nil && target.Error == "" },
			func(refs []reader.DeliveryRef) (bool, error) {
				for _, ref := range refs {
					due[ref.Target.Endpoint] = schema.DueNow
				}
				return true, nil
			})
		if err != nil {
			return err
		}
	}
	for number, at := range due {
		idle[number].DueAt = max(at, schema.DueNow)
	}
	return nil
}
