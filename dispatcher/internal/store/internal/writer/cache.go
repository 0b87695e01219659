package writer

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// rowCache is the rows that one of the writer's goroutines keeps between transactions. No other uses it.
type rowCache struct {
	// session is the one under which the rows were read.
	session    database.Session
	namespaces map[string]*NamespaceRow
}

// resetForSession drops what was read under an earlier session, since the server may have lost it.
func (c *rowCache) resetForSession(session database.Session) {
	if c.namespaces == nil || c.session != session {
		*c = rowCache{session: session, namespaces: map[string]*NamespaceRow{}}
	}
}

// open returns a namespace's row, and creates it if need be. It does so outside the transaction, which must lock rows in order.
func (c *rowCache) open(ctx context.Context, db *reader.DB, name string) (*NamespaceRow, error) {
	for c.namespaces[name] == nil {
		n, err := db.LogOn(ctx, db.Database.Reader(database.ForWriter)).Namespace(name)
		switch {
		case err != nil:
		case n.Number == 0:
			// Another replica may take the number first; the loop then tries the next.
			err = db.Database.Write(ctx, func(tx database.Tx) error { return tx.Send(ctx, db.SQL.CreateNamespace(name)) })
		default:
			c.namespaces[name] = &NamespaceRow{Namespace: n, endpoints: map[string]*EndpointRow{}, held: map[int64]heldLease{}}
		}
		if err != nil {
			return nil, err
		}
	}
	return c.namespaces[name], nil
}

// add caches rows that were read under the lock. It keeps the copies that the transaction has touched.
func (c *rowCache) add(rows []schema.Endpoint) {
	for i := range rows {
		n := c.namespaces[rows[i].Namespace]
		if known := n.endpoints[rows[i].ID]; known == nil || known.inTxn == nil {
			n.endpoints[rows[i].ID] = &EndpointRow{Endpoint: rows[i], namespace: n}
		}
	}
}

func (c *rowCache) endpointOf(v *webhook.EndpointLifecycle) *EndpointRow {
	return c.namespaces[v.Namespace].endpoints[v.ID]
}

// NamespaceRow is a namespace's row as the writer last saw it, with the endpoints that it has cached.
// Those are up to date as of the row's Revision.
type NamespaceRow struct {
	schema.Namespace

	// endpoints has them by id.
	endpoints map[string]*EndpointRow
	// dataKeys has, by their terms, the keys of tenants whose rows have been encrypted.
	dataKeys map[int64]schema.DataKey
	// held has, by number, the leases that lanes have been granted. It is kept when endpoints is cleared.
	held map[int64]heldLease
	// predictable counts the latest transactions in a row that could have been optimistic.
	predictable int
}

type heldLease struct {
	view  webhook.EndpointLifecycle
	token int64
}

func (n *NamespaceRow) noteUnknown(targets []webhook.Target, unknown map[string]bool) {
	for _, target := range targets {
		if n.endpoints[target.Endpoint.ID] == nil {
			unknown[target.Endpoint.ID] = true
		}
	}
}

// spareEndpoints is how many rows a namespace may have cached, beyond two for each lease that is held.
const spareEndpoints = 10_000

// dropIdleEndpoints keeps the cache from growing to every endpoint that has ever been written. It is called between
// transactions, each of which reads the rows that it lacks.
func (n *NamespaceRow) dropIdleEndpoints() {
	if len(n.endpoints) <= spareEndpoints+2*len(n.held) {
		return
	}
	maps.DeleteFunc(n.endpoints, func(_ string, row *EndpointRow) bool {
		_, held := n.held[row.Number]
		return !held
	})
}

func (n *NamespaceRow) dropCachedRows() {
	clear(n.endpoints)
	clear(n.dataKeys)
}

// PurgeEndpoints makes every writer, this one included, drop its cached endpoints and data keys, because some rows have been deleted.
func (n *NamespaceRow) PurgeEndpoints() {
	n.dropCachedRows()
	n.Revision = n.Take(1)
	n.Purged = n.Revision
}

// EndpointRow is the writer's copy of an endpoint's row. A transaction saves the changes that it makes to the copy.
type EndpointRow struct {
	schema.Endpoint

	namespace *NamespaceRow
	// inTxn is nil unless the current transaction has touched the row.
	inTxn *endpointTxnState
	// untried has the deliveries that the writer has handed to the lane, and that have no outcome yet. Anything else
	// that could end one changes the row's epoch or cut-off, so a first success can be recorded without a read.
	untried []int64
	// usageKey is 0 until it is first needed.
	usageKey int64
}

const maxUntried = 256

// takeUntried removes a delivery from untried, and reports whether it was there and is not cut off.
func (e *EndpointRow) takeUntried(position int64) bool {
	i := slices.Index(e.untried, position)
	if i >= 0 {
		e.untried = slices.Delete(e.untried, i, i+1)
	}
	return i >= 0 && position > e.Cutoff
}

// endpointTxnState is what one transaction has done to an endpoint.
type endpointTxnState struct {
	// before is zero for a row that the transaction has made.
	before                       schema.Endpoint
	acquired, markedDue, backlog bool
	// recovered is true if it has made a recovery's copies. Those are no part of backlog.
	recovered bool
	// forPeer is true if it has made deliveries that another dispatcher is to send.
	forPeer bool
	// retrying is true if it has scheduled a retry.
	retrying bool
	jobs     []webhook.Job
}

func (e *EndpointRow) changed() bool { return e.Endpoint != e.inTxn.before }

// MarkDue tells the holder, or whichever dispatcher polls next, that the endpoint has work.
func (e *EndpointRow) MarkDue() { e.DueAt, e.inTxn.markedDue = schema.DueNow, true }

// refusalFor returns why the endpoint takes no deliveries, or "". If the row belongs to another object of the same name
// it refuses nothing, and the delivery waits until a live read shows which object exists.
func (e *EndpointRow) refusalFor(v *webhook.EndpointLifecycle) string {
	if e.UID != v.UID {
		return ""
	}
	return e.Refusal()
}

// inDoubtEndpoints has the endpoints of commits that reported a failure, and may have taken effect all the same.
// Each stays until Acquire has read it again.
type inDoubtEndpoints struct {
	mu    sync.Mutex
	views map[string]webhook.EndpointLifecycle
}

func (d *inDoubtEndpoints) add(v webhook.EndpointLifecycle) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.views[v.ID] = v
}

func (d *inDoubtEndpoints) has(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, found := d.views[id]
	return found
}

func (d *inDoubtEndpoints) remove(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.views, id)
}

func (d *inDoubtEndpoints) list() []webhook.EndpointLifecycle {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.views))
}
