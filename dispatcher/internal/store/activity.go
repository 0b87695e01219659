package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// attemptWindow is how many positions one read of the attempt feed looks at.
const attemptWindow = 100_000

// AttemptQuery follows a namespace's attempts as they are recorded.
type AttemptQuery struct {
	Namespace string
	// EndpointName may be empty.
	EndpointName string
	// Limit is at least 1.
	Limit int
	// Cursor is empty to start from now.
	Cursor string
}

// Attempts returns the attempts recorded after the cursor, oldest first. Each comes as its delivery,
// as that stands now, with the attempt in Last.
func (s *Store) Attempts(ctx context.Context, q AttemptQuery) (Page[webhook.Delivery], error) {
	page, err := s.feedAttempts(ctx, q)
	return page, unavailable(err)
}

func (s *Store) feedAttempts(ctx context.Context, q AttemptQuery) (page Page[webhook.Delivery], err error) {
	a, err := s.readAccount(ctx, q.Namespace)
	if err != nil {
		return page, err
	}
	from := cursor{Listing: attemptFeed, Position: a.head}
	if q.Cursor != "" {
		if from, err = parseCursor(q.Cursor, attemptFeed); err != nil {
			return page, err
		}
	}
	endpoints, err := s.endpointNumbers(ctx, a.span(), "", q.EndpointName)
	if err != nil {
		return page, err
	}
	sp := span{after: min(max(a.span().after, from.Position), a.head)}
	sp.last = min(a.head, sp.after+attemptWindow)
	var where conditions
	where.within("a.position", sp)
	if q.EndpointName != "" {
		where.add(`d.endpoint `+s.dialect.In("%s"), s.dialect.Ints(endpoints))
	}
	found, err := s.readDeliveries(ctx, fmt.Sprintf(`SELECT d.*, a.position AS shown_attempt
		FROM attempts AS a CROSS JOIN deliveries AS d %s %s AND d.position = a.delivery ORDER BY a.position LIMIT %d`,
		s.dialect.Using(""), &where, q.Limit), where.args...)
	if err != nil {
		return page, err
	}
	slices.SortFunc(found, func(a, b storedDelivery) int { return cmp.Compare(a.lastAttempt, b.lastAttempt) })
	if len(found) == q.Limit {
		sp.last = found[q.Limit-1].lastAttempt
	}
	for i := range found {
		page.Items = append(page.Items, found[i].Delivery)
	}
	page.NextCursor, page.HasMore = cursor{Listing: attemptFeed, Position: sp.last}.String(), sp.last < a.head
	return page, nil
}

// Backlog is a number of pending deliveries, and when the oldest of them was created.
type Backlog struct {
	Count  int64
	Oldest time.Time
}

// EndpointBacklog returns one endpoint's backlog. It takes time in proportion to that.
func (s *Store) EndpointBacklog(ctx context.Context, endpointID string) (Backlog, error) {
	return s.backlog(ctx, "deliveries_waiting", `endpoint = (SELECT number FROM endpoints WHERE id = $1)`, endpointID)
}

// Backlogs returns the backlog of every namespace that has history. It takes time in proportion to them.
func (s *Store) Backlogs(ctx context.Context) (map[string]Backlog, error) {
	accounts, err := readAccounts(ctx, s.db, "")
	if err != nil {
		return nil, unavailable(err)
	}
	backlogs := make(map[string]Backlog, len(accounts))
	for _, a := range accounts {
		backlogs[a.name], err = s.backlog(ctx, "deliveries_by_status", `position > $1 AND position <= $2`, a.span().after, a.head)
		if err != nil {
			return nil, err
		}
	}
	return backlogs, nil
}

func (s *Store) backlog(ctx context.Context, index, where string, args ...any) (Backlog, error) {
	var b Backlog
	var oldest int64
	_, err := one(ctx, s.db, Row{&b.Count, &oldest}, `SELECT n, coalesce((SELECT created_at FROM deliveries WHERE position = front), 0)
		FROM (SELECT count(*) AS n, min(position + 0) AS front FROM deliveries `+s.dialect.Using(index)+`
			WHERE status = 'pending' AND `+where+`) AS pending`, args...)
	b.Oldest = fromMicros(oldest)
	return b, unavailable(err)
}
