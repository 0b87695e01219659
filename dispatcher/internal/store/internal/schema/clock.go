package schema

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/entrega-dev/entrega/internal/clockjump"
)

// ClockRecord leaves into as it is if none has been saved.
func (SQL) ClockRecord(into *clockjump.Record) Statement {
	return Statement{SQL: `SELECT value FROM settings WHERE name = 'clock'`, Each: func(s scanner) error {
		var text []byte
		scanErr := s.Scan(&text)
		return errors.Join(scanErr, json.Unmarshal(text, into))
	}}
}

// SaveClockRecord replaces the record.
func (SQL) SaveClockRecord(record clockjump.Record) (Statement, error) {
	text, err := json.Marshal(record)
	return saveSetting("clock", text), err
}

// LatestWrite reads the time of the latest entry or audit line, or 0.
func (SQL) LatestWrite(into *int64) Statement {
	return Statement{SQL: `SELECT coalesce(max(at), 0) FROM (SELECT latest_at AS at FROM namespaces
		UNION ALL SELECT (SELECT max(at) FROM audit WHERE namespace = n.name) FROM namespaces AS n) AS latest`, Each: single(into)}
}

// MisdatedRetry is a retry that was scheduled at a time which has not come yet.
type MisdatedRetry struct {
	Namespace          string
	Position, Endpoint int64
}

// MisdatedRetries reads up to limit of the retries that were scheduled after a time, and whose endpoints have one of the holders.
func (q SQL) MisdatedRetries(after time.Time, holders []string, limit int, into *[]MisdatedRetry) Statement {
	return Statement{
		SQL: `SELECT e.namespace, p.position, p.endpoint FROM pending AS p ` + q.Using("pending_by_schedule") + ` CROSS JOIN endpoints AS e
			WHERE p.scheduled_at <> 0 AND p.scheduled_at > $1 AND e.number = p.endpoint AND e.holder ` + q.In("$2") + ` ORDER BY p.scheduled_at LIMIT $3`,
		Args: row{Micros(after), q.Texts(holders), int64(limit)},
		Each: collect(into, func(s scanner, r *MisdatedRetry) error { return s.Scan(&r.Namespace, &r.Position, &r.Endpoint) }),
	}
}

// RestartRetries makes the intervals of those retries that were scheduled after a time begin at another.
func (q SQL) RestartRetries(positions []int64, after, at time.Time) Statement {
	return Statement{
		SQL:  `UPDATE pending SET due_at = due_at - scheduled_at + $3, scheduled_at = $3 WHERE position ` + q.In("$1") + ` AND scheduled_at > $2`,
		Args: row{q.Ints(positions), Micros(after), Micros(at)},
	}
}
