package schema

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// movedEntriesPerRead bounds the payloads that a join holds at once.
const movedEntriesPerRead = 32

// logMove moves the log of a later namespace to the end of an earlier one's.
type logMove struct {
	SQL
	tx       database.Tx
	codec    *Codec
	from, to *Namespace
	// shift is added to every position, and urlShift to every URL's number.
	shift, urlShift int64
	// twins has the number in the earlier log of each endpoint that both logs have, by its number in the later.
	twins map[int64]int64
}

// Join moves all that one history holds to the end of an earlier one, and changes to to match. Both must be set aside
// and locked. Events and deliveries keep their ids. Postings are written again behind the mark, and open batches are
// gathered again. Recoveries keep their deliveries, but not their ids.
func (q SQL) Join(ctx context.Context, tx database.Tx, codec *Codec, from, to *Namespace) error {
	m := &logMove{SQL: q, tx: tx, codec: codec, from: from, to: to, shift: to.Head - from.Span().After, twins: map[int64]int64{}}
	for _, step := range []func(context.Context) error{m.moveEndpoints, m.moveEntries, m.moveOtherRows, m.moveUsage} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for _, step := range from.ClockSteps {
		to.ClockSteps = append(to.ClockSteps, step+m.shift)
	}
	if from.LatestAt != 0 {
		to.LatestAt = from.LatestAt
	}
	to.Head = from.Head + m.shift
	return nil
}

func (m *logMove) endpoint(number int64) int64 {
	if twin, found := m.twins[number]; found {
		return twin
	}
	return number + m.shift
}

// moved shifts a value in which 0 stands for none.
func moved(value, shift int64) int64 {
	if value == 0 {
		return 0
	}
	return value + shift
}

// moveEndpoints gives an endpoint that both logs have its earlier number and its later state.
func (m *logMove) moveEndpoints(ctx context.Context) error {
	var earlier, later []Endpoint
	const inSpan = `number > $1 AND number <= $2`
	err := m.tx.Run(ctx,
		m.endpointsWhere(&earlier, inSpan, m.to.Span().After, m.to.Head), m.endpointsWhere(&later, inSpan, m.from.Span().After, m.from.Head),
		Statement{SQL: `DELETE FROM endpoints WHERE ` + inSpan, Args: row{m.from.Span().After, m.from.Head}})
	if err != nil {
		return err
	}
	byID := map[string]*Endpoint{}
	for i := range earlier {
		byID[earlier[i].ID], m.urlShift = &earlier[i], max(m.urlShift, earlier[i].URLNumber)
	}
	var changes Changes
	for i := range later {
		e := &later[i]
		e.ID = strings.TrimSuffix(e.ID, webhook.SetAsideName("", m.from.Number)) + webhook.SetAsideName("", m.to.Number)
		e.Namespace, e.Cutoff, e.Swept, e.URLNumber = m.to.Name, moved(e.Cutoff, m.shift), 0, moved(e.URLNumber, m.urlShift)
		if twin := byID[e.ID]; twin != nil {
			m.twins[e.Number] = twin.Number
			if e.Cutoff == 0 {
				e.Cutoff, e.CutoffError = twin.Cutoff, twin.CutoffError
			}
			if e.URLNumber == 0 {
				e.URLNumber, e.URLHash = twin.URLNumber, twin.URLHash
			}
			e.Tenant = max(e.Tenant, twin.Tenant) // They are the same, unless one is not known yet.
		}
		e.Number = m.endpoint(e.Number)
		changes.Endpoints = append(changes.Endpoints, e)
	}
	return m.Write(ctx, m.tx, &changes)
}

// moveEntries writes each entry again, with its ids spelt out, since an id is otherwise made from the position.
func (m *logMove) moveEntries(ctx context.Context) error {
	sp := m.from.Span()
	if err := m.tx.Send(ctx, Statement{SQL: `DELETE FROM old_ids WHERE position > $1 AND position <= $2`, Args: row{sp.After, sp.Last}}); err != nil {
		return err
	}
	for first := true; ; first = false {
		var entries []Entry
		err := m.tx.Run(ctx, Statement{
			SQL:  `SELECT ` + m.entryColumns() + `, key_hash, payload FROM entries WHERE position > $1 AND position <= $2 ORDER BY position LIMIT $3`,
			Args: row{sp.After, sp.Last, int64(movedEntriesPerRead)},
			Each: collect(&entries, func(s scanner, e *Entry) error { return m.scanEntryAnd(s, e, &e.KeyHash, &e.Payload) }),
		})
		if err != nil || len(entries) == 0 {
			return err
		}
		if first && Micros(entries[0].CreatedAt) < m.to.LatestAt {
			m.to.ClockSteps = append(m.to.ClockSteps, m.to.Head)
		}
		var changes Changes
		for i := range entries {
			changes.Entries = append(changes.Entries, m.movedEntry(&entries[i]))
		}
		if err := m.Write(ctx, m.tx, &changes); err != nil {
			return err
		}
		sp.After = entries[len(entries)-1].Position
	}
}

func (m *logMove) movedEntry(e *Entry) *Entry {
	next := *e
	next.Position, next.Event, next.EventID = e.Position+m.shift, moved(e.Event, m.shift), m.codec.EventID(e)
	next.Width, next.targets, next.errors = 0, nil, nil
	for t := range e.Targets() {
		t.OldID, t.Endpoint = m.codec.DeliveryID(e, t), m.endpoint(t.Endpoint)
		next.AddTarget(t)
	}
	return &next
}

func (m *logMove) moveOtherRows(ctx context.Context) error {
	sp := m.from.Span()
	within := func(key string) string { return ` WHERE ` + key + ` > $1 AND ` + key + ` <= $2` }
	plus := func(name, amount string) string {
		return name + ` = CASE WHEN ` + name + ` = 0 THEN 0 ELSE ` + name + ` + ` + amount + ` END`
	}
	span, shifted, withURLs := row{sp.After, sp.Last}, row{sp.After, sp.Last, m.shift}, row{sp.After, sp.Last, m.shift, m.urlShift}
	ofDelivery := `position = position + $3, ` + plus("endpoint", "$3") + `, ` + plus("event", "$3")
	statements := []Statement{
		{SQL: `DELETE FROM entries` + within("position"), Args: span},
		{SQL: `DELETE FROM postings` + within("first_entry"), Args: span},
		{SQL: `DELETE FROM batches` + within("last_member"), Args: span},
		{SQL: `DELETE FROM recoveries` + within("first_copy"), Args: span},
		{SQL: `DELETE FROM attempt_log` + within("position"), Args: span},
		{SQL: `UPDATE pending SET ` + ofDelivery + within("position"), Args: shifted},
		{SQL: `UPDATE results SET ` + ofDelivery + `, ` + plus("url_number", "CAST($4 AS bigint)") + within("position"), Args: withURLs},
		{SQL: `UPDATE failed_attempts SET delivery = delivery + $3, ` + plus("url_number", "CAST($4 AS bigint)") + within("delivery"), Args: withURLs},
		{SQL: `UPDATE urls SET endpoint = endpoint + $3, number = number + $4, ` + plus("replaced", "$3") + within("endpoint"), Args: withURLs},
		{SQL: `UPDATE usage_log SET position = position + $3` + within("position"), Args: shifted},
		{SQL: `UPDATE erasures SET up_to = up_to + $2, event = CASE WHEN event > 0 THEN event + $2 ELSE event END WHERE namespace = $1`, Args: row{m.from.Name, m.shift}},
		// The later history's row replaces the earlier one's, so a finished erasure must give way to one that is not.
		{
			SQL: `DELETE FROM erasures WHERE namespace = $1 AND finished_at <> 0
				AND (tenant, event) IN (SELECT tenant, event FROM erasures WHERE namespace = $2 AND finished_at = 0)`,
			Args: row{m.from.Name, m.to.Name},
		},
		{SQL: `UPDATE ledger SET ` + plus("position", "$2") + ` WHERE namespace = $1`, Args: row{m.from.Name, m.shift}},
		{SQL: `UPDATE early_trims SET position = position + $3` + within("position"), Args: shifted},
		deleteTenantTrims(sp),
		m.moveDataKeys(),
		m.preferLater("contacts"), m.preferLater("language"), m.preferLater("metadata"),
		{
			SQL: `UPDATE tenants SET retention = later.retention FROM tenants AS later
				WHERE tenants.namespace = $2 AND later.namespace = $1 AND later.id = tenants.id AND later.retention <> 0`,
			Args: row{m.from.Name, m.to.Name},
		},
		// A tenant that either history has suspended stays suspended, and one that both have keeps its earlier name.
		{
			SQL:  `DELETE FROM tenants WHERE namespace = $1 AND suspended = 0 AND id IN (SELECT id FROM tenants WHERE namespace = $2)`,
			Args: row{m.from.Name, m.to.Name},
		},
	}
	for later, earlier := range m.twins {
		for _, table := range [...]string{"pending", "results", "urls"} {
			statements = append(statements, Statement{
				SQL: `UPDATE ` + table + ` SET endpoint = $2 WHERE endpoint = $1 AND endpoint <> 0`, Args: row{later + m.shift, earlier},
			})
		}
	}
	return m.tx.Send(ctx, slices.Concat(statements, moveNamedRows(m.from.Name, m.to.Name))...)
}

// moveUsage adds the later history's days to the earlier one's, a day at a time.
func (m *logMove) moveUsage(ctx context.Context) error {
	var days []ActiveDay
	if err := m.tx.Run(ctx, m.ActiveDays(m.from.Number, 0, Hour(Everything.Last), &days)); err != nil {
		return err
	}
	for _, day := range days {
		for _, level := range [...]UsageLevel{OfNamespace, OfTenant, OfEndpoint} {
			if err := m.moveUsageOf(ctx, level, day.Day); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *logMove) moveUsageOf(ctx context.Context, level UsageLevel, day Hour) error {
	sums := map[UsageKey]UsageDay{}
	of := func(n *Namespace) row { return row{n.Number, int64(level), int64(day)} }
	const remove = `DELETE FROM usage_days WHERE namespace = $1 AND level = $2 AND day = $3`
	err := m.tx.Run(ctx,
		selectUsage(`day = $3`, of(m.to), func(d *UsageDay) error {
			sums[d.UsageKey] = *d
			return nil
		}),
		selectUsage(`day = $3`, of(m.from), func(d *UsageDay) error {
			sum := sums[d.UsageKey]
			sum.UsageKey = d.UsageKey
			err := sum.add(d)
			sums[d.UsageKey] = sum
			return err
		}),
		Statement{SQL: remove, Args: of(m.to)}, Statement{SQL: remove, Args: of(m.from)})
	if err != nil || len(sums) == 0 {
		return err
	}
	return m.SaveUsage(ctx, m.tx, m.to.Number, slices.Collect(maps.Values(sums)))
}

// add adds another row's counts for the same day, hour by hour.
func (d *UsageDay) add(other *UsageDay) error {
	var editErr error
	err := other.EachHour(func(hour Hour, more webhook.Counts) {
		editErr = cmp.Or(editErr, d.Edit(hour, func(c *webhook.Counts) { c.Add(&more) }))
	})
	return cmp.Or(err, editErr)
}

// preferLater copies a column to the earlier history's tenants from those of the later one that have it set.
func (m *logMove) preferLater(column string) Statement {
	return Statement{
		SQL: `UPDATE tenants SET ` + column + ` = later.` + column + ` FROM tenants AS later
			WHERE tenants.namespace = $2 AND later.namespace = $1 AND later.id = tenants.id AND later.` + column + ` <> ''`,
		Args: row{m.from.Name, m.to.Name},
	}
}
