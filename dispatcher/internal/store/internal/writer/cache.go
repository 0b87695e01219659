package store

import (
	"maps"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// endpointRow is the writer's copy of a row.
type endpointRow struct {
	schema.Endpoint

	namespace *namespaceRow
	// turn is set while a transaction has the row in hand.
	turn *turn
	// untried has deliveries that the writer has handed to the lane and heard nothing of since. Whatever else
	// could end one changes the row's epoch or cut-off, so a first success needs no look at the tables.
	untried []int64
	// usageKey is 0 until it is first needed.
	usageKey int64
}

const maxUntried = 256

// takeUntried reports whether a delivery was among them.
func (e *endpointRow) takeUntried(position int64) bool {
	i := slices.Index(e.untried, position)
	if i >= 0 {
		e.untried = slices.Delete(e.untried, i, i+1)
	}
	return i >= 0 && position > e.Cutoff
}

// turn is what one transaction has done to an endpoint.
type turn struct {
	// before is zero for a row that the transaction has made.
	before                       schema.Endpoint
	acquired, markedDue, backlog bool
	// forPeer is true if it has made deliveries that another dispatcher is to send.
	forPeer bool
	// retrying is true if it has scheduled a retry.
	retrying bool
	jobs     []webhook.Job
}

func (e *endpointRow) changed() bool { return e.Endpoint != e.turn.before }

// unknownEndpoints has the ids of the rows that the batch needs and the writer does not have.
func (t *txn) unknownEndpoints() map[string]bool {
	unknown := map[string]bool{}
	for _, r := range t.batch {
		n := t.writer.namespaces[r.Owner.Namespace]
		if v := r.Work.endpoint; v != nil && n.endpoints[v.ID] == nil {
			unknown[v.ID] = true
		}
		if p := r.Work.publish; p != nil {
			for i := range p.events {
				n.noteUnknown(p.events[i].Targets, unknown)
			}
		}
	}
	return unknown
}

func (n *namespaceRow) noteUnknown(targets []webhook.Target, unknown map[string]bool) {
	for _, target := range targets {
		if n.endpoints[target.Endpoint.ID] == nil {
			unknown[target.Endpoint.ID] = true
		}
	}
}

func (t *txn) readEndpoints(ids map[string]bool, into *[]schema.Endpoint) database.Statement {
	return t.sql.EndpointsByID(slices.Collect(maps.Keys(ids)), into)
}

func (t *txn) fetchEndpoints(q database.Querier, ids map[string]bool) error {
	var rows []schema.Endpoint
	err := q.Run(t.ctx, t.readEndpoints(ids, &rows))
	t.cacheEndpoints(rows)
	return err
}

// cacheEndpoints takes rows that were read under the lock, and leaves alone those in hand.
func (t *txn) cacheEndpoints(rows []schema.Endpoint) {
	for i := range rows {
		n := t.writer.namespaces[rows[i].Namespace]
		if known := n.endpoints[rows[i].ID]; known == nil || known.turn == nil {
			n.endpoints[rows[i].ID] = &endpointRow{Endpoint: rows[i], namespace: n}
		}
	}
}

func (t *txn) cachedEndpoint(v *webhook.EndpointLifecycle) *endpointRow {
	return t.writer.namespaces[v.Namespace].endpoints[v.ID]
}

// endpoint takes in hand the row of an endpoint that the transaction has looked for, and makes it if there is none.
func (t *txn) endpoint(v *webhook.EndpointLifecycle) *endpointRow {
	n := t.writer.namespaces[v.Namespace]
	row := n.endpoints[v.ID]
	if row == nil {
		row = &endpointRow{namespace: n}
		n.endpoints[v.ID] = row
	}
	if row.turn == nil {
		t.touch(row, v.ID)
		if row.Number == 0 {
			row.Number, row.ID, row.Namespace, row.Name = n.Take(1), v.ID, v.Namespace, v.Name
		}
		t.consumeDueMark(row)
	}
	return row
}

func (t *txn) touch(row *endpointRow, id string) {
	// A failed commit may have stored deliveries, which the lane must read before it takes later ones.
	row.turn = &turn{before: row.Endpoint, backlog: t.inDoubt.has(id)}
	t.touched = append(t.touched, row)
}

// observe applies a view to a row.
func (t *txn) observe(row *endpointRow, v *webhook.EndpointLifecycle) {
	t.note(row, row.Observe(v, row.namespace.Head))
}

func (t *txn) note(row *endpointRow, fields []string) {
	for _, field := range fields {
		t.notices = append(t.notices, webhook.Notice{Field: field, Endpoint: row.EndpointState})
	}
}

// raiseEpochs makes the holders of endpoints, given by number, drop the deliveries that they keep in memory.
func (t *txn) raiseEpochs(numbers []int64) error {
	var rows []schema.Endpoint
	slices.Sort(numbers)
	if err := t.tx.Run(t.ctx, t.sql.EndpointsByNumber(slices.Compact(numbers), &rows)); err != nil {
		return err
	}
	t.cacheEndpoints(rows)
	for i := range rows {
		row := t.endpoint(&rows[i].EndpointLifecycle)
		row.Epoch, row.untried = row.Epoch+1, nil
	}
	return nil
}

// stageEndpoints adds the changed rows to the transaction's changes, under a new revision.
func (t *txn) stageEndpoints() {
	revised := map[*namespaceRow]bool{}
	for _, row := range t.touched {
		before := &row.turn.before
		if row.Holder != "" && !t.holds(row) && (row.EndpointLifecycle != before.EndpointLifecycle || row.Epoch != before.Epoch) {
			t.markDue(row)
		}
		if !row.changed() {
			continue
		}
		if n := row.namespace; !revised[n] {
			revised[n], n.Revision = true, n.Take(1)
		}
		row.Revision = row.namespace.Revision
		t.changes.Endpoints = append(t.changes.Endpoints, &row.Endpoint)
	}
}

// purgeEndpoints tells every writer, this one included, that rows have been deleted.
func (n *namespaceRow) purgeEndpoints() {
	clear(n.endpoints)
	n.Revision = n.Take(1)
	n.Purged = n.Revision
}
