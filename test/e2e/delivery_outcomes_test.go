package e2e_test

import (
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

type (
	recoveryReply struct {
		ID               string
		Since            *time.Time
		Created, Waiting int
	}
	recoveryProgress struct{ Created, Pending, Succeeded, Failed int }
	missedEvents     struct {
		Count          int
		HasMore        bool
		Oldest, Newest string
	}
)

var _ = Describe("The truth about an outage", Label("delivery"), onBothDatabases, func() {
	const sixHours = "retry: {intervals: [6h]}"
	var crm *receiver
	var id, path string
	declare := func(status int, spec ...string) {
		crm = newReceiver(status)
		id = shop.endpoint("crm", crm.URL, spec...)
		path = "/webhook-endpoints/" + id
	}
	resend := func(members string) recoveryReply {
		GinkgoHelper()
		return open[recoveryReply](shop.call("POST", path+"/recover", "{"+members+"}"), 200).Data
	}
	missed := func() missedEvents { return get[missedEvents](shop, path+"/missed") }
	progress := func(r recoveryReply) recoveryProgress { return get[recoveryProgress](shop, path+"/recoveries/"+r.ID) }
	awaitAttempt := func(e event) {
		GinkgoHelper()
		Eventually(shop.delivery).WithArguments(e.DeliveryIDs[0]).Should(HaveField("Attempt", 1))
	}

	It("counts and resends all 99 when events 11 to 110 fail, but for 41, until the disable", func() {
		declare(200, "maxConcurrency: 1", sixHours)
		crm.handle(func(w http.ResponseWriter, a arrival) {
			if !slices.Contains(numbers(10), a.Body) && a.Body != "40" {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		payloads := numbers(110)
		for i, payload := range payloads {
			// The receiver's one success lies between events of different times.
			if e := shop.publish("e", payload); i >= 39 && i <= 41 || i == 90 {
				awaitAttempt(e)
			}
		}
		shop.drain()
		Expect(get[endpoint](shop, path)).To(And(HaveField("Active", false), HaveField("FailureCount", 50)))
		Expect(resend(`"dryRun":true`).Created).To(Equal(99))
		Expect(missed().Count).To(Equal(99))

		crm.answer(200)
		sent := len(crm.got())
		shop.amend(described{ID: id}, `{"active":true}`)
		done := resend("")
		Eventually(progress).WithArguments(done).Should(Equal(recoveryProgress{Created: 99, Succeeded: 99}))
		Expect(crm.bodies()[sent:]).To(Equal(slices.Concat(payloads[10:40], payloads[41:])))
		Expect(missed()).To(BeZero())
	})

	It("shows an earlier outage that was never resent, until it is resent or dismissed", func() {
		declare(500, noRetries)
		earlier := shop.deliver("e", "1")
		crm.answer(200)
		shop.deliver("e", "2")
		crm.answer(500)
		shop.deliver("e", "3")
		Expect(missed().Count).To(Equal(2))
		crm.answer(200)
		Expect(resend("")).To(And(HaveField("Created", 1), HaveField("Since", Not(BeNil()))))
		shop.drain()
		Expect(missed().Count).To(Equal(1))
		Expect(resend(`"since":"` + missed().Oldest + `"`).Created).To(Equal(1))
		shop.drain()
		Expect(missed()).To(BeZero())
		copied := shop.deliveries("status=succeeded&eventId=" + earlier.EventID)[0]
		Expect(get[[]struct{ ResolvedBy string }](shop, deliveriesPath+"?status=failed&eventId="+earlier.EventID)).To(ConsistOf(HaveField("ResolvedBy", copied.ID)))

		crm.answer(500)
		shop.deliver("e", "4")
		Expect(shop.call("DELETE", path+"/missed", "").Status).To(Equal(204))
		Expect(missed()).To(BeZero())
		Expect(resend(`"dryRun":true`).Created).To(BeZero())
		Expect(resend(`"dryRun":true,"includeMissed":true`).Created).To(Equal(1))
		Expect(shop.actions(described{ID: id})).To(ContainElement("endpoint.dismissed"))
	})

	It("says that every copy of a resend has failed", func() {
		declare(500, noRetries)
		shop.publishMany("e", 5)
		shop.drain()
		Eventually(progress).WithArguments(resend("")).Should(Equal(recoveryProgress{Created: 5, Failed: 5}))
		Expect(missed().Count).To(Equal(5))
		Expect(shop.call("GET", path+"/recoveries/whr_1", "")).To(beRefusal(404, "recovery"))
	})

	It("says that 60 wait for a retry, cancels one, and sends the others now", func() {
		declare(500, sixHours, "autoDisable: {afterFailures: 0}")
		events := shop.publishMany("e", 60)
		for _, e := range events {
			awaitAttempt(e)
		}
		Expect(resend("")).To(Equal(recoveryReply{Waiting: 60}))
		Expect(resend(`"since":"2020-01-01"`)).To(And(HaveField("Created", 0), HaveField("Waiting", 60)))

		crm.answer(200)
		cancelled, single := deliveriesPath+"/"+events[0].DeliveryIDs[0], deliveriesPath+"/"+events[1].DeliveryIDs[0]
		Expect(open[delivery](shop.call("POST", cancelled+"/cancel", ""), 200).Data).To(And(HaveField("Status", "failed"), HaveField("Error", "Delivery was cancelled.")))
		Expect(shop.call("POST", single+"/retry", "").Status).To(Equal(200))
		Expect(shop.finished(events[1].DeliveryIDs[0])).To(And(HaveField("Status", "succeeded"), HaveField("Attempt", 2)))
		for _, ended := range []string{cancelled + "/retry", cancelled + "/cancel", single + "/retry", single + "/cancel"} {
			Expect(shop.call("POST", ended, "")).To(beRefusal(409, "not pending"))
		}
		Expect(shop.call("POST", path+"/retry", "").Body).To(MatchJSON(`{"data":{"retried":58}}`))
		shop.drain()
		Expect(crm.bodies()[60:]).To(ConsistOf(numbers(60)[1:]))
		Expect(missed()).To(BeZero())
		Expect(resend("")).To(BeZero())
		Expect(shop.actions(described{ID: id})).To(ContainElements("delivery.cancelled", "delivery.retried", "endpoint.retried"))
		Eventually(shop.call).WithArguments("POST", path+"/retry", "").WithPolling(time.Millisecond).Should(beRefusal(429, "limited to 10"))
	})

	It("limits a tenant's replays, and not its other recoveries", func() {
		declare(200, "tenant: acme")
		acme := shop.token("acme", "").bearer()
		Eventually(acme.call).WithArguments("POST", path+"/recover", `{"since":"2020-01-01","includeSucceeded":true}`).
			WithPolling(time.Millisecond).Should(beRefusal(429, "replaying"))
		Expect(acme.call("POST", path+"/recover", `{"since":"2020-01-01"}`).Status).To(Equal(200))
	})

	It("replays a period", func() {
		declare(200)
		shop.publishMany("e", 3)
		shop.drain()
		Expect(shop.call("POST", path+"/recover", `{"includeSucceeded":true}`)).To(beRefusal(422, "since"))
		Eventually(progress).WithArguments(resend(`"since":"2020-01-01","includeSucceeded":true`)).Should(Equal(recoveryProgress{Created: 3, Succeeded: 3}))
		Expect(crm.bodies()[3:]).To(ConsistOf(numbers(3)))
	})
})
