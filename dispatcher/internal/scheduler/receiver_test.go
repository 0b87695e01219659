package scheduler

import (
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("A new lane's record of its receiver", func() {
	DescribeTable("comes from the store, or else from the last lane", func(last receiverHealth, failures int, failure string, want receiverHealth) {
		var a answered
		a.remember("crm", answering)
		a.remember("crm", last)
		state := webhook.EndpointState{EndpointLifecycle: webhook.EndpointLifecycle{ID: "crm"}, FailureCount: failures, LastFailure: webhook.Failure{Error: failure}}
		Expect(a.health(&state)).To(Equal(want))
	},
		Entry("it answered", answering, 0, "", answering),
		Entry("it has timed out on another replica since", answering, 1, "timeout: no connection within 20s", timingOut),
		Entry("it fails quickly", unproven, 3, "connection failed: connection refused", answering),
		Entry("its run of timeouts has ended", timingOut, 0, "timeout: no connection within 20s", unproven),
	)

	It("is kept for a bounded number of endpoints", func() {
		var a answered
		for i := range 2*remembered + 1 {
			a.remember(strconv.Itoa(i), answering)
		}
		Expect(a.health(&webhook.EndpointState{EndpointLifecycle: webhook.EndpointLifecycle{ID: "0"}})).To(Equal(unproven))
		Expect(a.health(&webhook.EndpointState{EndpointLifecycle: webhook.EndpointLifecycle{ID: strconv.Itoa(remembered)}})).To(Equal(answering))
	})
})
