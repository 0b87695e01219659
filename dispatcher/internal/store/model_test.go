package store_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// model is what a store should hold, oldest first.
type model struct {
	*replica

	random     *rand.Rand
	endpoints  []*webhook.Endpoint
	events     []webhook.Event
	deliveries []*modelDelivery
}

type modelDelivery struct {
	id, eventID, field string
	endpoint           *webhook.Endpoint
	status             webhook.Status
	attempts           int
}

func pick[T any](m *model, from ...T) T { return from[m.random.IntN(len(from))] }

func (m *model) publishOne() {
	tenant := pick(m, m.endpoints...).Tenant
	to := slices.DeleteFunc(slices.Clone(m.endpoints), func(e *webhook.Endpoint) bool { return e.Tenant != tenant || m.random.IntN(4) == 0 })
	p := event(pick(m, "a", "a", "b"), to...)
	p.Tenant = tenant
	for i := range p.Targets {
		p.Targets[i].Error = pick(m, "", "", "", "", "bad filter")
	}
	receipt := m.publish(p)
	m.events = append(m.events, webhook.Event{ID: receipt.EventID, Field: p.Field, Tenant: tenant})
	for i, id := range receipt.DeliveryIDs {
		d := &modelDelivery{id: id, eventID: receipt.EventID, field: p.Field, endpoint: to[i], status: webhook.Pending}
		if m.deliveries = append(m.deliveries, d); p.Targets[i].Error != "" {
			d.status = webhook.Failed
		}
	}
}

// waiting returns an endpoint's jobs as a lane would read them, a few at a time.
func (m *model) waiting(ep *webhook.Endpoint) []webhook.Job {
	var jobs []webhook.Job
	for after := int64(0); ; {
		tickets, err := m.Waiting(ctx, ep.ID, store.InOrder, after, 7)
		Expect(err).NotTo(HaveOccurred())
		if len(tickets) == 0 {
			return jobs
		}
		var positions []int64
		for _, ticket := range tickets {
			positions, after = append(positions, ticket.Position), ticket.Position
		}
		more, err := m.Jobs(ctx, positions)
		Expect(more, err).To(HaveLen(len(positions)))
		slices.SortFunc(more, func(a, b webhook.Job) int { return cmp.Compare(a.Position, b.Position) })
		jobs = append(jobs, more...)
	}
}

// answerSome checks what an endpoint has waiting, and makes an attempt at some of it.
func (m *model) answerSome() {
	ep := pick(m, m.endpoints...)
	want := slices.DeleteFunc(slices.Clone(m.deliveries), func(d *modelDelivery) bool { return d.endpoint != ep || d.status != webhook.Pending })
	jobs := m.waiting(ep)
	Expect(jobs).To(HaveLen(len(want)))
	Expect(m.EndpointBacklog(ctx, ep.ID)).To(HaveField("Count", BeEquivalentTo(len(want))))
	for i, d := range want {
		Expect(jobs[i]).To(And(HaveField("DeliveryID", d.id), HaveField("Attempt", d.attempts+1)))
		status := pick(m, 0, 0, 0, 200, 500, 500)
		if status == 0 {
			continue
		}
		d.attempts++
		o := m.outcome(ep, d.id, d.attempts, status)
		o.Job = jobs[i]
		if Expect(m.Record(ctx, o)).To(Succeed()); status == 200 {
			d.status = webhook.Succeeded
		} else if o.RetryAt.IsZero() {
			d.status = webhook.Failed
		}
	}
}

func (m *model) redeliverOne() {
	d := *pick(m, m.deliveries...)
	copied, err := m.Redeliver(ctx, shop, d.id, d.endpoint.View)
	Expect(err).NotTo(HaveOccurred())
	d.id, d.status, d.attempts = copied.ID, webhook.Pending, 0
	m.deliveries = append(m.deliveries, &d)
}

func (m *model) eraseOne() {
	id := pick(m, m.events...).ID
	Expect(m.EraseEvent(ctx, "shop", id)).To(Succeed())
	m.events = slices.DeleteFunc(m.events, func(e webhook.Event) bool { return e.ID == id })
	m.deliveries = slices.DeleteFunc(m.deliveries, func(d *modelDelivery) bool { return d.eventID == id })
}

func (m *model) checkLists() {
	q := store.DeliveryQuery{
		Status: pick(m, "", webhook.Pending, webhook.Succeeded, webhook.Failed), Field: pick(m, "", "", "b"), Tenant: pick(m, "", "", "acme"),
		EndpointID: pick(m, "", pick(m, m.endpoints...).ID), Limit: pick(m, 3, 20),
	}
	matches := func(filter, value string) bool { return filter == "" || filter == value }
	deliveries := []string{}
	for _, d := range slices.Backward(m.deliveries) {
		if matches(string(q.Status), string(d.status)) && matches(q.Field, d.field) && matches(q.Tenant, d.endpoint.Tenant) && matches(q.EndpointID, d.endpoint.ID) {
			deliveries = append(deliveries, d.id)
		}
	}
	Expect(ids(m.list(q))).To(Equal(deliveries), "%+v", q)

	var want, got []string
	for _, e := range m.events {
		if matches(q.Field, e.Field) && matches(q.Tenant, e.Tenant) {
			want = append(want, e.ID)
		}
	}
	events := store.EventQuery{Scope: shop, Field: q.Field, Tenant: q.Tenant, Limit: q.Limit, Ascending: pick(m, true, false)}
	for more := true; more; {
		page, err := m.Events(ctx, events)
		Expect(err).NotTo(HaveOccurred())
		for _, e := range page.Items {
			got = append(got, e.ID)
		}
		events.Cursor, more = page.NextCursor, page.HasMore
	}
	if !events.Ascending {
		slices.Reverse(got)
	}
	Expect(got).To(Equal(want), "%+v", events)
}

var _ = backends.Describe("Any run of operations", func(empty func() string) {
	It("leaves lists and queues as a plain model has them, wherever the marks stand", func() {
		m := &model{replica: open(empty()), random: rand.New(rand.NewPCG(1, 2))}
		for i, tenant := range []string{"", "", "acme", "acme", "acme", "globex"} {
			ep := endpoint(fmt.Sprint(i))
			ep.Tenant, ep.Policy.AfterFailures = tenant, 0
			m.endpoints = append(m.endpoints, ep)
		}
		expand := func() { Expect(m.CatchUp(ctx)).To(Succeed()) }
		index := func() { Expect(m.IndexAll(ctx, "shop")).To(Succeed()) }
		for range 10 {
			m.publishOne()
		}
		for range 300 {
			pick(m, m.publishOne, m.publishOne, m.publishOne, m.publishOne, m.answerSome, m.answerSome, m.redeliverOne, m.eraseOne,
				m.checkLists, m.checkLists, m.checkLists, pick(m, expand, index))()
			m.clock.Step(time.Duration(m.random.IntN(2)) * time.Millisecond)
		}
	})
})
