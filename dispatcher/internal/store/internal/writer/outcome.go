package store

import (
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Outcome is an attempt that a lease's holder has made.
type Outcome struct {
	Lease    Lease
	Endpoint *webhook.Endpoint
	// Activation is the store's activation when the attempt began.
	Activation time.Time
	Job        webhook.Job
	Attempt    webhook.Attempt
	// RetryAt is zero if the attempt succeeded or was the last.
	RetryAt time.Time
}

// report is what a holder commits at once: a verdict on one delivery, or those on a batch's members.
type report struct {
	lease    Lease
	verdicts []verdict
	// ended and formed are batches, or nil.
	ended, formed *webhook.Batch
}

func (r *report) allFirstSuccesses() bool {
	return !slices.ContainsFunc(r.verdicts, func(v verdict) bool { return !v.isFirstSuccess() })
}

// verdict is an outcome or, without one, the rejection by a filter or a transform.
type verdict struct {
	position int64
	outcome  *Outcome
	reason   string
}

func (v *verdict) isFirstSuccess() bool {
	return v.outcome != nil && v.outcome.Attempt.Number == 1 && v.outcome.Attempt.Succeeded()
}

// Record commits an attempt, the counter and the next due time together. Recording it again changes
// nothing. A lease that is no longer held is a Conflict.
func (s *Store) Record(ctx context.Context, o *Outcome) error {
	return s.submitFor(ctx, &o.Endpoint.EndpointLifecycle, o.Job.Tenant, work{report: &report{lease: o.Lease, verdicts: []verdict{{position: o.Job.Position, outcome: o}}}})
}

// Reject ends a delivery that its endpoint's postponed filter or its transform did not pass. With a reason it
// fails; without one it disappears, as if it had never been made.
func (s *Store) Reject(ctx context.Context, lease Lease, v webhook.EndpointLifecycle, position int64, reason string) error {
	return s.submitFor(ctx, &v, "", work{report: &report{lease: lease, verdicts: []verdict{{position: position, reason: webhook.Excerpt(reason)}}}})
}

// deliveryStates is what a transaction knows of the deliveries that it has verdicts on. For a first
// success, the common case, it only asks whether there is a surprise.
type deliveryStates struct {
	vouched   []vouched
	surprises []int64
	// looked has the deliveries whose states and entries have been read.
	looked   map[int64]bool
	states   map[int64]schema.State
	entries  []schema.Entry
	recorded map[int64]bool
}

// vouched is a delivery that is untried unless a peer turns out to have changed its endpoint's row.
type vouched struct {
	row      *endpointRow
	position int64
}

// sortVerdicts returns the first successes that the writer cannot vouch for, and the other verdicts.
func (t *txn) sortVerdicts() (firstSuccesses, others []int64) {
	firstSuccesses = []int64{}
	for _, r := range t.reports {
		row := t.cachedEndpoint(r.Work.endpoint)
		for _, v := range r.Work.report.verdicts {
			switch untried := row != nil && row.takeUntried(v.position); {
			case !v.isFirstSuccess():
				others = append(others, v.position)
			case untried:
				t.deliveries.vouched = append(t.deliveries.vouched, vouched{row, v.position})
			default:
				firstSuccesses = append(firstSuccesses, v.position)
			}
		}
	}
	return firstSuccesses, others
}

func (t *txn) readDeliveries() []database.Statement {
	firstSuccesses, others := t.sortVerdicts()
	return append(t.lookAt(others), t.sql.NotUntried(firstSuccesses, &t.deliveries.surprises))
}

func (t *txn) readSurprises(q database.Querier) error {
	d := &t.deliveries
	for _, v := range d.vouched {
		if t.cachedEndpoint(&v.row.EndpointLifecycle) != v.row {
			d.surprises = append(d.surprises, v.position)
		}
	}
	if err := q.Run(t.ctx, t.lookAt(d.surprises)...); err != nil {
		return err
	}
	sortEntries(d.entries)
	return nil
}

func (t *txn) lookAt(positions []int64) []database.Statement {
	d := &t.deliveries
	if len(positions) > 0 && d.looked == nil {
		d.looked, d.states = map[int64]bool{}, map[int64]schema.State{}
	}
	for _, position := range positions {
		d.looked[position] = true
	}
	return []database.Statement{t.sql.States(positions, d.states), t.sql.EntriesNear(positions, &d.entries)}
}

func (t *txn) record() {
	t.deliveries.recorded = make(map[int64]bool, len(t.reports))
	for _, r := range t.reports {
		row := t.endpoint(r.Work.endpoint)
		if r.Err = t.checkLease(row, r.Work.report.lease); r.Err == nil {
			t.regroup(row, r.Work.report)
			t.recordVerdicts(row, r.Work.report.verdicts)
		}
	}
	for _, n := range t.spaces {
		if len(n.attempts) > 0 {
			t.changes.AttemptLog = append(t.changes.AttemptLog, n.attempts)
		}
	}
}

// recordVerdicts moves the counter once, since all of the outcomes come from one request. Attempts to send
// operational events raise none.
func (t *txn) recordVerdicts(row *endpointRow, verdicts []verdict) {
	var raised []string
	counted, announced := false, false
	for i := range verdicts {
		o := verdicts[i].outcome
		if !t.recordVerdict(row, &verdicts[i]) || o == nil {
			continue
		}
		a := o.Attempt
		if a.Error = webhook.Excerpt(a.Error); !counted {
			raised, counted = row.Count(a, o.Activation, &o.Endpoint.Policy, row.namespace.Head), true
		}
		if webhook.IsOperational(o.Job.Field) {
			continue
		}
		if announced = true; !a.Succeeded() && o.RetryAt.IsZero() {
			t.notices = append(t.notices, webhook.Notice{Field: webhook.FieldExhausted, Endpoint: row.EndpointState, Job: o.Job, Attempt: a})
		}
	}
	if announced {
		t.note(row, raised)
	}
}

// recordVerdict reports false for one that has been recorded before, or whose delivery has gone.
func (t *txn) recordVerdict(row *endpointRow, v *verdict) bool {
	d := &t.deliveries
	if d.recorded[v.position] {
		return false
	}
	pending, state := schema.Pending{Position: v.position}, d.states[v.position]
	if d.looked[v.position] {
		ref, exists := findDelivery(d.entries, v.position)
		if !exists {
			return false
		}
		pending = schema.NewPending(ref.entry, ref.target)
		pending.Attempts = state.Attempts
	}
	switch {
	case v.outcome != nil && state.Attempts == v.outcome.Attempt.Number-1:
		if state.Status != 0 {
			// It was cut off or expired while the attempt was in flight.
			t.changes.DeletedResults = append(t.changes.DeletedResults, v.position)
			t.count(row, schema.FailureReplaced, schema.FromMicros(state.EndedAt), 0)
		}
		t.recordAttempt(row, v.outcome, pending)
	case v.outcome != nil || state.Status != 0:
		return false
	case v.reason == "":
		t.changes.Results = append(t.changes.Results, schema.Result{Position: v.position, Status: schema.Dropped, EndedAt: t.now})
		t.countDropped(row, v.position)
	default:
		t.changes.Results = append(t.changes.Results, pending.Fail(t.now, v.reason))
		t.count(row, schema.DeliveryFailed, t.now, 0)
	}
	d.recorded[v.position] = true
	t.changes.DeletedPending = append(t.changes.DeletedPending, v.position)
	return true
}

func (t *txn) recordAttempt(row *endpointRow, o *Outcome, pending schema.Pending) {
	n, a, c := t.space(row.Namespace), o.Attempt, &t.changes
	a.ResponseBody, a.Error = webhook.Excerpt(a.ResponseBody), webhook.Excerpt(a.Error)
	n.attempts = append(n.attempts, schema.LoggedAttempt{Position: n.Take(1), Delivery: pending.Position, Number: a.Number})
	pending.Attempts = a.Number
	url := c.NoteURL(&row.Endpoint, o.Endpoint.URL, n.Head)
	t.countAttempt(row, &a)
	switch {
	case a.Succeeded():
		c.Results = append(c.Results, schema.Result{
			Position: pending.Position, Status: schema.Succeeded, EndedAt: t.now, Attempts: a.Number, Success: a, URLNumber: url,
		})
	case o.RetryAt.IsZero():
		c.Results = append(c.Results, pending.Fail(t.now, ""))
		t.count(row, schema.DeliveryFailed, t.now, 0)
	case pending.Position <= row.Cutoff:
		c.Results = append(c.Results, pending.Fail(t.now, row.CutoffError))
		t.count(row, schema.DeliveryFailed, t.now, 0)
	default:
		pending.DueAt, pending.ScheduledAt = schema.Micros(o.RetryAt), schema.Micros(a.EndedAt())
		c.Pending, row.turn.retrying = append(c.Pending, pending), true
	}
	if !a.Succeeded() {
		c.FailedAttempts = append(c.FailedAttempts, schema.FailedAttempt{Attempt: a, Delivery: pending.Position, URLNumber: url})
	}
}

// fail ends, without a request, deliveries whose pending rows the transaction has read, and whose endpoints it has in hand.
func (t *txn) fail(waiting []schema.Pending, reason string) {
	t.countFailed(waiting)
	for i := range waiting {
		t.changes.DeletedPending = append(t.changes.DeletedPending, waiting[i].Position)
		t.changes.Results = append(t.changes.Results, waiting[i].Fail(t.now, reason))
	}
}
