package scheduler

import (
	"math/rand/v2"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// filterRest is how many times its own duration a postponed filter rests, so that a costly one
// takes a tenth of a core at most.
const filterRest = 9

// request is a job that has a slot, with the endpoint as it was at the start.
type request struct {
	job        webhook.Job
	endpoint   *webhook.Endpoint
	activation time.Time
	slot       receiverHealth
}

// attempt runs outside the mutex. It keeps its slot until the outcome has committed, so a crash
// repeats at most the requests that hold slots, and a disable stops the lane before the next starts.
func (l *lane) attempt(r *request) {
	outcome, err := l.try(r)

	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	l.s.slots.give(&l.share, r.slot)
	if r.job.Recovered {
		l.recovering--
	}
	l.window.forget(r.job.Position)
	l.lastUsed = l.s.opts.Clock.Now()
	switch {
	case err != nil:
		l.close()
	case outcome != nil:
		l.share.learn(outcome.Attempt, r.endpoint.Policy.MaxConcurrency)
		l.window.scheduleRetry(outcome.RetryAt)
	}
	l.s.slots.serve()
	l.s.memory.serve()
	l.advance()
}

// try returns no outcome for a job that its filter rejects, and an error if the lease is lost.
func (l *lane) try(r *request) (*store.Outcome, error) {
	s := l.s
	if r.job.FilterPending && r.endpoint.Filter != nil {
		if pass, reason := l.filter(r); !pass {
			return nil, s.persist(l.ctx, "recording a filter's verdict", func() error {
				return s.opts.Store.Reject(l.ctx, l.lease, r.endpoint.View, r.job.Position, reason)
			})
		}
	}
	attempt := s.opts.Send(l.ctx, r.endpoint, r.job)
	// A request that was cancelled, or that timed out while this process was frozen, says nothing of the receiver.
	if !l.lease.Session.Alive() {
		return nil, l.lease.Session.Context().Err()
	}
	if err := l.ctx.Err(); err != nil {
		return nil, err
	}
	outcome := &store.Outcome{
		Lease: l.lease, Endpoint: r.endpoint, Activation: r.activation, Job: r.job, Attempt: attempt,
		RetryAt: r.endpoint.Policy.NextRetry(attempt, 2*rand.Float64()-1),
	}
	return outcome, s.persist(l.ctx, "recording an attempt", func() error { return s.opts.Store.Record(l.ctx, outcome) })
}

func (l *lane) filter(r *request) (pass bool, reason string) {
	l.filtering.Lock()
	defer l.filtering.Unlock()
	began := time.Now()
	pass, err := r.endpoint.Filter.Match(r.job.Field, r.job.Tenant, r.job.Payload)
	sleep(l.ctx, filterRest*time.Since(began))
	if err != nil {
		return false, webhook.FilterFailure(err)
	}
	return pass, ""
}
