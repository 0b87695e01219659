package schema

import (
	"encoding/binary"
	"time"
)

var (
	usageLogTable = newTable("usage_log", "position logged_at facts:b")
	// The time moves as an entry's does, so that both stay in the same hour.
	usageLogAtHead = atHead(usageLogTable, `greatest(c1, n.latest_at), c2`)
)

// Hour is a number of whole hours since 1970, in UTC.
type Hour int64

// HoursPerDay holds without exception, as UTC has no summer time.
const HoursPerDay = 24

// HourOf returns the hour that a time lies in, which is 0 for any before 1970.
func HourOf(t time.Time) Hour { return Hour(max(t.Unix(), 0) / 3600) }

// Start is when the hour begins.
func (h Hour) Start() time.Time { return time.Unix(int64(h)*3600, 0).UTC() }

// Day is the first hour of the hour's day.
func (h Hour) Day() Hour { return h - h%HoursPerDay }

// FactKind is what has happened. The values are part of the stored format.
type FactKind int64

// The kinds, with what a Fact's Value is. The first two have no endpoint.
const (
	// EventAccepted and InternalEventAccepted have the payload's size.
	EventAccepted FactKind = iota
	InternalEventAccepted
	// DeliveryMade is a publication's own delivery, and has the payload's size. CopyMade is a later one.
	DeliveryMade
	CopyMade
	// DeliveryDropped and CopyDropped take those back, after a postponed filter has turned the event down.
	DeliveryDropped
	CopyDropped
	// AttemptSucceeded, which ends its delivery, and AttemptFailed have the duration in milliseconds.
	AttemptSucceeded
	AttemptFailed
	// DeliveryFailed is taken back by FailureReplaced, when an attempt that was in flight is recorded after all.
	DeliveryFailed
	FailureReplaced
)

// Fact is one thing that usage counts.
type Fact struct {
	Kind FactKind
	// Hour is the one in which it counts. In a UsageLog, 0 stands for that of the entries made in the same commit.
	Hour   Hour
	Tenant string
	// Endpoint is an EndpointKey.
	Endpoint int64
	Value    int64
}

// EndpointKey stands for an endpoint in usage, which outlives the endpoint's row and number.
func EndpointKey(id string) int64 { return hash('u', id) }

// A fact begins with its kind and these flags. Its hour and its tenant are those of the one before, unless it says otherwise.
const (
	newHour = 1 << iota
	newTenant
	factFlagBits = iota
)

// maxFactsBytes keeps most rows within one page.
const maxFactsBytes = 3500

// UsageLog collects the facts of one commit in one namespace.
type UsageLog struct {
	parts  []packer
	hour   Hour
	tenant string
}

// Add appends a fact.
func (l *UsageLog) Add(f Fact) {
	if len(l.parts) == 0 || len(l.parts[len(l.parts)-1]) >= maxFactsBytes {
		l.parts, l.hour, l.tenant = append(l.parts, make(packer, 0, 512)), 0, ""
	}
	p := &l.parts[len(l.parts)-1]
	p.number(int64(f.Kind)<<factFlagBits | flag(f.Hour != l.hour)*newHour | flag(f.Tenant != l.tenant)*newTenant)
	if f.Hour != l.hour {
		p.number(int64(f.Hour))
	}
	if f.Tenant != l.tenant {
		p.text(f.Tenant)
	}
	l.hour, l.tenant = f.Hour, f.Tenant
	if f.Kind > InternalEventAccepted {
		*p = binary.BigEndian.AppendUint64(*p, uint64(f.Endpoint))
	}
	p.number(max(f.Value, 0))
}

// Rows gives the facts positions above the head that the transaction found. One that it has taken
// already serves for the first row.
func (l *UsageLog) Rows(n *Namespace, foundHead int64, now time.Time) []UsageLogRow {
	rows := make([]UsageLogRow, len(l.parts))
	for i, facts := range l.parts {
		if i > 0 || n.Head <= foundHead {
			n.Take(1)
		}
		rows[i] = UsageLogRow{Position: n.Head, loggedAt: max(Micros(now), n.LatestAt), facts: facts}
	}
	return rows
}

// UsageLogRow is facts that commit with what they tell of, and wait to be rolled up.
type UsageLogRow struct {
	Position int64
	loggedAt int64
	facts    []byte
}

func (r *UsageLogRow) row(position int64) row { return row{position, r.loggedAt, r.facts} }

// EachFact calls visit for the row's facts, in order.
func (r *UsageLogRow) EachFact(visit func(Fact)) error {
	logged := HourOf(FromMicros(r.loggedAt))
	f, u := Fact{Hour: logged}, unpacker{rest: r.facts}
	for u.more() {
		head := u.number()
		f.Kind, f.Endpoint = FactKind(head>>factFlagBits), 0
		if head&newHour != 0 {
			if f.Hour = Hour(u.number()); f.Hour == 0 {
				f.Hour = logged
			}
		}
		if head&newTenant != 0 {
			f.Tenant = u.text()
		}
		if f.Kind > InternalEventAccepted {
			if f.Kind > FailureReplaced || len(u.rest) < 8 {
				return errDamaged
			}
			f.Endpoint, u.rest = int64(binary.BigEndian.Uint64(u.rest)), u.rest[8:]
		}
		if f.Value = u.number(); u.err == nil {
			visit(f)
		}
	}
	return u.err
}

// UsageLogIn reads the first rows of a span.
func (SQL) UsageLogIn(sp Span, limit int, into *[]UsageLogRow) Statement {
	return Statement{
		SQL:  `SELECT position, logged_at, facts FROM usage_log WHERE position > $1 AND position <= $2 ORDER BY position LIMIT $3`,
		Args: row{sp.After, sp.Last, int64(limit)},
		Each: collect(into, func(s scanner, r *UsageLogRow) error { return s.Scan(&r.Position, &r.loggedAt, &r.facts) }),
	}
}

// DeleteUsageLog deletes the rows of a span.
func (SQL) DeleteUsageLog(sp Span) Statement {
	return Statement{SQL: `DELETE FROM usage_log WHERE position > $1 AND position <= $2`, Args: row{sp.After, sp.Last}}
}

// Unrolled is a namespace with facts that wait to be rolled up.
type Unrolled struct {
	Namespace string
	// Span holds them all, and Since is when the first was logged.
	Span  Span
	Since time.Time
}

// NamespacesUnrolled reads every such namespace.
func (SQL) NamespacesUnrolled(into *[]Unrolled) Statement {
	const first = `(SELECT logged_at FROM usage_log WHERE position > n.number * $1 AND position <= n.head ORDER BY position LIMIT 1)`
	return Statement{
		SQL: `SELECT name, head, ` + first + ` FROM namespaces AS n WHERE ` + first + ` IS NOT NULL`, Args: row{int64(1) << positionBits},
		Each: collect(into, func(s scanner, u *Unrolled) error {
			var since int64
			err := s.Scan(&u.Namespace, &u.Span.Last, &since)
			u.Span.After, u.Since = baseOf(u.Span.Last), FromMicros(since)
			return err
		}),
	}
}
