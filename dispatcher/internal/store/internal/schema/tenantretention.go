package schema

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// A tenant's own period removes events from the middle of the log, so it must not move the namespace's Trimmed mark.
var (
	// tenant_trims has each such tenant's own mark, and how often events were removed, for the tenant's feed.
	tenantTrimsTable = func() *database.Table {
		t := newTable("tenant_trims", "namespace tenant:t trimmed trims")
		t.Conflict = `(namespace, tenant) DO UPDATE SET trims = tenant_trims.trims + 1,
			trimmed = CASE WHEN excluded.trimmed > tenant_trims.trimmed THEN excluded.trimmed ELSE tenant_trims.trimmed END`
		return t
	}()
	// early_trims has the last event of each removal. The namespace's mark passes it when its own period would have removed it.
	earlyTrimsTable = replacing(newTable("early_trims", "position created_at"))
)

// TenantPeriod is how long a tenant's history is kept.
type TenantPeriod struct {
	Tenant string
	Period time.Duration
}

// TenantPeriods reads those of a namespace's tenants that have one.
func (q SQL) TenantPeriods(namespace string, into *[]TenantPeriod) Statement {
	return Statement{
		SQL: `SELECT id, retention FROM tenants ` + q.Using("tenants_with_retention") + ` WHERE namespace = $1 AND retention <> 0`, Args: row{namespace},
		Each: collect(into, func(s scanner, p *TenantPeriod) error { return s.Scan(&p.Tenant, (*int64)(&p.Period)) }),
	}
}

// FirstPostings reads, for each term, the first entry of its first posting that begins in a span, or 0.
func (q SQL) FirstPostings(terms []int64, sp Span, into map[int64]int64) Statement {
	return Statement{
		SQL: `SELECT listed.value, coalesce((SELECT first_entry FROM postings WHERE term = listed.value AND first_entry > $2 AND first_entry <= $3
			ORDER BY first_entry LIMIT 1), 0) FROM ` + q.Listed("$1"),
		Args: row{q.Ints(terms), sp.After, sp.Last}, Each: pairs(into),
	}
}

// PostingsBeginningIn reads the postings of some terms whose first entry is in a span.
func (q SQL) PostingsBeginningIn(terms []int64, sp Span, into *[]StoredPosting) Statement {
	return Statement{
		SQL:  selectPostings + `WHERE term ` + q.In("$1") + ` AND first_entry > $2 AND first_entry <= $3`,
		Args: row{q.Ints(terms), sp.After, sp.Last}, Each: collect(into, scanPosting),
	}
}

// Term is the number under which the posting lists its entries.
func (p *StoredPosting) Term() int64 { return p.term }

// DeleteTenantPostings deletes postings of tenants. An entry has one tenant, so no two of them begin with the same one.
func (q SQL) DeleteTenantPostings(postings []StoredPosting) Statement {
	firsts := Map(postings, func(p *StoredPosting) int64 { return p.Span.After + 1 })
	return Statement{
		SQL:  `DELETE FROM postings WHERE first_entry ` + q.In("$1") + ` AND term + 0 ` + q.In("$2"),
		Args: row{q.Ints(firsts), q.Ints(Map(postings, (*StoredPosting).Term))},
	}
}

// Lifetime is an entry with what retention must know of its deliveries.
type Lifetime struct {
	Extent

	Tenant string
	// Waits is true if one of the entry's own deliveries is pending.
	Waits bool
	// CreatedAt is the entry's time. EndedAt is when the last of its deliveries or copies ended, or 0.
	CreatedAt, EndedAt int64
}

// Lifetimes reads, by position, those of some expanded entries that exist. A copy that waits counts as ending at the time
// latest, and whatever a wrong clock has dated after that does not count.
func (q SQL) Lifetimes(positions []int64, latest time.Time, into *[]Lifetime) Statement {
	const own = ` WHERE position >= e.position AND position <= e.position + e.width`
	const copyEnd = `coalesce((SELECT ended_at FROM results WHERE position = c.position), $2)`
	return Statement{
		SQL: `SELECT position, width, event, size, tenant, created_at,
				coalesce((SELECT 1 FROM pending ` + q.Using("") + own + ` LIMIT 1), 0),
				coalesce((SELECT max(ended_at) FROM results ` + q.Using("") + own + ` AND ended_at <= $2), 0),
				coalesce((SELECT max(` + copyEnd + `) FROM entries AS c ` + q.Using("entries_by_event") + `
					WHERE c.event <> 0 AND c.event = e.position AND ` + copyEnd + ` <= $2), 0)
			FROM entries AS e ` + q.Using("") + ` WHERE position ` + q.In("$1") + ` ORDER BY position`,
		Args: row{q.Ints(positions), Micros(latest)},
		Each: collect(into, func(s scanner, l *Lifetime) error {
			var waits, copyEnded int64
			err := s.Scan(&l.Position, &l.Width, &l.Event, &l.Size, &l.Tenant, &l.CreatedAt, &waits, &l.EndedAt, &copyEnded)
			l.Waits, l.EndedAt = waits != 0, max(l.EndedAt, copyEnded)
			return err
		}),
	}
}

// PendingAt reads the pending rows of some deliveries.
func (q SQL) PendingAt(positions []int64, into *[]Pending) Statement {
	return q.forInts(positions, selectPending+`WHERE position `+q.In("$1"), collect(into, scanPending))
}

// NoteEarlyTrim records a removal by tenants' periods that ends with an event, and raises some tenants' marks to a position.
func (SQL) NoteEarlyTrim(ctx context.Context, tx database.Tx, last *Lifetime, marks map[string]int64) error {
	rows := make([]row, 0, len(marks))
	for tenant, position := range marks {
		rows = append(rows, row{NamespaceOf(position), tenant, position, int64(1)})
	}
	if err := tx.Insert(ctx, tenantTrimsTable, rows); err != nil {
		return err
	}
	return tx.Insert(ctx, earlyTrimsTable, []row{{last.Position, last.CreatedAt}})
}

// TenantTrim reads the position up to which a tenant's own period has removed events, and how often that mark was set.
func (SQL) TenantTrim(namespace int64, tenant string, trimmed, trims *int64) Statement {
	return Statement{SQL: `SELECT trimmed, trims FROM tenant_trims WHERE namespace = $1 AND tenant = $2`, Args: row{namespace, tenant}, Each: single(trimmed, trims)}
}

// OldEarlyTrim reads the highest position in a span of an event that was removed early and created before a time, or 0.
func (SQL) OldEarlyTrim(sp Span, before time.Time, into *int64) Statement {
	return Statement{
		SQL:  `SELECT coalesce(max(position), 0) FROM early_trims WHERE position > $1 AND position <= $2 AND created_at < $3`,
		Args: row{sp.After, sp.Last, Micros(before)}, Each: single(into),
	}
}

// DeleteEarlyTrims deletes those of a span.
func (SQL) DeleteEarlyTrims(sp Span) Statement {
	return Statement{SQL: `DELETE FROM early_trims WHERE position > $1 AND position <= $2`, Args: row{sp.After, sp.Last}}
}

func deleteTenantTrims(sp Span) Statement {
	return Statement{SQL: `DELETE FROM tenant_trims WHERE namespace = $1`, Args: row{NamespaceOf(sp.After)}}
}
