package e2e_test

import (
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

type batchMember struct {
	ID, DeliveryID, Field, CreatedAt string
	Payload                          json.RawMessage
}

func (a arrival) members() []batchMember {
	GinkgoHelper()
	var body struct{ Data []batchMember }
	Expect(json.Unmarshal([]byte(a.Body), &body)).To(Succeed())
	return body.Data
}

var _ = Describe("Transforms and batches", Label("delivery"), onBothDatabases, func() {
	It("signs the transformed body, sends the same again, and stores the original", func() {
		r := newReceiver(200)
		shop.endpoint("crm", r.URL, `transform: {body: '{"n": payload.id, "at": createdAt, "id": id}', headers: {X-Order: payload.id}}`)
		d := shop.deliver("order.paid", `{"id": 9007199254740993}`)
		Expect(r.last().Body).To(HaveSuffix(`"id":"` + d.EventID + `","n":9007199254740993}`))
		Expect(r.last().Header.Get("X-Order")).To(Equal("9007199254740993"))
		Expect(r.last().verify(shop.signingSecret("crm"))).To(Succeed())
		shop.finished(shop.redeliver(d.ID).ID)
		Expect(r.bodies()).To(Equal([]string{r.last().Body, r.last().Body}))
		Expect(string(get[event](shop, "/events/"+d.EventID).Payload)).To(Equal(`{"id": 9007199254740993}`))
	})

	It("fails a delivery that cannot be transformed, without a request or a count, and recovers it", func() {
		r := newReceiver(200)
		id := shop.endpoint("crm", r.URL, "transform: {body: payload.absent}")
		Expect(shop.deliver("order.paid", `{"id":1}`)).To(And(HaveField("Status", "failed"), HaveField("Attempt", 0),
			HaveField("Error", "Transformation failed: transform.body: line 1, column 8: no such key: absent")))
		Expect(r.got()).To(BeEmpty())
		Expect(get[endpoint](shop, "/webhook-endpoints/"+id).FailureCount).To(BeZero())
		shop.patch("crm", "transform: {body: payload.id}")
		Expect(shop.call("POST", "/webhook-endpoints/"+id+"/recover", `{"since":"2000-01-01"}`).Body).To(ContainSubstring(`"created":1`))
		Eventually(r.bodies).Should(Equal([]string{"1"}))
	})

	It("names a transform that does not compile", func() {
		shop.endpoint("crm", "https://crm.example.com", "transform: {body: 'payload.'}")
		Expect(shop.status("crm")).To(haveCondition("Ready", "False", "transform.body: line 1"))
		Expect(shop.call("POST", "/webhook-endpoints", `{"url":"http://127.0.0.1:1","transform":{"body":"1 +"}}`)).To(beRefusal(422, "transform.body: line 1"))
		Expect(shop.call("POST", "/webhook-endpoints", `{"url":"http://127.0.0.1:1","batch":{"maxEvents":1001}}`)).To(beRefusal(422, "batch.maxEvents"))
		Expect(shop.call("POST", "/webhook-endpoints", `{"url":"http://127.0.0.1:1","batch":{},"transform":{"headers":{"A":"1"}}}`)).To(beRefusal(422, "batch"))
		Expect(shop.call("POST", "/previews", `{"payload":{},"transform":{"body":"payload.x"}}`)).To(beRefusal(422, "line 1, column 8"))
	})

	It("sends a signed batch, and each member records the attempt", func() {
		r := newReceiver(200)
		shop.endpoint("crm", r.URL, "batch: {maxEvents: 3, maxWait: 5m}")
		events := shop.publishMany("tick", 3)
		shop.drain()
		Expect(r.got()).To(HaveLen(1))
		Expect(r.last().verify(shop.signingSecret("crm"))).To(Succeed())
		Expect(r.last().Header.Get("Webhook-Id")).To(And(HavePrefix("whb_"), Equal(r.last().Header.Get("X-Joinotify-Delivery"))))
		var want []batchMember
		for i, e := range events {
			want = append(want, batchMember{e.ID, e.DeliveryIDs[0], "tick", e.CreatedAt, fmt.Append(nil, i)})
			Expect(shop.delivery(e.DeliveryIDs[0]).Attempts).To(ConsistOf(HaveField("ResponseStatus", 200)))
		}
		Expect(r.last().members()).To(Equal(want))
	})
})
