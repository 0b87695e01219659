package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

func (a *account) findEvents(query string) []string {
	GinkgoHelper()
	return ids(get[[]event](a, "/events?"+query), eventID)
}

// awaitEvents starts a call that may wait, on the first replica.
func (a *account) awaitEvents(query string, into chan<- reply) {
	go func() {
		defer GinkgoRecover()
		into <- request("GET", urls[0]+"/events?order=asc&"+query, "", "Authorization", "Bearer "+a.Key)
	}()
}

// fillWaits returns once a tenant has as many calls waiting as it may, which the refusal of one more shows.
func (a *account) fillWaits() chan reply {
	GinkgoHelper()
	replies := make(chan reply, 33)
	cursor := open[[]event](a.call("GET", "/events?order=asc&cursor=now", ""), 200).NextCursor
	for range 33 {
		a.awaitEvents("wait=25s&cursor="+cursor, replies)
	}
	Eventually(replies).Should(Receive(beRefusal(429, "32 calls")))
	return replies
}

var _ = Describe("Finding events", Label("history"), onBothDatabases, func() {
	It("takes a pattern for a field, in every list, and keeps internal events from a tenant", func() {
		shop.eventType("order.scored", "internal: true")
		shop.endpoint("crm", unusedURL, "tenant: acme", "paused: true")
		id := map[string]string{}
		for _, field := range []string{"order.paid", "orders.paid", "order", "order.scored", "order.item.added"} {
			id[field] = shop.post(`{"field":"` + field + `","payload":1,"tenant":"acme"}`).ID
		}
		Expect(shop.findEvents("field=order.*")).To(Equal([]string{id["order.item.added"], id["order.scored"], id["order.paid"]}))
		Expect(shop.findEvents("field=order.item.*&tenant=acme")).To(Equal([]string{id["order.item.added"]}))
		Expect(shop.findEvents("field=*")).To(HaveLen(5))
		Expect(shop.deliveries("field=order.*")).To(HaveExactElements(HaveField("Field", "order.item.added"), HaveField("Field", "order.paid")))
		Expect(strings.Fields(shop.kubectl("get", "webhookevents", "--field-selector", "spec.field=order.*,spec.field!=order.scored", "-o", "name"))).To(HaveLen(2))
		Expect(strings.Fields(shop.kubectl("get", "deliveries", "--field-selector", "spec.field=order.*", "-o", "name"))).To(HaveLen(2))

		acme := shop.withKey(system.KeyOptions{Tenant: "acme"})
		first := open[[]event](acme.call("GET", "/events?field=order.*&order=asc&limit=1", ""), 200)
		Expect(ids(first.Data, eventID)).To(Equal([]string{id["order.paid"]}))
		Expect(acme.findEvents("field=order.*&order=asc&wait=25s&cursor=" + first.NextCursor)).To(Equal([]string{id["order.item.added"]}))
		Expect(acme.findEvents("field=*")).To(And(HaveLen(4), Not(ContainElement(id["order.scored"]))))

		for _, path := range []string{"/events?field=order*", deliveriesPath + "?field=*.paid"} {
			Expect(shop.call("GET", path, "")).To(beRefusal(422, "field:", "order.*"), path)
		}
	})

	type keys = map[string]json.RawMessage

	It("finds an order by its tag, key, endpoint or text, and a tenant only its own", func() {
		crm := shop.endpoint("crm", newReceiver(200).URL, "tenant: acme", "events: [paid]", "paused: true")
		const body = `{"field":"paid","tenant":"acme","payload":{"id":81723,"name":"Jo\u00e3o"},"tags":[%s]}`
		order := shop.post(fmt.Sprintf(body, `"order:81723","São Paulo"`), "Idempotency-Key", "k-1")
		Expect(open[keys](shop.call("POST", "/events", fmt.Sprintf(body, `"São Paulo","order:81723"`), "Idempotency-Key", "k-1"), 202).Data).
			To(And(HaveKeyWithValue("id", MatchJSON(`"`+order.ID+`"`)), HaveKeyWithValue("tags", MatchJSON(`["order:81723","São Paulo"]`))))
		Expect(shop.call("POST", "/events", fmt.Sprintf(body, `"other"`), "Idempotency-Key", "k-1")).To(beRefusal(409, "tags"))
		other := open[[]event](shop.call("POST", "/events/batch", `{"events":[{"field":"paid","payload":817,"tags":["São Paulo"]}]}`), 202).Data[0]
		cloud := shop.post(`{}`, "Ce-Specversion", "1.0", "Ce-Type", "shipped", "Ce-Source", "/shop", "Ce-Id", "1", "Ce-Tags", "a, S%C3%A3o%20Paulo")

		acme, city := shop.withKey(system.KeyOptions{Tenant: "acme"}), "tag="+url.QueryEscape("São Paulo")
		for query, want := range map[string][]string{
			"tag=order:81723": {order.ID}, "tag=+order:81723%0A": {order.ID}, "tag=order:8172": nil, "tag=%00": nil,
			"idempotencyKey=k-1": {order.ID}, "endpointId=" + crm: {order.ID}, "q=817": {other.ID, order.ID}, "q=%25": nil,
			city: {cloud.ID, other.ID, order.ID}, city + "&field=shipped": {cloud.ID}, "q=" + url.QueryEscape(`"name": "JOÃO"`): {order.ID},
		} {
			Expect(shop.findEvents(query)).To(Equal(want), query)
		}
		Expect(acme.findEvents(city)).To(Equal([]string{order.ID}))
		Expect(acme.findEvents("q=817")).To(Equal([]string{order.ID}))
		Expect(newAccount().findEvents("endpointId=" + crm)).To(BeEmpty())

		Expect(get[keys](shop, "/events/"+order.ID)).To(HaveKeyWithValue("idempotencyKey", MatchJSON(`"k-1"`)))
		Expect(get[keys](shop, "/events/"+other.ID)).To(HaveKeyWithValue("idempotencyKey", MatchJSON(`null`)))
		Expect(get[keys](acme, "/events/"+order.ID)).To(And(HaveKey("tags"), Not(HaveKey("idempotencyKey"))))
		Expect(get[[]keys](acme, "/events?payloads=false")).To(ConsistOf(And(HaveKeyWithValue("payload", MatchJSON(`null`)), Not(HaveKey("idempotencyKey")))))
		Expect(acme.call("GET", "/events?idempotencyKey=k-1", "")).To(beRefusal(403, "idempotencyKey"))
	})

	It("names the tag or the parameter that is wrong, and stores nothing", func() {
		for tags, words := range map[string]string{
			`"a"`: "tags: must be an array", `[1]`: "tags[0]: must be a string", `["a",""]`: "tags[1]: is empty", `[" a"]`: "tags[0]: must not begin",
			`["a\u0000"]`: "control", `["` + strings.Repeat("é", 201) + `"]`: "longer than 200", `["1","2","3","4","5","6","7","8","9"]`: "8 tags at most",
		} {
			Expect(shop.call("POST", "/events", `{"field":"e","payload":1,"tags":`+tags+`}`)).To(beRefusal(422, words))
			Expect(shop.call("POST", "/events/batch", `{"events":[{"field":"e","payload":1},{"field":"e","payload":1,"tags":`+tags+`}]}`)).
				To(beRefusal(422, "events[1].tags", words))
		}
		for query, words := range map[string]string{
			"q=+": "q: is only white space", "q=%FF": "q: is not UTF-8", "endpointId=crm": "endpointId", "payloads=no": "payloads",
			"wait=1s": "order=asc", "order=asc&wait=26s": "25s", "order=asc&wait=-1s": "wait", "order=asc&wait=soon": "wait",
		} {
			Expect(shop.call("GET", "/events?"+query, "")).To(beRefusal(422, words))
		}
		Expect(shop.findEvents("")).To(BeEmpty())
	})

	It("says why each of a tenant's endpoints got an event or did not, and where each attempt went", func() {
		type routing struct {
			EndpointID, Reason string
			DeliveryIDs        []string
			MatchesNow         bool
		}
		old, moved := newReceiver(500).URL+"/old?k=1", newReceiver(200).URL+"/new"
		sent := shop.endpoint("sent", old, "tenant: acme", noRetries)
		other := shop.endpoint("other", old, "tenant: acme", "events: [shipped]")
		widened := shop.endpoint("widened", old, "tenant: acme", "events: [shipped]")
		picky := shop.endpoint("picky", old, "tenant: acme", "filter: payload.total > 100")
		shop.endpoint("foreign", old, "tenant: globex")
		e := shop.post(`{"field":"paid","tenant":"acme","payload":{"total":5}}`)
		late := shop.endpoint("late", old, "tenant: acme")
		shop.patch("widened", "events: [paid]")
		first := shop.finished(e.DeliveryIDs[0]).ID
		shop.patch("sent", "url: "+moved)
		second := shop.finished(shop.redeliver(first).ID).ID

		want := []routing{
			{sent, "", []string{first, second}, false}, {other, "not_subscribed", []string{}, false}, {widened, "settings_changed", []string{}, true},
			{picky, "filtered", []string{}, false}, {late, "created_later", []string{}, true},
		}
		path, acme := "/events/"+e.ID+"/routing", shop.withKey(system.KeyOptions{Tenant: "acme"})
		Expect(get[[]routing](acme, path)).To(ConsistOf(want))
		page := open[[]routing](shop.call("GET", path+"?limit=3", ""), 200)
		Expect(append(page.Data, get[[]routing](shop, path+"?cursor="+page.NextCursor)...)).To(ConsistOf(want))
		Expect(get[[]routing](shop, path+"?endpointId="+picky)).To(Equal(want[3:4]))
		Expect(shop.withKey(system.KeyOptions{Tenant: "globex"}).call("GET", path, "")).To(beRefusal(404))
		Expect(newAccount().call("GET", path, "")).To(beRefusal(404))

		for id, wentTo := range map[string]string{first: old, second: moved} {
			Expect(get[struct{ Attempts []struct{ URL string } }](acme, deliveriesPath+"/"+id).Attempts).To(ConsistOf(HaveField("URL", wentTo)))
		}
	})

	It("lets a tenant wait for its next event, whichever replica takes that", func() {
		shop.publish("earlier", "1")
		acme := shop.withKey(system.KeyOptions{Tenant: "acme"})
		idle := open[[]event](acme.call("GET", "/events?order=asc&wait=0.05", ""), 200)
		Expect(idle.Data).To(BeEmpty())
		replies, filtered := acme.fillWaits(), make(chan reply, 1)
		shop.awaitEvents("wait=25s&tag=wanted&cursor="+idle.NextCursor, filtered)
		shop.post(`{"field":"e","tenant":"globex","payload":1}`)
		Consistently(replies).ShouldNot(Receive())

		e := open[event](request("POST", urls[len(urls)-1]+"/events", `{"field":"e","tenant":"acme","payload":2}`, "Authorization", "Bearer "+shop.Key), 202).Data
		woken, hasEvent := make([]reply, 32), HaveField("Body", ContainSubstring(e.ID))
		for i := range woken {
			Eventually(replies).Should(Receive(&woken[i]))
		}
		// They all read at once, within one tenant's share, so on a busy machine the last may be asked to come back.
		Expect(woken).To(And(ContainElement(hasEvent), HaveEach(Or(hasEvent, beRefusal(503)))))
		Expect(filtered).NotTo(Receive())
		wanted := shop.post(`{"field":"e","payload":3,"tags":["wanted"]}`)
		Eventually(filtered).Should(Receive(HaveField("Body", And(ContainSubstring(wanted.ID), Not(ContainSubstring(e.ID))))))
	})

	It("shows nothing to a key that was revoked while it waited", func() {
		acme := shop.withKey(system.KeyOptions{Tenant: "acme"})
		replies := acme.fillWaits()
		var secrets corev1.SecretList
		Expect(sys.Client.List(ctx, &secrets, client.InNamespace(shop.Namespace))).To(Succeed())
		for i := range secrets.Items {
			if string(secrets.Items[i].Data["key"]) == acme.Key {
				Expect(sys.Client.Delete(ctx, &secrets.Items[i])).To(Succeed())
			}
		}
		Eventually(acme.call).WithArguments("GET", "/webhook-endpoints", "").Should(beRefusal(401))
		shop.post(`{"field":"e","tenant":"acme","payload":1}`)
		for range 32 {
			Eventually(replies).Should(Receive(beRefusal(401)))
		}
	})
})

var _ = Describe("Waiting for events", Label("history"), onSQLitePrograms, func() {
	It("answers the calls that wait, with a cursor, when it shuts down", func() {
		replies := shop.withKey(system.KeyOptions{Tenant: "acme"}).fillWaits()
		restartWith(nil)
		for range 32 {
			var r reply
			Eventually(replies).Should(Receive(&r))
			Expect(open[[]event](r, 200)).To(And(HaveField("Data", BeEmpty()), HaveField("NextCursor", Not(BeEmpty()))))
		}
	})
})
