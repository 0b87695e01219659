package usage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// One batch of the roll-up ends at so many rows of the usage log, or so many cells.
	rollUpRows, rollUpCells = 2048, 16_384
)

// RollUp moves the facts of every namespace's usage log into its days. Any number of replicas may do so at
// once, and stop anywhere: a day's row records how far it is rolled up, and is only ever replaced by one
// that is further.
func (s *Meter) RollUp(ctx context.Context) error {
	for {
		session := s.writer.Session()
		var behind []schema.Unrolled
		if err := s.db.Run(ctx, s.db.SQL.NamespacesUnrolled(&behind)); err != nil {
			return database.Unavailable(err)
		}
		var again bool
		var failures error
		// One batch for each in turn, so that a long log does not hold up the others.
		for _, n := range behind {
			more, err := s.rollUpBatch(ctx, session, n)
			again, failures = again || more && err == nil, cmp.Or(failures, err)
		}
		if !again {
			return database.Unavailable(failures)
		}
	}
}

// UsageLag is how long the oldest fact has waited to be rolled up, or 0 if none waits.
func (s *Meter) UsageLag(ctx context.Context) (lag time.Duration, err error) {
	var behind []schema.Unrolled
	err = s.db.Run(ctx, s.db.SQL.NamespacesUnrolled(&behind))
	for _, n := range behind {
		lag = max(lag, s.db.Clock.Since(n.Since))
	}
	return lag, database.Unavailable(err)
}

// rollUpBatch rolls up the front of a namespace's log, and reports whether it has left some.
func (s *Meter) rollUpBatch(ctx context.Context, session database.Session, n schema.Unrolled) (more bool, err error) {
	// One statement reads the rows, so that a peer's deletion cannot leave a gap between them.
	var log []schema.UsageLogRow
	if err := s.db.Run(ctx, s.db.SQL.UsageLogIn(n.Span, rollUpRows, &log)); err != nil || len(log) == 0 {
		return false, err
	}
	whole, used, err := tallyOf(log)
	if err != nil {
		return false, err
	}
	b := &usageBatch{log: log[:used], tallies: map[int]tally{0: whole}}
	namespace, keys := schema.NamespaceOf(n.Span.Last), slices.SortedFunc(maps.Keys(whole), compareUsageKeys)
	for len(keys) > 0 {
		some := keys[:min(len(keys), writer.TaskRows)]
		keys = keys[len(some):]
		days, err := s.advanceDays(ctx, namespace, some, b)
		if err != nil {
			return false, err
		}
		var last database.Statement
		if len(keys) == 0 {
			last = s.db.SQL.DeleteUsageLog(n.Span.UpTo(b.end()))
		}
		err = s.writer.Task(ctx, webhook.Scope{Namespace: n.Namespace}, len(days)+1, func(t *writer.Txn, _ *writer.NamespaceRow) error {
			if err := t.CheckSession(session); err != nil {
				return err
			}
			return cmp.Or(t.SQL.SaveUsage(t.Ctx, t.Tx, namespace, days), t.Send(last))
		})
		if err != nil {
			return false, err
		}
	}
	return used < len(log) || used == rollUpRows, nil
}

func compareUsageKeys(a, b schema.UsageKey) int {
	return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(a.Day, b.Day), cmp.Compare(a.Endpoint, b.Endpoint), cmp.Compare(a.Tenant, b.Tenant))
}

// advanceDays reads rows, and returns those that lack some of the batch with that added.
func (s *Meter) advanceDays(ctx context.Context, namespace int64, keys []schema.UsageKey, b *usageBatch) ([]schema.UsageDay, error) {
	stored := make(map[schema.UsageKey]schema.UsageDay, len(keys))
	err := s.db.Run(ctx, s.db.SQL.UsageAt(namespace, keys, func(d *schema.UsageDay) error {
		stored[d.UsageKey] = *d
		return nil
	})...)
	if err != nil {
		return nil, err
	}
	days := make([]schema.UsageDay, 0, len(keys))
	for _, key := range keys {
		day := stored[key]
		missing, err := b.above(day.RolledTo)
		if err != nil {
			return nil, err
		}
		if len(missing[key]) == 0 {
			continue
		}
		day.UsageKey, day.RolledTo = key, b.end()
		if err := addCells(&day, missing[key]); err != nil {
			return nil, err
		}
		days = append(days, day)
	}
	return days, nil
}

// usageBatch is the front of a usage log.
type usageBatch struct {
	log []schema.UsageLogRow
	// tallies sum up the log from a row on. There are several only if a batch that ended inside this one has written some days.
	tallies map[int]tally
}

func (b *usageBatch) end() int64 { return b.log[len(b.log)-1].Position }

// above sums up the facts above a position.
func (b *usageBatch) above(position int64) (t tally, err error) {
	first, _ := slices.BinarySearchFunc(b.log, position+1, func(r schema.UsageLogRow, above int64) int { return cmp.Compare(r.Position, above) })
	if b.tallies[first] == nil {
		b.tallies[first], _, err = tallyOf(b.log[first:])
	}
	return b.tallies[first], err
}

// cell is one hour of one endpoint or, without an endpoint, of one tenant's events.
type cell struct {
	cellKey
	webhook.Counts
}

type cellKey struct {
	hour     schema.Hour
	endpoint int64
	tenant   string
}

// tally has, by hour, the cells that each day's row gains.
type tally map[schema.UsageKey][]*cell

// tallyOf sums up the first rows of a log, as many as one batch holds, and returns how many those are.
func tallyOf(log []schema.UsageLogRow) (tally, int, error) {
	cells, used := map[cellKey]*cell{}, 0
	var yielder fair.Yielder
	for ; used < len(log) && len(cells) < rollUpCells; used++ {
		err := log[used].EachFact(func(f schema.Fact) {
			key := cellKey{f.Hour, f.Endpoint, f.Tenant}
			c := cells[key]
			if c == nil {
				c = &cell{cellKey: key}
				cells[key] = c
			}
			c.count(&f)
			yielder.Did(1)
		})
		if err != nil {
			return nil, 0, err
		}
	}
	t := make(tally, len(cells))
	for _, c := range slices.SortedFunc(maps.Values(cells), func(a, b *cell) int { return cmp.Compare(a.hour, b.hour) }) {
		add := func(key schema.UsageKey) { t[key] = append(t[key], c) }
		add(schema.UsageKey{Level: schema.OfNamespace, Day: c.hour.Day()})
		add(schema.UsageKey{Level: schema.OfTenant, Day: c.hour.Day(), Tenant: c.tenant})
		if c.endpoint != 0 {
			add(schema.UsageKey{Level: schema.OfEndpoint, Day: c.hour.Day(), Endpoint: c.endpoint, Tenant: c.tenant})
		}
	}
	return t, used, nil
}

func (c *cell) count(f *schema.Fact) {
	switch f.Kind {
	case schema.EventAccepted:
		c.Events, c.Bytes = c.Events+1, c.Bytes+f.Value
	case schema.InternalEventAccepted:
		c.Events, c.Bytes = c.Events+1, c.Bytes+f.Value
		c.InternalEvents, c.InternalBytes = c.InternalEvents+1, c.InternalBytes+f.Value
	case schema.DeliveryMade:
		c.Deliveries, c.Events, c.Bytes = c.Deliveries+1, c.Events+1, c.Bytes+f.Value
	case schema.DeliveryDropped:
		c.Deliveries, c.Events, c.Bytes = c.Deliveries-1, c.Events-1, c.Bytes-f.Value
	case schema.CopyMade:
		c.Deliveries++
	case schema.CopyDropped:
		c.Deliveries--
	case schema.AttemptSucceeded:
		c.Attempts, c.Succeeded = c.Attempts+1, c.Succeeded+1
		c.Latency.Observe(f.Value)
	case schema.AttemptFailed:
		c.Attempts++
		c.Latency.Observe(f.Value)
	case schema.DeliveryFailed:
		c.Failed++
	case schema.FailureReplaced:
		c.Failed--
	}
}

// addCells takes cells that are sorted by hour.
func addCells(day *schema.UsageDay, cells []*cell) error {
	for len(cells) > 0 {
		hour := cells[0].hour
		err := day.Edit(hour, func(counts *webhook.Counts) {
			for ; len(cells) > 0 && cells[0].hour == hour; cells = cells[1:] {
				if c := cells[0]; c.endpoint == day.Endpoint {
					counts.Add(&c.Counts)
				} else {
					counts.AddDeliveries(&c.Counts)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
