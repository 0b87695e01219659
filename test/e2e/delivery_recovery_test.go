package e2e_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

type recovered struct {
	Created int
	HasMore bool
}

func (a *account) recover(id, members string) recovered {
	GinkgoHelper()
	return open[recovered](a.call("POST", "/webhook-endpoints/"+id+"/recover", "{"+members+"}"), 200).Data
}

var _ = Describe("Getting over an outage", Label("delivery"), onBothDatabases, func() {
	const sinceEver = `"since":"2020-01-01"`

	It("tests, reactivates, previews, and recovers every missed event once, oldest first", func() {
		crm := newReceiver(200)
		id := shop.endpoint("crm", crm.URL, noRetries, "maxConcurrency: 1", "autoDisable: {afterFailures: 3}")
		path := "/webhook-endpoints/" + id
		shop.deliver("e", `"received"`)
		crm.answer(500)
		shop.publishMany("e", 20)
		shop.drain()
		Expect(shop.call("POST", path+"/recover", "{"+sinceEver+"}")).To(beRefusal(409, "inactive"))

		Expect(open[delivery](shop.call("POST", path+"/test", ""), 200).Data).To(And(HaveField("Status", "failed"), HaveField("ResponseStatus", 500)))
		crm.answer(204)
		Expect(open[delivery](shop.call("POST", path+"/test", ""), 200).Data.Status).To(Equal("succeeded"))
		Expect(crm.last()).To(haveHeader("X-Joinotify-Event", "entrega.test"))
		Expect(crm.last().verify(shop.signingSecret("crm"))).To(Succeed())
		Expect(get[endpoint](shop, path)).To(And(HaveField("Active", false), HaveField("FailureCount", 3)))

		Expect(shop.call("PATCH", path, `{"active":true}`).Status).To(Equal(200))
		Expect(shop.recover(id, sinceEver+`,"until":"2021-01-01"`).Created).To(BeZero())
		Expect(shop.recover(id, sinceEver+`,"dryRun":true`)).To(Equal(recovered{Created: 20}))
		sent := len(crm.got())
		var created atomic.Int64
		var racers sync.WaitGroup
		for range 3 {
			racers.Go(func() { defer GinkgoRecover(); created.Add(int64(shop.recover(id, sinceEver).Created)) })
		}
		racers.Wait()
		shop.drain()
		Expect(created.Load()).To(BeEquivalentTo(20))
		Expect(crm.bodies()[sent:]).To(Equal(numbers(20)))
	})

	It("covers the latest outage without since, and counts it while the endpoint is inactive", func() {
		crm := newReceiver(500)
		id := shop.endpoint("crm", crm.URL, noRetries, "maxConcurrency: 1", "autoDisable: {afterFailures: 2}")
		Expect(shop.recover(id, "").Created).To(BeZero())
		shop.deliver("e", `"an earlier outage"`)
		crm.answer(200)
		shop.deliver("e", `"received"`)
		crm.answer(500)
		for _, payload := range numbers(4) {
			shop.deliver("e", payload)
		}
		Expect(shop.recover(id, `"dryRun":true`).Created).To(Equal(4))
		Expect(shop.call("POST", "/webhook-endpoints/"+id+"/recover", "")).To(beRefusal(409, "inactive"))

		crm.answer(200)
		shop.amend(described{ID: id}, `{"active":true}`)
		shop.deliver("e", `"after the outage"`)
		sent := len(crm.got())
		Expect(open[recovered](shop.call("POST", "/webhook-endpoints/"+id+"/recover", ""), 200).Data.Created).To(Equal(4))
		shop.drain()
		Expect(crm.bodies()[sent:]).To(Equal(numbers(4)))
		Expect(shop.recover(id, "").Created).To(BeZero())
		Expect(shop.actions(described{ID: id})).To(ContainElement("endpoint.recovered"))
	})

	It("adds events that never had a delivery, and lets live traffic go first", func() {
		crm := newReceiver(0)
		release := crm.hold(200)
		shop.publishMany("e", 30)
		shop.publish("unwanted", "1")
		id := shop.endpoint("crm", crm.URL, "events: [e]", "maxConcurrency: 1")
		Expect(shop.recover(id, sinceEver).Created).To(BeZero())
		Expect(shop.recover(id, sinceEver+`,"includeMissed":true`).Created).To(Equal(30))
		Eventually(crm.got).Should(HaveLen(1))
		shop.publish("e", `"live"`)
		Consistently(crm.got).Should(HaveLen(1))
		release()
		shop.drain()
		Expect(crm.bodies()).To(HaveLen(31))
		Expect(slices.Index(crm.bodies(), `"live"`)).To(BeNumerically("<", 30))
	})

	It("tells the endpoints that name them of a degrade, an exhausted delivery, a disable and a reactivation", func() {
		pager, everything, broken := newReceiver(200), newReceiver(200), newReceiver(500)
		shop.endpoint("pager", pager.URL, `events: ["entrega.*"]`, "ordered: true")
		shop.endpoint("everything", everything.URL)
		shop.endpoint("broken-pager", broken.URL, "events: [entrega.endpoint.disabled]", noRetries)
		id := shop.endpoint("crm", newReceiver(500).URL, "events: [e]", "retry: {intervals: [10ms, 10ms]}", "autoDisable: {afterFailures: 3}")
		e := shop.publish("e", "1")
		shop.drain()
		Expect(shop.call("PATCH", "/webhook-endpoints/"+id, `{"active":true}`).Status).To(Equal(200))
		shop.drain()

		var told []string
		for _, a := range pager.got() {
			var notice struct {
				Type, Endpoint, EndpointID string
				FailureCount               int
				Delivery                   struct{ EventID string }
			}
			Expect(json.Unmarshal([]byte(a.Body), &notice)).To(Succeed())
			Expect(notice).To(And(HaveField("Type", a.Header.Get("X-Joinotify-Event")), HaveField("Endpoint", "crm"), HaveField("EndpointID", id)))
			told = append(told, fmt.Sprint(notice.Type, " ", notice.FailureCount, " ", notice.Delivery.EventID))
		}
		Expect(told).To(Equal([]string{
			"entrega.endpoint.degraded 2 ", "entrega.delivery.exhausted 3 " + e.ID, "entrega.endpoint.disabled 3 ", "entrega.endpoint.reactivated 0 ",
		}))
		Expect(everything.bodies()).To(Equal([]string{"1"}))
		Expect(broken.got()).To(HaveLen(1))
	})
})
