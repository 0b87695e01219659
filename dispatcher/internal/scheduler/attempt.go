package scheduler

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// filterRest is how many times its own duration a postponed filter rests, so that a costly one
	// takes a tenth of a core.
	filterRest = 9
	// maxFilterRest keeps a stall of the machine from holding the endpoint nine times as long again. In
	// exchange, a payload so large that judging it takes over 220 ms gets more than a tenth of a core.
	maxFilterRest = 2 * time.Second
)

// request is a job that has a slot, with the endpoint as it was at the start.
type request struct {
	store.Outcome

	lane *lane
	slot charge
	tick int
	// gathered is nil unless the request is for a batch, whose first delivery Job then is.
	gathered *gathered
	// bodyBytes is what it holds for its body, and rest what it owes for its transforms.
	bodyBytes int
	rest      time.Duration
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
	r.takeRest()

	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	l.s.slots.give(r.slot)
	l.active--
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
	}
	// Those that wait go first, or a lane with a backlog would keep its slot for ever.
	l.s.serve(r.slot.owner)
	l.advance()
}

// try returns an error if the lease is lost.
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
		if l.sent(r, false); err != nil {
			return err
		}
		return s.persist(l.ctx, "recording a delivery that is not sent", func() error {
			return s.opts.Store.Reject(l.ctx, l.lease, r.Endpoint.EndpointLifecycle, r.Job.Position, reason)
		})
	}
	if err := l.send(r, job); err != nil {
		return err
	}
	r.RetryAt = r.Endpoint.Policy.NextRetry(r.Attempt, 2*rand.Float64()-1)
	return s.persist(l.ctx, "recording an attempt", func() error { return s.opts.Store.Record(l.ctx, &r.Outcome) })
}

// send makes the request's attempt, and returns an error if that must not be recorded.
func (l *lane) send(r *request, job webhook.Job) error {
	r.Attempt = l.s.opts.Send(l.ctx, r.Endpoint, job)
	// A request that was cancelled, or that timed out while this process was frozen, says nothing of the receiver.
	alive := l.lease.Session.Alive()
	if l.sent(r, alive && l.ctx.Err() == nil); !alive {
		return errLapsed
	}
	return l.ctx.Err()
}

var errLapsed = errors.New("the session has lapsed")

// sent lets another request start while this one's outcome commits.
func (l *lane) sent(r *request, learn bool) {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	l.s.pacer.end(r.tick)
	switch {
	case !learn:
	case r.Attempt.TimedOut:
		l.health, l.earned = timingOut, 0
	default:
		l.health, l.earned = answering, min(l.earned+1, r.Endpoint.Policy.MaxConcurrency)
	}
	l.s.slots.serve(nil)
}

// filter returns an error if the lane closed before there was a verdict.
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
	sleep(l.ctx, restAfterFilter(time.Since(began)))
	if err != nil {
		return false, webhook.FilterFailure(err), nil
	}
	return pass, "", nil
}

func restAfterFilter(took time.Duration) time.Duration { return min(filterRest*took, maxFilterRest) }
