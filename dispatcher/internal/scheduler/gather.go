package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// gathered is the deliveries that one request has taken for a batch.
type gathered struct {
	// positions are all that the request holds, in order.
	positions []int64
	// stored is the batch that they are in already, and jobs is then empty until the request has read them.
	stored *webhook.Batch
	jobs   []webhook.Job
	// size is about that of the body.
	size int
	// limits are those of a new batch.
	limits endpoint.BatchLimits
	// split is true once the store has two other batches in its place.
	split bool

	// unsent did not fit once they were transformed. They go back to the front of their queue.
	unsent     []webhook.Job
	queue      *fifo[webhook.Job]
	generation int
}

// fitting returns how many of a queue's first jobs make a new batch, and whether no other could join them.
func (w *window) fitting(queue fifo[webhook.Job]) (count, size int, full bool) {
	size = webhook.EmptyBatchBytes
	for i := range queue {
		more := queue[i].MemberBytes() + len(queue[i].Payload)
		if i == w.batch.MaxEvents || queue[i].Batch != nil || i > 0 && size+more > w.batch.MaxBytes {
			return i, size, true
		}
		size += more
	}
	return len(queue), size, len(queue) == w.batch.MaxEvents || size >= w.batch.MaxBytes
}

// mayGo reports whether a request may start on a queue now. If it is only too early, the lane is woken in time.
func (w *window) mayGo(queue *fifo[webhook.Job], now time.Time) bool {
	switch {
	case len(*queue) == 0 || w.batch.MaxEvents == 0:
		return len(*queue) > 0
	case (*queue)[0].Batch != nil:
		// A load under way may have chosen other members.
		return w.load != loadRunning
	}
	which := readyQueue
	if queue == &w.recovered {
		which = recoveredQueue
	}
	_, _, full := w.fitting(*queue)
	memory := &w.lane.s.memory
	switch wait := (*queue)[0].CreatedAt.Add(w.batch.MaxWait).Sub(now); {
	case full || w.outOfMemory || w.unread.has(which) && w.ordered:
		return true
	case w.unread.has(which) || w.refilling.has(which):
		return false
	// A wait far beyond the limit comes from a clock that has been set back.
	case wait <= 0 || wait > w.batch.MaxWait+time.Second || 4*memory.used() > 3*memory.limit:
		return true
	default:
		w.lane.wakeAt(now.Add(wait), now)
		return false
	}
}

// gather takes a batch from the front of a queue.
func (w *window) gather(queue *fifo[webhook.Job]) *gathered {
	g := &gathered{stored: (*queue)[0].Batch, limits: w.batch, queue: queue, generation: w.generation}
	if g.stored != nil {
		w.gatherStored(g)
		return g
	}
	var count int
	count, g.size, _ = w.fitting(*queue)
	g.jobs, g.positions = make([]webhook.Job, count), make([]int64, count)
	for i := range count {
		g.jobs[i] = queue.pop()
		g.positions[i] = g.jobs[i].Position
	}
	slices.Sort(g.positions)
	return g
}

// gatherStored holds every member, queued or not, so that no load takes one up meanwhile.
func (w *window) gatherStored(g *gathered) {
	g.size = g.stored.Bytes
	for _, queue := range []*fifo[webhook.Job]{&w.ready, &w.recovered} {
		*queue = slices.DeleteFunc(*queue, func(job webhook.Job) bool {
			member := job.Batch != nil && job.Batch.ID == g.stored.ID
			if member {
				w.forget(job.Position)
			}
			return member
		})
	}
	for _, position := range g.stored.Members {
		// One that is still held is in flight alone, from a moment in which the endpoint had no batches.
		if w.held[position] == nil {
			w.held[position], g.positions = &hold{}, append(g.positions, position)
		}
	}
}

// giveBack frees the jobs of a request that has ended, and queues those again that did not fit its body.
func (w *window) giveBack(g *gathered) {
	requeue := g.stored == nil && !g.split && g.generation == w.generation
	for _, position := range g.positions {
		_, unsent := slices.BinarySearchFunc(g.unsent, position, func(job webhook.Job, p int64) int { return cmp.Compare(job.Position, p) })
		if !requeue || !unsent {
			w.forget(position)
		}
	}
	switch {
	case g.split:
		w.reset()
	case len(g.unsent) == 0:
	case requeue:
		*g.queue = slices.Insert(*g.queue, 0, g.unsent...)
	default:
		w.reset()
	}
}
