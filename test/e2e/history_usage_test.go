package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

type usageCounts struct {
	Events, Deliveries, Succeeded, Failed, Attempts, Bytes int
}

type usageBucket struct {
	usageCounts

	Start          time.Time
	Tenant         string
	FailedAttempts int
	LatencyMs      *struct{ Mean, P50, P95, Max int }
}

type traffic struct {
	Buckets []usageBucket
	Total   usageBucket
	Backlog struct {
		Waiting  int
		OldestAt *time.Time
	}
	Endpoints        map[string]int
	FailingEndpoints []endpoint
}

// usageByTenant reads one bucket a page, and sums over time, since a spec may straddle the hour.
func (a *account) usageByTenant(query string) map[string]usageCounts {
	GinkgoHelper()
	sums := map[string]usageCounts{}
	for page := (envelope[[]usageBucket]{HasMore: true}); page.HasMore; {
		page = open[[]usageBucket](a.call("GET", "/usage?limit=1&cursor="+page.NextCursor+query, ""), 200)
		for _, b := range page.Data {
			s := sums[b.Tenant]
			sums[b.Tenant] = usageCounts{
				s.Events + b.Events, s.Deliveries + b.Deliveries, s.Succeeded + b.Succeeded, s.Failed + b.Failed, s.Attempts + b.Attempts, s.Bytes + b.Bytes,
			}
		}
	}
	return sums
}

var _ = Describe("Usage and statistics", Label("history"), onBothDatabases, func() {
	It("counts each tenant and endpoint, keeps the counts through an erasure, and shows a tenant only its own", func() {
		good, bad := newReceiver(200), newReceiver(500)
		shop.endpoint("good", good.URL, "tenant: acme")
		badID := shop.endpoint("bad", bad.URL, "tenant: acme", "retry: {intervals: [10ms]}")
		deadID := shop.endpoint("dead", bad.URL, "tenant: globex", noRetries, "autoDisable: {afterFailures: 1}")
		pausedID := shop.endpoint("paused", good.URL, "tenant: globex", "paused: true")
		shop.post(`{"field":"e","payload":"é","tenant":"acme"}`)
		erased := shop.post(`{"field":"e","payload":[1, 2],"tenant":"acme"}`)
		Eventually(shop.deliveries).WithArguments("status=pending").Should(BeEmpty())
		shop.finished(shop.redeliver(shop.deliveries("status=succeeded")[0].ID).ID)
		Expect(shop.call("DELETE", "/events/"+erased.ID, "").Status).To(Equal(204))
		held := shop.post(`{"field":"e","payload":1,"tenant":"globex"}`)
		shop.publish("unmatched", "{}")

		ofAcme := usageCounts{Events: 2, Deliveries: 5, Succeeded: 3, Failed: 2, Attempts: 7, Bytes: 10}
		ofBad := usageCounts{Events: 2, Deliveries: 2, Failed: 2, Attempts: 4, Bytes: 10}
		all := map[string]usageCounts{"": {Events: 1, Bytes: 2}, "acme": ofAcme, "globex": {Events: 1, Deliveries: 2, Failed: 1, Attempts: 1, Bytes: 1}}
		Eventually(shop.usageByTenant).WithArguments("").Should(Equal(all))
		Expect(shop.usageByTenant("&interval=HOUR")).To(Equal(all))
		Expect(shop.usageByTenant("&interval=month&timeZone=America/Sao_Paulo")).To(Equal(all))
		Expect(shop.usageByTenant("&tenant=acme")).To(Equal(map[string]usageCounts{"acme": ofAcme}))
		Expect(shop.usageByTenant("&endpointId=" + badID)).To(Equal(map[string]usageCounts{"acme": ofBad}))
		Expect(shop.usageByTenant("&until=2020-01-01")).To(BeEmpty())

		By("an endpoint's statistics")
		stats := get[traffic](shop, "/webhook-endpoints/"+badID+"/stats")
		Expect(stats.Buckets).To(HaveLen(24))
		Expect(stats.Buckets[0]).To(Equal(usageBucket{Start: stats.Buckets[23].Start.Add(-23 * time.Hour)}))
		Expect(stats.Total.usageCounts).To(Equal(ofBad))
		Expect(stats.Total).To(And(HaveField("FailedAttempts", 4), HaveField("LatencyMs", Not(BeNil()))))
		stats = get[traffic](shop, "/webhook-endpoints/"+pausedID+"/stats?interval=day")
		Expect(stats.Buckets).To(HaveLen(30))
		Expect(stats.Backlog.Waiting).To(Equal(1))
		Expect(stats.Backlog.OldestAt).To(HaveValue(BeTemporally("==", must(time.Parse(time.RFC3339, held.CreatedAt)))))

		By("the overview")
		overview := get[traffic](shop, "/overview")
		Expect(overview.Total.usageCounts).To(Equal(usageCounts{Events: 4, Deliveries: 7, Succeeded: 3, Failed: 3, Attempts: 8, Bytes: 13}))
		Expect(overview.Backlog.Waiting).To(Equal(1))
		Expect(get[traffic](shop, "/overview?interval=day")).To(And(HaveField("Buckets", HaveLen(30)), HaveField("Total.Events", 4)))
		Expect(overview.Endpoints).To(Equal(map[string]int{"total": 4, "healthy": 1, "failing": 1, "disabled": 1, "paused": 1, "notReady": 0}))
		Expect(overview.FailingEndpoints).To(HaveExactElements(
			And(HaveField("ID", badID), HaveField("FailureCount", 4)), And(HaveField("ID", deadID), HaveField("Active", false))))

		By("a tenant's key")
		acme := shop.withKey(system.KeyOptions{Tenant: "acme"})
		Expect(acme.usageByTenant("")).To(Equal(map[string]usageCounts{"acme": ofAcme}))
		Expect(acme.usageByTenant("&tenant=globex")).To(BeEmpty())
		Expect(acme.usageByTenant("&endpointId=" + deadID)).To(BeEmpty())
		Expect(newAccount().usageByTenant("&endpointId=" + badID)).To(BeEmpty())
		for _, own := range []traffic{get[traffic](acme, "/overview"), get[traffic](shop, "/overview?tenant=acme")} {
			Expect(own.Total.usageCounts).To(Equal(ofAcme))
			Expect(own.Backlog.Waiting).To(BeZero())
			Expect(own.Endpoints).To(And(HaveKeyWithValue("total", 2), HaveKeyWithValue("failing", 1), HaveKeyWithValue("disabled", 0)))
			Expect(own.FailingEndpoints).To(HaveExactElements(HaveField("ID", badID)))
		}
		Expect(get[traffic](acme, "/overview?tenant=globex")).To(And(
			HaveField("Total.Events", 0), HaveField("Backlog.Waiting", 0), HaveField("Endpoints", HaveEach(0)), HaveField("FailingEndpoints", BeEmpty())))
	})

	It("counts an event once in two periods that meet within a day", func() {
		stats := "/webhook-endpoints/" + shop.endpoint("crm", unusedURL, "paused: true") + "/stats"
		hour := must(time.Parse(time.RFC3339, shop.publish("e", "1").CreatedAt)).Truncate(time.Hour)
		Eventually(shop.usageByTenant).WithArguments("").Should(HaveKeyWithValue("", HaveField("Events", 1)))
		at := func(hours int) string {
			return hour.Add(time.Duration(hours) * time.Hour).In(time.FixedZone("", -3*3600)).Format(time.RFC3339)
		}
		for query, events := range map[string]int{
			"&since=" + at(-48) + "&until=" + at(0): 0, "&since=" + at(0) + "&until=" + at(1): 1, "&since=" + at(1) + "&until=" + at(48): 0,
		} {
			Expect(shop.usageByTenant(query)[""].Events).To(Equal(events), query)
			for _, path := range []string{stats, "/overview"} {
				Expect(get[traffic](shop, path+"?interval=day"+query).Total.Events).To(Equal(events), path+query)
			}
		}
		local := hour.In(must(time.LoadLocation("Pacific/Kiritimati")))
		today, tomorrow := local.Format(time.DateOnly), local.AddDate(0, 0, 1).Format(time.DateOnly)
		for query, events := range map[string]int{"&until=" + today: 0, "&since=" + today + "&until=" + tomorrow: 1, "&since=" + tomorrow: 0} {
			Expect(shop.usageByTenant("&interval=month&timeZone=Pacific/Kiritimati" + query)[""].Events).To(Equal(events), query)
		}
		Expect(get[[]usageBucket](shop, "/usage?timeZone=Pacific/Kiritimati&since="+today)).To(HaveExactElements(
			HaveField("Start", BeTemporally("==", hour.Add(-time.Duration(local.Hour())*time.Hour)))))
		within := "?since=" + hour.Add(time.Second).Format(time.RFC3339) + "&until=" + hour.Add(2*time.Second).Format(time.RFC3339)
		for _, path := range []string{stats, "/overview"} {
			Expect(get[traffic](shop, path+within).Total.Events).To(Equal(1), "a chart takes any time, and counts its hour whole")
		}
	})

	It("refuses a query that it cannot answer, and names the parameter", func() {
		stats := "/webhook-endpoints/" + shop.endpoint("crm", unusedURL) + "/stats"
		for path, name := range map[string]string{
			"/usage?timeZone=Asia/Kolkata": "timeZone: Asia/Kolkata is at", "/usage?timeZone=Local": "timeZone", "/usage?timeZone=-03:00": "IANA",
			"/overview?interval=month": "interval", "/usage?interval=year": "interval", "/usage?endpointId=crm": "endpointId", "/usage?since=2026-02-01&until=2026-01-01": "until",
			stats + "?since=2020-01-01": "since", stats + "?since=0001-01-01&until=9999-01-01&interval=day": "since", "/overview?since=2020-01-01": "since",
			"/usage?until=2026-03-01T00:00:00%2B05:30": "until: must be on a whole hour", "/usage?since=2026-03-01T00:30:00Z": "since: must be on a whole hour",
		} {
			Expect(shop.call("GET", path, "")).To(beRefusal(422, name), "%s", path)
		}
		Expect(shop.call("GET", "/usage?cursor=nonsense", "")).To(beRefusal(400, "cursor"))
		Expect(shop.call("POST", stats, "")).To(beRefusal(405, "GET"))
		Expect(get[traffic](shop, stats+"?since=2026-03-01T00:00:00Z&until=2026-03-01T02:00:00Z").Buckets).To(HaveLen(2))
	})
})
