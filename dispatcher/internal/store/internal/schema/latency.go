package schema

import "github.com/entrega-dev/entrega/dispatcher/internal/webhook"

// A day's fine ranges of latency follow the counts of its last hour. A replica of format 2, which may still run
// during an upgrade, ignores them there and keeps them when it adds to the day.
//
// Each hour has ranges for those of its attempts that are in no coarse range. One number holds a range's count and how
// many empty ranges precede it. From the largest gap that its bits hold, a second number has the rest.
const firstGapBits, gapBits = 7, 2

func (p *packer) fineRanges(h webhook.Histogram) {
	next, width := 0, firstGapBits
	for _, r := range h {
		gap, largest := int64(r.Range-next), int64(1)<<width-1
		p.number((r.Count-1)<<width | min(gap, largest))
		if gap >= largest {
			p.number(gap - largest)
		}
		next, width = r.Range+1, gapBits
	}
}

// fineRanges reads the ranges of so many attempts, and appends them to h.
func (u *unpacker) fineRanges(h webhook.Histogram, attempts int64) webhook.Histogram {
	for next, width := int64(0), firstGapBits; attempts > 0; width = gapBits {
		packed, largest := u.number(), int64(1)<<width-1
		count, at := packed>>width+1, next+packed&largest
		if packed&largest == largest {
			at += min(u.number(), int64(webhook.FineRanges()))
		}
		if u.err != nil || at >= int64(webhook.FineRanges()) || count > attempts {
			u.rest, u.err = nil, errDamaged
			return h
		}
		h = append(h, webhook.RangeCount{Range: int(at), Count: count})
		attempts, next = attempts-count, at+1
	}
	return h
}

// finelyRanged is how many of an hour's attempts are in fine ranges.
func finelyRanged(c *webhook.Counts) int64 {
	attempts := c.Attempts
	for _, r := range c.Latency.Coarse {
		attempts -= min(r.Count, attempts)
	}
	return attempts
}

// skipFineRanges passes over the ranges of hours that have so many attempts each in them.
func (u *unpacker) skipFineRanges(hours []int64) {
	scratch := make(webhook.Histogram, 0, 32)
	for _, attempts := range hours {
		u.fineRanges(scratch, attempts)
	}
}
