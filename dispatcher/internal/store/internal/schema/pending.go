package schema

import "time"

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

// PendingInLine reads the front of an endpoint's line, as far as it has rows in a span.
func (q SQL) PendingInLine(endpoint int64, line Line, sp Span, limit int, into *[]Pending) Statement {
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
	return Statement{
		SQL:  selectPending + q.Using(index) + ` WHERE endpoint = $1` + due + ` AND position > $2 AND position <= $3 ORDER BY ` + order + ` LIMIT $4`,
		Args: row{endpoint, sp.After, sp.Last, int64(limit)}, Each: collect(into, scanPending),
	}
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
	return q.forInts(endpoints, `SELECT listed.value, `+first+` FROM `+q.Listed("$1")+` WHERE `+first+` IS NOT NULL`, func(s scanner) error {
		var endpoint, due int64
		err := s.Scan(&endpoint, &due)
		into[endpoint] = due
		return err
	})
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
	if where.within("position", sp); endpoint != 0 {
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
