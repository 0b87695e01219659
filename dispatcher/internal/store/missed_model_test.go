package store_test

import (
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// oracleDelivery is what a spec knows of a delivery from its own actions.
type oracleDelivery struct {
	id       string
	status   webhook.Status
	attempts int
	endedAt  time.Time
	// A settled failure has been recovered or dismissed.
	cancelled, settled bool
}

type oracleEvent struct {
	id         string
	createdAt  time.Time
	deliveries []*oracleDelivery
}

func (e *oracleEvent) has(wanted func(*oracleDelivery) bool) bool {
	return slices.ContainsFunc(e.deliveries, wanted)
}

// missedSince reports whether the event is missed through a delivery that ended at a time or later.
func (e *oracleEvent) missedSince(ended time.Time) bool {
	last := slices.MaxFunc(e.deliveries, func(a, b *oracleDelivery) int { return a.endedAt.Compare(b.endedAt) })
	return !last.cancelled && !e.has(func(d *oracleDelivery) bool { return d.status != webhook.Failed }) &&
		e.has(func(d *oracleDelivery) bool { return !d.cancelled && !d.settled && !d.endedAt.Before(ended) })
}

func (e *oracleEvent) settle() {
	for _, d := range e.deliveries {
		d.settled = d.status == webhook.Failed
	}
}

// missedModel acts on one endpoint at random, and keeps its own account.
type missedModel struct {
	r      *replica
	crm    *webhook.Endpoint
	random *rand.Rand
	events []*oracleEvent
}

func (m *missedModel) active() bool { return m.crm.DisabledAt.IsZero() }

func (m *missedModel) pending() (pending []*oracleDelivery) {
	for _, e := range m.events {
		for _, d := range e.deliveries {
			if d.status == webhook.Pending {
				pending = append(pending, d)
			}
		}
	}
	return pending
}

func (m *missedModel) fail(d *oracleDelivery) { d.status, d.endedAt = webhook.Failed, m.r.clock.Now() }

func (m *missedModel) publish() {
	receipt := m.r.publish(event("messages", m.crm))
	d := &oracleDelivery{id: receipt.DeliveryIDs[0], status: webhook.Pending}
	if !m.active() {
		m.fail(d)
	}
	m.events = append(m.events, &oracleEvent{id: receipt.EventID, createdAt: receipt.CreatedAt, deliveries: []*oracleDelivery{d}})
}

// end cancels or attempts one pending delivery.
func (m *missedModel) end() {
	pending := m.pending()
	if len(pending) == 0 {
		return
	}
	d, status := pending[m.random.IntN(len(pending))], []int{0, 200, 500, 500, 500, 500}[m.random.IntN(6)]
	if status == 0 {
		Expect(m.r.Queue.Rescheduler().Cancel(ctx, shop, d.id)).To(Succeed())
		m.fail(d)
		d.cancelled = true
		return
	}
	d.attempts++
	Expect(m.r.Queue.Record(ctx, m.r.outcome(m.crm, d.id, d.attempts, status))).To(Succeed())
	if status == 200 {
		d.status = webhook.Succeeded
	} else if d.attempts == 2 {
		m.fail(d)
	}
}

func (m *missedModel) toggle() {
	if !m.active() {
		m.r.reactivate(m.crm)
		return
	}
	m.r.disable(m.crm)
	Expect(m.r.Queue.Sweep(ctx)).To(Equal(len(m.pending())))
	for _, d := range m.pending() {
		m.fail(d)
	}
}

func (m *missedModel) redeliver() {
	if e := m.events[m.random.IntN(len(m.events))]; m.active() {
		copied, err := m.r.Copier.Redeliver(ctx, shop, e.deliveries[0].id, m.crm.EndpointLifecycle)
		Expect(err).NotTo(HaveOccurred())
		e.deliveries = append(e.deliveries, &oracleDelivery{id: copied.ID, status: webhook.Pending})
		m.r.loadJobs(m.crm)
	}
}

func (m *missedModel) dismiss() {
	Expect(m.r.Copier.Dismiss(ctx, m.crm)).Error().NotTo(HaveOccurred())
	for _, e := range m.events {
		e.settle()
	}
}

func (m *missedModel) recoverSome() {
	since := m.r.clock.Now().Add(-time.Duration(m.random.IntN(20)) * time.Minute)
	recovery := queue.Recovery{Endpoint: m.crm, Period: store.Period{Since: since}, ByEnd: m.random.IntN(2) == 0, DryRun: !m.active(), Limit: 1000}
	var wanted []*oracleEvent
	waiting := 0
	for _, e := range m.events {
		if !recovery.ByEnd && e.createdAt.Before(since) {
			continue
		}
		if e.missedSince(since) {
			wanted = append(wanted, e)
		}
		for _, d := range e.deliveries {
			if d.status == webhook.Pending {
				waiting++
			}
		}
	}
	done := m.r.recovered(recovery)
	Expect(done).To(And(HaveField("Created", len(wanted)), HaveField("Waiting", waiting)))
	if recovery.DryRun || len(wanted) == 0 {
		Expect(done.ID).To(BeEmpty())
		return
	}
	Expect(m.r.Copier.RecoveryProgress(ctx, m.crm, done.ID)).To(Equal(queue.RecoveryProgress{Pending: len(wanted)}))
	for _, e := range wanted {
		copies := m.r.list(history.DeliveryQuery{EventID: e.id, Status: webhook.Pending})
		Expect(copies).To(HaveLen(1))
		e.settle()
		e.deliveries = append(e.deliveries, &oracleDelivery{id: copies[0].ID, status: webhook.Pending})
	}
}

func (m *missedModel) missed() (missed queue.Missed) {
	for _, e := range m.events {
		if !e.missedSince(time.Time{}) {
			continue
		}
		missed.Count, missed.Newest = missed.Count+1, e.createdAt
		if missed.Count == 1 {
			missed.Oldest = e.createdAt
		}
	}
	return missed
}

var _ = backends.Describe("Missed events, against a model", func(empty func() string) {
	DescribeTable("are counted and recovered as the model says", func(seed uint64) {
		m := &missedModel{r: open(empty()), crm: newEndpoint("crm"), random: rand.New(rand.NewPCG(seed, 0))}
		m.crm.Policy.AfterFailures = 0
		expand := func() { Expect(m.r.Expander.CatchUp(ctx)).To(Succeed()) }
		actions := slices.Concat(slices.Repeat([]func(){m.publish, m.end, m.end}, 6), slices.Repeat([]func(){m.toggle, m.redeliver, m.recoverSome}, 2), []func(){m.dismiss, expand})
		m.publish()
		for step := range 150 {
			m.r.clock.Step(time.Minute)
			actions[m.random.IntN(len(actions))]()
			want := m.missed()
			Expect(m.r.Copier.Missed(ctx, m.crm, 1000)).To(Equal(want), "step %d", step)
			if step%10 == 9 {
				all := queue.Recovery{Endpoint: m.crm, Period: store.Period{Since: want.Oldest}, DryRun: true, Limit: 1000}
				Expect(m.r.Copier.Recover(ctx, all)).To(HaveField("Created", want.Count), "step %d", step)
			}
		}
	}, Entry(nil, uint64(1)), Entry(nil, uint64(2)), Entry(nil, uint64(3)))
})
