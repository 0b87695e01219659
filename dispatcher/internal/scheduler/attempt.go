package scheduler

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	// filterPause is how many times its own duration a lane pauses after a postponed filter, so that a
	// costly one takes a tenth of a core.
	filterPause = 9
	// maxFilterPause keeps a stall of the machine from holding the endpoint nine times as long again. In
	// exchange, a payload so large that filtering it takes over 220 ms gets more than a tenth of a core.
	maxFilterPause = 2 * time.Second
)

// request is a job that has a slot, with the endpoint as it was at the start.
type request struct {
	queue.Outcome

	lane *lane
	slot charge
	// tick is the pacer's at the start.
	tick int
	// probe is 0 unless the endpoint was slowed at the start.
	probe              webhook.SettingsHash
	successesUncounted bool
	// gathered is nil unless the request is for a batch, whose first delivery Job then is.
	gathered *gathered
	// bodyBytes is the memory that it holds for its body, and pause how long it must wait to pay for its transforms.
	bodyBytes int
	pause     time.Duration
}

// attempt runs outside the mutex. It keeps its slot until the outcome has committed, so a crash
// repeats at most the requests that hold slots, and a disable stops the lane before the next starts.
func (l *lane) attempt(r *request) {
	try := l.try
	if r.gathered != nil {
		try = l.tryBatch
	}
	err := try(r)
	r.resizeBody(0, 0)
	r.throttle()

	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	l.s.slots.give(r.slot)
	l.inFlight--
	if r.Job.Recovered {
		l.recovering--
	}
	if r.gathered != nil {
		l.window.giveBack(r.gathered)
	} else {
		l.window.forget(r.Job.Position)
	}
	l.lastUsed, l.answeredAt = l.s.opts.Clock.Now(), uptime()
	if err != nil {
		l.close()
	} else {
		l.window.scheduleRetry(r.RetryAt)
		if r.Attempt.Succeeded() {
			l.slowing.succeeded(r.Endpoint.Policy.MaxConcurrency)
		}
		l.followSlowdown()
	}
	// Those that wait go first, or a lane with a backlog would keep its slot for ever.
	l.s.serve(r.slot.owner)
	l.advance()
}

// try filters, transforms, sends and records one delivery. It returns an error if the lease is lost.
func (l *lane) try(r *request) error {
	s := l.s
	job := r.Job
	pass, reason, err := l.filter(r, &job)
	if pass && r.Endpoint.Transform != nil {
		job, err = buildBody(r, func() (shaped webhook.Job, size int) {
			shaped, reason = r.transform(&r.Job)
			return shaped, cap(shaped.Payload)
		})
		pass = reason == ""
	}
	if err != nil || !pass {
		l.sent(r, false)
		if err != nil {
			return err
		}
		return s.persist(l.ctx, "recording a delivery that is not sent", func() error {
			return s.opts.Store.Reject(l.ctx, l.lease, r.Endpoint, r.Job.Position, reason)
		})
	}
	if err := l.send(r, job); err != nil {
		return err
	}
	r.RetryAt = r.Attempt.NextRetry(&r.Endpoint.Policy, 2*rand.Float64()-1)
	return s.persist(l.ctx, "recording an attempt", func() error { return s.opts.Store.Record(l.ctx, &r.Outcome) })
}

// send makes the request's attempt, and returns an error if that must not be recorded.
func (l *lane) send(r *request, job webhook.Job) error {
	r.Attempt = l.s.opts.Send(l.ctx, r.Endpoint, job)
	r.Attempt.Probe = r.probe
	// A request that was cancelled, or that timed out while this process was frozen, says nothing of the receiver.
	alive := l.lease.Session.Alive()
	l.sent(r, alive && l.ctx.Err() == nil)
	if !alive {
		return errLapsed
	}
	if r.successesUncounted && !r.Attempt.Succeeded() && l.ctx.Err() == nil {
		return l.successes.count(l, r.Endpoint)
	}
	return l.ctx.Err()
}

var errLapsed = errors.New("the session has lapsed")

// sent tells the pacer that a request is over, so that another can start while this one's outcome commits.
// conclusive is true if the attempt shows how the receiver is doing.
func (l *lane) sent(r *request, conclusive bool) {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	l.s.pacer.end(r.tick)
	l.connections.end(r.Attempt.Duration)
	switch {
	case !conclusive:
	case r.Attempt.TimedOut:
		l.health, l.provenConcurrency = timingOut, 0
	default:
		l.health, l.provenConcurrency = answering, min(l.provenConcurrency+1, r.Endpoint.Policy.MaxConcurrency)
	}
	l.s.slots.serve(nil)
	if l.connections.awaited {
		l.advance()
	}
}

// filter runs a filter that publishing has postponed. It returns an error if the lane closes first.
func (l *lane) filter(r *request, job *webhook.Job) (pass bool, reason string, err error) {
	if !job.FilterPending || r.Endpoint.Filter == nil {
		return true, "", nil
	}
	l.evaluating.Lock()
	defer l.evaluating.Unlock()
	release, err := l.s.opts.ReserveDecoding(l.ctx, *r.slot.owner, len(job.Payload))
	if err != nil {
		return false, "", err
	}
	began := time.Now()
	pass, err = r.Endpoint.Filter.Match(job.Field, job.Tenant, job.Payload)
	release()
	sleep.For(l.ctx, pauseAfterFilter(time.Since(began)))
	if err != nil {
		return false, webhook.FilterFailure(err), nil
	}
	return pass, "", nil
}

func pauseAfterFilter(took time.Duration) time.Duration { return min(filterPause*took, maxFilterPause) }
