package writer

import (
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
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

// Report is what a holder commits at once: a verdict on one delivery, or those on a batch's members.
type Report struct {
	Lease    Lease
	Verdicts []Verdict
	// Ended is a stored batch to delete, and Formed one to store. Either may be nil.
	Ended, Formed *webhook.Batch
}

func (r *Report) allFirstSuccesses() bool {
	return !slices.ContainsFunc(r.Verdicts, func(v Verdict) bool { return !v.isFirstSuccess() })
}

// needsEntries is true if a verdict cannot be recorded from its job alone.
func (r *Report) needsEntries() bool {
	return slices.ContainsFunc(r.Verdicts, func(v Verdict) bool {
		return v.Outcome == nil || !v.isFirstSuccess() && v.Outcome.Job.EventPosition == 0
	})
}

// Verdict is an outcome or, without one, the rejection by a filter or a transform.
type Verdict struct {
	Position int64
	Outcome  *Outcome
	Reason   string
	// Digests are those of the expressions that gave the reason.
	Digests webhook.ExpressionDigests
}

func (v *Verdict) isFirstSuccess() bool {
	return v.Outcome != nil && v.Outcome.Attempt.Number == 1 && v.Outcome.Attempt.Succeeded()
}

// recorder applies a transaction's reports. It reads the state of each delivery first, except for a first
// success, the common case, where it only checks that the delivery is still untried. In an optimistic
// transaction it reads nothing, and the server checks that each delivery waits for the attempt that is reported.
type recorder struct {
	txn            *Txn
	reports        []*request
	assumedUntried []assumedUntried
	// unverified has the first successes whose deliveries may not be untried, and so must be read after all.
	unverified []int64
	// wasRead has the deliveries that states and entries cover.
	wasRead  map[int64]bool
	states   map[int64]schema.State
	entries  []schema.Entry
	recorded map[int64]bool
}

// assumedUntried is a delivery that is untried unless a peer turns out to have changed its endpoint's row.
type assumedUntried struct {
	row      *EndpointRow
	position int64
}

// sortVerdicts returns the first successes whose deliveries the writer does not know to be untried, and the other verdicts.
func (d *recorder) sortVerdicts() (firstSuccesses, others []int64) {
	for _, r := range d.reports {
		row := d.txn.cache.endpointOf(r.Work.endpoint)
		for _, v := range r.Work.report.Verdicts {
			switch untried := row != nil && row.takeUntried(v.Position); {
			case !v.isFirstSuccess():
				others = append(others, v.Position)
			case untried:
				d.assumedUntried = append(d.assumedUntried, assumedUntried{row, v.Position})
			default:
				firstSuccesses = append(firstSuccesses, v.Position)
			}
		}
	}
	return firstSuccesses, others
}

// assumeWaiting takes the place of reading the deliveries, and returns what the server has to check: their
// positions, and how many attempts each has had.
func (d *recorder) assumeWaiting() (positions, attempts []int64) {
	positions, attempts = []int64{}, []int64{}
	for _, r := range d.reports {
		row := d.txn.cache.endpointOf(r.Work.endpoint)
		for _, v := range r.Work.report.Verdicts {
			if untried := row.takeUntried(v.Position); !untried || !v.isFirstSuccess() {
				positions, attempts = append(positions, v.Position), append(attempts, int64(v.Outcome.Attempt.Number-1))
			}
		}
	}
	return positions, attempts
}

func (d *recorder) readDeliveries() []database.Statement {
	firstSuccesses, others := d.sortVerdicts()
	return append(d.readStatements(others), d.txn.SQL.NotUntried(firstSuccesses, &d.unverified))
}

func (d *recorder) readUnverifiedDeliveries(q database.Querier) error {
	for _, v := range d.assumedUntried {
		if d.txn.cache.endpointOf(&v.row.EndpointLifecycle) != v.row {
			d.unverified = append(d.unverified, v.position)
		}
	}
	if err := q.Run(d.txn.Ctx, d.readStatements(d.unverified)...); err != nil {
		return err
	}
	reader.SortEntries(d.entries)
	return nil
}

func (d *recorder) readStatements(positions []int64) []database.Statement {
	if len(positions) > 0 && d.wasRead == nil {
		d.wasRead, d.states = map[int64]bool{}, map[int64]schema.State{}
	}
	for _, position := range positions {
		d.wasRead[position] = true
	}
	return []database.Statement{d.txn.SQL.States(positions, d.states), d.txn.SQL.EntriesNear(positions, &d.entries)}
}

func (d *recorder) record() {
	d.recorded = make(map[int64]bool, len(d.reports))
	for _, r := range d.reports {
		row := d.txn.Endpoint(r.Work.endpoint)
		if r.Err = d.txn.Holder.CheckLease(row, r.Work.report.Lease); r.Err == nil {
			d.txn.Regroup(row, r.Work.report.Ended, r.Work.report.Formed)
			d.recordVerdicts(row, r.Work.report.Verdicts)
		}
	}
	for _, n := range d.txn.spaces {
		if len(n.attempts) > 0 {
			d.txn.Changes.AttemptLog = append(d.txn.Changes.AttemptLog, n.attempts)
		}
	}
}

// recordVerdicts moves the counter once, since all of the outcomes come from one request. A failure to send an
// operational event causes no further one, which could otherwise go on for ever. It may still cause a mail.
func (d *recorder) recordVerdicts(row *EndpointRow, verdicts []Verdict) {
	var fields []string
	counted, announced := false, false
	for i := range verdicts {
		o := verdicts[i].Outcome
		if !d.recordVerdict(row, &verdicts[i]) || o == nil {
			continue
		}
		a := o.Attempt
		a.Error = webhook.Excerpt(a.Error)
		if !counted {
			fields, counted = row.Count(a, o.Activation, &o.Endpoint.Policy, row.namespace.Head), true
		}
		if webhook.IsOperational(o.Job.Field) && !a.Succeeded() {
			continue
		}
		announced = true
		if !a.Succeeded() && o.RetryAt.IsZero() && !d.isCancelled(verdicts[i].Position) {
			d.txn.notices = append(d.txn.notices, webhook.Notice{Field: webhook.FieldExhausted, Endpoint: row.EndpointState, Job: o.Job, Attempt: a})
		}
	}
	if announced {
		d.txn.addNotices(row, fields)
	} else {
		d.txn.addNews(row, fields)
	}
}

func (d *recorder) isCancelled(position int64) bool {
	return d.states[position].Status == schema.Cancelled
}

// recordVerdict reports false for one that has been recorded before, or whose delivery has gone.
func (d *recorder) recordVerdict(row *EndpointRow, v *Verdict) bool {
	if d.recorded[v.Position] {
		return false
	}
	pending, state := schema.Pending{Position: v.Position}, d.states[v.Position]
	if d.wasRead[v.Position] {
		ref, exists := reader.DeliveryAt(d.entries, v.Position)
		if !exists {
			return false
		}
		pending = schema.NewPending(ref.Entry, ref.Target)
		pending.Attempts = state.Attempts
	} else if !v.isFirstSuccess() {
		// The server checks this; see assumeWaiting.
		pending, state.Attempts = schema.PendingOf(&v.Outcome.Job, row.Number), v.Outcome.Attempt.Number-1
	}
	switch {
	case v.Outcome != nil && state.Attempts == v.Outcome.Attempt.Number-1:
		if state.Status != 0 {
			// It was cut off, expired or cancelled while the attempt was in flight.
			d.txn.Changes.DeletedResults = append(d.txn.Changes.DeletedResults, v.Position)
			d.txn.count(row, schema.FailureReplaced, schema.FromMicros(state.EndedAt), 0)
		}
		d.recordAttempt(row, v.Outcome, pending)
	case v.Outcome != nil || state.Status != 0:
		return false
	case v.Reason == "":
		d.txn.Changes.Results = append(d.txn.Changes.Results, schema.Result{Position: v.Position, Status: schema.Dropped, EndedAt: d.txn.Now})
		if ref, _ := reader.DeliveryAt(d.entries, v.Position); ref.Entry.Event == 0 {
			d.txn.count(row, schema.DeliveryDropped, ref.Entry.CreatedAt, int64(ref.Entry.Size))
		} else {
			d.txn.count(row, schema.CopyDropped, ref.Entry.CreatedAt, 0)
		}
	default:
		d.txn.Changes.Results = append(d.txn.Changes.Results, pending.Fail(d.txn.Now, v.Reason))
		row.NoteExpressionFailure(d.txn.Now, v.Reason, v.Digests)
		d.txn.count(row, schema.DeliveryFailed, d.txn.Now, 0)
	}
	d.recorded[v.Position] = true
	d.txn.Changes.DeletedPending = append(d.txn.Changes.DeletedPending, v.Position)
	return true
}

func (d *recorder) recordAttempt(row *EndpointRow, o *Outcome, pending schema.Pending) {
	n, a, c := d.txn.space(row.Namespace), o.Attempt, &d.txn.Changes
	a.ResponseBody, a.Error = webhook.Excerpt(a.ResponseBody), webhook.Excerpt(a.Error)
	n.attempts = append(n.attempts, schema.LoggedAttempt{Position: n.Take(1), Delivery: pending.Position, Number: a.Number})
	pending.Attempts = a.Number
	url := c.NoteURL(&row.Endpoint, o.Endpoint.URL, a.Sent.Shape, n.Head)
	if a.Succeeded() {
		d.txn.count(row, schema.AttemptSucceeded, d.txn.Now, a.Duration.Milliseconds())
		c.Results = append(c.Results, schema.Result{
			Position: pending.Position, Status: schema.Succeeded, EndedAt: d.txn.Now, Attempts: a.Number, Success: a, URLNumber: url, Owner: o.Job.Tenant,
		})
		return
	}
	d.txn.count(row, schema.AttemptFailed, d.txn.Now, a.Duration.Milliseconds())
	c.FailedAttempts = append(c.FailedAttempts, schema.FailedAttempt{Attempt: a, Delivery: pending.Position, URLNumber: url, Owner: o.Job.Tenant})
	switch {
	case d.isCancelled(pending.Position):
		c.Results = append(c.Results, pending.Cancel(d.txn.Now))
		d.txn.count(row, schema.DeliveryFailed, d.txn.Now, 0)
	case o.RetryAt.IsZero():
		c.Results = append(c.Results, pending.Fail(d.txn.Now, ""))
		d.txn.count(row, schema.DeliveryFailed, d.txn.Now, 0)
	case pending.Position <= row.Cutoff:
		c.Results = append(c.Results, pending.Fail(d.txn.Now, row.CutoffError))
		d.txn.count(row, schema.DeliveryFailed, d.txn.Now, 0)
	default:
		pending.DueAt, pending.ScheduledAt = schema.Micros(o.RetryAt), schema.Micros(a.EndedAt())
		c.Pending, row.inTxn.retrying = append(c.Pending, pending), true
	}
}
