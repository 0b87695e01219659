package store

import (
	"context"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/commit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// A replica finds what peers have published for its endpoints by following the namespace's log. Each of
// its own transactions reads what is new; only an idle replica needs to be told to look.
const (
	// maxCaughtUp entries are read at once. Past that, every lane of the namespace reads for itself.
	maxCaughtUp = 2000
	// maxOfferedPayload is the size up to which a payload is read with its entry.
	maxOfferedPayload = 4 << 10
)

// arrivals tracks, for each namespace in which this dispatcher holds leases, how far the writer has read.
type arrivals struct {
	mu     sync.Mutex
	heads  map[string]int64
	queued map[string]bool
}

func (a *arrivals) reached(n *namespaceRow) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.heads == nil {
		a.heads, a.queued = map[string]int64{}, map[string]bool{}
	}
	if a.heads[n.Name] = n.Head; len(n.held) == 0 {
		delete(a.heads, n.Name)
	}
}

// request reports whether a catch-up has to be queued for a namespace whose head is at least head.
func (a *arrivals) request(namespace string, head int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	seen, held := a.heads[namespace]
	if !held || seen >= head || a.queued[namespace] {
		return false
	}
	a.queued[namespace] = true
	return true
}

func (a *arrivals) taken(namespace string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.queued, namespace)
}

func (a *arrivals) namespaces() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	names := make([]string, 0, len(a.heads))
	for name := range a.heads {
		names = append(names, name)
	}
	return names
}

// followPeers queues catch-ups until the store closes. It drops errors: the next poll tries again.
func (s *Store) followPeers() {
	for {
		select {
		case <-s.background.Done():
			return
		case namespace := <-s.cluster.Arrivals():
			found := []schema.Namespace{{Name: namespace, Head: schema.Everything.Last}}
			if namespace == "" {
				found = s.pollHeads()
			}
			for i := range found {
				if s.arrivals.request(found[i].Name, found[i].Head) {
					_ = s.queue.Add(&request{Owner: fair.Owner{Namespace: found[i].Name}, Cost: 1})
				}
			}
		}
	}
}

func (s *Store) pollHeads() (found []schema.Namespace) {
	if names := s.arrivals.namespaces(); len(names) > 0 {
		ctx, cancel := context.WithTimeout(s.background, commit.WaitTimeout)
		defer cancel()
		_ = s.own.Run(ctx, s.sql.Namespaces(names, false, &found))
	}
	return found
}

// catchUp serves a batch that writes nothing, and so needs no lock. The namespaces' rows are read first,
// so what is read after them is no older.
func (t *txn) catchUp() error {
	err := t.readUnderLock(t.db.Reader(database.ForWriter), false)
	if err != nil {
		t.forget(err)
	}
	return err
}

// offerPeersEntries hands lanes the deliveries that precede the transaction's own.
func (t *txn) offerPeersEntries(n *lockedNamespace) {
	if len(n.published) == maxCaughtUp {
		for number := range n.held {
			if row := t.heldRow(n, number); row != nil {
				row.turn.backlog = true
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
			if target.Error != "" || t.deliveries.recorded[e.Position+target.Offset] {
				continue
			}
			row := t.heldRow(n, target.Endpoint)
			if row == nil {
				continue
			}
			if job.Payload == nil && len(e.Payload) > 0 {
				// The lane that reads a damaged payload for itself reports it.
				if payload, err := schema.Decompress(e.Payload); err == nil {
					job = t.jobOf(e, payload)
				}
			}
			row.turn.backlog = row.turn.backlog || job.Payload == nil
			t.offerJob(row, &job, e, target)
		}
	}
}

// heldRow returns, in hand, the row of an endpoint whose lane was open before the transaction and still is.
func (t *txn) heldRow(n *lockedNamespace, number int64) *endpointRow {
	lease, held := n.held[number]
	if !held {
		return nil
	}
	row := n.endpoints[lease.view.ID]
	switch {
	case row == nil:
		t.inDoubt.add(lease.view)
		return nil
	case !t.holds(row) || row.Token != lease.token:
		if row.turn == nil {
			delete(n.held, number)
		}
		return nil
	case row.turn == nil:
		t.touch(row, row.ID)
	}
	return row
}
