package scheduler

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	// loadRetry is the pause after a load has failed.
	loadRetry = 500 * time.Millisecond
	maxLoads  = 8
)

// loads lets the lanes read the store in turn, a few at a time.
type loads struct {
	running int
	waiting fair.Queue[*lane]
}

func (q *loads) request(l *lane) {
	if l.window.load == loadIdle {
		l.window.load = loadQueued
		q.waiting.Push(*l.owner, 1, l)
		q.serve()
	}
}

// serve plans each load only when its turn has come, so that it reads what is missing by then.
func (q *loads) serve() {
	for q.running < maxLoads {
		l, ok := q.waiting.Pop()
		if !ok {
			return
		}
		l.window.load = loadIdle
		if now := l.s.opts.Clock.Now(); l.mayStart() && l.window.wantsLoad(now) {
			q.running++
			p, id, cutoff := l.window.plan(now), l.state.ID, l.state.Cutoff
			l.s.busy.Go(func() { l.load(p, id, cutoff) })
		}
	}
}

// load refills the window from the store. It runs outside the mutex.
func (l *lane) load(p *plan, id string, cutoff int64) {
	positions, jobs, err := l.fetch(p, id, cutoff)
	if err != nil && l.ctx.Err() == nil {
		l.s.logThrottled(err, "reading waiting deliveries")
		sleep.For(l.ctx, loadRetry)
	}

	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	w := &l.window
	w.load, w.refilling, w.ended = loadIdle, 0, nil
	if err == nil && p.generation == w.generation {
		w.fill(p, jobs)
	} else {
		for _, position := range positions {
			w.forget(position)
		}
		w.reset()
	}
	l.s.loads.running--
	l.s.loads.serve()
	l.s.memory.serve(l.owner)
	if l.ctx.Err() != nil {
		l.close()
	}
	l.advance()
}

// fetch reads sizes first and payloads second, so that it reads no payload that would not fit.
func (l *lane) fetch(p *plan, id string, cutoff int64) (positions []int64, jobs map[int64]webhook.Job, err error) {
	for _, r := range p.reads {
		if p.probe != nil {
			r.tickets, err = l.s.opts.Store.Probes(l.ctx, *p.probe)
		} else {
			r.tickets, err = l.s.opts.Store.Waiting(l.ctx, id, r.line, max(r.after, cutoff), r.limit)
		}
		if err != nil {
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
	var batches map[int64]*webhook.Batch
	if err == nil && p.batched {
		batches, err = l.s.opts.Store.Batches(l.ctx, id, positions)
	}
	jobs = make(map[int64]webhook.Job, len(list))
	for _, job := range list {
		job.Batch = batches[job.Position]
		jobs[job.Position] = job
	}
	return positions, jobs, err
}
