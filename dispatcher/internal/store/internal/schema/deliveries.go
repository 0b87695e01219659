package schema

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var (
	pendingTable        = newTable("pending", "position endpoint tenant event due_at attempts size created_at scheduled_at")
	resultsTable        = newTable("results", "position endpoint tenant event ended_at started_at status attempts duration_ms response_status url_number text:t")
	failedAttemptsTable = newTable("failed_attempts", "delivery number started_at duration_ms response_status url_number response_body:t error:t")
)

// attemptColumns are those that an attempt has in both formats.
const attemptColumns = `delivery, number, started_at, duration_ms, response_status, response_body, error`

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

// A dropped delivery, which its filter turned down late, shows nowhere.
const (
	Succeeded Status = iota + 1
	Failed
	Dropped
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
	// Event is cleared once recovery has dealt with the failure.
	Endpoint, Tenant, Event int64
}

// Fail returns the result of a delivery that fails for good.
func (p *Pending) Fail(at time.Time, reason string) Result {
	return Result{
		Position: p.Position, Status: Failed, EndedAt: at, Attempts: p.Attempts, Reason: reason,
		Endpoint: p.Endpoint, Tenant: p.Tenant, Event: p.Event,
	}
}

func (r *Result) row() row {
	return row{
		r.Position, r.Endpoint, r.Tenant, r.Event, Micros(r.EndedAt), Micros(r.Success.StartedAt), int64(r.Status), int64(r.Attempts),
		r.Success.Duration.Milliseconds(), int64(r.Success.ResponseStatus), r.URLNumber, r.Success.ResponseBody + r.Reason,
	}
}

// FailedAttempt is an attempt that did not succeed.
type FailedAttempt struct {
	webhook.Attempt

	Delivery, URLNumber int64
}

func (a *FailedAttempt) row() row {
	return row{a.Delivery, int64(a.Number), Micros(a.StartedAt), a.Duration.Milliseconds(), int64(a.ResponseStatus), a.URLNumber, a.ResponseBody, a.Error}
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
	return q.forInts(positions, `SELECT position, status, attempts, 0, ended_at FROM results `+q.Using("")+` WHERE position `+q.In("$1")+`
		UNION ALL SELECT position, 0, attempts, due_at, 0 FROM pending `+q.Using("")+` WHERE position `+q.In("$1"), func(s scanner) error {
		var position int64
		var state State
		err := s.Scan(&position, (*int64)(&state.Status), &state.Attempts, &state.DueAt, &state.EndedAt)
		state.HasPending = state.Status == 0
		into[position] = state
		return err
	})
}

// Results reads whole results, but for what only indexes need.
func (q SQL) Results(positions []int64, into map[int64]Result) Statement {
	return q.forInts(positions, `SELECT position, status, attempts, started_at, duration_ms, response_status, text FROM results `+q.Using("")+`
		WHERE position `+q.In("$1"), func(s scanner) error {
		var r Result
		var startedAt, millis int64
		err := s.Scan(&r.Position, (*int64)(&r.Status), &r.Attempts, &startedAt, &millis, &r.Success.ResponseStatus, &r.Reason)
		if r.Status == Succeeded {
			r.Success.Number, r.Success.StartedAt, r.Success.Duration = r.Attempts, FromMicros(startedAt), time.Duration(millis)*time.Millisecond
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
		SQL: `SELECT ` + attemptColumns + ` FROM failed_attempts
			WHERE delivery ` + q.In("$1") + ` AND number BETWEEN $2 AND $3 ORDER BY delivery, number`,
		Args: row{q.Ints(deliveries), int64(first), int64(last)},
		Each: func(s scanner) error {
			var a webhook.Attempt
			var delivery, startedAt, millis int64
			err := s.Scan(&delivery, &a.Number, &startedAt, &millis, &a.ResponseStatus, &a.ResponseBody, &a.Error)
			a.StartedAt, a.Duration = FromMicros(startedAt), time.Duration(millis)*time.Millisecond
			into[delivery] = append(into[delivery], a)
			return err
		},
	}
}

// notUntried selects those of the listed deliveries that have ended, been tried or been erased.
func (q SQL) notUntried(placeholder string) string {
	return `SELECT listed.value FROM ` + q.Listed(placeholder) + ` WHERE (SELECT status FROM results WHERE position = listed.value) IS NOT NULL
		OR (SELECT attempts FROM pending WHERE position = listed.value) > 0 OR ` + uncovered("listed.value")
}

// NotUntried finds the deliveries that no longer wait for their first attempt. It is cheaper than States
// where there are few.
func (q SQL) NotUntried(positions []int64, into *[]int64) Statement {
	return q.forInts(positions, q.notUntried("$1"), column(into))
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

// FailedEvents reads, oldest first, the events in a span with a failure at an endpoint that recovery has not dealt with.
func (q SQL) FailedEvents(endpoint int64, sp Span, limit int, into *[]int64) Statement {
	return Statement{SQL: `SELECT DISTINCT event FROM results ` + q.Using("failed_by_event") + `
		WHERE endpoint = $1 AND event <> 0 AND event > $2 AND event <= $3 ORDER BY event LIMIT $4`,
		Args: row{endpoint, sp.After, sp.Last, int64(limit)}, Each: column(into)}
}

// SettleFailures takes failures out of FailedEvents. Should the copy made for them fail, it gets there itself.
func (q SQL) SettleFailures(positions []int64) Statement {
	return q.forInts(positions, `UPDATE results `+q.Using("")+` SET event = 0 WHERE position `+q.In("$1"), nil)
}
