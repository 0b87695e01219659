package e2e_test

import (
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("An outage of an established endpoint", Label("delivery"), onBothDatabases, func() {
	type slowed struct {
		Active                     bool
		FailureCount               int
		SlowedSince, NextAttemptAt *time.Time
	}
	var crm *receiver
	var path string
	shown := func() slowed { return get[slowed](shop, path) }
	begin := func(spec ...string) {
		GinkgoHelper()
		crm = newReceiver(200)
		path = "/webhook-endpoints/" + shop.endpoint("crm", crm.URL, spec...)
		shop.publishMany("e", 20)
		shop.drain()
		crm.answer(503)
		shop.publishMany("e", 200)
	}

	It("is ridden out on default settings, with every event delivered", func() {
		begin()
		Eventually(shown).Should(And(HaveField("FailureCount", BeNumerically(">=", 12)), HaveField("SlowedSince", Not(BeNil()))))
		Expect(len(crm.got())).To(BeNumerically("<=", 20+82))
		crm.answer(200)
		Eventually(shown).Should(Equal(slowed{Active: true}))
		Expect(shop.call("POST", path+"/retry", "").Status).To(Equal(200))
		shop.drain()
		Expect(shop.deliveries("status=succeeded")).To(HaveLen(220))
	})

	It("is tried soon after each passing test, on whichever replica", func() {
		// This threshold makes the first gap 9 s long.
		begin("retry: {intervals: [10m]}", "autoDisable: {afterFailures: 14}")
		crm.handle(func(w http.ResponseWriter, a arrival) {
			if !strings.Contains(a.Body, "entrega.test") {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		Eventually(shown).Should(HaveField("SlowedSince", Not(BeNil())))
		for _, url := range urls {
			before := shown()
			Expect(request("POST", url+path+"/test", "", "Authorization", "Bearer "+shop.Key).Status).To(Equal(200))
			Expect(*shown().NextAttemptAt).NotTo(BeTemporally("==", *before.NextAttemptAt))
			Eventually(shown).Should(HaveField("FailureCount", BeNumerically(">", before.FailureCount)))
		}
	})

	It("disables it by the 50th failure when short retry intervals have passed", func() {
		begin("retry: {intervals: [10ms, 10ms]}")
		Eventually(shown).Should(Equal(slowed{FailureCount: 50}))
		shop.drain()
		Expect(len(crm.got())).To(BeNumerically("<=", 20+82))
	})

	It("disables it at once with slowDown: false", func() {
		begin("autoDisable: {slowDown: false}")
		Eventually(shown).Should(Equal(slowed{FailureCount: 50}))
	})
})
