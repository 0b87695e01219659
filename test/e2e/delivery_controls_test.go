package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Delivery controls", Label("delivery"), onBothDatabases, func() {
	var crm *receiver
	BeforeEach(func() { crm = newReceiver(200) })

	It("holds deliveries while paused, and fails them if it is disabled meanwhile", func() {
		id := shop.endpoint("crm", crm.URL, "paused: true")
		doomed := shop.publish("e", `"doomed"`).DeliveryIDs[0]
		Expect(shop.call("PATCH", "/webhook-endpoints/"+id, `{"active":false}`).Status).To(Equal(200))
		Expect(shop.call("PATCH", "/webhook-endpoints/"+id, `{"active":true}`).Status).To(Equal(200))
		Expect(shop.finished(doomed).Error).To(Equal("Endpoint is inactive."))
		held := shop.publish("e", `"held"`).DeliveryIDs[0]
		Consistently(crm.got).Should(BeEmpty())
		shop.patch("crm", "paused: false")
		Expect(shop.finished(held).Attempt).To(Equal(1))
		Expect(crm.bodies()).To(Equal([]string{`"held"`}))
	})

	It("keeps commit order through retries, redelivery and recovery", func() {
		id := shop.endpoint("crm", crm.URL, "ordered: true", "retry: {intervals: [50ms]}")
		crm.handle(func(w http.ResponseWriter, a arrival) {
			if a.Body == "1" && a.Header.Get("X-Joinotify-Attempt") == "1" || a.Body == "2" || a.Body == "3" {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		events := shop.publishMany("e", 5)
		shop.drain()
		Expect(strings.Join(crm.bodies(), "")).To(Equal("01122334"))

		release := crm.hold(200)
		shop.publish("e", "5")
		shop.redeliver(events[0].DeliveryIDs[0])
		Expect(shop.recover(id, `"since":"2020-01-01"`).Created).To(Equal(2))
		shop.publish("e", "6")
		release()
		shop.drain()
		Expect(strings.Join(crm.bodies()[8:], "")).To(Equal("50236"))
	})

	It("starts attempts no faster than the rate limit, and uses none to wait", func() {
		shop.endpoint("crm", crm.URL, "rateLimit: {perSecond: 40}")
		began := time.Now()
		shop.publishMany("e", 21)
		shop.drain()
		for i, a := range crm.got() {
			Expect(a.At.Sub(began)).To(BeNumerically(">=", time.Duration(i)*25*time.Millisecond-time.Millisecond))
		}
		Expect(shop.deliveries("")).To(And(HaveLen(21), HaveEach(HaveField("Attempt", 1))))
	})

	It("filters with CEL, and fails a delivery whose filter cannot be evaluated or costs too much", func() {
		shop.endpoint("crm", crm.URL, `filter: 'payload.amount > 100 && field == "e" && tenant == ""'`)
		Expect(shop.publish("e", `{"amount":100}`).DeliveryIDs).To(BeEmpty())
		Expect(shop.deliver("e", `{"amount":100.5}`).Status).To(Equal("succeeded"))
		Expect(shop.deliver("e", `{}`)).To(And(HaveField("Status", "failed"), HaveField("Attempt", 0), HaveField("Error", ContainSubstring("amount"))))

		shop.patch("crm", "filter: payload.all(a, payload.all(b, payload.all(c, a + b + c >= 0)))")
		large := "[" + strings.Join(numbers(1000), ",") + "]"
		for range 3 {
			Expect(shop.deliver("e", large).Error).To(ContainSubstring("cost"))
		}
		Expect(shop.deliver("e", "[1]").Status).To(Equal("succeeded"))
	})

	It("keeps events while the filter does not compile, and judges them once it does", func() {
		shop.endpoint("crm", crm.URL, "filter: payload >")
		Expect(shop.status("crm")).To(haveCondition("Ready", "False", "filter"))
		shop.publishMany("e", 4)
		Consistently(crm.got).Should(BeEmpty())
		shop.patch("crm", "filter: payload > 1")
		shop.drain()
		Expect(crm.bodies()).To(ConsistOf("2", "3"))
		Expect(shop.deliveries("")).To(HaveLen(2))
	})

	It("spreads gaps within the jitter", func() {
		crm.answer(500)
		shop.endpoint("crm", crm.URL, "retry: {intervals: [1h], jitterPercent: 20}")
		var gaps []time.Duration
		for _, e := range shop.publishMany("e", 20) {
			gaps = append(gaps, firstGap(e.DeliveryIDs[0]))
		}
		Expect(gaps).To(HaveEach(BeNumerically("~", time.Hour, 12*time.Minute+time.Second)))
		Expect(slices.Max(gaps) - slices.Min(gaps)).To(BeNumerically(">", time.Minute))
	})

	It("lets Retry-After lengthen a gap, up to the longest interval", func() {
		crm.handle(func(w http.ResponseWriter, a arrival) {
			w.Header().Set("Retry-After", a.Body)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		shop.endpoint("crm", crm.URL, "retry: {intervals: [5m, 1h], honorRetryAfter: true}")
		for seconds, want := range map[string]time.Duration{"1": 5 * time.Minute, "600": 10 * time.Minute, "86400": time.Hour} {
			Expect(firstGap(shop.publish("e", seconds).DeliveryIDs[0])).To(BeNumerically("~", want, 3*time.Millisecond))
		}
	})

	It("disables only once the failures have lasted minDuration", func() {
		crm.answer(500)
		path := "/webhook-endpoints/" + shop.endpoint("crm", crm.URL, noRetries, "autoDisable: {afterFailures: 2, minDuration: 1h}")
		shop.publishMany("e", 5)
		shop.drain()
		Expect(get[endpoint](shop, path)).To(And(HaveField("Active", true), HaveField("FailureCount", 5)))
		shop.patch("crm", "autoDisable: {minDuration: 10ms}")
		time.Sleep(10 * time.Millisecond)
		shop.deliver("e", "1")
		Expect(get[endpoint](shop, path).Active).To(BeFalse())
	})

	It("disables at once on a 410 with onGone", func() {
		crm.answer(410)
		shop.endpoint("crm", crm.URL, "autoDisable: {onGone: true}")
		Expect(shop.deliver("e", "1").Attempt).To(Equal(1))
		Eventually(shop.status).WithArguments("crm").Should(HaveField("DisabledReason", BeEquivalentTo("Gone")))
	})

	It("names a broken filter in a test and in the delivery that waits", func() {
		id := shop.endpoint("crm", crm.URL, "filter: amount > 1")
		waiting := shop.publish("e", "2").DeliveryIDs[0]
		cause := And(ContainSubstring("filter does not compile"), ContainSubstring("amount"))
		Expect(shop.delivery(waiting)).To(And(HaveField("Status", "pending"), HaveField("Error", cause)))
		Expect(shop.deliveries("")).To(ConsistOf(HaveField("Error", cause)))
		Expect(shop.call("POST", "/webhook-endpoints/"+id+"/test", "")).To(And(beRefusal(409), HaveField("Body", cause)))
		shop.patch("crm", "filter: payload > 1")
		Expect(shop.finished(waiting)).To(And(HaveField("Status", "succeeded"), HaveField("Error", "")))
	})
})
