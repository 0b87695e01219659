package webhook

import "slices"

// Counts are the totals of a period.
type Counts struct {
	// Events were accepted, and Bytes is the length of their payloads. Both include the internal ones.
	Events, Bytes                 int64
	InternalEvents, InternalBytes int64
	// Deliveries were made. Succeeded and Failed have ended, whenever they were made.
	Deliveries, Succeeded, Failed int64
	// Attempts have ended, and Latency is how long they took.
	Attempts int64
	Latency  Latency
}

// Add adds other to the counts.
func (c *Counts) Add(other *Counts) {
	c.Events, c.Bytes = c.Events+other.Events, c.Bytes+other.Bytes
	c.InternalEvents, c.InternalBytes = c.InternalEvents+other.InternalEvents, c.InternalBytes+other.InternalBytes
	c.AddDeliveries(other)
}

// AddDeliveries adds all but other's events and bytes, which several endpoints may have in common.
func (c *Counts) AddDeliveries(other *Counts) {
	c.Deliveries, c.Succeeded, c.Failed = c.Deliveries+other.Deliveries, c.Succeeded+other.Succeeded, c.Failed+other.Failed
	c.Attempts += other.Attempts
	c.Latency.add(&other.Latency)
}

// HideInternal leaves what a tenant may see. An internal event has no delivery to a tenant.
func (c *Counts) HideInternal() {
	c.Events, c.Bytes, c.InternalEvents, c.InternalBytes = c.Events-c.InternalEvents, c.Bytes-c.InternalBytes, 0, 0
}

// FailedAttempts is the attempts that did not succeed, whether or not a retry followed.
func (c *Counts) FailedAttempts() int64 { return c.Attempts - c.Succeeded }

// latencyBounds are the upper ends of a Latency's buckets but the last. They are part of the stored format.
var latencyBounds = [...]int64{5, 10, 20, 35, 50, 75, 100, 150, 250, 400, 600, 1000, 1500, 2500, 4000, 6000, 10_000, 15_000, 19_000, 30_000, 60_000}

// Latency is a histogram of durations in milliseconds.
type Latency struct {
	Sum, Max int64
	Buckets  [len(latencyBounds) + 1]int64
}

// Observe adds one duration.
func (l *Latency) Observe(millis int64) {
	bucket, _ := slices.BinarySearch(latencyBounds[:], millis)
	l.Buckets[bucket]++
	l.Sum, l.Max = l.Sum+millis, max(l.Max, millis)
}

func (l *Latency) add(other *Latency) {
	l.Sum, l.Max = l.Sum+other.Sum, max(l.Max, other.Max)
	for i, n := range &other.Buckets {
		l.Buckets[i] += n
	}
}

func (l *Latency) count() (total int64) {
	for _, n := range &l.Buckets {
		total += n
	}
	return total
}

// Mean is rounded to the nearest millisecond, and 0 for no durations.
func (l *Latency) Mean() int64 {
	count := max(l.count(), 1)
	return (l.Sum + count/2) / count
}

// Percentile estimates the duration that the given percentage of attempts do not exceed. The estimate lies in the same bucket as the true value.
func (l *Latency) Percentile(percent int64) int64 {
	rank := (l.count()*percent + 99) / 100
	var low int64
	for i, n := range &l.Buckets {
		high := l.Max
		if i < len(latencyBounds) {
			high = min(high, latencyBounds[i])
		}
		if n > 0 && rank <= n {
			return low + ((high-low)*rank+n-1)/n
		}
		rank, low = rank-n, high
	}
	return 0
}
