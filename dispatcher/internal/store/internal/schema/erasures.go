package schema

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var erasuresTable = newTable("erasures", "namespace:t tenant:t event up_to offboard round holder:t began_at finished_at endpoints tokens events actor:t")

// ErasureKey names an erasure: that of a tenant's events, with Event that of the one at that position, or with Tag that of a tag's.
type ErasureKey struct {
	webhook.Scope

	Event int64
	// Tag is a digest. Such a key has no tenant.
	Tag string
}

// tagErasure, in the column event, marks a row whose column tenant has a tag's digest.
const tagErasure = int64(-1)

// Erasure is an erasure that has begun. Its row is what lets any replica finish it.
type Erasure struct {
	ErasureKey
	webhook.Removed

	// UpTo is the last position that it removes.
	UpTo int64
	// Offboard adds the tenant's endpoints, and the operational events about it.
	Offboard bool
	// Actor is who asked for an offboarding.
	Actor string
	// Round counts the times that it was asked for. One that is asked for again while it runs must run again.
	Round int64
	// Holder is the session that works on it.
	Holder string
	// FinishedAt is zero until then. A finished row only keeps the counts for a caller who has yet to see them.
	BeganAt, FinishedAt time.Time
}

const isErasure = ` WHERE namespace = $1 AND tenant = $2 AND event = $3`

func (k ErasureKey) and(more ...any) row {
	if k.Tag != "" {
		return append(row{k.Namespace, k.Tag, tagErasure}, more...)
	}
	return append(row{k.Namespace, k.Tenant, k.Event}, more...)
}

var selectErasures = `SELECT ` + erasuresTable.ColumnList() + ` FROM erasures`

func scanErasure(s scanner, e *Erasure) error {
	var offboard, began, finished int64
	err := s.Scan(&e.Namespace, &e.Tenant, &e.Event, &e.UpTo, &offboard, &e.Round, &e.Holder, &began, &finished, &e.Endpoints, &e.Tokens, &e.Events, &e.Actor)
	e.Offboard, e.BeganAt, e.FinishedAt = offboard != 0, FromMicros(began), FromMicros(finished)
	if e.Event == tagErasure {
		e.Tag, e.Tenant, e.Event = e.Tenant, "", 0
	}
	return err
}

// Erasure reads one erasure, and leaves into as it is if there is none.
func (SQL) Erasure(key ErasureKey, into *Erasure) Statement {
	return Statement{SQL: selectErasures + isErasure, Args: key.and(), Each: func(s scanner) error { return scanErasure(s, into) }}
}

// UnfinishedErasures reads, oldest first, up to limit of each namespace's.
func (SQL) UnfinishedErasures(limit int, into *[]Erasure) Statement {
	return Statement{SQL: `SELECT ` + erasuresTable.ColumnList() + ` FROM (
			SELECT *, row_number() OVER (PARTITION BY namespace ORDER BY began_at) AS place FROM erasures WHERE finished_at = 0
		) AS unfinished WHERE place <= $1 ORDER BY place, began_at`, Args: row{int64(limit)}, Each: collect(into, scanErasure)}
}

// SaveErasure replaces an erasure's row with one that is unfinished.
func (q SQL) SaveErasure(e *Erasure) []Statement {
	return []Statement{q.DeleteErasure(e.ErasureKey), {
		SQL:  `INSERT INTO erasures (` + erasuresTable.ColumnList() + `) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, $9, $10, $11, $12)`,
		Args: e.and(e.UpTo, flag(e.Offboard), e.Round, e.Holder, Micros(e.BeganAt), int64(e.Endpoints), int64(e.Tokens), int64(e.Events), e.Actor),
	}}
}

// TakeErasure gives an erasure a new holder, unless another has taken it first.
func (SQL) TakeErasure(e *Erasure, holder string, taken *[]int64) Statement {
	return Statement{
		SQL: `UPDATE erasures SET holder = $5` + isErasure + ` AND holder = $4 RETURNING round`, Args: e.and(e.Holder, holder), Each: column(taken),
	}
}

// CountErased adds to an unfinished erasure's count of events.
func (SQL) CountErased(key ErasureKey, events int) Statement {
	return Statement{SQL: `UPDATE erasures SET events = events + $4` + isErasure + ` AND finished_at = 0`, Args: key.and(int64(events))}
}

// FinishErasure does nothing if the erasure has been asked for again.
func (SQL) FinishErasure(e *Erasure, at time.Time) Statement {
	return Statement{SQL: `UPDATE erasures SET finished_at = $6` + isErasure + ` AND round = $4 AND up_to = $5`, Args: e.and(e.Round, e.UpTo, Micros(at))}
}

// DeleteErasure deletes an erasure's row, finished or not.
func (SQL) DeleteErasure(key ErasureKey) Statement {
	return Statement{SQL: `DELETE FROM erasures` + isErasure, Args: key.and()}
}

// DeleteFinishedErasure deletes an erasure's row if it is finished.
func (SQL) DeleteFinishedErasure(key ErasureKey) Statement {
	return Statement{SQL: `DELETE FROM erasures` + isErasure + ` AND finished_at <> 0`, Args: key.and()}
}

// DeleteOldErasures deletes the rows of those that finished before a time.
func (SQL) DeleteOldErasures(before time.Time, deleted *[]int64) Statement {
	return Statement{
		SQL: `DELETE FROM erasures WHERE finished_at <> 0 AND finished_at < $1 RETURNING round`, Args: row{Micros(before)}, Each: column(deleted),
	}
}
