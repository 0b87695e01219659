package scheduler

import (
	"sync"
	"sync/atomic"
)

// maxIdleWorkers bounds the stacks that are kept.
const maxIdleWorkers = 256

// workers makes attempts on goroutines that it keeps, since a new one must grow its stack several times
// on its way through net/http.
type workers struct {
	requests chan *request
	idle     atomic.Int32
	busy     *sync.WaitGroup
}

// start does not block.
func (w *workers) start(r *request) {
	w.busy.Add(1)
	select {
	case w.requests <- r:
	default:
		go w.work(r)
	}
}

func (w *workers) work(r *request) {
	for r != nil {
		r.lane.attempt(r)
		w.busy.Done()
		r = nil
		if w.idle.Add(1) <= maxIdleWorkers {
			r = <-w.requests
		}
		w.idle.Add(-1)
	}
}

// stop must follow the last start.
func (w *workers) stop() { close(w.requests) }
