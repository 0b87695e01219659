package store

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Line is one of the three lines in which an endpoint's pending deliveries wait.
type Line int

// The lines, in the order in which they are served.
const (
	Retries Line = iota
	Live
	Recovered
	// InOrder is all three merged by position, for an ordered endpoint.
	InOrder
)

// Ticket is a pending delivery's place in its line.
type Ticket struct {
	Position int64
	// DueAt is zero for a first attempt.
	DueAt time.Time
	Size  int
}

func (s *Store) lineQuery(line Line) string {
	front := func(due, order string) string {
		return `SELECT position, due_at, size FROM deliveries ` + s.dialect.Using("deliveries_waiting") + `
			WHERE endpoint = (SELECT number FROM endpoints WHERE id = $1) AND status = 'pending'
			AND due_at ` + due + ` AND position > $2 ORDER BY ` + order + ` LIMIT $3`
	}
	switch line {
	case Retries:
		return front(`> 0`, `due_at, position`)
	case Live:
		return front(`= 0`, `position`)
	case Recovered:
		return front(`= -1`, `position`)
	default:
		// One statement reads one snapshot, so no line can show a later commit than another.
		return `SELECT * FROM (` + front(`> 0`, `position + 0`) + `) AS retries
			UNION ALL SELECT * FROM (` + s.lineQuery(Live) + `) AS live
			UNION ALL SELECT * FROM (` + s.lineQuery(Recovered) + `) AS recovered ORDER BY 1 LIMIT $3`
	}
}

// Waiting returns the front of a line, from the positions above after.
func (s *Store) Waiting(ctx context.Context, endpointID string, line Line, after int64, limit int) ([]Ticket, error) {
	var tickets []Ticket
	err := s.db.Query(ctx, func(row Scanner) error {
		var ticket Ticket
		var due int64
		err := row.Scan(&ticket.Position, &due, &ticket.Size)
		ticket.DueAt = fromMicros(due)
		tickets = append(tickets, ticket)
		return err
	}, s.lineQuery(line), endpointID, after, int64(limit))
	return tickets, unavailable(err)
}

// Jobs returns, in no particular order, those of the deliveries that may still be sent.
func (s *Store) Jobs(ctx context.Context, positions []int64) ([]webhook.Job, error) {
	jobs := make([]webhook.Job, 0, len(positions))
	err := s.db.Query(ctx, func(row Scanner) error {
		var job webhook.Job
		var createdAt, unfiltered int64
		err := row.Scan(&job.Position, &job.DeliveryID, &job.EventID, &job.Field, &job.Tenant, &job.Payload, &job.Trace,
			&createdAt, &job.Attempt, &unfiltered)
		job.CreatedAt, job.FilterPending = fromMicros(createdAt), unfiltered != 0 && job.Attempt == 1
		jobs = append(jobs, job)
		return err
	}, `SELECT d.position, d.id, v.id, d.field, d.tenant, v.payload, v.trace, d.created_at, d.attempt + 1, d.unfiltered
		FROM deliveries AS d `+s.dialect.Using("")+`
		CROSS JOIN events AS v CROSS JOIN endpoints AS e
		WHERE d.position `+s.dialect.In("$1")+` AND d.status = 'pending'
			AND v.position = d.event AND e.number = d.endpoint AND d.position > e.cutoff`, s.dialect.Ints(positions))
	return jobs, unavailable(err)
}
