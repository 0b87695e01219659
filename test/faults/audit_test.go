package faults_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const inactive = "Endpoint is inactive."

// findings collects what is wrong, so that a failure shows a count and a few examples.
type findings []string

func (f *findings) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func (f *findings) expectNone(what string) {
	GinkgoHelper()
	Expect((*f)[:min(len(*f), 5)]).To(BeEmpty(), "%s: %d", what, len(*f))
}

// audit ends the load, lets the work finish and checks everything that no fault may change. It
// returns the events' ids in the order of their commits.
func (t *trial) audit() []string {
	GinkgoHelper()
	t.load.halt()
	acknowledged := t.load.acknowledged()
	order := t.auditEvents(acknowledged)
	Expect(t.rest.surprised()).To(Succeed())
	Expect(len(acknowledged)).To(BeEquivalentTo(t.load.last.Load()), "every event should be acknowledged in the end")

	t.awaitNothingPending()
	deliveries := t.auditDeliveries(acknowledged)
	for _, r := range t.receivers {
		own := slices.DeleteFunc(slices.Clone(deliveries), func(d delivery) bool { return d.EndpointID != r.endpoint.Status.ID })
		t.auditRequests(r, own, acknowledged)
		t.auditCounter(r, own)
	}
	t.auditUsage(deliveries)

	Eventually(func() int { return len(t.feed.seen()) }).Should(BeNumerically(">=", len(order)), "the feed's reader should see every event")
	Expect(slices.Equal(t.feed.seen(), order)).To(BeTrue(), "the feed's reader should see each event once, in order")
	Expect(t.rest.surprised()).To(Succeed())
	for _, dispatcher := range t.Dispatchers {
		Expect(dispatcher.Running()).To(BeTrue(), "%s should be running", dispatcher.Name)
		Expect(dispatcher.WaitReady(t.ctx)).To(Succeed())
	}
	return order
}

func (t *trial) awaitNothingPending() {
	GinkgoHelper()
	Eventually(func() ([]delivery, error) {
		page, err := call[[]delivery](t.ctx, t.rest, get("/webhook-endpoints/deliveries?status=pending&limit=3"))
		return page.Data, err
	}).Should(BeEmpty(), "nothing should stay pending")
}

func (t *trial) auditEvents(acknowledged map[int]receipt) []string {
	GinkgoHelper()
	events, err := list[event](t.ctx, t.rest, feedPath)
	Expect(err).NotTo(HaveOccurred())
	var order []string
	stored := map[string]int{}
	for _, e := range events {
		order, stored[e.ID] = append(order, e.ID), e.Payload.Number
	}
	var lost findings
	for number, r := range acknowledged {
		if stored[r.ID] != number {
			lost.add("event %d, %s", number, r.ID)
		}
	}
	lost.expectNone("acknowledged events that were lost")
	Expect(t.rest.surprised()).To(Succeed())
	Expect(len(events)).To(BeEquivalentTo(len(acknowledged)), "a publish that is repeated with its key should store one event")
	return order
}

func (t *trial) auditDeliveries(acknowledged map[int]receipt) []delivery {
	GinkgoHelper()
	deliveries, err := list[delivery](t.ctx, t.rest, "/webhook-endpoints/deliveries?limit=1000")
	Expect(err).NotTo(HaveOccurred())
	eventOf := map[string]string{}
	for _, d := range deliveries {
		eventOf[d.ID] = d.EventID
	}
	var lost findings
	for _, r := range acknowledged {
		missing := slices.ContainsFunc(r.DeliveryIDs, func(id string) bool { return eventOf[id] != r.ID })
		if missing || len(r.DeliveryIDs) != len(t.receivers) {
			lost.add("%v", r)
		}
	}
	lost.expectNone("acknowledged events that lack a delivery")
	Expect(len(deliveries)).To(BeEquivalentTo(len(acknowledged)*len(t.receivers)+t.recovered), "no delivery should be doubled")
	return deliveries
}

// auditRequests compares the record of each delivery with what its receiver saw.
func (t *trial) auditRequests(r *receiver, deliveries []delivery, acknowledged map[int]receipt) {
	GinkgoHelper()
	var wrong findings
	arrived, unrecorded := map[attempt]arrival{}, 0
	for _, a := range r.arrivals() {
		arrived[a.attempt] = a
		if acknowledged[a.number].ID != a.eventID {
			wrong.add("%+v does not carry its event's payload", a)
		}
	}
	for _, d := range deliveries {
		var last arrival
		for ordinal := 1; ordinal <= d.Attempt; ordinal++ {
			if last.accepted {
				wrong.add("%+v was retried after a success", d)
			}
			if last = arrived[attempt{d.ID, ordinal}]; last.eventID != d.EventID {
				wrong.add("attempt %d of %+v never arrived", ordinal, d)
			}
			delete(arrived, attempt{d.ID, ordinal})
		}
		exhausted := d.Attempt == 1+len(r.endpoint.Spec.Retry.Intervals)
		cutOff := d.Error == inactive && r.endpoint.Spec.AutoDisable == nil
		if last.accepted != (d.Status == "succeeded") || d.Status == "failed" && !exhausted && !cutOff {
			wrong.add("%+v ended with %+v", d, last)
		}
		// A disable may come before a request that was in flight at a crash is repeated.
		if next := (attempt{d.ID, d.Attempt + 1}); cutOff && arrived[next].attempt == next {
			delete(arrived, next)
			unrecorded++
		}
	}
	for _, a := range arrived {
		wrong.add("%+v was never recorded", a)
	}
	wrong.expectNone("differences between the records of " + r.endpoint.Name + " and its requests")
	Expect(r.repeats()+unrecorded).To(BeNumerically("<=", t.interruptions*r.slots()),
		"only requests to %s that were in flight may be repeated", r.endpoint.Name)
}

// auditCounter relies on each receiver here either ending on a success or never having one.
func (t *trial) auditCounter(r *receiver, deliveries []delivery) {
	GinkgoHelper()
	failures := 0
	if !slices.ContainsFunc(deliveries, func(d delivery) bool { return d.Status == "succeeded" }) {
		for _, d := range deliveries {
			failures += d.Attempt
		}
	}
	Eventually(t.current).WithArguments(r).Should(HaveField("Status.FailureCount", int32(failures)), "the counter of %s", r.endpoint.Name)
}
