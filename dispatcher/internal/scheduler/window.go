package scheduler

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// unknownRetry is a retry time in the past, so it makes the lane ask the store for the real one.
var unknownRetry = time.Unix(1, 0)

// loadState is where a window stands with reading the store. A window has one load at a time.
type loadState uint8

const (
	loadIdle loadState = iota
	// loadQueued waits for its turn among the other lanes' loads.
	loadQueued
	loadRunning
)

// queueSet is none, one or both of a window's two queues.
type queueSet uint8

const (
	readyQueue queueSet = 1 << iota
	recoveredQueue
)

func (s queueSet) has(queue queueSet) bool { return s&queue != 0 }

// window is the front of an endpoint's backlog, in memory, and what is known of the rest.
//
// Positions commit in order, so every first attempt up to liveAfter or recoveredAfter has been seen.
type window struct {
	lane    *lane
	ordered bool
	batch   endpoint.BatchLimits
	// probing is true while the endpoint is slowed. The window is then empty, but for one request's jobs when a gap is over.
	probing bool

	// ready has retries and live deliveries, and for an ordered endpoint the recovered ones too.
	ready, recovered fifo[webhook.Job]
	// held has every job that is being loaded, queued or in flight.
	held map[int64]*hold
	// granted is memory that the lane has waited for, and that its next load will use.
	granted charge

	liveAfter, recoveredAfter int64
	// unread has the queues for which the store may have more first attempts.
	unread queueSet
	// retryAt is when the first retry that is not held falls due, or zero if there is none.
	retryAt time.Time

	load loadState
	// refilling has the queues that the running load reads for.
	refilling queueSet
	// ended has the jobs that ended during the running load, which may have read them as still waiting.
	ended map[int64]struct{}
	// arrivals were granted during a load, which may or may not have seen them.
	arrivals []webhook.Job
	// generation changes with each reset, so that a load begun before it is dropped.
	generation int
	// outOfMemory stops loads until the lane has freed some memory, or been granted some.
	outOfMemory bool
}

// capacity is how many jobs each queue may have. It grows as the receiver proves quick, but only a
// little while memory is scarce, when a load would read many tickets for jobs that do not fit. It always has room for two batches.
func (w *window) capacity() int {
	if w.probing {
		return max(w.batch.MaxEvents, 1)
	}
	perAnswer := 16
	if m := &w.lane.s.memory; 2*m.used() > m.limit {
		perAnswer = 2
	}
	return max(min(16+perAnswer*w.lane.provenConcurrency, 512), 2*w.batch.MaxEvents)
}

func (w *window) queued() int { return len(w.ready) + len(w.recovered) }

// empty reports whether the lane has nothing to send, retries aside.
func (w *window) empty() bool {
	return len(w.held) == 0 && w.load != loadRunning && w.unread == 0
}

// next returns the queue whose first job goes next, or nil.
func (w *window) next(mayRecover bool, now time.Time) *fifo[webhook.Job] {
	switch {
	case w.probing && len(w.ready) > 0, w.mayGo(&w.ready, now):
		return &w.ready
	case mayRecover && w.mayGo(&w.recovered, now):
		return &w.recovered
	default:
		return nil
	}
}

// hold charges the lane for a job, and reports false if there is no memory for it.
func (w *window) hold(position int64, eventID string, payloadSize int) bool {
	h := w.lane.s.memory.hold(w.lane, eventID, payloadSize)
	if h == nil {
		w.outOfMemory = true
		return false
	}
	if w.held == nil {
		w.held = map[int64]*hold{}
	}
	w.held[position] = h
	return true
}

func (w *window) push(queue *fifo[webhook.Job], job webhook.Job) {
	w.lane.s.memory.share(w.held[job.Position], &job)
	queue.push(job)
}

func (w *window) forget(position int64) {
	w.lane.s.memory.release(w.held[position])
	delete(w.held, position)
	w.outOfMemory = false
	if w.load == loadRunning {
		w.ended[position] = struct{}{}
	}
}

func (w *window) returnGrant() {
	w.lane.s.memory.give(w.granted)
	w.granted = charge{}
}

// offer takes a delivery straight from its commit, if nothing in the store has to go before it.
func (w *window) offer(job webhook.Job) {
	behind := w.probing || w.unread.has(readyQueue) || w.ordered && (w.unread.has(recoveredQueue) || !w.retryAt.IsZero())
	switch {
	case job.Position <= w.liveAfter, w.held[job.Position] != nil:
	case behind || len(w.ready)+len(w.arrivals) >= w.capacity():
		w.unread |= readyQueue
	case w.load == loadRunning && len(job.Payload) <= smallJob:
		w.arrivals = append(w.arrivals, job)
	case w.load != loadRunning && w.hold(job.Position, job.EventID, len(job.Payload)):
		w.push(&w.ready, job)
		w.liveAfter = job.Position
	default:
		w.unread |= readyQueue
	}
}

func (w *window) markUnread() { w.unread = readyQueue | recoveredQueue }

// scheduleRetry notes an outcome's next due time, which may be zero.
func (w *window) scheduleRetry(at time.Time) {
	if w.probing || w.ordered && !at.IsZero() {
		w.reset()
	} else {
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
	w.liveAfter, w.recoveredAfter, w.retryAt = 0, 0, unknownRetry
	w.markUnread()
	w.generation++
	w.outOfMemory = false
	w.returnGrant()
	w.lane.memoryClaim.withdraw()
	w.lane.slotClaim.withdraw()
}

// quietUntil reports whether nothing will be due by t.
func (w *window) quietUntil(t time.Time) bool {
	if w.load == loadRunning || len(w.held) > 0 {
		return false
	}
	if w.ordered && !w.retryAt.IsZero() {
		// What waits behind a retry looks due to the store, which would lease the endpoint out again.
		return false
	}
	return w.unread == 0 && (w.retryAt.IsZero() || w.retryAt.After(t))
}

// plan is what one load reads.
type plan struct {
	generation int
	now        time.Time
	reads      []*read
	batched    bool
	// probe is set if the only read is not of a line, but of the deliveries that a slowed endpoint tries next.
	probe *queue.ProbeQuery
}

// read is one query of a load: the front of one of the store's lines of waiting deliveries.
type read struct {
	line  queue.Line
	after int64
	// room is how many jobs to take, and limit how many tickets to ask for so that as many are new.
	room, limit int

	tickets []queue.Ticket
	// taken are the tickets that the window now holds. more and retryAt describe what follows them.
	taken   []int64
	more    bool
	retryAt time.Time
}

// missing reports which of an unordered endpoint's lines should be read.
func (w *window) missing(now time.Time) (retries, live, recovered bool) {
	low := w.capacity() / 2
	retryDue := !w.retryAt.IsZero() && !w.retryAt.After(now)
	return retryDue && len(w.ready) <= low, w.unread.has(readyQueue) && len(w.ready) <= low, w.unread.has(recoveredQueue) && len(w.recovered) <= low
}

func (w *window) wantsLoad(now time.Time) bool {
	if w.load == loadRunning || w.outOfMemory || w.probing && (len(w.held) > 0 || w.lane.inGap(now)) {
		return false
	}
	retries, live, recovered := w.missing(now)
	return (retries || live || recovered) && (!w.ordered || len(w.held) == 0 && !w.retryAt.After(now))
}

// plan starts a load. It clears the marks of what the load will read, and fill sets them again if more is left.
func (w *window) plan(now time.Time) *plan {
	p := &plan{generation: w.generation, now: now, batched: w.batch.MaxEvents > 0}
	add := func(line queue.Line, after int64, room int) {
		r := &read{line: line, after: after, room: room, limit: room}
		for position := range w.held {
			if position > after {
				r.limit++
			}
		}
		p.reads = append(p.reads, r)
	}
	w.load, w.ended = loadRunning, map[int64]struct{}{}
	if w.ordered {
		add(queue.InOrder, 0, w.capacity())
		w.unread, w.refilling, w.retryAt = 0, readyQueue, time.Time{}
		return p
	}
	if state := &w.lane.state; w.probing {
		add(queue.Retries, 0, w.capacity())
		p.probe = &queue.ProbeQuery{EndpointID: state.ID, After: state.Cutoff, Now: now, Newest: state.ProbesNewest(), Limit: w.capacity()}
		w.unread, w.refilling, w.retryAt = 0, readyQueue, time.Time{}
		return p
	}
	retries, live, recovered := w.missing(now)
	if retries {
		add(queue.Retries, 0, w.capacity()/2)
		w.retryAt = time.Time{}
		w.refilling |= readyQueue
	}
	if live {
		add(queue.Live, w.liveAfter, w.capacity()-len(w.ready))
		w.unread &^= readyQueue
		w.refilling |= readyQueue
	}
	if recovered {
		add(queue.Recovered, w.recoveredAfter, w.capacity()-len(w.recovered))
		w.unread &^= recoveredQueue
		w.refilling |= recoveredQueue
	}
	return p
}

// choose holds those of a plan's tickets that are due and fit, and returns their positions.
func (w *window) choose(p *plan) []int64 {
	if p.generation != w.generation {
		return nil
	}
	defer w.returnGrant()
	var positions []int64
	for _, r := range p.reads {
		r.more = len(r.tickets) == r.limit
		for _, ticket := range r.tickets {
			if _, ended := w.ended[ticket.Position]; !ended && w.held[ticket.Position] == nil {
				if ticket.DueAt.After(p.now) {
					r.retryAt = ticket.DueAt
					break
				}
				if len(r.taken) == r.room || !w.hold(ticket.Position, "", ticket.Size) {
					r.more = true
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
		into := &w.ready
		w.noteRetry(r.retryAt)
		switch r.line {
		case queue.Retries:
			// A probe's jobs may have ended since they were chosen, and others are then due in their place.
			if (r.more || p.probe != nil && len(r.tickets) > 0) && r.retryAt.IsZero() {
				w.retryAt = unknownRetry
			}
		case queue.Live, queue.InOrder:
			w.liveAfter = max(w.liveAfter, r.after)
			if r.more || !r.retryAt.IsZero() {
				w.unread |= readyQueue
			}
		case queue.Recovered:
			into, w.recoveredAfter = &w.recovered, r.after
			if r.more {
				w.unread |= recoveredQueue
			}
		}
		for _, position := range r.taken {
			if job, pending := jobs[position]; pending {
				job.Recovered = r.line == queue.Recovered
				w.push(into, job)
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

type fifo[T any] []T

func (f *fifo[T]) push(item T) { *f = append(*f, item) }

func (f *fifo[T]) pop() T {
	item := (*f)[0]
	clear((*f)[:1])
	// A lane that keeps up has one job at a time, and so needs no new room for each.
	if len(*f) == 1 {
		*f = (*f)[:0]
	} else {
		*f = (*f)[1:]
	}
	return item
}
