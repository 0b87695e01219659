// Package queue holds the deliveries that wait to be sent. It adds them, leases their endpoints to dispatchers,
// and records what became of them.
package queue

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type (
	// Lease is the right to send one endpoint's deliveries.
	Lease = writer.Lease
	// Grant tells a lease's holder what a commit means for it.
	Grant = writer.Grant
	// Outcome is an attempt that a lease's holder has made.
	Outcome = writer.Outcome
)

// Queue is what sending needs of the store: leases, waiting deliveries and outcomes.
type Queue struct {
	db       *reader.DB
	writer   *writer.Writer
	expander *Expander
	history  *history.History
}

// New returns a store's queue.
func New(db *reader.DB, w *writer.Writer, expander *Expander, history *history.History) *Queue {
	return &Queue{db, w, expander, history}
}

// Acquire leases an endpoint unless a live peer has it. The lease, or news of one already held,
// arrives through the Grant hook.
func (s *Queue) Acquire(ctx context.Context, v webhook.EndpointLifecycle) error {
	return s.writer.Acquire(ctx, &v)
}

// Release gives a lease up, noting when the endpoint next has work. With a successor, the lease passes
// straight to that session. Releasing a lease that is no longer held does nothing.
func (s *Queue) Release(ctx context.Context, lease Lease, v webhook.EndpointLifecycle, successor string) error {
	return s.writer.Release(ctx, lease, &v, successor)
}

// Drain stops the store from taking new leases.
func (s *Queue) Drain() { s.writer.Drain() }

// Cluster is this dispatcher's place among its peers. It needs Start with a Grant hook.
func (s *Queue) Cluster() database.Cluster { return s.writer.Cluster() }

// Peers lists the live dispatchers, this one included.
func (s *Queue) Peers(ctx context.Context) ([]database.Peer, error) {
	peers, err := s.writer.Cluster().Peers(ctx, s.db.Own)
	return peers, database.Unavailable(err)
}

// Due lists endpoints to Acquire: those with work by the given time that no holder knows of, and
// those that a failed commit has left in doubt.
func (s *Queue) Due(ctx context.Context, by time.Time) ([]webhook.EndpointLifecycle, error) {
	var rows []schema.Endpoint
	if err := s.db.Run(ctx, s.db.SQL.EndpointsDue(by, s.writer.SessionID(), &rows)); err != nil {
		return s.writer.InDoubt(), database.Unavailable(err)
	}
	return append(lifecyclesOf(rows), s.writer.InDoubt()...), nil
}

// Orphans lists the endpoints whose holder's session has lapsed.
func (s *Queue) Orphans(ctx context.Context) ([]webhook.EndpointLifecycle, error) {
	peers, err := s.Peers(ctx)
	if err != nil {
		return nil, err
	}
	live := schema.Map(peers, func(p *database.Peer) string { return p.Session })
	var rows []schema.Endpoint
	if err := s.db.Run(ctx, s.db.SQL.EndpointsHeldByOthers(live, &rows)); err != nil {
		return nil, database.Unavailable(err)
	}
	return lifecyclesOf(rows), nil
}

func lifecyclesOf(rows []schema.Endpoint) []webhook.EndpointLifecycle {
	return schema.Map(rows, func(row *schema.Endpoint) webhook.EndpointLifecycle { return row.EndpointLifecycle })
}

// Line is one of the three lines in which an endpoint's pending deliveries wait.
type Line = schema.Line

// The lines, in the order in which they are served.
const (
	Retries   = schema.RetryLine
	Live      = schema.LiveLine
	Recovered = schema.RecoveredLine
	// InOrder is all three merged by position, for an ordered endpoint.
	InOrder = schema.AllLines
)

// Ticket is a pending delivery's place in its line.
type Ticket = schema.Ticket

// Waiting returns the front of a line, from the positions above after.
func (s *Queue) Waiting(ctx context.Context, endpointID string, line Line, after int64, limit int) ([]Ticket, error) {
	var e schema.EndpointLog
	if err := s.db.Run(ctx, s.db.SQL.EndpointLog(endpointID, &e)); err != nil || e.Number == 0 {
		return nil, database.Unavailable(err)
	}
	// Both reads end at one head, so neither shows a later commit than the other.
	sp := e.Span.Above(after)
	var rows []Ticket
	read := s.db.SQL.TicketsInLine(e.Number, line, sp, limit, &rows)
	if err := s.db.Run(ctx, read); err != nil {
		return nil, database.Unavailable(err)
	}
	var tickets []Ticket
	if tail := sp.Above(e.Expanded); (line == Live || line == InOrder) && !tail.Empty() && (len(rows) < limit || rows[limit-1].Position > e.Expanded) {
		to := reader.Recipient{Tenant: e.Tenant, Endpoint: e.Number}
		err := s.db.Log(ctx).EachUnexpanded(tail, to, reader.Waits, func(refs []reader.DeliveryRef) (bool, error) {
			tickets = append(tickets, schema.Map(refs, untriedTicket)...)
			return len(tickets) < limit, nil
		})
		// What has got its pending row meanwhile is in neither of the reads so far.
		rows = nil
		if err == nil {
			err = s.db.Run(ctx, read)
		}
		if err != nil {
			return nil, database.Unavailable(err)
		}
	}
	tickets = slices.Concat(rows, tickets)
	if len(tickets) > len(rows) {
		tickets = byPosition(tickets)
	}
	return tickets[:min(len(tickets), limit)], nil
}

// Jobs returns, in no particular order, those of the deliveries that may still be sent.
func (s *Queue) Jobs(ctx context.Context, positions []int64) ([]webhook.Job, error) {
	refs, err := s.db.Log(ctx).Refs(positions)
	if err != nil {
		return nil, database.Unavailable(err)
	}
	refs = slices.DeleteFunc(refs, func(r reader.DeliveryRef) bool { return r.Status() != webhook.Pending })
	events := schema.Map(refs, func(r *reader.DeliveryRef) int64 { return r.Entry.EventPosition() })
	endpoints := slices.Compact(schema.Map(refs, func(r *reader.DeliveryRef) int64 { return r.Target.Endpoint }))
	payloads, cutoffs := make(map[int64][]byte, len(refs)), map[int64]int64{}
	if err := s.db.Run(ctx, s.db.SQL.Payloads(events, payloads), s.db.SQL.Cutoffs(endpoints, cutoffs)); err != nil {
		return nil, database.Unavailable(err)
	}
	jobs := make([]webhook.Job, 0, len(refs))
	for i, ref := range refs {
		payload, exists := payloads[events[i]]
		if cutoff, known := cutoffs[ref.Target.Endpoint]; !exists || !known || ref.Position() <= cutoff {
			continue
		}
		job := reader.JobOf(s.db.Codec, ref.Entry, payload)
		job.Position, job.DeliveryID = ref.Position(), s.db.Codec.DeliveryID(ref.Entry, ref.Target)
		job.Attempt, job.FilterPending = ref.State.Attempts+1, !ref.PassedFilter()
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// Record commits an attempt, the counter and the next due time together. Recording it again changes
// nothing. A lease that is no longer held is a Conflict.
func (s *Queue) Record(ctx context.Context, o *Outcome) error {
	verdict := writer.Verdict{Position: o.Job.Position, Outcome: o}
	return s.writer.Report(ctx, &o.Endpoint.EndpointLifecycle, o.Job.Tenant, &writer.Report{Lease: o.Lease, Verdicts: []writer.Verdict{verdict}})
}

// Reject ends a delivery that its endpoint's postponed filter or its transform did not pass. With a reason it
// fails; without one it disappears, as if it had never been made.
func (s *Queue) Reject(ctx context.Context, lease Lease, ep *webhook.Endpoint, position int64, reason string) error {
	return s.Regroup(ctx, lease, ep, Regrouping{Rejected: []Rejection{{position, reason}}})
}

// Regrouping is what a lease's holder decides of some deliveries before it sends them as a batch.
type Regrouping struct {
	// Ended is a stored batch that will not be sent as it is, and Formed the one to store. Either may be nil.
	Ended, Formed *webhook.Batch
	Rejected      []Rejection
}

// Rejection ends a delivery as Reject does.
type Rejection struct {
	Position int64
	Reason   string
}

// Regroup commits all of a regrouping together. Committing it again changes nothing.
func (s *Queue) Regroup(ctx context.Context, lease Lease, ep *webhook.Endpoint, g Regrouping) error {
	r := &writer.Report{Lease: lease, Ended: g.Ended, Formed: g.Formed}
	for _, rejection := range g.Rejected {
		r.Verdicts = append(r.Verdicts, writer.Verdict{Position: rejection.Position, Reason: webhook.Excerpt(rejection.Reason), Digests: ep.Digests})
	}
	return s.writer.Report(ctx, &ep.EndpointLifecycle, ep.Tenant, r)
}

// Split replaces a batch that was refused for its size.
type Split struct {
	Refused *webhook.Batch
	Halves  [2]*webhook.Batch
	Cap     webhook.BatchCap
}

// SplitBatch commits the halves and the endpoint's cap together. Committing them again changes nothing.
func (s *Queue) SplitBatch(ctx context.Context, lease Lease, v webhook.EndpointLifecycle, split Split) error {
	return s.writer.Edit(ctx, &v, func(t *writer.Txn, row *writer.EndpointRow) error {
		if err := t.Holder.CheckLease(row, lease); err != nil {
			return err
		}
		t.Regroup(row, split.Refused, split.Halves[0])
		t.Regroup(row, nil, split.Halves[1])
		row.BatchCap = row.BatchCap.Tightened(split.Cap)
		return nil
	})
}

// RecordBatch is Record for the members of a batch, which share a lease and an endpoint. The counter moves once.
func (s *Queue) RecordBatch(ctx context.Context, batch *webhook.Batch, members []Outcome) error {
	linkMembers(batch.ID, members)
	r := &writer.Report{Lease: members[0].Lease, Verdicts: make([]writer.Verdict, len(members)), Ended: batch}
	for i := range members {
		r.Verdicts[i] = writer.Verdict{Position: members[i].Job.Position, Outcome: &members[i]}
		if !members[i].RetryAt.IsZero() {
			r.Ended = nil
		}
	}
	return s.writer.Report(ctx, &members[0].Endpoint.EndpointLifecycle, members[0].Job.Tenant, r)
}

// linkMembers notes in each member's attempt how to find the others, since the batch's own row ends with its last attempt.
func linkMembers(batchID string, members []Outcome) {
	first := &members[0]
	links := make([]webhook.SentBatch, len(members))
	whole := &links[0]
	for i := range members {
		m := &members[i]
		links[i].FirstOffset, links[i].FirstAttempt = m.Job.Position-first.Job.Position, first.Attempt.Number
		whole.ID, whole.Attempt, whole.Offsets = batchID, max(whole.Attempt, m.Attempt.Number), append(whole.Offsets, links[i].FirstOffset)
		m.Attempt.Sent.Batch = &links[i]
	}
}

// Batches returns the stored batch of each of an endpoint's deliveries that has one.
func (s *Queue) Batches(ctx context.Context, endpointID string, positions []int64) (map[int64]*webhook.Batch, error) {
	batches := map[int64]*webhook.Batch{}
	if len(positions) == 0 {
		return batches, nil
	}
	return batches, database.Unavailable(s.db.Run(ctx, s.db.SQL.BatchesOf(endpointID, slices.Sorted(slices.Values(positions)), batches)))
}

// Cutoffs signals that this process has committed a cut-off, which Sweep then has to act on.
func (s *Queue) Cutoffs() <-chan struct{} { return s.writer.Cutoffs }

// Sweep marks failed the deliveries that wait below their endpoint's cut-off, and returns how many.
func (s *Queue) Sweep(ctx context.Context) (failed int, err error) {
	var rows []schema.Endpoint
	if err := s.db.Run(ctx, s.db.SQL.EndpointsUnswept(&rows)); err != nil {
		return 0, database.Unavailable(err)
	}
	return sweep(ctx, s.writer, s.expander, rows)
}

func sweep(ctx context.Context, w *writer.Writer, expander *Expander, rows []schema.Endpoint) (failed int, err error) {
	expanded := map[string]int64{}
	// One batch for each in turn, so that a large backlog does not hold up the others.
	for len(rows) > 0 && err == nil {
		e := rows[0]
		scope := webhook.Scope{Namespace: e.Namespace, Tenant: e.Tenant}
		if expanded[e.Namespace] < e.Cutoff {
			n, err := expander.Expand(ctx, scope)
			if err != nil {
				return failed, database.Unavailable(err)
			}
			expanded[e.Namespace] = n.Expanded
		}
		var waiting []schema.Pending
		err = w.TaskOn(ctx, scope, &e.EndpointLifecycle, writer.TaskRows, func(t *writer.Txn, n *writer.NamespaceRow) error {
			row := t.Endpoint(&e.EndpointLifecycle)
			sp := n.Span().UpTo(min(row.Cutoff, n.Expanded))
			if err := t.Run(t.SQL.PendingInLine(row.Number, schema.AllLines, sp, writer.TaskRows, &waiting)); err != nil {
				return err
			}
			t.Fail(waiting, row.CutoffError)
			if len(waiting) < writer.TaskRows {
				row.Swept = sp.Last
			}
			return nil
		})
		if err == nil {
			failed, rows = failed+len(waiting), rows[1:]
			if len(waiting) == writer.TaskRows {
				rows = append(rows, e)
			}
		}
	}
	return failed, database.Unavailable(err)
}

// RetryTolerance is how far ahead of the clock a retry may have been scheduled, and so how late it may be.
const RetryTolerance = time.Second

// RedateRetries finds the retries that were scheduled under a clock ahead of this one, and starts their
// intervals now. It covers the endpoints that this replica holds and, if asked, those that nobody holds.
// It returns how many retries it has moved.
func (s *Queue) RedateRetries(ctx context.Context, wall clock.PassiveClock, unheld bool) (moved int, err error) {
	holders := []string{s.writer.SessionID()}
	if unheld {
		holders = append(holders, "")
	}
	// All get the same start, so that a batch's members stay due together.
	for began := wall.Now(); ; {
		now := wall.Now()
		if now.Round(0).Before(began) {
			began = now
		}
		after := now.Add(RetryTolerance)
		var found []schema.MisdatedRetry
		if err := s.db.Run(ctx, s.db.SQL.MisdatedRetries(after, holders, writer.TaskRows, &found)); err != nil || len(found) == 0 {
			return moved, database.Unavailable(err)
		}
		byNamespace := map[string][]schema.MisdatedRetry{}
		for _, retry := range found {
			byNamespace[retry.Namespace] = append(byNamespace[retry.Namespace], retry)
		}
		for namespace, retries := range byNamespace {
			err := s.writer.Task(ctx, webhook.Scope{Namespace: namespace}, 2*len(retries), func(t *writer.Txn, _ *writer.NamespaceRow) error {
				// The clock is read again, since a retry may have been scheduled while the search waited.
				return restartRetries(t, retries, wall.Now().Add(RetryTolerance), began)
			})
			if err != nil {
				return moved, err
			}
			moved += len(retries)
		}
	}
}

func restartRetries(t *writer.Txn, retries []schema.MisdatedRetry, after, at time.Time) error {
	positions := schema.Map(retries, func(r *schema.MisdatedRetry) int64 { return r.Position })
	endpoints := schema.Map(retries, func(r *schema.MisdatedRetry) int64 { return r.Endpoint })
	// A holder then reads the new due times. An endpoint without one still has the old time in its row.
	rows, err := t.InvalidateLaneCaches(endpoints)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if row.Holder == "" {
			row.MarkDue()
		}
	}
	return t.Send(t.SQL.RestartRetries(positions, after, at))
}
