package scheduler

import (
	"math"
	"runtime"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const (
	// bodyBytes is what the bodies that transforms and batches make may take, for the receivers that answer
	// and again for the others. Those of up to freeBodyBytes are bounded by the request slots alone.
	bodyBytes     = 16 << 20
	freeBodyBytes = 8 << 10

	// A transform that costs more than freeTransformCost pauses for each further unit, about nine times as
	// long as that has taken. The cost is used and not the time, which a busy machine would stretch.
	freeTransformCost = 1000
	pausePerCostUnit  = 5 * time.Microsecond

	noTimeout = time.Duration(math.MaxInt64)
)

// bodies shares what it takes to make a request's body.
type bodies struct {
	answering, others *fair.Pool
	// transforms bounds those that run at once, and so the memory of their unfinished results.
	transforms *fair.Pool
}

func newBodies(observe fair.Observer) bodies {
	return bodies{
		answering: fair.NewPool("body_memory", bodyBytes, observe), others: fair.NewPool("body_memory", bodyBytes, observe),
		transforms: fair.NewPool("transforms", 4+runtime.GOMAXPROCS(0), observe),
	}
}

// resizeBody changes how much memory the request holds for its body, and reports false if there was no room within
// the timeout. The request then holds none, so that two never wait for each other.
func (r *request) resizeBody(size int, timeout time.Duration) bool {
	if size <= freeBodyBytes {
		size = 0
	}
	pool, owner := r.lane.s.bodies.others, *r.slot.owner
	if r.slot.health == answering {
		pool = r.lane.s.bodies.answering
	}
	granted := size <= r.bodyBytes || pool.Acquire(r.lane.ctx, owner, size-r.bodyBytes, timeout)
	if !granted {
		size = 0
	}
	if size < r.bodyBytes {
		pool.Release(owner, r.bodyBytes-size)
	}
	r.bodyBytes = size
	return granted
}

// buildBody returns what build makes once the request holds room for its size. A result for which there is none
// is dropped, and made again when there is. It fails only if the lane closes.
func buildBody[T any](r *request, build func() (result T, size int)) (result T, err error) {
	for r.lane.ctx.Err() == nil {
		made, size := build()
		if r.lane.ctx.Err() == nil && r.resizeBody(size, 0) {
			return made, nil
		}
		r.resizeBody(size, noTimeout)
	}
	return result, r.lane.ctx.Err()
}

// transform returns the job as it is to be sent, or why it cannot be. Neither means anything once the lane has closed.
func (r *request) transform(job *webhook.Job) (_ webhook.Job, failure string) {
	l, t, owner := r.lane, r.Endpoint.Transform, *r.slot.owner
	if t == nil {
		return *job, ""
	}
	decoded := 0
	if t.Decodes() {
		decoded = len(job.Payload)
	}
	release, err := l.s.opts.ReserveDecoding(l.ctx, owner, decoded)
	if err != nil {
		return webhook.Job{}, err.Error()
	}
	if !l.s.bodies.transforms.Acquire(l.ctx, owner, 1, noTimeout) {
		release()
		return webhook.Job{}, l.ctx.Err().Error()
	}
	shaped, cost, err := job.Transformed(t, l.s.opts.MaxPayloadBytes)
	l.s.bodies.transforms.Release(owner, 1)
	release()
	r.pause += time.Duration(max(cost-freeTransformCost, 0)) * pausePerCostUnit
	if l.s.opts.Transformed != nil {
		l.s.opts.Transformed(err)
	}
	if err != nil {
		return webhook.Job{}, webhook.TransformFailure(err)
	}
	return shaped, ""
}

// throttle waits out the request's pause. It follows the attempt, so the request holds a slot meanwhile but no body.
func (r *request) throttle() {
	if r.pause > 0 {
		r.lane.evaluating.Lock()
		defer r.lane.evaluating.Unlock()
		sleep.For(r.lane.ctx, r.pause)
	}
}
