package schema

import "time"

var recoveriesTable = newTable("recoveries", "first_copy last_copy recovery endpoint made_at replay reached")

// RecoveryStep is the copies that one transaction of a recovery has made, which have adjacent positions.
type RecoveryStep struct {
	Copies Span
	// Recovery is the position of the whole recovery's first copy, and Endpoint a number.
	Recovery, Endpoint int64
	// MadeAt is when the recovery began.
	MadeAt time.Time
	// Replay is a ReplayKey for as long as that replay is unfinished, and otherwise 0. Reached is the last event copied.
	Replay, Reached int64
}

// ReplayKey stands for a replay's request, so that the same request can go on where it stopped.
func ReplayKey(request string) int64 { return hash('p', request) }

// AddRecoveryStep stores a step.
func (SQL) AddRecoveryStep(s RecoveryStep) Statement {
	return Statement{
		SQL:  `INSERT INTO recoveries (` + recoveriesTable.ColumnList() + `) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		Args: row{s.Copies.After + 1, s.Copies.Last, s.Recovery, s.Endpoint, Micros(s.MadeAt), s.Replay, s.Reached},
	}
}

// RecoverySteps reads, in order, the copies and the time of the steps of an endpoint's recovery.
func (SQL) RecoverySteps(endpoint, recovery int64, into *[]RecoveryStep) Statement {
	return Statement{
		SQL:  `SELECT first_copy - 1, last_copy, made_at FROM recoveries WHERE endpoint = $1 AND recovery = $2 ORDER BY first_copy + 0`,
		Args: row{endpoint, recovery},
		Each: collect(into, func(s scanner, step *RecoveryStep) error {
			var madeAt int64
			err := s.Scan(&step.Copies.After, &step.Copies.Last, &madeAt)
			step.MadeAt = FromMicros(madeAt)
			return err
		}),
	}
}

// ReplayReached reads the last event that an unfinished replay has copied after a time, or 0.
func (SQL) ReplayReached(endpoint, replay int64, after time.Time, into *int64) Statement {
	return Statement{
		SQL:  `SELECT coalesce(max(reached), 0) FROM recoveries WHERE endpoint = $1 AND replay = $2 AND made_at > $3`,
		Args: row{endpoint, replay, Micros(after)}, Each: single(into),
	}
}

// FinishReplay makes the same request start from the beginning again.
func (SQL) FinishReplay(endpoint, replay int64) Statement {
	return Statement{SQL: `UPDATE recoveries SET replay = 0 WHERE endpoint = $1 AND replay = $2`, Args: row{endpoint, replay}}
}

// DeleteRecoverySteps deletes up to limit of the steps in a span that were made before a time and whose copies have all gone.
func (SQL) DeleteRecoverySteps(sp Span, before time.Time, limit int, deleted *[]int64) Statement {
	return Statement{SQL: `DELETE FROM recoveries WHERE first_copy IN (SELECT first_copy FROM recoveries AS r
			WHERE first_copy > $1 AND first_copy <= $2 AND made_at < $3
				AND NOT EXISTS (SELECT 1 FROM entries WHERE position >= r.first_copy AND position <= r.last_copy)
			ORDER BY first_copy LIMIT $4) RETURNING first_copy`,
		Args: row{sp.After, sp.Last, Micros(before), int64(limit)}, Each: column(deleted)}
}

// CountCopies adds to the count of each status the copies in a span. Those that wait count under 0.
func (q SQL) CountCopies(copies Span, into map[Status]int) Statement {
	const inSpan = ` WHERE position > $1 AND position <= $2`
	return Statement{
		SQL: `SELECT status, count(*) FROM results ` + q.Using("") + inSpan + ` GROUP BY status
			UNION ALL SELECT 0, count(*) FROM pending ` + q.Using("") + inSpan,
		Args: row{copies.After, copies.Last},
		Each: func(s scanner) error {
			var status int64
			var count int
			err := s.Scan(&status, &count)
			into[Status(status)] += count
			return err
		},
	}
}

// unsettled selects, from an endpoint in $1, the failures that are neither recovered, dismissed nor cancelled, and whose
// events lie above $2 and up to $3.
func (q SQL) unsettled() string {
	return ` FROM results ` + q.Using("failed_by_event") + ` WHERE endpoint = $1 AND event <> 0 AND event > $2 AND event <= $3`
}

// FailedEvents reads, oldest first, the events in a span with an unsettled failure at an endpoint that ended at
// a time or later. The zero time selects all.
func (q SQL) FailedEvents(endpoint int64, sp Span, endedSince time.Time, limit int, into *[]int64) Statement {
	args, ended := row{endpoint, sp.After, sp.Last, int64(limit)}, ""
	if !endedSince.IsZero() {
		args, ended = append(args, Micros(endedSince)), ` AND ended_at >= $5`
	}
	return Statement{SQL: `SELECT DISTINCT event` + q.unsettled() + ended + ` ORDER BY event LIMIT $4`, Args: args, Each: column(into)}
}

// SettleFailures takes failures out of FailedEvents, once they have a copy. A copy that fails is listed there in its turn.
func (q SQL) SettleFailures(positions []int64) Statement {
	return q.forInts(positions, `UPDATE results `+q.Using("")+` SET event = 0 WHERE position `+q.In("$1"), nil)
}

// Failure is a failed delivery that is not settled.
type Failure struct {
	Position, Event int64
	// Copied is true if the event has a copy, for any endpoint. Otherwise this is its only delivery to the endpoint.
	Copied bool
}

// Failures reads up to limit of an endpoint's unsettled failures, by the positions of their events in a span.
func (q SQL) Failures(endpoint int64, sp Span, order Order, limit int, into *[]Failure) Statement {
	return Statement{
		SQL: `SELECT position, event, coalesce((SELECT 1 FROM entries AS e ` + q.Using("entries_by_event") + `
			WHERE e.event <> 0 AND e.event = results.event LIMIT 1), 0)` + q.unsettled() + order.by("event") + ` LIMIT $4`,
		Args: row{endpoint, sp.After, sp.Last, int64(limit)},
		Each: collect(into, func(s scanner, f *Failure) error {
			var copied int64
			err := s.Scan(&f.Position, &f.Event, &copied)
			f.Copied = copied != 0
			return err
		}),
	}
}

// SucceededCopiesOf reads, by position, the copies of events that have succeeded. An endpoint's number other than 0
// leaves out most of those that went elsewhere.
func (q SQL) SucceededCopiesOf(events []int64, endpoint int64, each func(*Entry)) Statement {
	if len(events) == 0 {
		return Statement{}
	}
	var where conditions
	where.add(`event <> 0 AND event `+q.In("%s"), q.Ints(events))
	q.apply(EntryFilter{MayGoTo: endpoint}, &where)
	where.add(`(SELECT status FROM results WHERE position = e.position) = %s`, int64(Succeeded))
	return Statement{
		SQL: q.selectEntries() + q.Using("entries_by_event") + where.String() + ` ORDER BY position + 0`, Args: where.args,
		Each: func(s scanner) error {
			var e Entry
			if err := q.scanEntry(s, &e); err != nil {
				return err
			}
			each(&e)
			return nil
		},
	}
}
