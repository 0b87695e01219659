package webhook

import (
	"cmp"
	"math"
	"slices"
)

// Latency is a histogram of durations in milliseconds. Copies share their ranges, so only one of them may be added to.
type Latency struct {
	Sum, Max int64
	// Fine has the durations, in ranges that are narrow enough for a percentile to be within 10%.
	Fine Histogram
	// Coarse has those that were counted in the wide ranges of store format 2.
	Coarse Histogram
}

// Histogram has the ranges that hold a duration, in rising order.
type Histogram []RangeCount

// RangeCount is how many durations lie in one range.
type RangeCount struct {
	Range int
	Count int64
}

// CoarseRanges is how many ranges Latency.Coarse may have.
const CoarseRanges = 22

// The upper ends of the ranges, both of which are part of the stored format. One more range has all that is longer.
var (
	coarseEnds = [CoarseRanges - 1]int64{5, 10, 20, 35, 50, 75, 100, 150, 250, 400, 600, 1000, 1500, 2500, 4000, 6000, 10_000, 15_000, 19_000, 30_000, 60_000}
	// Each of these ranges reaches 9% to either side of a whole millisecond. They go on to an hour.
	fineEnds = func() (ends []int64) {
		for low := int64(0); low <= 3_600_000; low = ends[len(ends)-1] + 1 {
			ends = append(ends, low*109/100*100/91)
		}
		return ends
	}()
)

// FineRanges is how many ranges Latency.Fine may have.
func FineRanges() int { return len(fineEnds) + 1 }

func (h *Histogram) add(more RangeCount) {
	i, found := slices.BinarySearchFunc(*h, more.Range, func(r RangeCount, wanted int) int { return cmp.Compare(r.Range, wanted) })
	if found {
		(*h)[i].Count += more.Count
	} else {
		*h = slices.Insert(*h, i, more)
	}
}

// Observe adds one duration.
func (l *Latency) Observe(millis int64) {
	at, _ := slices.BinarySearch(fineEnds, millis)
	l.Fine.add(RangeCount{at, 1})
	l.Sum, l.Max = l.Sum+millis, max(l.Max, millis)
}

func (l *Latency) add(other *Latency) {
	l.Sum, l.Max = l.Sum+other.Sum, max(l.Max, other.Max)
	for _, r := range other.Fine {
		l.Fine.add(r)
	}
	for _, r := range other.Coarse {
		l.Coarse.add(r)
	}
}

func (l *Latency) count() (total int64) {
	for _, r := range slices.Concat(l.Fine, l.Coarse) {
		total += r.Count
	}
	return total
}

// Mean is rounded to the nearest millisecond, and 0 for no durations.
func (l *Latency) Mean() int64 {
	count := max(l.count(), 1)
	return (l.Sum + count/2) / count
}

// Percentile estimates the duration that the given percentage of attempts do not exceed. It is within 10% unless IsRough.
func (l *Latency) Percentile(percent int64) int64 {
	least, most := l.limits(percent)
	if least == 0 {
		return most / 2
	}
	// The harmonic mean is the same share away from both.
	return int64(math.Round(2 * float64(least) * float64(most) / float64(least+most)))
}

// IsRough reports whether Percentile may be off by more than 10%, which only coarse ranges can cause.
func (l *Latency) IsRough(percent int64) bool {
	least, most := l.limits(percent)
	estimate := l.Percentile(percent)
	return 10*(estimate-least) > least || 10*(most-estimate) > most
}

// durations are some that are taken to be of one length.
type durations struct{ millis, count int64 }

// limits returns what a percentile would be with every duration at the lower end of its range, and at the upper one.
func (l *Latency) limits(percent int64) (least, most int64) {
	var lows, highs []durations
	place := func(h Histogram, ends []int64) {
		for _, r := range h {
			low, high := int64(0), l.Max
			if r.Range > 0 {
				low = ends[r.Range-1] + 1
			}
			if r.Range < len(ends) {
				high = min(high, ends[r.Range])
			}
			lows, highs = append(lows, durations{low, r.Count}), append(highs, durations{high, r.Count})
		}
	}
	place(l.Fine, fineEnds)
	place(l.Coarse, coarseEnds[:])
	count := l.count()
	rank := (count*percent + 99) / 100
	if rank == count {
		return l.Max, l.Max
	}
	// Even if all the longer durations were the maximum, those up to the rank must make up the rest of the sum.
	bySum := (l.Sum - (count-rank)*l.Max) / rank
	return max(atRank(lows, rank), bySum), atRank(highs, rank)
}

func atRank(all []durations, rank int64) int64 {
	slices.SortFunc(all, func(a, b durations) int { return cmp.Compare(a.millis, b.millis) })
	for _, d := range all {
		rank -= d.count
		if rank <= 0 {
			return d.millis
		}
	}
	return 0
}
