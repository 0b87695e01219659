package schema

import (
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var (
	pendingTable        = newTable("pending", "position endpoint tenant event due_at attempts size created_at scheduled_at")
	resultsTable        = newTable("results", "position endpoint tenant event ended_at started_at status attempts duration_ms response_status url_number text:t details:b")
	failedAttemptsTable = newTable("failed_attempts", "delivery number started_at duration_ms response_status url_number response_body:t error:t details:b")
)

// attemptColumns are those that an attempt has in both formats.
const attemptColumns = `delivery, number, started_at, duration_ms, response_status, response_body, error`

// eachAttempt scans rows of attemptColumns and, in an encrypted store, of attemptSealColumns.
func (q SQL) eachAttempt(each func(delivery int64, a webhook.Attempt)) func(scanner) error {
	return func(s scanner) error {
		var a webhook.Attempt
		var t attemptTexts
		var delivery, millis int64
		err := q.scanAttempt(s, &t, &delivery, &t.number, &t.startedAt, &millis, &a.ResponseStatus, &t.text, &t.failure)
		a.Number, a.ResponseBody, a.Error = int(t.number), t.text, t.failure
		a.StartedAt, a.Duration = FromMicros(t.startedAt), time.Duration(millis)*time.Millisecond
		each(delivery, a)
		return err
	}
}

// Values of Pending.DueAt other than the time of a retry.
const (
	DueLive      int64 = 0
	DueRecovered int64 = -1
)

// Pending is a delivery that waits.
type Pending struct {
	Position, Endpoint int64
	// Tenant is a TenantTerm, and Event the event's position.
	Tenant, Event int64
	DueAt         int64
	Attempts      int
	Size          int
	CreatedAt     time.Time
	// ScheduledAt is what the clock showed when a retry's DueAt was worked out, or 0.
	ScheduledAt int64
}

// NewPending returns the row of one of an entry's deliveries before its first attempt.
func NewPending(e *Entry, t Target) Pending {
	p := Pending{
		Position: e.Position + t.Offset, Endpoint: t.Endpoint, Tenant: TenantTerm(e.Tenant), Event: e.EventPosition(),
		Size: e.Size, CreatedAt: e.CreatedAt,
	}
	if e.Origin == Recovered {
		p.DueAt = DueRecovered
	}
	return p
}

// PendingOf is NewPending for a job that was made from the entry, but leaves DueAt to the caller.
func PendingOf(job *webhook.Job, endpoint int64) Pending {
	return Pending{
		Position: job.Position, Endpoint: endpoint, Tenant: TenantTerm(job.Tenant), Event: job.EventPosition,
		Size: job.StoredSize, CreatedAt: job.CreatedAt,
	}
}

func (p *Pending) row() row {
	return row{p.Position, p.Endpoint, p.Tenant, p.Event, p.DueAt, int64(p.Attempts), int64(p.Size), Micros(p.CreatedAt), p.ScheduledAt}
}

func scanPending(s scanner, p *Pending) error {
	var createdAt int64
	err := s.Scan(&p.Position, &p.Endpoint, &p.Tenant, &p.Event, &p.DueAt, &p.Attempts, &p.Size, &createdAt, &p.ScheduledAt)
	p.CreatedAt = FromMicros(createdAt)
	return err
}

// Status is how a delivery ended, whatever its destination. It is 0 for one that has not.
type Status int64

// A dropped delivery, which its filter turned down late, shows nowhere. A cancelled one shows as failed.
const (
	Succeeded Status = iota + 1
	Failed
	Dropped
	Cancelled
)

// Result is the end of a delivery.
type Result struct {
	Position int64
	Status   Status
	EndedAt  time.Time
	Attempts int
	// Success is the attempt that succeeded. Those that failed have rows of their own.
	Success webhook.Attempt
	// URLNumber is where that went.
	URLNumber int64
	// Reason is why it failed without a request.
	Reason string
	// Endpoint, Tenant and Event are as in Pending, and set only for a failure, which alone is indexed.
	// Event is cleared once the failure is settled: recovered, dismissed or cancelled.
	Endpoint, Tenant, Event int64
	// Owner is the tenant of a success, whose data key encrypts the response. sealed is nil unless that has been done.
	Owner  string
	sealed []byte
}

// Fail returns the result of a delivery that fails for good.
func (p *Pending) Fail(at time.Time, reason string) Result {
	return Result{
		Position: p.Position, Status: Failed, EndedAt: at, Attempts: p.Attempts, Reason: reason,
		Endpoint: p.Endpoint, Tenant: p.Tenant, Event: p.Event,
	}
}

// Cancel returns the result of a delivery that a caller has cancelled.
func (p *Pending) Cancel(at time.Time) Result {
	r := p.Fail(at, webhook.MessageCancelled)
	r.Status, r.Event = Cancelled, 0
	return r
}

func (r *Result) row() row {
	t := r.texts()
	return row{
		r.Position, r.Endpoint, r.Tenant, r.Event, Micros(r.EndedAt), Micros(r.Success.StartedAt), int64(r.Status), int64(r.Attempts),
		r.Success.Duration.Milliseconds(), int64(r.Success.ResponseStatus), r.URLNumber, t.text, t.details,
	}
}

// FailedAttempt is an attempt that did not succeed.
type FailedAttempt struct {
	webhook.Attempt

	Delivery, URLNumber int64
	// Owner and sealed are as in Result.
	Owner  string
	sealed []byte
}

func (a *FailedAttempt) row() row {
	t := a.texts()
	return row{
		a.Delivery, int64(a.Number), Micros(a.StartedAt), a.Duration.Milliseconds(), int64(a.ResponseStatus), a.URLNumber, t.text, t.failure, t.details,
	}
}

// State is what has become of a delivery. It is zero for one that has neither a result nor a pending row.
type State struct {
	Status   Status
	Attempts int
	// HasPending is true if it has a pending row, whose DueAt this is.
	HasPending bool
	DueAt      int64
	// EndedAt is its result's, in microseconds.
	EndedAt int64
}

// States reads the deliveries that have a result or a pending row.
func (q SQL) States(positions []int64, into map[int64]State) Statement {
	if len(positions) == 0 {
		return Statement{}
	}
	var where conditions
	listed := q.among(&where, "position", positions)
	matching := q.Using("") + where.String()
	var position, status, attempts, dueAt, endedAt int64
	columns := []any{&position, &status, &attempts, &dueAt, &endedAt}
	return Statement{
		SQL: `SELECT position, status, attempts, 0, ended_at FROM results ` + matching + `
			UNION ALL SELECT position, 0, attempts, due_at, 0 FROM pending ` + matching,
		Args: where.args,
		Each: func(s scanner) error {
			err := s.Scan(columns...)
			if err == nil && listed(position) {
				into[position] = State{Status: Status(status), Attempts: int(attempts), HasPending: status == 0, DueAt: dueAt, EndedAt: endedAt}
			}
			return err
		},
	}
}

// Results reads whole results, but for what only indexes need.
func (q SQL) Results(positions []int64, into map[int64]Result) Statement {
	return q.forInts(positions, `SELECT position, status, attempts, started_at, duration_ms, response_status, text`+q.ifEncrypted(attemptSealColumns)+`
		FROM results `+q.Using("")+` WHERE position `+q.In("$1"), func(s scanner) error {
		var r Result
		var t attemptTexts
		var millis int64
		err := q.scanAttempt(s, &t, &r.Position, (*int64)(&r.Status), &t.number, &t.startedAt, &millis, &r.Success.ResponseStatus, &t.text)
		r.Attempts, r.Reason = int(t.number), t.text
		if r.Status == Succeeded {
			r.Success.Number, r.Success.StartedAt, r.Success.Duration = r.Attempts, FromMicros(t.startedAt), time.Duration(millis)*time.Millisecond
			r.Success.ResponseBody, r.Reason, r.Success.Acknowledged = r.Reason, "", r.Success.ResponseStatus == 0
		}
		into[r.Position] = r
		return err
	})
}

// FailedAttempts reads, in order, the deliveries' failed attempts whose numbers lie from first to last.
func (q SQL) FailedAttempts(deliveries []int64, first, last int, into map[int64][]webhook.Attempt) Statement {
	if len(deliveries) == 0 {
		return Statement{}
	}
	return Statement{
		SQL: `SELECT ` + attemptColumns + q.ifEncrypted(attemptSealColumns) + ` FROM failed_attempts
			WHERE delivery ` + q.In("$1") + ` AND number BETWEEN $2 AND $3 ORDER BY delivery, number`,
		Args: row{q.Ints(deliveries), int64(first), int64(last)},
		Each: q.eachAttempt(func(delivery int64, a webhook.Attempt) { into[delivery] = append(into[delivery], a) }),
	}
}

// notWaiting selects those of the listed deliveries that have ended, been erased, or had another number of attempts.
// A pending row settles the question alone, since it goes when its delivery ends or is erased.
func notWaiting(listed, attempts string) string {
	return `SELECT listed.value FROM ` + listed + ` WHERE coalesce((SELECT pending.attempts <> ` + attempts + ` FROM pending WHERE position = listed.value),
		` + attempts + ` <> 0 OR (SELECT status FROM results WHERE position = listed.value) IS NOT NULL OR ` + uncovered("listed.value") + `)`
}

// NotUntried finds the deliveries that no longer wait for their first attempt. It is cheaper than States
// where there are few.
func (q SQL) NotUntried(positions []int64, into *[]int64) Statement {
	return q.forInts(positions, notWaiting(q.Listed("$1"), "0"), column(into))
}

// DeliveryFilter selects pending or failed deliveries by their own indexes. Zero fields do not filter.
type DeliveryFilter struct {
	Status webhook.Status
	// Endpoint is a number, and Tenant a TenantTerm.
	Endpoint, Tenant int64
}

// DeliveryPositions reads, newest first, the deliveries in a span that have a pending row or a failed result.
func (q SQL) DeliveryPositions(sp Span, f DeliveryFilter, limit int, into *[]int64) Statement {
	table, prefix, index := "pending", "pending", ""
	var where conditions
	if f.Status == webhook.Failed {
		table, prefix, index = "results", "failed", "failed_by_position"
		where.terms = append(where.terms, `endpoint <> 0`)
	}
	where.within("position", sp)
	if f.Endpoint != 0 {
		index = prefix + "_by_endpoint"
		where.add(`endpoint = %s`, f.Endpoint)
	} else if f.Tenant != 0 {
		index = prefix + "_by_tenant"
		where.add(`tenant = %s AND tenant <> 0`, f.Tenant)
	}
	sql := `SELECT position FROM ` + table + ` ` + q.Using(index) + where.String() + ` ORDER BY position DESC LIMIT ` + where.bind(int64(limit))
	return Statement{SQL: sql, Args: where.args, Each: column(into)}
}

// Line is one of the three lines in which an endpoint's pending deliveries wait.
type Line int

// The lines, in the order in which they are served.
const (
	RetryLine Line = iota
	LiveLine
	RecoveredLine
	// AllLines is all three merged by position.
	AllLines
)

var selectPending = `SELECT ` + pendingTable.ColumnList() + ` FROM pending `

// Ticket is a pending delivery's place in its line.
type Ticket struct {
	Position int64
	// DueAt is zero for a first attempt.
	DueAt time.Time
	Size  int
}

const selectTickets = `SELECT position, due_at, size FROM pending `

func scanTicket(s scanner, t *Ticket) error {
	var dueAt, size int64
	err := s.Scan(&t.Position, &dueAt, &size)
	t.DueAt, t.Size = FromMicros(dueAt), int(size)
	return err
}

// PendingInLine reads the front of an endpoint's line, as far as it has rows in a span.
func (q SQL) PendingInLine(endpoint int64, line Line, sp Span, limit int, into *[]Pending) Statement {
	return Statement{SQL: selectPending + q.inLine(line), Args: row{endpoint, sp.After, sp.Last, int64(limit)}, Each: collect(into, scanPending)}
}

// TicketsInLine is PendingInLine for a reader that needs only the tickets.
func (q SQL) TicketsInLine(endpoint int64, line Line, sp Span, limit int, into *[]Ticket) Statement {
	return Statement{SQL: selectTickets + q.inLine(line), Args: row{endpoint, sp.After, sp.Last, int64(limit)}, Each: collect(into, scanTicket)}
}

func (q SQL) inLine(line Line) string {
	index, due, order := "pending_by_due", "", "position"
	switch line {
	case RetryLine:
		due, order = ` AND due_at > 0`, "due_at, position"
	case LiveLine:
		due = ` AND due_at = 0`
	case RecoveredLine:
		due = ` AND due_at = -1`
	case AllLines:
		index = "pending_by_endpoint"
	}
	return q.Using(index) + ` WHERE endpoint = $1` + due + ` AND position > $2 AND position <= $3 ORDER BY ` + order + ` LIMIT $4`
}

// PendingIn reads the first pending rows of a span.
func (q SQL) PendingIn(sp Span, limit int, into *[]Pending) Statement {
	return Statement{
		SQL:  selectPending + q.Using("") + ` WHERE position > $1 AND position <= $2 ORDER BY position LIMIT $3`,
		Args: row{sp.After, sp.Last, int64(limit)}, Each: collect(into, scanPending),
	}
}

// FirstDue reads, for each endpoint that has pending rows, the least of their DueAt.
func (q SQL) FirstDue(endpoints []int64, into map[int64]int64) Statement {
	const first = `(SELECT due_at FROM pending WHERE endpoint = listed.value ORDER BY due_at LIMIT 1)`
	return q.forInts(endpoints, `SELECT listed.value, `+first+` FROM `+q.Listed("$1")+` WHERE `+first+` IS NOT NULL`, pairs(into))
}

// Backlog is a number of pending deliveries, and when the oldest of them was created.
type Backlog struct {
	Count  int64
	Oldest time.Time
}

// Backlog counts the pending rows of a span, or those of an endpoint or else a TenantTerm that is not 0,
// but for those at the excepted positions.
func (q SQL) Backlog(sp Span, endpoint, tenant int64, except []int64, into *Backlog) Statement {
	var where conditions
	index := ""
	where.within("position", sp)
	if endpoint != 0 {
		index = "pending_by_endpoint"
		where.add(`endpoint = %s`, endpoint)
	} else if tenant != 0 {
		index = "pending_by_tenant"
		where.add(`tenant = %s AND tenant <> 0`, tenant)
	}
	from, excepted := ` FROM pending `+q.Using(index)+where.String(), ""
	if len(except) > 0 {
		excepted = ` - (SELECT count(*) FROM pending ` + q.Using("") + ` WHERE position ` + q.In(where.bind(q.Ints(except))) + `)`
	}
	return Statement{
		SQL: `SELECT (SELECT count(*)` + from + `)` + excepted + `, coalesce((SELECT created_at` + from + ` ORDER BY position LIMIT 1), 0)`, Args: where.args,
		Each: func(s scanner) error {
			var oldest int64
			err := s.Scan(&into.Count, &oldest)
			into.Oldest = FromMicros(oldest)
			return err
		},
	}
}

var attemptLogTable = newTable("attempt_log", "position attempts:b")

// LoggedAttempt is an attempt's place in the order in which attempts were recorded. One row holds those
// of one commit, and has the last one's position.
type LoggedAttempt struct {
	Position, Delivery int64
	Number             int
}

// attemptLogRow stores each position as its distance below the row's, so that the row can be moved.
func attemptLogRow(position int64, attempts []LoggedAttempt) row {
	last := attempts[len(attempts)-1].Position
	p := make(packer, 0, 8*len(attempts))
	for _, a := range attempts {
		p.number(last - a.Position)
		p.number(a.Delivery - baseOf(a.Delivery))
		p.number(int64(a.Number))
	}
	return row{position, []byte(p)}
}

// AttemptLog reads the attempts recorded in a span, oldest first, from up to rows rows. It sets more if
// it has read that many.
func (SQL) AttemptLog(sp Span, rows int, into *[]LoggedAttempt, more *bool) Statement {
	read := 0
	return Statement{
		SQL:  `SELECT position, attempts FROM attempt_log WHERE position > $1 AND position <= $2 ORDER BY position LIMIT $3`,
		Args: row{sp.After, sp.Last, int64(rows)},
		Each: func(s scanner) error {
			var last int64
			var u unpacker
			if err := s.Scan(&last, &u.rest); err != nil {
				return err
			}
			for u.more() {
				*into = append(*into, LoggedAttempt{Position: last - u.number(), Delivery: baseOf(last) + u.number(), Number: int(u.number())})
			}
			read++
			if read == 1 {
				*into = slices.DeleteFunc(*into, func(a LoggedAttempt) bool { return a.Position <= sp.After })
			}
			*more = read == rows
			return u.err
		},
	}
}

// DeleteAttemptLog deletes up to limit of the rows in a span.
func (SQL) DeleteAttemptLog(sp Span, limit int, deleted *[]int64) Statement {
	return Statement{SQL: `DELETE FROM attempt_log WHERE position IN (SELECT position FROM attempt_log WHERE position > $1 AND position <= $2
		ORDER BY position LIMIT $3) RETURNING position`, Args: row{sp.After, sp.Last, int64(limit)}, Each: column(deleted)}
}
