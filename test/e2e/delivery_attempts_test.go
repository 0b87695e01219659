package e2e_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

const quickRetries = "retry: {intervals: [10ms, 10ms, 10ms, 10ms, 10ms]}"

var _ = Describe("Delivery", Label("delivery"), onBothDatabases, func() {
	It("sends each payload byte for byte and signed, also on redelivery", func() {
		crm := newReceiver(204)
		shop.endpoint("crm", crm.URL)
		secret := shop.signingSecret("crm")
		for _, payload := range []string{
			`{"z":1, "a":2}`, `{"n":9007199254740993}`, `{"s":"a&b<c"}`, `{"s":"\u0000"}`, `null`, `"ação 你好 \ud800"`,
			"{\r\n\t\"a\" : 1.50,\r\n\t\"a\" : 1e3\r\n}",
		} {
			first := shop.deliver("order.created", payload)
			again := shop.finished(shop.redeliver(first.ID).ID)
			Expect(again).To(And(HaveField("Status", "succeeded"), HaveField("RedeliveryOf", first.ID), HaveField("Attempt", 1)))
			Expect(shop.delivery(first.ID)).To(Equal(first))
			for i, a := range crm.got()[len(crm.got())-2:] {
				Expect(a.Body).To(Equal(payload))
				Expect(a.verify(secret)).To(Succeed())
				for name, value := range map[string]string{
					"Content-Type": "application/json", "Webhook-Id": first.EventID, "X-Joinotify-Delivery": []string{first.ID, again.ID}[i],
					"X-Joinotify-Event": "order.created", "X-Joinotify-Attempt": "1", "X-Joinotify-Signature-256": a.signature(secret),
					"X-Joinotify-Timestamp": a.Header.Get("Webhook-Timestamp"),
				} {
					Expect(a.Header.Get(name)).To(Equal(value), name)
				}
			}
			var compact bytes.Buffer
			Expect(json.Compact(&compact, []byte(payload))).To(Succeed())
			Expect(string(get[[]event](shop, "/events")[0].Payload)).To(Equal(compact.String()))
		}
	})

	It("fans out by pattern and tenant, and keeps an event that matches nothing", func() {
		sink := newReceiver(200)
		exact := shop.endpoint("exact", sink.URL, "events: [messages]")
		prefix := shop.endpoint("prefix", sink.URL, `events: ["order.*", order.paid]`)
		acme := shop.endpoint("acme", sink.URL, "tenant: acme", noRetries)
		for body, want := range map[string][]string{
			`{"field":"messages","payload":1}`:                   {exact},
			`{"field":"order.paid","payload":1}`:                 {prefix},
			`{"field":"order.item.added","payload":1}`:           {prefix},
			`{"field":"orders","payload":1}`:                     nil,
			`{"field":"messages","payload":1,"tenant":"acme"}`:   {acme},
			`{"field":"messages","payload":1,"tenant":"globex"}`: nil,
		} {
			e := shop.post(body)
			Expect(ids(shop.deliveries("eventId="+e.ID), func(d delivery) string { return d.EndpointID })).To(Equal(want), body)
			Expect(get[event](shop, "/events/"+e.ID).Field).To(Equal(e.Field))
		}
	})

	It("makes six attempts under one id, records each, and then gives up", func() {
		crm := newReceiver(403)
		shop.endpoint("crm", crm.URL, quickRetries)
		d := shop.deliver("e", "1")
		Expect(d).To(And(HaveField("Status", "failed"), HaveField("Attempt", 6), HaveField("NextRetryAt", BeNil()), HaveField("Error", "")))
		Expect(d.Attempts).To(HaveEach(HaveField("ResponseStatus", 403)))
		Consistently(crm.got).Should(HaveLen(6))
		for i, a := range crm.got() {
			Expect(d.Attempts[i].Attempt).To(Equal(i + 1))
			Expect(a.Header.Get("X-Joinotify-Attempt")).To(Equal(numbers(7)[i+1]))
			Expect(a.Header.Get("X-Joinotify-Delivery")).To(Equal(d.ID))
		}
		Eventually(shop.status).WithArguments("crm").Should(And(
			HaveField("FailureCount", BeEquivalentTo(6)), HaveField("LastFailure.ResponseStatus", BeEquivalentTo(403))))
	})

	It("retries a minute after the first attempt by default", func() {
		shop.endpoint("crm", newReceiver(500).URL)
		Expect(firstGap(shop.publish("e", "1").DeliveryIDs[0])).To(BeNumerically("~", time.Minute, 3*time.Millisecond))
	})

	It("does not follow a redirect", func() {
		page, crm := newReceiver(200), newReceiver(0)
		crm.handle(func(w http.ResponseWriter, _ arrival) {
			w.Header().Set("Location", page.URL)
			w.WriteHeader(http.StatusFound)
		})
		shop.endpoint("crm", crm.URL, noRetries)
		Expect(shop.deliver("e", "1")).To(And(HaveField("Status", "failed"), HaveField("ResponseStatus", 302)))
		Expect(page.got()).To(BeEmpty())
	})

	It("stores 2,000 characters of any response", func() {
		crm := newReceiver(0)
		shop.endpoint("crm", crm.URL, noRetries)
		for body, want := range map[string]string{"\x00\xff": "\uFFFD\uFFFD", strings.Repeat("€", 3000): strings.Repeat("€", 2000)} {
			crm.handle(func(w http.ResponseWriter, _ arrival) {
				w.WriteHeader(http.StatusInternalServerError)
				_, _ = io.WriteString(w, body)
			})
			Expect(shop.deliver("e", "1").ResponseBody).To(Equal(want))
		}
	})

	It("keeps a URL's path and query out of records, status, Events, logs and metrics", func() {
		closed := "http://" + must(proc.FreeAddress())
		shop.endpoint("crm", closed+"/hook/SECRET?t=SECRET", noRetries, "autoDisable: {afterFailures: 1}")
		d := shop.deliver("e", "1")
		Expect(d).To(And(HaveField("Error", ContainSubstring("connection")), HaveField("ResponseStatus", 0)))
		Eventually(shop.kubectl).WithArguments("get", "events").Should(ContainSubstring("Disabled"))
		seen := d.Error + shop.kubectl("get", "events,deliveries", "-o=yaml") + string(must(json.Marshal(shop.status("crm")))) + sys.Logs()
		for _, dispatcher := range sys.Dispatchers {
			seen += request("GET", dispatcher.MetricsURL, "").Body
		}
		Expect(seen).NotTo(ContainSubstring("SECRET"))
	})

	It("holds deliveries for a missing Secret, and signs with it despite a trailing newline", func() {
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL, "signingSecretName: own")
		Expect(shop.status("crm")).To(haveCondition("Ready", "False", "own"))
		id := shop.publish("e", "1").DeliveryIDs[0]
		Consistently(shop.delivery).WithArguments(id).Should(And(HaveField("Status", "pending"), HaveField("Attempt", 0)))
		shop.secret("own", "endpoint", map[string]string{"secret": "not-a-whsec-secret\n"})
		Expect(shop.finished(id)).To(And(HaveField("Status", "succeeded"), HaveField("Attempt", 1)))
		Expect(crm.last().Header.Get("X-Joinotify-Signature-256")).To(Equal(crm.last().signature("not-a-whsec-secret")))
	})

	It("fails a deleted endpoint's waiting deliveries, and gives its history to one of the same name", func() {
		crm := newReceiver(200)
		before := shop.endpoint("crm", crm.URL, "paused: true")
		id := shop.publish("e", "1").DeliveryIDs[0]
		shop.kubectl("delete", "whe", "crm")
		Expect(shop.finished(id)).To(And(HaveField("Status", "failed"), HaveField("Error", "Endpoint was deleted.")))
		Expect(shop.call("POST", deliveriesPath+"/"+id+"/redeliver", "")).To(beRefusal(409, "deleted"))
		Expect(shop.endpoint("crm", crm.URL)).To(Equal(before))
		Expect(shop.finished(shop.redeliver(id).ID).Status).To(Equal("succeeded"))
	})

	It("delivers to one endpoint while 500 deliveries hang on another, within maxConcurrency", func() {
		stuck, healthy := newReceiver(0), newReceiver(200)
		release := stuck.hold(200)
		shop.endpoint("stuck", stuck.URL, "events: [stuck]", "timeout: 5m")
		shop.endpoint("healthy", healthy.URL, "events: [healthy]")
		shop.publishMany("stuck", 500)
		Eventually(stuck.got).ShouldNot(BeEmpty())
		Expect(shop.deliver("healthy", "1").Status).To(Equal("succeeded"))
		Expect(len(stuck.got())).To(BeNumerically("<=", 32))
		release()
		shop.drain()
		Expect(stuck.bodies()).To(ConsistOf(numbers(500)))
	})
})

// firstGap is the time from the end of a delivery's first attempt to its second.
func firstGap(id string) time.Duration {
	GinkgoHelper()
	Eventually(shop.delivery).WithArguments(id).Should(HaveField("Attempt", 1))
	d := shop.delivery(id)
	return d.NextRetryAt.Sub(d.Attempts[0].StartedAt) - time.Duration(d.Attempts[0].DurationMs)*time.Millisecond
}
