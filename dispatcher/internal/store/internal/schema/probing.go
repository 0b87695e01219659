package schema

import "time"

// TicketsDue reads, from either end of a span, the tickets of an endpoint's pending rows that are due by a time.
func (q SQL) TicketsDue(endpoint int64, sp Span, by time.Time, order Order, limit int, into *[]Ticket) Statement {
	// Adding 0 keeps the planner from reading every due row by time, only to sort them.
	return Statement{
		SQL: selectTickets + q.Using("pending_by_endpoint") + ` WHERE endpoint = $1 AND position > $2 AND position <= $3 AND due_at + 0 <= $4` +
			order.by("position") + ` LIMIT $5`,
		Args: row{endpoint, sp.After, sp.Last, Micros(by), int64(limit)}, Each: collect(into, scanTicket),
	}
}
