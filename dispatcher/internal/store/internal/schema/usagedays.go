package schema

import (
	"context"
	"encoding/base64"
	"hash/crc32"
	"math/bits"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const usageKeyColumns = `namespace, level, day, endpoint, tenant`

// The day precedes the subject in the key, so that the rows which are being written lie together.
var usageDaysTable = func() *database.Table {
	t := newTable("usage_days", "namespace level day endpoint tenant:t rolled_to hours counts:b")
	t.Conflict = `(` + usageKeyColumns + `) DO UPDATE SET rolled_to = excluded.rolled_to, hours = excluded.hours, counts = excluded.counts
		WHERE usage_days.rolled_to < excluded.rolled_to`
	return t
}()

// UsageLevel is what a row of usage sums up.
type UsageLevel int64

// The levels. The values are part of the stored format.
const (
	OfNamespace UsageLevel = iota
	OfTenant
	OfEndpoint
)

// UsageKey names one day of one subject in a namespace.
type UsageKey struct {
	Level UsageLevel
	// Day is its first hour.
	Day Hour
	// Endpoint is an EndpointKey at that level, and 0 at the others. A namespace's row has no Tenant.
	Endpoint int64
	Tenant   string
}

// Hours is a set of a day's hours, with bit 0 for the first.
type Hours int64

// WholeDay has every hour.
const WholeDay Hours = 1<<HoursPerDay - 1

// UsageDay is a subject's counts for each hour of a day.
type UsageDay struct {
	UsageKey

	// RolledTo is the position up to which the usage log's facts are in the counts, and above which none is.
	RolledTo int64
	// Hours are those with a count.
	Hours  Hours
	counts []byte
}

func numbersOf(c *webhook.Counts) [10]*int64 {
	return [...]*int64{
		&c.Events, &c.Bytes, &c.InternalEvents, &c.InternalBytes, &c.Deliveries, &c.Succeeded, &c.Failed, &c.Attempts, &c.Latency.Sum, &c.Latency.Max,
	}
}

// counts writes which of the numbers and coarse ranges are above 0, and then those. If none is, it writes
// nothing and returns false.
func (p *packer) counts(c *webhook.Counts) bool {
	var present int64
	values := make([]int64, 0, 32)
	for _, number := range numbersOf(c) {
		values = append(values, *number)
	}
	var coarse [webhook.CoarseRanges]int64
	for _, r := range c.Latency.Coarse {
		coarse[r.Range] = r.Count
	}
	values = append(values, coarse[:]...)
	for i, value := range values {
		present |= flag(value > 0) << i
	}
	if present == 0 {
		return false
	}
	p.number(present)
	for _, value := range values {
		if value > 0 {
			p.number(value)
		}
	}
	return true
}

func (u *unpacker) counts() (c webhook.Counts) {
	numbers := numbersOf(&c)
	for present := uint64(u.number()); present != 0; present &= present - 1 {
		switch i := bits.TrailingZeros64(present); {
		case i < len(numbers):
			*numbers[i] = u.number()
		case i < len(numbers)+webhook.CoarseRanges:
			if count := u.number(); count > 0 {
				c.Latency.Coarse = append(c.Latency.Coarse, webhook.RangeCount{Range: i - len(numbers), Count: count})
			}
		default:
			u.rest, u.err = nil, errDamaged
		}
	}
	return c
}

// EachHour calls visit, in order, for the hours that have a count.
func (d *UsageDay) EachHour(visit func(Hour, webhook.Counts)) error {
	u := unpacker{rest: d.counts}
	ranges := u
	for range bits.OnesCount64(uint64(d.Hours & WholeDay)) {
		ranges.counts()
	}
	for hours := uint64(d.Hours & WholeDay); hours != 0; hours &= hours - 1 {
		c := u.counts()
		c.Latency.Fine = ranges.fineRanges(nil, finelyRanged(&c))
		if ranges.err != nil {
			break
		}
		visit(d.Day+Hour(bits.TrailingZeros64(hours)), c)
	}
	return ranges.err
}

// Edit lets change alter the counts of one of the day's hours. What it leaves below 0 becomes 0. It must observe
// a latency for each attempt that it adds.
func (d *UsageDay) Edit(hour Hour, change func(*webhook.Counts)) error {
	bit := Hours(1) << (hour - d.Day)
	u := unpacker{rest: d.counts}
	read := func() int { return len(d.counts) - len(u.rest) }
	earlier := make([]int64, 0, HoursPerDay)
	for range bits.OnesCount64(uint64(d.Hours & (bit - 1))) {
		c := u.counts()
		earlier = append(earlier, finelyRanged(&c))
	}
	p := append(make(packer, 0, len(d.counts)+32), d.counts[:read()]...)
	var c webhook.Counts
	if d.Hours&bit != 0 {
		c = u.counts()
	}
	// The later hours' counts and the earlier hours' ranges lie between this hour's two parts.
	from := read()
	for range bits.OnesCount64(uint64(d.Hours & WholeDay &^ (2*bit - 1))) {
		u.counts()
	}
	u.skipFineRanges(earlier)
	between := d.counts[from:read()]
	c.Latency.Fine = u.fineRanges(nil, finelyRanged(&c))

	change(&c)
	d.Hours &^= bit
	if p.counts(&c) {
		d.Hours |= bit
	}
	p = append(p, between...)
	p.fineRanges(c.Latency.Fine)
	p = append(p, u.rest...)
	d.counts = p
	return u.err
}

func selectUsage(where string, args row, each func(*UsageDay) error) Statement {
	return Statement{
		SQL: `SELECT level, day, endpoint, tenant, rolled_to, hours, counts FROM usage_days WHERE namespace = $1 AND level = $2 AND ` + where, Args: args,
		Each: func(s scanner) error {
			var d UsageDay
			if err := s.Scan((*int64)(&d.Level), (*int64)(&d.Day), &d.Endpoint, &d.Tenant, &d.RolledTo, (*int64)(&d.Hours), &d.counts); err != nil {
				return err
			}
			return each(&d)
		},
	}
}

// UsageAt reads those of a namespace's rows that exist. The keys must be sorted by level and day.
func (q SQL) UsageAt(namespace int64, keys []UsageKey, each func(*UsageDay) error) []Statement {
	var statements []Statement
	for len(keys) > 0 {
		var endpoints []int64
		var tenants []string
		first := keys[0]
		for ; len(keys) > 0 && keys[0].Level == first.Level && keys[0].Day == first.Day; keys = keys[1:] {
			endpoints, tenants = append(endpoints, keys[0].Endpoint), append(tenants, keys[0].Tenant)
		}
		args := row{namespace, int64(first.Level), int64(first.Day)}
		if first.Level == OfEndpoint {
			statements = append(statements, selectUsage(`day = $3 AND endpoint `+q.In("$4"), append(args, q.Ints(endpoints)), each))
		} else {
			statements = append(statements, selectUsage(`day = $3 AND endpoint = 0 AND tenant `+q.In("$4"), append(args, q.Texts(tenants)), each))
		}
	}
	return statements
}

// UsageOf reads, in order, some days of one subject, whose own Day does not matter. An endpoint's Tenant does not either.
func (q SQL) UsageOf(namespace int64, subject UsageKey, days []ActiveDay, each func(*UsageDay) error) Statement {
	list := Map(days, func(d *ActiveDay) int64 { return int64(d.Day) })
	where, args := `day `+q.In("$3")+` AND endpoint = $4`, row{namespace, int64(subject.Level), q.Ints(list), subject.Endpoint}
	if subject.Level != OfEndpoint {
		where, args = where+` AND tenant = $5`, append(args, subject.Tenant)
	}
	return selectUsage(where+` ORDER BY day`, args, each)
}

// UsageOfTenants reads, by name and from a given one on, up to limit of the tenants that have a count in one of a day's hours.
func (SQL) UsageOfTenants(namespace int64, day Hour, hours Hours, from string, limit int, each func(*UsageDay) error) Statement {
	return selectUsage(`day = $3 AND endpoint = 0 AND tenant >= $4 AND (hours & $5) <> 0 ORDER BY tenant LIMIT $6`,
		row{namespace, int64(OfTenant), int64(day), from, int64(hours), int64(limit)}, each)
}

// ActiveDay is a day on which a namespace has counts, with the hours that have them.
type ActiveDay struct {
	Day   Hour
	Hours Hours
}

// ActiveDays reads, in order, those that begin from one hour on and before another.
func (SQL) ActiveDays(namespace int64, from, before Hour, into *[]ActiveDay) Statement {
	return Statement{
		SQL:  `SELECT day, hours FROM usage_days WHERE namespace = $1 AND level = $2 AND day >= $3 AND day < $4 ORDER BY day`,
		Args: row{namespace, int64(OfNamespace), int64(from), int64(before)},
		Each: collect(into, func(s scanner, d *ActiveDay) error { return s.Scan((*int64)(&d.Day), (*int64)(&d.Hours)) }),
	}
}

// SaveUsage writes rows, but replaces none that is rolled up as far already.
func (SQL) SaveUsage(ctx context.Context, tx database.Tx, namespace int64, days []UsageDay) error {
	return tx.Insert(ctx, usageDaysTable, Map(days, func(d *UsageDay) row {
		return row{namespace, int64(d.Level), int64(d.Day), d.Endpoint, d.Tenant, d.RolledTo, int64(d.Hours), d.counts}
	}))
}

// DeleteUsage deletes up to limit of a namespace's rows for the days before one. The namespace's own go
// last, so ActiveDays shows whether any are left.
func (SQL) DeleteUsage(namespace int64, before Hour, limit int, deleted *[]int64) Statement {
	return Statement{SQL: `DELETE FROM usage_days WHERE (` + usageKeyColumns + `) IN (SELECT ` + usageKeyColumns + ` FROM usage_days
		WHERE namespace = $1 AND level IN (0, 1, 2) AND day < $2 ORDER BY level DESC LIMIT $3) RETURNING day`,
		Args: row{namespace, int64(before), int64(limit)}, Each: column(deleted)}
}

// UsageCursor is the first record that a list of usage has not returned. It holds nothing that its reader may not see.
type UsageCursor struct {
	// Length is the list's interval, in hours.
	Length, Start Hour
	Tenant        string
}

func (c UsageCursor) String() string {
	var p packer
	p.number(int64(c.Length))
	p.number(int64(c.Start))
	p.text(c.Tenant)
	return checksummed(p)
}

// ParseUsageCursor returns Malformed for a text that is not a cursor of a list with that interval.
func ParseUsageCursor(text string, length Hour) (UsageCursor, error) {
	raw, _ := base64.RawURLEncoding.DecodeString(text) // What does not decode does not give the same text again.
	u := unpacker{rest: raw[:max(len(raw)-crc32.Size, 0)]}
	c := UsageCursor{Length: Hour(u.number()), Start: Hour(u.number()), Tenant: u.text()}
	if c.String() != text || c.Length != length {
		return UsageCursor{}, webhook.Errorf(webhook.Malformed, "cursor: not a value that this list returned for this interval; pass it on unchanged")
	}
	return c, nil
}
