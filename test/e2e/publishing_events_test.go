package e2e_test

import (
	"fmt"
	"strings"
	"sync"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Publishing", Label("publishing"), onBothDatabases, func() {
	It("refuses an empty tenant wherever one is named", func() {
		const event = `{"field":"e","payload":1,"tenant":""}`
		for path, body := range map[string]string{
			"/events": event, "/events/batch": `{"events":[` + event + `]}`, "/previews": event,
			"/webhook-endpoints": `{"url":"` + newReceiver(200).URL + `","tenant":""}`,
		} {
			Expect(shop.call("POST", path, body)).To(beRefusal(422, "tenant: is empty"), path)
		}
		Expect(shop.call("POST", "/events", "1", "Ce-Specversion", "1.0", "Ce-Id", "1", "Ce-Source", "s", "Ce-Type", "e", "Ce-Tenant", "")).
			To(beRefusal(422, "tenant: is empty"))
		for _, path := range []string{"/events", deliveriesPath, "/webhook-endpoints", "/usage", "/overview", "/audit"} {
			Expect(shop.call("GET", path+"?tenant=", "")).To(beRefusal(422, "tenant: is empty"), path)
		}
		const manifest = "{apiVersion: history.entrega.dev/v1, kind: WebhookEvent, metadata: {name: e}, spec: {field: e, payload: '1', tenant: %s}}"
		_, err := shop.tryKubectl("---\n"+fmt.Sprintf(manifest, "''"), "create", "-f", "-")
		Expect(err).To(MatchError(ContainSubstring("tenant: is empty")))
		Expect(shop.findEvents("")).To(BeEmpty())
		must(shop.tryKubectl("---\n"+fmt.Sprintf(manifest, "null"), "create", "-f", "-"))
	})

	It("refuses . and .. as new tenants, and serves one that exists", func() {
		url := newReceiver(200).URL
		for _, tenant := range []string{".", ".."} {
			escaped := "/tenants/" + strings.ReplaceAll(tenant, ".", "%2E")
			for _, call := range [][3]string{
				{"POST", "/events", `{"field":"e","payload":1,"tenant":"` + tenant + `"}`},
				{"POST", "/webhook-endpoints", `{"url":"` + url + `","tenant":"` + tenant + `"}`},
				{"PATCH", escaped, `{"name":"Dots"}`}, {"POST", escaped + "/tokens", ""}, {"DELETE", escaped, ""},
			} {
				Expect(shop.call(call[0], call[1], call[2])).To(beRefusal(422, "tenant: a new one cannot be"), "%v", call)
			}
		}
		const event = `{"field":"e","payload":1,"tenant":"."}`
		id := shop.endpoint("old", url, `tenant: "."`, "paused: true")
		Expect(shop.post(event).DeliveryIDs).To(HaveLen(1))
		shop.kubectl("delete", "whe", "old")
		Eventually(shop.call).WithArguments("GET", "/webhook-endpoints/"+id, "").Should(HaveField("Status", 404))
		shop.post(event)
		Expect(shop.call("POST", "/tenants/%2E/tokens", "").Status).To(Equal(201))
		Expect(shop.call("DELETE", "/tenants/%2E/data", "").Status).To(Equal(204))
		shop.post(event)
	})

	It("answers 413 to a client that writes 5 MiB before it reads", func() {
		body := `{"field":"e","payload":"` + strings.Repeat("x", 5<<20) + `"}`
		head := "POST /events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + shop.Key + "\r\n"
		Expect(replyOf(dialREST(fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", head, len(body), body)))).To(beRefusal(413, "--max-payload-bytes"))
		Expect(replyOf(dialREST(fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", head, len(body), body)))).
			To(beRefusal(413, "--max-payload-bytes"))
	})

	It("reads a body as people save or type it", func() {
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL, `events: ["pedido.criação", 订单]`)
		for _, c := range []struct{ body, contentType, payload string }{
			{`{"field":"订单","payload":{"a":"é"}}`, "application/x-www-form-urlencoded", `{"a":"é"}`},
			{"\uFEFF{\"field\":\"pedido.criação\",\"payload\":[1]}\n", "text/plain", `[1]`},
			{"\r\n{\r\n  \"payload\" : {\r\n    \"a\": 1\r\n  } ,\r\n  \"field\" : \"订单\"\r\n}\r\n", "", "{\r\n    \"a\": 1\r\n  }"},
			{`{"fi\u0065ld":"pedido.cria\u00e7\u00e3o","tenant":null,"payload":"\u00e9"}`, "application/json; charset=utf-8", `"\u00e9"`},
		} {
			shop.finished(shop.post(c.body, "Content-Type", c.contentType).DeliveryIDs[0])
			Expect(crm.last().Body).To(Equal(c.payload))
			Expect(crm.last().Header.Get("X-Joinotify-Event")).To(BeElementOf("pedido.criação", "订单"))
		}
	})

	It("names the cause of each refusal, and stores nothing", func() {
		for _, c := range []struct {
			body   string
			status int
			words  string
		}{
			{"{\"field\":\"e\",\"payload\":\"caf\xe9\"}", 400, "not UTF-8"},
			{"\xff\xfe{\x00}\x00", 400, "not UTF-8"},
			{`{"field":"e","payload":{"a":`, 400, "truncated"},
			{"", 400, "empty"},
			{`{"field":"e","payload":1,}`, 400, "not valid JSON at byte"},
			{`{“field”:"e"}`, 400, "not valid JSON at byte 1"},
			{`{"field":"e","payload":1}{"field":"e","payload":2}`, 400, "more follows"},
			{`[{"field":"e","payload":1}]`, 422, "must be a JSON object"},
			{`{"field":"e","payload":1,"tennant":"acme"}`, 422, "tennant: unknown field"},
			{`{"Field":"e","payload":1}`, 422, "Field: unknown field"},
			{`{"field":"e","field":"f","payload":1}`, 422, "field: is given twice"},
			{`{"field":7,"payload":1}`, 422, "field: must be a string"},
			{`{"payload":1}`, 422, "field: is required"},
			{`{"field":"e"}`, 422, "payload: is required"},
			{`{"field":"a\r\nX-Evil: 1","payload":1}`, 422, "field: must not contain line breaks"},
			{`{"field":"e ","payload":1}`, 422, "field: must not begin or end with white space"},
			{`{"field":"e","tenant":"\u0000","payload":1}`, 422, "tenant: must not contain"},
			{`{"field":"` + strings.Repeat("é", 201) + `","payload":1}`, 422, "field: is longer than 200"},
			{`{"field":"entrega.endpoint.disabled","payload":1}`, 422, "reserved"},
			{`{"field":"e","payload":"` + strings.Repeat("x", 1<<20-1) + `"}`, 413, "--max-payload-bytes"},
		} {
			Expect(shop.call("POST", "/events", c.body)).To(beRefusal(c.status, c.words))
		}
		Expect(get[[]event](shop, "/events")).To(BeEmpty())
		shop.publish(strings.Repeat("é", 200), `"`+strings.Repeat("x", 1<<20-2)+`"`)
	})

	It("makes one event of racing repeats of an Idempotency-Key, within namespace and tenant", func() {
		shop.endpoint("crm", newReceiver(200).URL)
		const body = `{"field":"e","payload":1}`
		receipts := make([]event, 8)
		var racers sync.WaitGroup
		for i := range receipts {
			racers.Go(func() { defer GinkgoRecover(); receipts[i] = shop.post(body, "Idempotency-Key", "k") })
		}
		racers.Wait()
		Expect(receipts).To(HaveEach(Equal(receipts[0])))
		Expect(ids(shop.deliveries(""), deliveryID)).To(Equal(receipts[0].DeliveryIDs))
		Expect(shop.call("POST", "/events", `{"field":"e","payload":2}`, "Idempotency-Key", "k")).To(beRefusal(409, "idempotency key"))
		Expect(shop.post(`{"field":"e","payload":1,"tenant":"acme"}`, "Idempotency-Key", "k").ID).NotTo(Equal(receipts[0].ID))
		Expect(newAccount().post(body, "Idempotency-Key", "k").ID).NotTo(Equal(receipts[0].ID))
	})

	It("takes a batch whole or not at all", func() {
		const keyed = `{"field":"e","payload":1,"idempotencyKey":"k"}`
		batch := func(events ...string) reply {
			return shop.call("POST", "/events/batch", `{"events":[`+strings.Join(events, ",")+`]}`)
		}
		first := open[[]event](batch(keyed, keyed), 202).Data
		Expect(first[1].ID).To(Equal(first[0].ID))
		const fine = `{"field":"e","payload":1}`
		Expect(batch(fine, `{"payload":1}`)).To(beRefusal(422, "events[1].field"))
		Expect(batch(fine, `{"field":"e","payload":1,"x":1}`)).To(beRefusal(422, "events[1].x"))
		Expect(batch(fine, `{"field":"e","payload":2,"idempotencyKey":"k"}`)).To(beRefusal(409))
		Expect(batch()).To(beRefusal(422, "1 to 500"))
		Expect(batch(strings.Repeat(fine+",", 500) + fine)).To(beRefusal(422, "1 to 500"))
		Expect(get[[]event](shop, "/events")).To(HaveLen(1))
		Expect(shop.publishMany("e", 500)).To(HaveLen(500))
	})

	It("takes CloudEvents from the SDK's client in both modes", func() {
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL, "events: [order.created]")
		sdk := must(cloudevents.NewClientHTTP(cloudevents.WithTarget(urls[0]+"/events"), cloudevents.WithHeader("Authorization", "Bearer "+shop.Key)))
		for i := range 2 {
			e := cloudevents.NewEvent()
			e.SetID(fmt.Sprint(i))
			e.SetSource("/shop")
			e.SetType("order.created")
			Expect(e.SetData("application/json", map[string]int{"n": i})).To(Succeed())
			first, repeat := cloudevents.WithEncodingBinary(ctx), cloudevents.WithEncodingStructured(ctx)
			if i == 1 {
				first, repeat = repeat, first
			}
			Expect(sdk.Send(first, e)).To(Satisfy(cloudevents.IsACK))
			Expect(sdk.Send(repeat, e)).To(Satisfy(cloudevents.IsACK))
		}
		shop.drain()
		Expect(crm.bodies()).To(ConsistOf(`{"n":0}`, `{"n":1}`))

		structured := func(members string) reply {
			return shop.call("POST", "/events", `{"specversion":"1.0","source":"/s","type":"t",`+members+`}`, "Content-Type", "application/cloudevents+json")
		}
		Expect(open[event](structured(`"id":"1","tenant":"acme","data": {"z": 1}`), 202).Data.Tenant).To(Equal("acme"))
		vendor := open[event](structured(`"id":"3","datacontenttype":"application/vnd.shop+json","data":{"z": 1}`), 202).Data
		Expect(shop.call("GET", "/events/"+vendor.ID, "").Body).To(ContainSubstring(`"payload":{"z": 1}`))
		Expect(structured(`"id":"4","data_base64":"e30="`).Status).To(Equal(202))
		Expect(structured(`"id":"5","data_base64":1`)).To(beRefusal(422, "data_base64"))
		Expect(structured(`"id":"5","data":1,"data_base64":"e30="`)).To(beRefusal(422, "data_base64"))
		Expect(structured(`"id":"5","data":1,"data":2`)).To(beRefusal(422, "twice"))
		Expect(structured(`"data":1`)).To(beRefusal(422, "id"))
		Expect(structured(`"id":"2","datacontenttype":"text/plain","data":"1"`)).To(beRefusal(422, "datacontenttype"))
	})

	It("erases an event or a tenant, with deliveries that wait and idempotency keys", func() {
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL, "paused: true")
		shop.endpoint("acme", crm.URL, "paused: true", "tenant: a/c me")
		erased, kept := shop.post(`{"field":"e","payload":"erased"}`, "Idempotency-Key", "k"), shop.publish("e", `"kept"`)
		shop.post(`{"field":"e","payload":1,"tenant":"a/c me"}`)
		Expect(shop.call("DELETE", "/events/"+erased.ID, "").Status).To(Equal(204))
		Expect(shop.call("DELETE", "/events/"+erased.ID, "")).To(beRefusal(404))
		Expect(shop.call("DELETE", "/tenants/a%2Fc%20me/data", "").Status).To(Equal(204))
		Expect(ids(get[[]event](shop, "/events"), eventID)).To(Equal([]string{kept.ID}))
		Expect(ids(shop.deliveries(""), deliveryID)).To(Equal(kept.DeliveryIDs))
		shop.post(`{"field":"e","payload":"new"}`, "Idempotency-Key", "k")
		shop.patch("crm", "paused: false")
		shop.drain()
		Expect(crm.bodies()).To(ConsistOf(`"kept"`, `"new"`))
	})

	It("decodes a CloudEvent's headers, and gives one without data the payload null", func() {
		binary := func(id, tenant, data string) event {
			return shop.post(data, "Ce-Specversion", "1.0", "Ce-Source", "/s", "Ce-Type", "a%20b", "Ce-Id", id, "Ce-Tenant", tenant)
		}
		structured := func(id string) event {
			return shop.post(`{"specversion":"1.0","source":"/s","type":"a b","tenant":"José","id":"`+id+`"}`, "Content-Type", "application/cloudevents+json")
		}
		Expect(binary("1", "Jos%C3%A9", "1")).To(And(HaveField("Tenant", "José"), HaveField("Field", "a b")))
		Expect(binary("2", "100%", "1").Tenant).To(Equal("100%"))
		empty := binary("%C3%A9", "Jos%C3%A9", "")
		Expect(structured("%C3%A9").ID).To(Equal(empty.ID))
		for _, id := range []string{empty.ID, structured("3").ID} {
			Expect(shop.call("GET", "/events/"+id, "").Body).To(ContainSubstring(`"payload":null`))
		}
	})
})
