package scheduler

import (
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	// startsPerCore is how many requests may be starting at once: some 10 ms of work.
	startsPerCore = 48
	paceEvery     = 10 * time.Millisecond
	// startTicks is how many ticks a request counts as starting while the processors are busy.
	startTicks = 5
	// shortRunQueue is how many goroutines may wait for each processor without its counting as busy.
	shortRunQueue = 8
)

var processStart = time.Now()

// uptime paces work against the machine, so it does not use the injected clock.
func uptime() time.Duration { return time.Since(processStart) }

// pacer keeps requests from queueing for the processors, where nobody's turn is fair. It bounds those that
// have just started. A request leaves that count when it is answered, or has evidently gone on to wait
// for its receiver.
type pacer struct {
	s     *Scheduler
	limit int
	// started counts, by tick, the requests that are starting. Ticks before oldest have expired.
	started         [startTicks + 1]int
	starting        int
	oldest, current int

	timer *time.Timer
	armed bool
}

func (p *pacer) open() bool { return p.starting < p.limit }

// begin counts a request as starting, and returns the tick to give to end.
func (p *pacer) begin() (tick int) {
	p.started[p.current%len(p.started)]++
	p.starting++
	p.arm()
	return p.current
}

func (p *pacer) end(tick int) {
	if tick >= p.oldest {
		p.started[tick%len(p.started)]--
		p.starting--
	}
}

func (p *pacer) arm() {
	switch {
	case p.armed:
	case p.timer == nil:
		p.timer = time.AfterFunc(paceEvery, p.tick)
	default:
		p.timer.Reset(paceEvery)
	}
	p.armed = true
}

// tick stops counting the requests that started long enough ago. It also serves the reserves, whose credit grows with time.
func (p *pacer) tick() {
	s, keep := p.s, 1
	if processorsBusy() {
		keep = startTicks
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p.armed = false
	for p.current++; p.oldest < p.current-keep; p.oldest++ {
		expired := &p.started[p.oldest%len(p.started)]
		p.starting, *expired = p.starting-*expired, 0
	}
	s.serve(nil)
	if p.starting > 0 || s.slots.hasCandidates() || s.memory.hasCandidates() {
		p.arm()
	}
}

func processorsBusy() bool {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	return runnable[0].Value.Uint64() > uint64(shortRunQueue*runtime.GOMAXPROCS(0))
}
