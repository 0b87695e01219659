package store_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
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
	urls               []string
}

func pick[T any](m *model, from ...T) T { return from[m.random.IntN(len(from))] }

func (m *model) publishOne() {
	tenant := pick(m, m.endpoints...).Tenant
	to := slices.DeleteFunc(slices.Clone(m.endpoints), func(e *webhook.Endpoint) bool { return e.Tenant != tenant || m.random.IntN(4) == 0 })
	p := event(pick(m, "a", "a", "b"), to...)
	p.Tenant, p.Internal, p.Payload = tenant, len(to) == 0 && pick(m, true, false), []byte(pick(m, `"Jo\u00e3o"`, `"Ana"`))
	p.Tags = pick(m, nil, []string{"x"}, []string{"y", "x"}, []string{fmt.Sprint("order:", m.random.Int()), "y"})
	if key := fmt.Sprint(m.random.IntN(20)); !slices.ContainsFunc(m.events, func(e webhook.Event) bool { return e.Tenant == tenant && e.IdempotencyKey == key }) {
		p.IdempotencyKey = key
	}
	for i := range p.Targets {
		p.Targets[i].Error = pick(m, "", "", "", "", "bad filter")
	}
	receipt := m.publish(p)
	m.events = append(m.events, webhook.Event{
		ID: receipt.EventID, Field: p.Field, Tenant: tenant, Payload: p.Payload, IdempotencyKey: p.IdempotencyKey, Tags: p.Tags, Internal: p.Internal,
	})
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
		tickets, err := m.Queue.Waiting(ctx, ep.ID, queue.InOrder, after, 7)
		Expect(err).NotTo(HaveOccurred())
		if len(tickets) == 0 {
			return jobs
		}
		var positions []int64
		for _, ticket := range tickets {
			positions, after = append(positions, ticket.Position), ticket.Position
		}
		more, err := m.Queue.Jobs(ctx, positions)
		Expect(more, err).To(HaveLen(len(positions)))
		slices.SortFunc(more, func(a, b webhook.Job) int { return cmp.Compare(a.Position, b.Position) })
		jobs = append(jobs, more...)
	}
}

// answerSome checks what an endpoint has waiting, and makes an attempt at some of it.
func (m *model) answerSome() {
	ep := pick(m, m.endpoints...)
	want := slices.DeleteFunc(slices.Clone(m.deliveries), func(d *modelDelivery) bool { return d.endpoint != ep || d.status != webhook.Pending })
	ep.URL = pick(m, "https://a.example.com", "https://b.example.com")
	jobs := m.waiting(ep)
	Expect(jobs).To(HaveLen(len(want)))
	Expect(m.Endpoints.EndpointBacklog(ctx, ep.ID)).To(HaveField("Count", BeEquivalentTo(len(want))))
	for i, d := range want {
		Expect(jobs[i]).To(And(HaveField("DeliveryID", d.id), HaveField("Attempt", d.attempts+1)))
		status := pick(m, 0, 0, 0, 200, 500, 500)
		if status == 0 {
			continue
		}
		d.attempts, d.urls = d.attempts+1, append(d.urls, ep.URL)
		o := m.outcome(ep, d.id, d.attempts, status)
		o.Job = jobs[i]
		if Expect(m.Queue.Record(ctx, o)).To(Succeed()); status == 200 {
			d.status = webhook.Succeeded
		} else if o.RetryAt.IsZero() {
			d.status = webhook.Failed
		}
	}
}

func (m *model) redeliverOne() {
	d := *pick(m, m.deliveries...)
	copied, err := m.Copier.Redeliver(ctx, shop, d.id, d.endpoint.EndpointLifecycle)
	Expect(err).NotTo(HaveOccurred())
	d.id, d.status, d.attempts, d.urls = copied.ID, webhook.Pending, 0, nil
	m.deliveries = append(m.deliveries, &d)
}

func (m *model) eraseOne() {
	id := pick(m, m.events...).ID
	Expect(m.EraseEvent(ctx, "shop", id)).To(Succeed())
	m.events = slices.DeleteFunc(m.events, func(e webhook.Event) bool { return e.ID == id })
	m.deliveries = slices.DeleteFunc(m.deliveries, func(d *modelDelivery) bool { return d.eventID == id })
}

func matches(filter, value string) bool { return filter == "" || filter == value }

func (m *model) checkLists() {
	q := history.DeliveryQuery{
		Status: pick(m, "", webhook.Pending, webhook.Succeeded, webhook.Failed), Field: pick(m, "", "", "b"), Tenant: pick(m, "", "", "acme"),
		EndpointID: pick(m, "", pick(m, m.endpoints...).ID), Limit: pick(m, 3, 20),
	}
	deliveries := []string{}
	for _, d := range slices.Backward(m.deliveries) {
		if matches(string(q.Status), string(d.status)) && matches(q.Field, d.field) && matches(q.Tenant, d.endpoint.Tenant) && matches(q.EndpointID, d.endpoint.ID) {
			deliveries = append(deliveries, d.id)
		}
	}
	Expect(ids(m.list(q))).To(Equal(deliveries), "%+v", q)
	d := pick(m, m.deliveries...)
	Expect(m.urls(d.id)).To(Equal(d.urls))
	m.checkEvents()
	m.checkEvents()
}

// checkEvents takes up to three filters from one event, so that most queries find something.
func (m *model) checkEvents() {
	like, q := pick(m, m.events...), history.EventQuery{Scope: shop, Limit: pick(m, 3, 20), Ascending: pick(m, true, false)}
	for range m.random.IntN(4) {
		pick(m,
			func() { q.Field = like.Field },
			func() { q.Tenant = like.Tenant },
			func() { q.Scope.Tenant = like.Tenant },
			func() { q.IdempotencyKey = like.IdempotencyKey },
			func() { q.Tag = pick(m, append([]string{"x"}, like.Tags...)...) },
			func() { q.EndpointID = pick(m, m.endpoints...).ID },
			func() { q.Text = "joão" },
		)()
	}
	want := []string{}
	for _, e := range m.events {
		delivered := slices.ContainsFunc(m.deliveries, func(d *modelDelivery) bool { return d.eventID == e.ID && d.endpoint.ID == q.EndpointID })
		if matches(q.Field, e.Field) && matches(q.Tenant, e.Tenant) && matches(q.IdempotencyKey, e.IdempotencyKey) &&
			(q.Scope.Tenant == "" || q.Scope.Tenant == e.Tenant && !e.Internal) && (q.Tag == "" || slices.Contains(e.Tags, q.Tag)) &&
			(q.EndpointID == "" || delivered) && (q.Text == "" || string(e.Payload) != `"Ana"`) {
			want = append(want, e.ID)
		}
	}
	Expect(m.find(q)).To(Equal(want), "%+v", q)
}

var _ = backends.Describe("Any run of operations", func(empty func() string) {
	It("leaves lists and queues as a plain model has them, wherever the marks stand", func() {
		m := &model{replica: open(empty()), random: rand.New(rand.NewPCG(1, 2))}
		for i, tenant := range []string{"", "", "acme", "acme", "acme", "globex"} {
			ep := newEndpoint(fmt.Sprint(i))
			ep.Tenant, ep.Policy.AfterFailures = tenant, 0
			m.endpoints = append(m.endpoints, ep)
		}
		expand := func() { Expect(m.Expander.CatchUp(ctx)).To(Succeed()) }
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
