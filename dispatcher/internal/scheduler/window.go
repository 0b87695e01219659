package scheduler

import (
	"maps"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// unknown is a retry time in the past, which makes the lane look.
var unknown = time.Unix(1, 0)

// window is the front of an endpoint's backlog, in memory, and what is known of the rest.
//
// Positions commit in order, so every first attempt up to liveAfter or recoveredAfter has been seen.
type window struct {
	memory  *memory
	share   *share
	ordered bool

	// ready has retries and live deliveries, and for an ordered endpoint the recovered ones too.
	ready, recovered fifo[webhook.Job]
	// held has the size of every job that is being loaded, queued or in flight.
	held  map[int64]int
	bytes int

	liveAfter, recoveredAfter int64
	// moreLive and moreRecovered are true when the store may have more in that line.
	moreLive, moreRecovered bool
	// retryAt is when the first retry that is not held falls due, or zero if there is none.
	retryAt time.Time

	loading bool
	// arrivals were granted during a load, which may or may not have seen them.
	arrivals []webhook.Job
	// generation changes with each reset, so that a load begun before it is dropped.
	generation int
	// full stops loads until memory has been freed. waitingForMemory means that the lane is in memory.waitingForMemory.
	full, waitingForMemory bool
}

// capacity is how many jobs each queue may have. It grows as the receiver proves quick.
func (w *window) capacity() int { return min(16+8*w.share.earned, 512) }

func (w *window) queued() int { return len(w.ready) + len(w.recovered) }

// next returns the queue whose first job goes next, or nil.
func (w *window) next(mayRecover bool) *fifo[webhook.Job] {
	switch {
	case len(w.ready) > 0:
		return &w.ready
	case mayRecover && len(w.recovered) > 0:
		return &w.recovered
	default:
		return nil
	}
}

func (w *window) hold(position int64, payloadSize int) bool {
	size := payloadSize + jobOverhead
	if !w.memory.admits(w.share, w.bytes, size) {
		return false
	}
	w.held[position] = size
	w.bytes += size
	w.memory.used += size
	return true
}

func (w *window) forget(position int64) {
	size := w.held[position]
	delete(w.held, position)
	w.bytes -= size
	w.memory.used -= size
	w.full = false
}

// offer takes a delivery straight from its commit, if nothing in the store has to go before it.
func (w *window) offer(job webhook.Job) {
	behind := w.moreLive || w.ordered && (w.moreRecovered || !w.retryAt.IsZero())
	switch {
	case job.Position <= w.liveAfter:
	case behind || len(w.ready)+len(w.arrivals) >= w.capacity():
		w.moreLive = true
	case w.loading && len(job.Payload) <= smallJob:
		w.arrivals = append(w.arrivals, job)
	case !w.loading && w.hold(job.Position, len(job.Payload)):
		w.ready.push(job)
		w.liveAfter = job.Position
	default:
		w.moreLive = true
	}
}

func (w *window) markUnread() { w.moreLive, w.moreRecovered = true, true }

// scheduleRetry notes an outcome's next due time, which may be zero.
func (w *window) scheduleRetry(at time.Time) {
	switch {
	case at.IsZero():
	case w.ordered:
		w.reset()
	default:
		w.noteRetry(at)
	}
}

func (w *window) noteRetry(at time.Time) {
	if !at.IsZero() && (w.retryAt.IsZero() || at.Before(w.retryAt)) {
		w.retryAt = at
	}
}

// reset drops all that is queued or known, to be read again from the store.
func (w *window) reset() {
	for _, queue := range []fifo[webhook.Job]{w.ready, w.recovered} {
		for i := range queue {
			w.forget(queue[i].Position)
		}
	}
	w.ready, w.recovered, w.arrivals = nil, nil, nil
	w.liveAfter, w.recoveredAfter, w.retryAt = 0, 0, unknown
	w.markUnread()
	w.generation++
}

// quietUntil reports whether nothing will be due by t.
func (w *window) quietUntil(t time.Time) bool {
	if w.loading || len(w.held) > 0 {
		return false
	}
	if w.ordered && !w.retryAt.IsZero() {
		// What waits behind a retry looks due to the store, which would lease the endpoint out again.
		return false
	}
	return !w.moreLive && !w.moreRecovered && (w.retryAt.IsZero() || w.retryAt.After(t))
}

// plan is what one load reads.
type plan struct {
	generation int
	now        time.Time
	reads      []*read
	// held stay out of the load even if they end meanwhile, since it may have seen them before that.
	held map[int64]int
}

// read is the front of one line.
type read struct {
	line  store.Line
	after int64
	room  int

	tickets []store.Ticket
	// taken are the tickets that the window now holds. more and retryAt describe what follows them.
	taken   []int64
	more    bool
	retryAt time.Time
}

// plan decides whether to load, and if so takes over the marks that the load will answer.
func (w *window) plan(now time.Time) (*plan, bool) {
	retryDue := !w.retryAt.IsZero() && !w.retryAt.After(now)
	if w.loading || w.full || !w.moreLive && !w.moreRecovered && !retryDue {
		return nil, false
	}
	var reads []*read
	low := w.capacity() / 2
	if w.ordered {
		if len(w.held) == 0 && !w.retryAt.After(now) {
			reads = append(reads, &read{line: store.InOrder, room: w.capacity()})
			w.moreLive, w.moreRecovered, w.retryAt = false, false, time.Time{}
		}
	} else {
		if retryDue && len(w.ready) <= low {
			reads, w.retryAt = append(reads, &read{line: store.Retries, room: low}), time.Time{}
		}
		if w.moreLive && len(w.ready) <= low {
			reads, w.moreLive = append(reads, &read{line: store.Live, after: w.liveAfter, room: low}), false
		}
		if w.moreRecovered && len(w.recovered) <= low {
			reads, w.moreRecovered = append(reads, &read{line: store.Recovered, after: w.recoveredAfter, room: low}), false
		}
	}
	if len(reads) == 0 {
		return nil, false
	}
	w.loading = true
	return &plan{generation: w.generation, now: now, reads: reads, held: maps.Clone(w.held)}, true
}

// limit is how many tickets to ask for, so that room of them are new if the line has as many.
func (p *plan) limit(r *read) int { return r.room + len(p.held) }

// choose holds those of a plan's tickets that are due and fit, and returns their positions.
func (w *window) choose(p *plan) []int64 {
	var positions []int64
	for _, r := range p.reads {
		r.more = len(r.tickets) == p.limit(r)
		for _, ticket := range r.tickets {
			if _, held := p.held[ticket.Position]; !held {
				if ticket.DueAt.After(p.now) {
					r.retryAt = ticket.DueAt
					break
				}
				if len(r.taken) == r.room || !w.hold(ticket.Position, ticket.Size) {
					r.more, w.full = true, w.full || len(r.taken) < r.room
					break
				}
				r.taken = append(r.taken, ticket.Position)
			}
			r.after = ticket.Position
		}
		positions = append(positions, r.taken...)
	}
	return positions
}

// fill queues the jobs of a load that has succeeded, and then those that arrived during it.
func (w *window) fill(p *plan, jobs map[int64]webhook.Job) {
	for _, r := range p.reads {
		queue := &w.ready
		w.noteRetry(r.retryAt)
		switch r.line {
		case store.Retries:
			if r.more && r.retryAt.IsZero() {
				w.retryAt = unknown
			}
		case store.Live, store.InOrder:
			w.liveAfter = max(w.liveAfter, r.after)
			w.moreLive = w.moreLive || r.more || !r.retryAt.IsZero()
		case store.Recovered:
			queue, w.recoveredAfter, w.moreRecovered = &w.recovered, r.after, w.moreRecovered || r.more
		}
		for _, position := range r.taken {
			if job, pending := jobs[position]; pending {
				job.Recovered = r.line == store.Recovered
				queue.push(job)
			} else {
				w.forget(position)
			}
		}
	}
	arrivals := w.arrivals
	w.arrivals = nil
	for _, job := range arrivals {
		w.offer(job)
	}
}
