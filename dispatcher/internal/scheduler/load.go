package scheduler

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// loadRetry is the pause after a load has failed.
const loadRetry = 500 * time.Millisecond

// load refills the window from the store. It runs outside the mutex.
func (l *lane) load(p *plan, state *webhook.EndpointState) {
	positions, jobs, err := l.fetch(p, state)
	if err != nil && l.ctx.Err() == nil {
		l.s.logThrottled(err, "reading waiting deliveries")
		sleep(l.ctx, loadRetry)
	}

	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	w := &l.window
	w.loading = false
	if err == nil && p.generation == w.generation {
		w.fill(p, jobs)
	} else {
		for _, position := range positions {
			w.forget(position)
		}
		w.reset()
	}
	if w.full && w.bytes == 0 && !w.waitingForMemory {
		w.waitingForMemory = true
		l.s.memory.waitingForMemory.push(l)
	}
	if l.ctx.Err() != nil {
		l.close()
	}
	l.advance()
}

// fetch reads sizes first and payloads second, so that it reads no payload that would not fit.
func (l *lane) fetch(p *plan, state *webhook.EndpointState) (positions []int64, jobs map[int64]webhook.Job, err error) {
	for _, r := range p.reads {
		if r.tickets, err = l.s.opts.Store.Waiting(l.ctx, state.ID, r.line, max(r.after, state.Cutoff), p.limit(r)); err != nil {
			return nil, nil, err
		}
	}
	l.s.mu.Lock()
	positions = l.window.choose(p)
	l.s.mu.Unlock()
	if len(positions) == 0 {
		return nil, nil, nil
	}
	list, err := l.s.opts.Store.Jobs(l.ctx, positions)
	jobs = make(map[int64]webhook.Job, len(list))
	for _, job := range list {
		jobs[job.Position] = job
	}
	return positions, jobs, err
}
