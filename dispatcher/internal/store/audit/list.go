package audit

import (
	"context"
	"math"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// maxScannedLines is how many lines one read goes through for an actor or an action, which have no index.
const maxScannedLines = 4096

// Query selects lines of one namespace. Empty fields do not filter.
type Query struct {
	Scope webhook.Scope
	reader.Period
	Tenant, EndpointID string
	// Actor is as the scope sees it, so a tenant cannot tell the provider's actors apart.
	Actor  string
	Action webhook.Action
	// Ascending lists oldest first, and gives a cursor that stays valid at the end.
	Ascending bool
	// Limit is at least 1.
	Limit  int
	Cursor string
}

// filter reports false if no line can match.
func (q *Query) filter() (schema.AuditFilter, bool) {
	tenant, possible := reader.TenantOf(q.Scope.Tenant, q.Tenant)
	f := schema.AuditFilter{Namespace: q.Scope.Namespace, Tenant: tenant, EndpointID: q.EndpointID, Actor: q.Actor, Action: q.Action}
	switch {
	case q.Scope.Tenant == "" || q.Actor == "":
	case q.Actor == webhook.ProviderActor:
		f.Actor, f.ByTenant = "", new(false)
	default:
		f.ByTenant = new(true)
	}
	return f, possible && reader.Storable(tenant, q.EndpointID, q.Actor, string(q.Action))
}

// AuditLines returns a page of the audit trail, newest first unless the query is Ascending.
func (s *Trail) AuditLines(ctx context.Context, q Query) (page reader.Page[webhook.AuditLine], err error) {
	times := schema.Span{After: schema.Micros(q.Since) - 1, Last: math.MaxInt64}
	if !q.Until.IsZero() {
		times.Last = schema.Micros(q.Until) - 1
	}
	// The cursor has the time of the last line that was read.
	order, cursor := schema.NewestFirst, schema.Cursor{Listing: schema.AuditList}
	if q.Ascending {
		// A reader who passed a line that a wrong clock has dated ahead would miss all lines until that date.
		order, cursor.Listing = schema.OldestFirst, schema.AuditFeed
		times = times.UpTo(schema.Micros(s.db.Clock.Now().Add(schema.ClockTolerance)))
	}
	if q.Cursor != "" {
		if cursor, err = s.db.Codec.ParseCursor(q.Cursor, cursor.Listing); err != nil {
			return page, err
		}
		times = order.Past(times, schema.At(cursor.Position))
	}
	f, possible := q.filter()
	search := s.db.Search(ctx, q.Scope)
	for more := possible; more && len(page.Items) <= q.Limit; more = page.HasMore && time.Now().Before(search.Deadline) {
		part, edge := times, int64(0)
		if q.Actor != "" || q.Action != "" {
			err = search.Run(s.db.SQL.NthAuditLine(&f, times, order, maxScannedLines, &edge))
		}
		if page.HasMore = edge != 0; page.HasMore {
			part, times, cursor.Position = order.Through(times, schema.At(edge)), order.Past(times, schema.At(edge)), edge
		}
		if err == nil {
			err = search.Run(s.db.SQL.AuditLines(&f, part, order, q.Limit+1-len(page.Items), &page.Items))
		}
		if err != nil {
			return reader.Page[webhook.AuditLine]{}, database.Unavailable(err)
		}
	}
	full := len(page.Items) > q.Limit
	if full {
		page.Items = page.Items[:q.Limit]
	}
	if len(page.Items) > 0 && (full || !page.HasMore) {
		cursor.Position = schema.Micros(page.Items[len(page.Items)-1].At)
	}
	if page.HasMore = page.HasMore || full; page.HasMore || q.Ascending {
		page.NextCursor = s.db.Codec.CursorText(cursor)
	}
	return page, nil
}
