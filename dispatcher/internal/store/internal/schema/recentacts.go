package schema

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const recentActKey = `namespace, action, subject, actor`

// recent_acts is what the audit trail must remember for a short while, to decide on a later line.
var recentActsTable = func() *database.Table {
	t := newTable("recent_acts", "namespace:t action:t subject:t actor:t at")
	t.Conflict = `(` + recentActKey + `) DO UPDATE SET at = excluded.at`
	return t
}()

// Act is an actor's action on each of some subjects, which are tenants or endpoints' ids.
type Act struct {
	Namespace, Actor string
	Action           webhook.Action
	Subjects         []string
}

// SaveAct notes an act's time, in place of an earlier one. The subjects must differ.
func (SQL) SaveAct(ctx context.Context, tx database.Tx, a Act, at time.Time) error {
	return tx.Insert(ctx, recentActsTable, Map(a.Subjects, func(subject *string) row {
		return row{a.Namespace, string(a.Action), *subject, a.Actor, Micros(at)}
	}))
}

// ActedOn reads those of an act's subjects for which it was noted in a span of time.
func (q SQL) ActedOn(a Act, times Span, into *[]string) Statement {
	return Statement{
		SQL:  `SELECT subject FROM recent_acts WHERE namespace = $1 AND action = $2 AND subject ` + q.In("$3") + ` AND actor = $4 AND at > $5 AND at <= $6`,
		Args: row{a.Namespace, string(a.Action), q.Texts(a.Subjects), a.Actor, times.After, times.Last}, Each: column(into),
	}
}

// TakeActors deletes the notes of an action on a subject that were made in a span of time, and reads their actors.
func (SQL) TakeActors(namespace string, action webhook.Action, subject string, times Span, into *[]string) Statement {
	return Statement{
		SQL:  `DELETE FROM recent_acts WHERE namespace = $1 AND action = $2 AND subject = $3 AND at > $4 AND at <= $5 RETURNING actor`,
		Args: row{namespace, string(action), subject, times.After, times.Last}, Each: column(into),
	}
}

// DeleteOldActs deletes up to limit of the notes from before a time.
func (SQL) DeleteOldActs(before time.Time, limit int, deleted *[]int64) Statement {
	return Statement{
		SQL:  `DELETE FROM recent_acts WHERE at < $1 AND (` + recentActKey + `) IN (SELECT ` + recentActKey + ` FROM recent_acts WHERE at < $1 LIMIT $2) RETURNING at`,
		Args: row{Micros(before), int64(limit)}, Each: column(deleted),
	}
}
