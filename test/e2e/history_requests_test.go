package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

type sentRequest struct {
	URL, Body string
	Headers   map[string]string
}

func requestPath(deliveryID, query string) string {
	return deliveriesPath + "/" + deliveryID + "/request" + query
}

// sent returns a request in the form in which a receiver keeps it.
func (a *account) sent(deliveryID, query string) arrival {
	GinkgoHelper()
	request := get[sentRequest](a, requestPath(deliveryID, query))
	shown := arrival{Header: http.Header{}, Body: request.Body}
	for name, value := range request.Headers {
		shown.Header.Add(name, value)
	}
	return shown
}

// shownWithout is an arrival with some of its headers hidden.
func (a arrival) shownWithout(hidden ...string) arrival {
	a.Header, a.At = a.Header.Clone(), time.Time{}
	for _, name := range hidden {
		a.Header.Set(name, "[hidden]")
	}
	return a
}

var _ = Describe("The request of an attempt", Label("history"), onBothDatabases, func() {
	const waits = "retry: {intervals: [3h, 3h, 3h]}"
	ownSignatures := []string{"Webhook-Signature", "X-Joinotify-Signature-256"}
	awaitAttempt := func(id string, number int) {
		GinkgoHelper()
		Eventually(shop.delivery).WithArguments(id).Should(HaveField("Attempt", number))
	}
	retry := func(endpointID string) {
		GinkgoHelper()
		Expect(shop.call("POST", endpointsPath+"/"+endpointID+"/retry", "").Status).To(Equal(200))
	}

	It("is what the receiver got, whatever has been changed since", func() {
		crm := newReceiver(500)
		shop.secret("key", "endpoint", map[string]string{"X-Shop": "the-shops-key"})
		endpointID := shop.endpoint("crm", crm.URL+"/first", waits)
		id := shop.publish("order.paid", `{"id": 9007199254740993, "note":"<S\u00e3o>",  "total":1.50}`).DeliveryIDs[0]
		awaitAttempt(id, 1)
		for i, spec := range []string{
			`{transform: {body: '{"n": payload.id, "at": createdAt}', headers: {X-Total: payload.total}}, signatures: [{preset: slack}, {preset: svix}]}`,
			`{url: "` + crm.URL + `/second", transform: {body: payload, contentType: application/x-www-form-urlencoded, headers: null}, headersSecretName: key}`,
		} {
			shop.patch("crm", spec)
			retry(endpointID)
			awaitAttempt(id, i+2)
		}
		shop.patch("crm", "{transform: null, signatures: null, headersSecretName: null}")

		got := crm.got()
		Expect([]string{got[0].Body[:6], got[1].Header.Get("X-Total"), got[2].Body[:3]}).To(Equal([]string{`{"id":`, "1.50", "id="}))
		Expect(shop.sent(id, "?attempt=1")).To(Equal(got[0].shownWithout()))
		Expect(shop.sent(id, "?attempt=2")).To(Equal(got[1].shownWithout()))
		Expect(shop.sent(id, "")).To(Equal(got[2].shownWithout("X-Shop")))
		Expect(get[sentRequest](shop, requestPath(id, "?attempt=2")).URL).To(Equal(crm.URL + "/first"))
		Expect(get[sentRequest](shop, requestPath(id, "")).URL).To(Equal(crm.URL + "/second"))
		Expect(shop.withKey(system.KeyOptions{Scopes: []string{"read"}}).sent(id, "?attempt=1")).To(Equal(got[0].shownWithout(ownSignatures...)))

		Expect(shop.call("GET", requestPath(id, "?attempt=4"), "")).To(beRefusal(404, "attempt:", "number 3"))
		for _, number := range []string{"0", "-1", "last", "1.5"} {
			Expect(shop.call("GET", requestPath(id, "?attempt="+number), "")).To(beRefusal(422, "attempt: must be a whole number"))
		}
		shop.patch("crm", "paused: true")
		Expect(shop.call("GET", requestPath(shop.redeliver(id).ID, ""), "")).To(beRefusal(404, "has had no attempt"))
	})

	It("follows a rotation, through which a receiver of one signature misses nothing", func() {
		crm := newReceiver(200)
		e := shop.add(withURL(crm.URL))
		crm.handle(func(w http.ResponseWriter, a arrival) {
			if a.Header.Get("X-Joinotify-Signature-256") != a.signature(e.Secret) {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		rotation := func() *struct{ Until time.Time } {
			return get[struct{ Rotation *struct{ Until time.Time } }](shop, e.path()).Rotation
		}
		Expect(rotation()).To(BeNil())
		shop.rotate(e, `{"overlap":"2h"}`)
		shop.settle(e.ObjectName)
		Expect(rotation().Until).To(BeTemporally("~", time.Now().Add(2*time.Hour), 10*time.Minute))

		d := shop.deliver("order.paid", "1")
		Expect(d).To(And(HaveField("Status", "succeeded"), HaveField("Attempt", 1)))
		Expect(crm.got()).To(HaveLen(2))
		accepted := crm.last()
		Expect(shop.sent(d.ID, "")).To(Equal(accepted.shownWithout()))
		Expect(shop.call("POST", e.path()+"/test", "").Body).To(ContainSubstring(`"succeeded"`))

		shop.rotate(e, `{"overlap":"0s"}`)
		shop.settle(e.ObjectName)
		Expect(rotation()).To(BeNil())
		Expect(shop.sent(d.ID, "")).To(Equal(accepted.shownWithout(append(ownSignatures, "X-Joinotify-Signature-256-Previous")...)))
	})

	It("has the response's headers in a test's result too", func() {
		crm := newReceiver(200)
		crm.handle(func(w http.ResponseWriter, _ arrival) {
			w.Header().Set("X-Request-Id", "req-7")
			w.Header().Set("Set-Cookie", "session=1")
			w.WriteHeader(http.StatusBadGateway)
		})
		tested := shop.call("POST", "/webhook-endpoints/"+shop.endpoint("crm", crm.URL)+"/test", "")
		Expect(open[struct{ ResponseHeaders map[string]string }](tested, 200).Data.ResponseHeaders).
			To(And(HaveKeyWithValue("x-request-id", "req-7"), Not(HaveKey("set-cookie"))))
	})

	It("is the whole batch, until one of its events is erased", func() {
		crm := newReceiver(500)
		endpointID := shop.endpoint("crm", crm.URL, waits, "batch: {maxEvents: 3, maxWait: 5m}", "transform: {preset: standard}")
		events := shop.publishMany("order.paid", 3)
		awaitAttempt(events[0].DeliveryIDs[0], 1)
		crm.answer(200)
		shop.patch("crm", "transform: null")
		retry(endpointID)
		shop.drain()
		Expect(crm.got()).To(HaveLen(2))
		for _, e := range events {
			for i, got := range crm.got() {
				Expect(shop.sent(e.DeliveryIDs[0], fmt.Sprint("?attempt=", i+1))).To(Equal(got.shownWithout()))
			}
		}
		for _, erased := range []event{events[1], events[0]} {
			Expect(shop.call("DELETE", "/events/"+erased.ID, "").Status).To(Equal(204))
			Expect(shop.call("GET", requestPath(events[2].DeliveryIDs[0], ""), "")).To(beRefusal(409, "another event of its batch"))
		}
	})

	It("comes with the response's headers", func() {
		crm := newReceiver(200)
		crm.handle(func(w http.ResponseWriter, a arrival) {
			w.Header().Set("X-Request-Id", "0b8f6c1e-52d7-4a57-9d0e-3f1c2b7a6e90")
			w.Header().Set("X-Echo", "got "+a.Header.Get("X-Shop"))
			w.Header().Set("Set-Cookie", "session=1")
			if strings.HasSuffix(a.Header.Get("X-Joinotify-Attempt"), "1") {
				w.WriteHeader(http.StatusBadGateway)
			}
		})
		shop.endpoint("crm", crm.URL, "retry: {intervals: [10ms]}", "headers: {X-Shop: the-shops-key}")
		attempts := get[struct {
			Attempts []struct{ ResponseHeaders map[string]string }
		}](shop, deliveriesPath+"/"+shop.deliver("order.paid", "1").ID).Attempts
		Expect(attempts[0].ResponseHeaders).To(And(HaveKeyWithValue("x-echo", "got [hidden]"), HaveKey("date"), Not(HaveKey("set-cookie"))))
		Expect(attempts[1].ResponseHeaders).To(Equal(map[string]string{"x-request-id": "0b8f6c1e-52d7-4a57-9d0e-3f1c2b7a6e90"}))
	})
})
