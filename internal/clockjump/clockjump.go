// Package clockjump notices when the machine's clock is set, by comparing it with the time that has really
// passed. Whatever cannot be undone, such as removing old data, asks a Watch and not the clock.
//
// A program cannot tell whether a jump broke the clock or corrected it, nor a jump from its own downtime. So
// it doubts each jump for a while, and believes it if the clock has not come back by then.
package clockjump

import (
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// Tolerance is the largest jump that goes unnoticed.
	Tolerance = time.Minute
	// DoubtAhead is how long a program must have run after a jump ahead to believe it. The doubt only keeps old data longer.
	DoubtAhead = 24 * time.Hour
	// DoubtBack is the same for a jump back. It is shorter, because that doubt shows in the dates of new data.
	DoubtBack = time.Hour

	maxJumps = 16
)

// Jump is a change of the clock that is still doubted.
type Jump struct {
	// By is negative for a jump back.
	By time.Duration `json:"by"`
	// Age is how long a program has run since.
	Age time.Duration `json:"age"`
}

// Record is what a Watch knows, in a form that another can resume from.
type Record struct {
	// At is the clock's latest reading.
	At time.Time `json:"at"`
	// Jumps are oldest first. All go the same way, since opposite ones cancel.
	Jumps []Jump `json:"jumps,omitempty"`
}

// Doubted is the sum of the jumps.
func (r *Record) Doubted() (sum time.Duration) {
	for _, j := range r.Jumps {
		sum += j.By
	}
	return sum
}

// advance takes in a reading of the clock, made when elapsed had passed since the last.
func (r *Record) advance(now time.Time, elapsed time.Duration) {
	for i := range r.Jumps {
		r.Jumps[i].Age += elapsed
	}
	r.Jumps = slices.DeleteFunc(r.Jumps, func(j Jump) bool { return j.Age >= DoubtAhead || j.By < 0 && j.Age >= DoubtBack })
	r.add(now.Sub(r.At) - elapsed)
	r.At = now
}

func (r *Record) add(by time.Duration) {
	for by.Abs() > Tolerance && len(r.Jumps) > 0 {
		latest := &r.Jumps[len(r.Jumps)-1]
		if (latest.By > 0) == (by > 0) {
			break
		}
		if latest.By.Abs() > by.Abs()+Tolerance {
			latest.By += by
			return
		}
		by, r.Jumps = by+latest.By, r.Jumps[:len(r.Jumps)-1]
	}
	if by.Abs() <= Tolerance {
		return
	}
	if len(r.Jumps) == maxJumps {
		// The newest takes the oldest in, which is then doubted for longer.
		by, r.Jumps = by+r.Jumps[0].By, r.Jumps[1:]
	}
	r.Jumps = append(r.Jumps, Jump{By: by})
}

// Watch is a clock that does not follow a jump back while it doubts that. It is safe for concurrent use.
type Watch struct {
	wall, steady clock.PassiveClock
	started      time.Time

	mu     sync.Mutex
	uptime time.Duration
	record Record
}

// NewWatch takes the clock to watch, and one whose Since measures real time. The machine's clock is both.
func NewWatch(wall, steady clock.PassiveClock) *Watch {
	return &Watch{wall: wall, steady: steady, started: steady.Now(), record: Record{At: wall.Now().Round(0)}}
}

// read needs the lock.
func (w *Watch) read() time.Time {
	now, uptime := w.wall.Now(), w.steady.Since(w.started)
	// Rounding drops Go's monotonic reading, which would hide the jump.
	w.record.advance(now.Round(0), uptime-w.uptime)
	w.uptime = uptime
	return now
}

// Resume replaces what the watch knows with another's record. Any difference between the two clocks is a new jump.
func (w *Watch) Resume(from Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.record, w.uptime = Record{At: from.At, Jumps: slices.Clone(from.Jumps)}, w.steady.Since(w.started)
	w.read()
}

// Record returns what the watch knows now.
func (w *Watch) Record() Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read()
	return Record{At: w.record.At, Jumps: slices.Clone(w.record.Jumps)}
}

// Now is the time to date new data with. A date that is too early would get the data removed too early.
func (w *Watch) Now() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.read()
	return now.Add(max(-w.record.Doubted(), 0))
}

// Since implements clock.PassiveClock.
func (w *Watch) Since(t time.Time) time.Duration { return w.Now().Sub(t) }

// Cutoff returns the date before which data is older than age even if the doubted jumps were wrong.
func (w *Watch) Cutoff(age time.Duration) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	cutoff := w.read().Round(0).Add(-age)
	for _, j := range w.record.Jumps {
		// Whatever precedes an older jump has reached the age since.
		if j.By > 0 && j.Age < age {
			cutoff = cutoff.Add(-j.By)
		}
	}
	return cutoff
}
