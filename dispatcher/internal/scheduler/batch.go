package scheduler

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// assembly is what has become of a request's gathered jobs.
type assembly struct {
	body            *webhook.BatchBody
	members, unsent []webhook.Job
	rejected        []queue.Rejection
	// sizes has what each member adds to the body.
	sizes []int
}

// tryBatch is try for a batch. The members are stored before they are sent, so that a repeat after a crash has the same.
func (l *lane) tryBatch(r *request) error {
	g, s := r.gathered, l.s
	a, err := l.prepareBatch(r)
	if err != nil {
		l.sent(r, false)
		return err
	}
	g.unsent = a.unsent
	batch, change := g.stored, queue.Regrouping{Rejected: a.rejected}
	if batch == nil || len(a.members) != len(batch.Members) {
		batch = newBatch(a.members, s.opts.Clock)
		change.Ended, change.Formed = g.stored, batch
		err = s.persist(l.ctx, "storing a batch", func() error { return s.opts.Store.Regroup(l.ctx, l.lease, r.Endpoint, change) })
	}
	if err != nil || batch == nil {
		l.sent(r, false)
		return err
	}
	if err := l.send(r, a.body.Request(batch.ID)); err != nil {
		return err
	}
	if r.Attempt.RefusedAsTooLarge() && len(a.members) > 1 {
		return l.split(r, batch, &a)
	}
	outcomes, spread := make([]queue.Outcome, len(a.members)), 2*rand.Float64()-1
	for i := range outcomes {
		o := &outcomes[i]
		*o = r.Outcome
		o.Job, o.Attempt.Number = a.members[i], a.members[i].Attempt
		o.RetryAt = o.Attempt.NextRetry(&r.Endpoint.Policy, spread)
		if r.RetryAt.IsZero() || !o.RetryAt.IsZero() && o.RetryAt.Before(r.RetryAt) {
			r.RetryAt = o.RetryAt
		}
	}
	return s.persist(l.ctx, "recording an attempt", func() error { return s.opts.Store.RecordBatch(l.ctx, batch, outcomes) })
}

// newBatch returns nil for no members.
func newBatch(members []webhook.Job, clk clock.PassiveClock) *webhook.Batch {
	if len(members) == 0 {
		return nil
	}
	b := &webhook.Batch{ID: webhook.NewID(webhook.BatchPrefix, clk.Now()), Members: make([]int64, len(members))}
	for i := range members {
		b.Members[i], b.Bytes = members[i].Position, b.Bytes+len(members[i].Payload)
	}
	return b
}

func (l *lane) prepareBatch(r *request) (a assembly, err error) {
	g, room := r.gathered, r.gathered.size
	if r.Endpoint.Transform != nil {
		room = max(room, r.batchLimits().MaxBytes)
	}
	// A stored batch's payloads are read here and not by a load, so the request pays for their memory.
	read := 0
	if g.stored != nil {
		read = g.stored.Bytes
	}
	if !r.resizeBody(room+read, noTimeout) {
		return a, l.ctx.Err()
	}
	if g.stored != nil {
		err = l.s.persist(l.ctx, "reading a batch", func() (err error) {
			g.jobs, err = l.s.opts.Store.Jobs(l.ctx, g.positions)
			return err
		})
		if err != nil {
			return a, err
		}
	}
	slices.SortFunc(g.jobs, func(a, b webhook.Job) int { return cmp.Compare(a.Position, b.Position) })
	var passed []webhook.Job
	var filtered []queue.Rejection
	for i := range g.jobs {
		switch pass, reason, err := l.filter(r, &g.jobs[i]); {
		case err != nil:
			return a, err
		case pass:
			passed = append(passed, g.jobs[i])
		default:
			filtered = append(filtered, queue.Rejection{Position: g.jobs[i].Position, Reason: reason})
		}
	}
	a, err = buildBody(r, func() (assembly, int) {
		a := r.assemble(passed)
		return a, a.body.Size() + read
	})
	a.rejected = append(a.rejected, filtered...)
	return a, err
}

// batchLimits leaves the endpoint's cap out for a stored batch. That batch may have arrived already, so it keeps its
// id and members until it is refused itself.
func (r *request) batchLimits() endpoint.BatchLimits {
	if r.gathered.stored != nil {
		return r.Endpoint.Policy.Batch
	}
	return r.gathered.limits
}

// assemble applies the limits as they are now, so lowering one splits a stored batch.
func (r *request) assemble(jobs []webhook.Job) assembly {
	limits := r.batchLimits()
	a := assembly{body: webhook.NewBatchBody(r.gathered.size), members: make([]webhook.Job, 0, len(jobs)), sizes: make([]int, 0, len(jobs))}
	for i := range jobs {
		shaped, failure := r.transform(&jobs[i])
		switch {
		case failure != "":
			a.rejected = append(a.rejected, queue.Rejection{Position: jobs[i].Position, Reason: failure})
		case len(a.members) < limits.MaxEvents && a.body.Add(&shaped, limits.MaxBytes):
			a.members = append(a.members, jobs[i])
			a.sizes = append(a.sizes, shaped.MemberBytes()+len(shaped.Payload))
		default:
			a.unsent = jobs[i:]
			return a
		}
		// A thousand costly transforms in a row must not keep a core busy until the attempt is over.
		// A new batch ends there, so that it does not pause while it holds room for its body.
		if r.pause > maxDeferredPause && r.gathered.stored == nil {
			a.unsent = jobs[i+1:]
			return a
		} else if r.pause > maxDeferredPause {
			r.throttle()
			r.pause = 0
		}
	}
	return a
}

const maxDeferredPause = 200 * time.Millisecond
