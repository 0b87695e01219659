package telemetry

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

func scrape(t *Telemetry) string {
	recorder := httptest.NewRecorder()
	t.Handler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return recorder.Body.String()
}

var _ = Describe("Waits for a share", func() {
	var (
		t     *Telemetry
		clock *clocktesting.FakeClock
		lines []string
	)
	BeforeEach(func() {
		lines, clock = nil, clocktesting.NewFakeClock(time.Now())
		log := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{})
		var err error
		t, err = New(logr.NewContext(GinkgoT().Context(), log))
		Expect(err).NotTo(HaveOccurred())
		t.shares.clock = clock
	})

	It("have their series from the start, and no owner adds one", func() {
		before := scrape(t)
		for _, resource := range strings.Fields("request_memory rate_limit endpoint_changes test_requests request_slots lane_memory filter_memory commit_queue fan_out read_connections payload_searches waiting_calls") {
			Expect(before).To(And(
				ContainSubstring("\nentrega_throttled_total{resource=%q} 0\n", resource),
				ContainSubstring("\nentrega_share_wait_seconds_count{resource=%q} 0\n", resource)))
		}
		for i := range 1000 {
			t.Waited("lane_memory", fair.Owner{Namespace: "shop", Tenant: fmt.Sprint("acme", i)}, time.Second, i%4 != 0)
		}
		after := scrape(t)
		Expect(after).To(And(
			ContainSubstring(`entrega_throttled_total{resource="lane_memory"} 250`),
			ContainSubstring(`entrega_share_wait_seconds_sum{resource="lane_memory"} 1000`), Not(ContainSubstring("acme"))))
		Expect(strings.Count(after, "\nentrega_")).To(Equal(strings.Count(before, "\nentrega_")))
	})

	It("are logged once a minute for each resource, with the heaviest at each level first", func() {
		for i := range 300 {
			t.Waited("request_slots", fair.Owner{Namespace: "shop", Tenant: "acme", Member: fmt.Sprint(i % 30)}, time.Second, true)
		}
		for range 20 {
			t.Waited("request_slots", fair.Owner{Namespace: "blog", Member: "feed"}, 0, false)
		}
		t.Waited("rate_limit", fair.Owner{Namespace: "blog", Member: "importer"}, 0, false)
		clock.Step(reportEvery - 1)
		Expect(lines).To(BeEmpty())
		clock.Step(1)
		Expect(lines).To(ConsistOf(
			And(ContainSubstring(`"resource"="request_slots" "waits"=320 "refused"=20 "longest"="1s"`),
				ContainSubstring(`"namespaces"="shop: 300, blog: 20" "tenants"="shop/acme: 300, blog/: 20" "keysOrEndpoints"="blog//feed: 20, shop/acme/0: 10,`)),
			ContainSubstring(`"keysOrEndpoints"="blog//importer: 1"`)))

		lines = nil
		t.Waited("rate_limit", fair.Owner{Namespace: "wiki"}, 0, false)
		clock.Step(reportEvery)
		Expect(lines).To(ConsistOf(ContainSubstring(`"namespaces"="wiki: 1" `)))
		Expect(clock.HasWaiters()).To(BeFalse())
	})

	It("are not logged while all are short and granted", func() {
		for range 1000 {
			t.Waited("commit_queue", fair.Owner{Namespace: "shop"}, notableWait-1, true)
		}
		clock.Step(reportEvery)
		Expect(lines).To(BeEmpty())
	})
})

var _ = It("finds a heavy owner among any number of light ones, in bounded memory", func() {
	const total = 20_000
	heavy := fair.Owner{Namespace: "heavy"}
	for seed := range uint64(5) {
		random, counts, actual := rand.New(rand.NewPCG(seed, 0)), heaviest{}, 0
		for i := range total {
			// It comes late, when every place is taken.
			if i > total/2 && random.IntN(10) == 0 {
				counts.add(heavy)
				actual++
			} else {
				counts.add(fair.Owner{Namespace: fmt.Sprint(random.IntN(5000))})
			}
			Expect(len(counts)).To(BeNumerically("<=", maxCounted))
		}
		Expect(counts.top()).To(And(HaveLen(maxReported), WithTransform(func(top []fair.Owner) fair.Owner { return top[0] }, Equal(heavy))))
		Expect(counts[heavy]).To(And(BeNumerically("<=", actual), BeNumerically(">=", actual-total/maxCounted)))
	}
})
