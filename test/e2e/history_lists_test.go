package e2e_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Lists", Label("history"), onBothDatabases, func() {
	It("filters deliveries as people type it, and never widens a list by mistake", func() {
		good := shop.endpoint("good", newReceiver(200).URL, "events: [a]")
		shop.endpoint("bad", newReceiver(500).URL, "events: [b]", noRetries)
		succeeded := shop.deliver("a", "1")
		time.Sleep(2 * time.Millisecond)
		failed := shop.deliver("b", "1")
		between := must(time.Parse(time.RFC3339, get[event](shop, "/events/"+failed.EventID).CreatedAt))
		for query, want := range map[string][]string{
			"":                    {failed.ID, succeeded.ID},
			"cursor=":             {failed.ID, succeeded.ID},
			"status=FAILED":       {failed.ID},
			"unresolved=true":     {failed.ID},
			"field=a":             {succeeded.ID},
			"field=a'%20OR%201=1": nil,
			"field=%00":           nil,
			"tenant=acme":         nil,
			"since=2020-07-27":    {failed.ID, succeeded.ID},
			"until=2020-07-27":    nil,

			"endpointId=" + strings.ToLower(good):                                    {succeeded.ID},
			"eventId=" + failed.EventID:                                              {failed.ID},
			"until=" + between.Format(time.RFC3339Nano):                              {succeeded.ID},
			"since=" + between.In(time.FixedZone("", 7200)).Format(time.RFC3339Nano): {failed.ID},
		} {
			Expect(ids(shop.deliveries(query), deliveryID)).To(Equal(want), query)
		}
		for query, words := range map[string]string{
			"stauts=failed": "stauts: unknown", "status=broken": "status: must be one of", "status=": "status: is empty",
			"status=failed&status=pending": "twice", "limit=1001": "limit", "limit=0": "limit", "unresolved=maybe": "unresolved",
			"since=27/07/2026": "since", "since=2026-07-27T10:00:00": "zone", "endpointId=good": "endpointId",
			"since=2026-07-27&until=2026-07-26": "until: is before since",
		} {
			Expect(shop.call("GET", deliveriesPath+"?"+query, "")).To(beRefusal(422, words))
		}
		Expect(shop.call("GET", deliveriesPath+"?cursor=abc", "")).To(beRefusal(400, "cursor"))
		Expect(shop.call("GET", deliveriesPath+"?status=failed;limit=1", "")).To(beRefusal(400, "query string"))
	})

	It("gives a delivery every key, null where there is no value", func() {
		shop.endpoint("crm", newReceiver(200).URL, "paused: true")
		shop.publish("e", "1")
		d := get[[]map[string]json.RawMessage](shop, deliveriesPath)[0]
		nulls := []string{"tenant", "responseStatus", "responseBody", "error", "durationMs", "nextRetryAt", "redeliveryOf", "resolvedBy"}
		Expect(slices.Collect(maps.Keys(d))).To(ConsistOf(append([]string{"id", "endpointId", "eventId", "field", "status", "attempt", "createdAt"}, nulls...)))
		for _, key := range nulls {
			Expect(string(d[key])).To(Equal("null"), key)
		}
		Expect(string(d["id"])).To(MatchRegexp(`^"whd_[0-9A-HJKMNP-TV-Z]{26}"$`))
		Expect(string(d["createdAt"])).To(MatchRegexp(`^"[-0-9]{10}T[0-9:]{8}\.\d{3}Z"$`))
		Expect(shop.call("GET", deliveriesPath+"?status=failed", "").Body).To(MatchJSON(`{"data":[],"nextCursor":null,"hasMore":false}`))
	})

	It("shows each of five events of one millisecond once, in pages of two, while more arrive", func() {
		want := ids(shop.publishMany("e", 5), eventID)
		slices.Reverse(want)
		var seen []string
		for page := (envelope[[]event]{HasMore: true}); page.HasMore; shop.publish("e", "1") {
			page = open[[]event](shop.call("GET", "/events?limit=2&cursor="+page.NextCursor, ""), 200)
			seen = append(seen, ids(page.Data, eventID)...)
		}
		Expect(seen).To(Equal(want))
		shop.publishMany("e", 60)
		Expect(get[[]event](shop, "/events")).To(HaveLen(50))
	})

	It("shows a reader of the feed every event once, while several publishers commit", func() {
		page := open[[]event](shop.call("GET", "/events?order=asc", ""), 200)
		published := make([]string, 120)
		var publishers sync.WaitGroup
		for p := range 6 {
			publishers.Go(func() {
				defer GinkgoRecover()
				for i := range 20 {
					published[20*p+i] = shop.publish("e", "1").ID
				}
			})
		}
		var seen []string
		Eventually(func() int {
			Expect(page.NextCursor).NotTo(BeEmpty())
			page = open[[]event](shop.call("GET", "/events?order=asc&limit=25&cursor="+page.NextCursor, ""), 200)
			seen = append(seen, ids(page.Data, eventID)...)
			return len(seen)
		}).Should(BeNumerically(">=", len(published)))
		publishers.Wait()
		Expect(seen).To(ConsistOf(published))
		Expect(newAccount().call("GET", "/events?order=asc&cursor="+page.NextCursor, "")).To(beRefusal(410, "cursor"))
	})

	It("answers an unknown route or method in the same envelope", func() {
		Expect(shop.call("GET", "/event", "")).To(beRefusal(http.StatusNotFound, "openapi.json"))
		Expect(shop.call("PUT", "/events", "")).To(And(beRefusal(405), HaveField("Header", HaveKeyWithValue("Allow", []string{"GET, POST, DELETE"}))))
	})

	It("reads since as a database or a shell prints it", func() {
		shop.publish("e", "1")
		for _, since := range []string{url.QueryEscape("2020-07-27 14:02:11.482+00"), "2020-07-27+14:02:11+%2B0200", "2020-07-27T14:02:11+02"} {
			Expect(get[[]event](shop, "/events?since="+since)).To(HaveLen(1))
		}
	})
})
