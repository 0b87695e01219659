package store_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/usage"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// dying is a database whose writes fail from some write on, as those of a process that is killed. The first
// to fail may have committed.
type dying struct {
	store.Database

	// writesLeft is negative while no write is to fail.
	writesLeft  atomic.Int64
	lastCommits atomic.Bool
}

func newDying(address string) *dying {
	d := &dying{Database: storetest.Open(address)}
	d.writesLeft.Store(-1)
	return d
}

var errKilled = errors.New("killed")

func (d *dying) Write(ctx context.Context, fn func(database.Tx) error) error {
	if d.writesLeft.Load() != 0 {
		d.writesLeft.Add(-1)
		return d.Database.Write(ctx, fn)
	}
	if d.lastCommits.Swap(false) {
		return errors.Join(errKilled, d.Database.Write(ctx, fn))
	}
	return errKilled
}

// usageModel is all that has ever happened in a store, whatever has been removed since.
type usageModel struct {
	*replica

	// peers only roll up. Neither takes a lease.
	peers      [2]*store.Store
	mortal     *dying
	random     *rand.Rand
	endpoints  []*webhook.Endpoint
	events     []*ledgerEvent
	deliveries []*ledgerDelivery
}

type ledgerEvent struct {
	webhook.Receipt
	webhook.Publication

	removed bool
}

type ledgerDelivery struct {
	id                 string
	event              *ledgerEvent
	endpoint           *webhook.Endpoint
	createdAt, endedAt time.Time
	// status is empty once a filter has dropped it.
	status        webhook.Status
	copy          bool
	filterPending bool
	attempts      []webhook.Attempt
}

func oneOf[T any](l *usageModel, from ...T) T { return from[l.random.IntN(len(from))] }

func (l *usageModel) publishSome() {
	var events []webhook.Publication
	for range oneOf(l, 1, 1, 3) {
		p := webhook.Publication{
			Field: "a", Tenant: oneOf(l, "", "acme", "acme", "globex", "zürich"), Payload: []byte(strings.Repeat("1", 1+l.random.IntN(300))),
			IdempotencyKey: oneOf(l, "", fmt.Sprint(l.random.Int64())), Internal: l.random.IntN(6) == 0,
		}
		for _, ep := range l.endpoints {
			if ep.Tenant == p.Tenant && l.random.IntN(4) > 0 && (!p.Internal || p.Tenant == "") {
				p.Targets = append(p.Targets, oneOf(l, webhook.Target{}, webhook.Target{}, webhook.Target{FilterPending: true}, webhook.Target{Error: "bad filter"}))
				p.Targets[len(p.Targets)-1].Endpoint = &ep.EndpointLifecycle
			}
		}
		events = append(events, p)
	}
	receipts, err := l.Publisher.Publish(ctx, "shop", events)
	Expect(err).NotTo(HaveOccurred())
	for i, receipt := range receipts {
		e := &ledgerEvent{Receipt: receipt, Publication: events[i]}
		l.events = append(l.events, e)
		for j, target := range e.Targets {
			ep := l.endpoints[slices.IndexFunc(l.endpoints, func(ep *webhook.Endpoint) bool { return ep.ID == target.Endpoint.ID })]
			d := &ledgerDelivery{
				id: receipt.DeliveryIDs[j], event: e, endpoint: ep, createdAt: receipt.CreatedAt, status: webhook.Pending, filterPending: target.FilterPending,
			}
			if l.deliveries = append(l.deliveries, d); target.Error != "" || ep.Refusal() != "" {
				l.end(d, webhook.Failed)
			}
		}
	}
}

func (l *usageModel) end(d *ledgerDelivery, status webhook.Status) {
	d.status, d.endedAt = status, l.clock.Now()
}

func (l *usageModel) repeatOne() {
	if e := oneOf(l, l.events...); e.IdempotencyKey != "" && !e.removed {
		Expect(l.publish(e.Publication).Repeated).To(BeTrue())
	}
}

func (l *usageModel) pendingAt(ep *webhook.Endpoint) []*ledgerDelivery {
	return slices.DeleteFunc(slices.Clone(l.deliveries), func(d *ledgerDelivery) bool {
		return d.endpoint != ep || d.status != webhook.Pending || d.event.removed
	})
}

// jobsAt returns, by delivery id, what an endpoint has waiting.
func (l *usageModel) jobsAt(ep *webhook.Endpoint) map[string]webhook.Job {
	jobs := map[string]webhook.Job{}
	for _, job := range (&model{replica: l.replica}).waiting(ep) {
		jobs[job.DeliveryID] = job
	}
	Expect(jobs).To(HaveLen(len(l.pendingAt(ep))))
	return jobs
}

// attempt records its outcome twice at times, as a lane does that is in doubt.
func (l *usageModel) attempt(d *ledgerDelivery, job webhook.Job, status int) {
	o := l.outcome(d.endpoint, d.id, len(d.attempts)+1, status)
	o.Job, o.Attempt.Duration = job, time.Duration(l.random.IntN(oneOf(l, 10, 1000, 100_000)))*time.Millisecond
	for range oneOf(l, 1, 1, 2) {
		Expect(l.Queue.Record(ctx, o)).To(Succeed())
	}
	if d.event.removed {
		return
	}
	o.Attempt.StartedAt = l.clock.Now()
	if d.attempts = append(d.attempts, o.Attempt); status == 200 {
		l.end(d, webhook.Succeeded)
	} else if o.RetryAt.IsZero() || d.endpoint.Refusal() != "" {
		l.end(d, webhook.Failed)
	}
}

func (l *usageModel) answerSome() {
	ep := oneOf(l, l.endpoints...)
	jobs := l.jobsAt(ep)
	for _, d := range l.pendingAt(ep) {
		switch verdict := oneOf(l, 0, 0, 200, 200, 500, 500); {
		case verdict == 0:
		case d.filterPending && len(d.attempts) == 0 && l.random.IntN(3) > 0:
			reason := oneOf(l, "", "", "bad filter")
			for range oneOf(l, 1, 2) {
				Expect(l.Queue.Reject(ctx, l.grant(ep).Lease, ep, jobs[d.id].Position, reason)).To(Succeed())
			}
			l.end(d, map[string]webhook.Status{"bad filter": webhook.Failed}[reason])
		default:
			l.attempt(d, jobs[d.id], verdict)
		}
	}
}

// toggleOne disables an endpoint while an attempt is in flight, or reactivates it.
func (l *usageModel) toggleOne() {
	ep := oneOf(l, l.endpoints...)
	if ep.Refusal() != "" {
		l.reactivate(ep)
		return
	}
	jobs, pending := l.jobsAt(ep), l.pendingAt(ep)
	l.disable(ep)
	Expect(l.Queue.Sweep(ctx)).To(Equal(len(pending)))
	for _, d := range pending {
		l.end(d, webhook.Failed)
	}
	if l.passTime(); len(pending) > 0 {
		d := oneOf(l, pending...)
		l.attempt(d, jobs[d.id], oneOf(l, 200, 500))
	}
	if l.random.IntN(3) > 0 {
		l.reactivate(ep)
	}
}

func (l *usageModel) redeliverOne() {
	d := oneOf(l, l.deliveries...)
	if d.event.removed || d.status == "" || d.endpoint.Refusal() != "" {
		return
	}
	copied, err := l.Copier.Redeliver(ctx, shop, d.id, d.endpoint.EndpointLifecycle)
	Expect(err).NotTo(HaveOccurred())
	l.deliveries = append(l.deliveries, &ledgerDelivery{
		id: copied.ID, event: d.event, endpoint: d.endpoint, createdAt: copied.CreatedAt, status: webhook.Pending, copy: true,
		filterPending: d.filterPending && len(d.attempts) == 0,
	})
}

// eraseSome erases an event or a tenant while an attempt is in flight.
func (l *usageModel) eraseSome() {
	ep := oneOf(l, l.endpoints...)
	jobs, pending := l.jobsAt(ep), l.pendingAt(ep)
	if len(pending) == 0 {
		return
	}
	d := oneOf(l, pending...)
	if ep.Tenant == "" || l.random.IntN(4) > 0 {
		Expect(l.EraseEvent(ctx, "shop", d.event.EventID)).To(Succeed())
		d.event.removed = true
	} else {
		Expect(l.EraseTenant(ctx, "shop", ep.Tenant)).To(BeNumerically(">", 0))
		for _, e := range l.events {
			e.removed = e.removed || e.Tenant == ep.Tenant
		}
	}
	l.attempt(d, jobs[d.id], 200)
}

func (l *usageModel) retainSome() {
	horizon := l.clock.Now().Add(-oneOf(l, 2*time.Hour, 30*time.Hour)).Add(time.Microsecond)
	l.retain(horizon)
	for _, d := range l.deliveries {
		if d.status == webhook.Pending && !d.event.removed && d.createdAt.Before(horizon) {
			l.end(d, webhook.Failed)
		}
	}
	kept, _ := l.feed("", 1000)
	for _, e := range l.events {
		e.removed = !slices.Contains(kept, e.EventID)
	}
}

func (l *usageModel) passTime() { l.clock.Step(oneOf(l, time.Second, 20*time.Minute, 5*time.Hour)) }

func (l *usageModel) rollUpAndDie() {
	l.mortal.writesLeft.Store(oneOf[int64](l, 0, 1))
	l.mortal.lastCommits.Store(oneOf(l, true, false))
	Expect(l.peers[0].Meter.RollUp(ctx)).To(Or(Succeed(), MatchError(errKilled)))
	l.mortal.writesLeft.Store(-1)
}

// publishWhileRollingUp has two replicas that both take themselves for the leader.
func (l *usageModel) publishWhileRollingUp() {
	together(3, func(i int) {
		for range 3 {
			if i < len(l.peers) {
				Expect(l.peers[i].Meter.RollUp(ctx)).To(Succeed())
			} else {
				l.publishSome()
			}
		}
	})
}

// expect works a query's answer out from the records.
func (l *usageModel) expect(q usage.Query) []usage.Bucket {
	type bucketKey struct {
		Start  time.Time
		Tenant string
	}
	zone, buckets := cmp.Or(q.Zone, time.UTC), map[bucketKey]*webhook.Counts{}
	label := func(t time.Time) string {
		return t.In(zone).Format(map[usage.Interval]string{usage.Hourly: "2006-01-02 15 -07", usage.Daily: time.DateOnly, usage.Monthly: "2006-01"}[q.Interval])
	}
	starts := map[string]time.Time{}
	// An interval is all the hours that a calendar in the zone shows alike.
	startOf := func(t time.Time) time.Time {
		name := label(t)
		if starts[name].IsZero() {
			for t = t.Truncate(time.Hour); label(t.Add(-time.Hour)) == name; {
				t = t.Add(-time.Hour)
			}
			starts[name] = t
		}
		return starts[name]
	}
	at := func(t time.Time, tenant string) *webhook.Counts {
		key := bucketKey{Start: startOf(t), Tenant: tenant}
		if key.Start.Before(q.Since) {
			key.Start = q.Since
		}
		if t.Before(q.Since) || !q.Until.IsZero() && !t.Before(q.Until) ||
			!q.Scope.Sees("shop", tenant) || q.Tenant != "" && q.Tenant != tenant {
			return &webhook.Counts{}
		}
		buckets[key] = cmp.Or(buckets[key], &webhook.Counts{})
		return buckets[key]
	}
	for _, e := range l.events {
		if q.EndpointID == "" && (!e.Internal || q.Scope.Tenant == "") {
			c, size := at(e.CreatedAt, e.Tenant), int64(len(e.Payload))
			if c.Events, c.Bytes = c.Events+1, c.Bytes+size; e.Internal {
				c.InternalEvents, c.InternalBytes = c.InternalEvents+1, c.InternalBytes+size
			}
		}
	}
	for _, d := range l.deliveries {
		if d.status == "" || q.EndpointID != "" && q.EndpointID != d.endpoint.ID {
			continue
		}
		c := at(d.createdAt, d.event.Tenant)
		if c.Deliveries++; q.EndpointID != "" && !d.copy {
			c.Events, c.Bytes = c.Events+1, c.Bytes+int64(len(d.event.Payload))
		}
		for _, a := range d.attempts {
			c := at(a.StartedAt, d.event.Tenant)
			c.Attempts++
			c.Latency.Observe(a.Duration.Milliseconds())
		}
		if d.status == webhook.Succeeded {
			at(d.endedAt, d.event.Tenant).Succeeded++
		}
		if d.status == webhook.Failed {
			at(d.endedAt, d.event.Tenant).Failed++
		}
	}
	var want []usage.Bucket
	for _, key := range slices.SortedFunc(maps.Keys(buckets), func(a, b bucketKey) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Tenant, b.Tenant)) }) {
		want = append(want, usage.Bucket{Counts: *buckets[key], Start: key.Start, Tenant: key.Tenant})
	}
	return want
}

func (l *usageModel) check() {
	Expect(l.Meter.RollUp(ctx)).To(Succeed())
	someTime := func() time.Time {
		return oneOf(l, l.events...).CreatedAt.Truncate(oneOf(l, time.Hour, time.Hour, 24*time.Hour))
	}
	queries := []usage.Query{{Scope: shop, Interval: usage.Hourly, Limit: 1000}}
	for range 6 {
		q := usage.Query{
			Scope: webhook.Scope{Namespace: "shop", Tenant: oneOf(l, "", "", "acme")}, Tenant: oneOf(l, "", "", "", "acme", "globex"),
			EndpointID: oneOf(l, "", "", oneOf(l, l.endpoints...).ID), Interval: oneOf(l, usage.Hourly, usage.Daily, usage.Monthly), Limit: oneOf(l, 2, 7, 1000),
		}
		q.Zone = oneOf(l, nil, time.FixedZone("west", -3*3600), time.FixedZone("east", 13*3600))
		if q.Since, q.Until = oneOf(l, time.Time{}, someTime()), oneOf(l, time.Time{}, someTime()); q.Until.IsZero() || q.Since.Before(q.Until) {
			queries = append(queries, q)
		}
	}
	for _, q := range queries {
		Expect(l.usage(q)).To(Equal(l.expect(q)), "%+v", q)
	}
}

var _ = backends.Describe("Usage after any run of operations", func(empty func() string) {
	It("is what a plain ledger has, whatever was removed and whoever rolled it up", func() {
		address := empty()
		l := &usageModel{replica: open(address), mortal: newDying(address), random: rand.New(rand.NewPCG(10, 11))}
		l.peers = [...]*store.Store{l.peerOn(l.mortal), l.peerOn(storetest.Open(address))}
		for i, tenant := range []string{"", "", "acme", "acme", "acme", "globex"} {
			ep := newEndpoint(fmt.Sprint(i))
			ep.Tenant, ep.Policy.AfterFailures = tenant, 0
			l.endpoints = append(l.endpoints, ep)
		}
		for range 10 {
			l.publishSome()
		}
		expand := func() { Expect(l.Expander.CatchUp(ctx)).To(Succeed()) }
		for range 300 {
			oneOf(l, l.publishSome, l.publishSome, l.answerSome, l.answerSome, l.answerSome, l.redeliverOne, l.redeliverOne, l.passTime, l.repeatOne,
				oneOf(l, l.toggleOne, l.eraseSome), oneOf(l, l.retainSome, expand), oneOf(l, l.rollUpAndDie, l.publishWhileRollingUp, l.check))()
		}
		l.check()
		Expect(l.count("usage_log")).To(BeZero())
		Expect(l.events).To(ContainElement(Satisfy(func(e *ledgerEvent) bool { return e.removed })))
		Expect(l.deliveries).To(ContainElement(Satisfy(func(d *ledgerDelivery) bool { return d.status == "" && d.copy })))
	})
})
