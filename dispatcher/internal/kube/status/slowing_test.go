package status

import (
	"fmt"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = ginkgo.Describe("The report of slowing down", func() {
	var (
		activated = time.Date(2026, 7, 1, 9, 0, 0, 0, time.UTC)
		failedAt  = activated.Add(time.Hour)
	)
	healthy := func(name string) (*watch.Endpoint, *webhook.EndpointState) {
		e := &watch.Endpoint{Whole: &entregav1.WebhookEndpoint{Status: entregav1.WebhookEndpointStatus{Active: true}}}
		e.ID, e.Activation, e.Policy = name, activated, endpoint.Defaults{}.Policy(&e.Whole.Spec)
		state := &webhook.EndpointState{EndpointLifecycle: e.EndpointLifecycle}
		state.Successes = webhook.EstablishedAfter
		return e, state
	}
	slowed := func(name string) (*watch.Endpoint, *webhook.EndpointState) {
		e, state := healthy(name)
		state.FailureCount, state.LastFailure.At = 12, failedAt
		state.SlowedSince, state.NextAttemptAt, state.Probed = failedAt.Add(-time.Minute), failedAt.Add(90500*time.Millisecond), webhook.SettingsOf(&e.Endpoint)
		return e, state
	}
	// write applies a report, and checks that no second one follows.
	write := func(e *watch.Endpoint, state *webhook.EndpointState) entregav1.WebhookEndpointStatus {
		ginkgo.GinkgoHelper()
		status, differs := reported(e, state)
		Expect(differs).To(BeTrue())
		e.Whole.Status = *status
		_, differs = reported(e, state)
		Expect(differs).To(BeFalse())
		return *status
	}

	ginkgo.It("writes nothing for healthy traffic", func() {
		_, differs := reported(healthy("crm"))
		Expect(differs).To(BeFalse())
	})

	ginkgo.It("gives the end of the gap, which a new URL brings forward", func() {
		e, state := slowed("crm")
		Expect(write(e, state)).To(And(HaveField("SlowedSince.Time", failedAt.Add(-time.Minute)), HaveField("NextAttemptAt.Time", failedAt.Add(90*time.Second))))
		e.URL = "https://mended.example.com"
		Expect(write(e, state).NextAttemptAt.Time).To(Equal(failedAt))
	})

	ginkgo.DescribeTable("ends before the store follows", func(change func(*watch.Endpoint)) {
		e, state := slowed("crm")
		write(e, state)
		change(e)
		Expect(write(e, state)).To(And(HaveField("SlowedSince", BeNil()), HaveField("NextAttemptAt", BeNil())))
	},
		ginkgo.Entry("when slowDown is turned off", func(e *watch.Endpoint) { e.Policy.SlowDown = false }),
		ginkgo.Entry("when the endpoint is disabled by hand", func(e *watch.Endpoint) { e.DisabledAt = failedAt }),
	)

	ginkgo.It("queues each of 2,000 slowed endpoints once however often it is tried, and none ahead of a disable", func() {
		cached := endpointsByID{}
		r := NewReporter(cached, nil, nil)
		for i := range 2000 {
			e, state := slowed(fmt.Sprint(i))
			cached[e.ID] = e
			for range 5 {
				state.FailureCount, state.NextAttemptAt = state.FailureCount+1, state.NextAttemptAt.Add(time.Second)
				r.Consider(state)
			}
		}
		_, dead := healthy("7")
		dead.FailureCount, dead.DisabledAt = 50, failedAt
		r.Consider(dead)
		Expect([]int{r.counters.Len(), r.disables.Len()}).To(Equal([]int{2000, 1}))
	})
})
