package webhook

import (
	"time"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	// standardGaps is how many gaps the default threshold leaves.
	standardGaps = 40
	// A gap begins at firstGap and doubles up to shortGap. It then grows to growthPercent of the gaps before it. Both
	// leave some margin under the promise that a receiver is found within a second, or half of its outage.
	firstGap      = 250 * time.Millisecond
	shortGap      = 800 * time.Millisecond
	growthPercent = 45
	// longestFirstGap is the most that a low threshold may make of the first gap.
	longestFirstGap = 10 * time.Second
)

// gapAfter returns the gap after a number of failures in a row, which have lasted for some time.
//
// The gaps follow a plan in which they add up to the retry intervals. They grow until an equal share of what remains is
// enough, and the last one is repeated for as long as the endpoint is not disabled. Where gaps have been ended early, the
// time decides how far the plan has got, and not the count.
func gapAfter(failures int, lasted time.Duration, p *endpoint.Policy) time.Duration {
	span := retrySpan(p)
	planned := plannedGaps(failures, p.AfterFailures, span)
	var waited time.Duration
	for step := 0; ; step++ {
		left := planned - step
		gentle := max(min(firstGap<<min(step, 2), shortGap), waited/100*growthPercent)
		equalShare := (span - waited + time.Duration(left-1)) / time.Duration(left)
		gap := max(min(gentle, equalShare), steepStart(span, left)-waited)
		waited += gap
		if step == failures-SlowAfter || left == 1 || waited > lasted {
			return gap
		}
	}
}

// plannedGaps is how many gaps the threshold leaves. The standard plan stands in where that is more, or is so few that a
// blip would hold deliveries for long.
func plannedGaps(failures, threshold int, span time.Duration) int {
	if gaps := threshold - SlowAfter; failures < threshold && gaps < standardGaps && steepStart(span, gaps) <= longestFirstGap {
		return gaps
	}
	return standardGaps
}

// steepStart is the time that must have been waited after the first of some gaps, if each later one is to quadruple it
// and the last is to end at span.
func steepStart(span time.Duration, gaps int) time.Duration { return span >> (2 * (gaps - 1)) }

// retrySpan is the sum of the retry intervals.
func retrySpan(p *endpoint.Policy) (span time.Duration) {
	for _, interval := range p.Intervals {
		span += interval
	}
	return span
}
