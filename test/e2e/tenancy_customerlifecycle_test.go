package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// plugin runs "kubectl entrega" in the account's namespace.
func (a *account) plugin(args ...string) string {
	GinkgoHelper()
	return must(testenv.Output(testenv.KubectlCommand(ctx, sys.Kubeconfig, slices.Concat([]string{"entrega"}, args, []string{"-n", a.Namespace})...)))
}

// oldReceivers are customers' servers as they were before Entrega. A request's path begins with its customer,
// who knows only its own secret and the header Acme-Signature.
type oldReceivers struct {
	*httptest.Server

	mu sync.Mutex
	// verified and refused hold the paths of requests.
	verified, refused []string
}

func secretOf(customer string) string { return "held by " + customer + " since 2019" }

func newOldReceivers() *oldReceivers {
	r := &oldReceivers{}
	r.Server = httptest.NewServer(r)
	DeferCleanup(r.Close)
	return r
}

func (r *oldReceivers) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var body json.RawMessage
	err := json.NewDecoder(req.Body).Decode(&body)
	customer, _, _ := strings.Cut(req.URL.Path[1:], "/")
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && signedWithTime(req.Header.Get("Acme-Signature"), ".", string(body), secretOf(customer)) {
		r.verified = append(r.verified, req.URL.Path)
	} else {
		r.refused = append(r.refused, req.URL.Path)
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func (r *oldReceivers) paths() (verified, refused []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(slices.Values(r.verified)), slices.Clone(r.refused)
}

type billed struct{ Events, Deliveries, Succeeded, Failed int }

// billedSince sums whole months: one, unless the spec runs at midnight at the end of it.
func (a *account) billedSince(start time.Time, args ...string) (sum billed) {
	GinkgoHelper()
	for _, month := range slices.Compact([]string{start.UTC().Format("2006-01"), time.Now().UTC().Format("2006-01")}) {
		var report struct{ Total billed }
		Expect(json.Unmarshal([]byte(a.plugin(append([]string{"usage", "--month", month, "-o", "json"}, args...)...)), &report)).To(Succeed())
		t := report.Total
		sum = billed{sum.Events + t.Events, sum.Deliveries + t.Deliveries, sum.Succeeded + t.Succeeded, sum.Failed + t.Failed}
	}
	return sum
}

var _ = Describe("A product with its own sender", Label("tenancy"), onBothPrograms, func() {
	It("moves 300 customers in with no change for them, answers their questions, bills them and offboards one", func() {
		const customers, firstOrder = 300, 81600
		useDefaults("signatures: [{preset: stripe, header: Acme-Signature}]")
		receivers, start := newOldReceivers(), time.Now()
		sheet := "\uFEFFTenant;URL;Events;Secret;External ID;Name\r\n"
		var paths, orders []string
		for i := range customers {
			customer := fmt.Sprintf("c%03d", i)
			sheet += fmt.Sprintf("%s;%s/%[1]s/hooks;order.paid, order.refunded;%[3]s;sub_%d;Café %[4]d\r\n", customer, receivers.URL, secretOf(customer), i)
			paths = append(paths, "/"+customer+"/hooks")
			orders = append(orders, fmt.Sprintf(`{"tenant":%q,"field":"order.paid","payload":{"id":%d},"tags":["order:%[2]d"]}`, customer, firstOrder+i))
		}

		By("importing a spreadsheet, twice")
		file := writeFile("customers.csv", sheet)
		Expect(shop.plugin("import", file)).To(Equal("Created 300 endpoints.\n"))
		Expect(shop.plugin("import", file)).To(Equal("Created 0 endpoints; 300 are there already.\n"))
		everyReplica := func(path, text string, times int) {
			for _, url := range urls {
				Eventually(func() int {
					return strings.Count(request("GET", url+path, "", "Authorization", "Bearer "+shop.Key).Body, text)
				}).Should(Equal(times))
			}
		}
		everyReplica("/webhook-endpoints?limit=1000", `"ready":true`, customers)

		By("sending each customer an order, which its receiver verifies")
		open[[]event](shop.call("POST", "/events/batch", `{"events":[`+strings.Join(orders, ",")+`]}`), 202)
		shop.post(`{"tenant":"c123","field":"order.shipped","payload":{"id":99001}}`)
		shop.drain()
		verified, refused := receivers.paths()
		Expect(refused).To(BeEmpty())
		Expect(verified).To(Equal(paths))

		By("finding an order, and saying why another was not sent")
		Expect(words(shop.plugin("search", "--tag", "order:81723"))).
			To(MatchRegexp(`^evt_\w+ \S+ \S+ order.paid tenant c123; tags order:81723 ✓ whd_\w+ Café 123: HTTP 200$`))
		Expect(words(shop.plugin("search", "99001"))).
			To(MatchRegexp(`^evt_\w+ \S+ \S+ order.shipped tenant c123 - not sent to Café 123: it does not subscribe to this event$`))

		By("seeing who changed a URL")
		token := open[struct{ ID, Token string }](shop.call("POST", "/tenants/c123/tokens", "{}"), 201).Data
		c123 := &account{system.Account{Namespace: shop.Namespace, Key: token.Token}}
		own := get[[]endpoint](c123, "/webhook-endpoints")
		Expect(own).To(HaveLen(1))
		open[endpoint](c123.call("PATCH", "/webhook-endpoints/"+own[0].ID, `{"url":"`+receivers.URL+`/c123/moved"}`), 200)
		Expect(words(shop.plugin("audit", "sub_123"))).To(MatchRegexp(`^\S+ \S+ endpoint.updated Café 123 \(tenant c123\) by token:` + token.ID +
			` url: \S+/c123/hooks → \S+/c123/moved \S+ \S+ endpoint.created Café 123 \(tenant c123\) by user:`))
		everyReplica("/webhook-endpoints/"+own[0].ID, "/c123/moved", 1)
		Expect(shop.finished(shop.post(`{"tenant":"c123","field":"order.refunded","payload":{"id":81723}}`).DeliveryIDs[0]).Status).To(Equal("succeeded"))
		verified, _ = receivers.paths()
		Expect(verified).To(ContainElement("/c123/moved"))

		By("counting the month")
		month := billed{Events: 302, Deliveries: 301, Succeeded: 301}
		Eventually(shop.billedSince).WithArguments(start).Should(Equal(month))
		Expect(shop.billedSince(start, "--tenant", "c123")).To(Equal(billed{Events: 3, Deliveries: 2, Succeeded: 2}))

		By("offboarding one, which spares the others and the bill")
		Expect(shop.call("DELETE", "/tenants/c123", "").Status).To(BeElementOf(200, 202))
		Eventually(shop.call).WithArguments("GET", "/tenants/c123", "").Should(HaveField("Body", ContainSubstring(`"offboarding":false`)))
		Eventually(c123.call).WithArguments("GET", "/me", "").Should(beRefusal(401))
		everyReplica("/webhook-endpoints?limit=1000", `"ready":true`, customers-1)
		Expect(shop.plugin("search", "--tenant", "c123")).To(BeEmpty())
		Expect(shop.plugin("audit", "--tenant", "c123")).To(And(ContainSubstring("tenant.offboarded"), Not(ContainSubstring("/c123/"))))
		Expect(shop.plugin("search", "--tag", "order:81724")).To(ContainSubstring("Café 124: HTTP 200"))
		Expect(shop.billedSince(start)).To(Equal(month))
		_, refused = receivers.paths()
		Expect(refused).To(BeEmpty())
	})
})
