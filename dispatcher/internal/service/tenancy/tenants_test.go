package tenancy

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = It("lists each matching tenant once and in order, whatever the page size and however often time runs out", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	for range 24 {
		q := TenantQuery{Limit: 1 + random.IntN(900), Failing: random.IntN(3) == 0, Suspended: random.IntN(3) == 0, Text: []string{"", "77", "SAO"}[random.IntN(3)]}
		var stored, want, got []webhook.Tenant
		var cached []string
		for i := range random.IntN(4000) {
			t, isCached, isStored := webhook.Tenant{ID: fmt.Sprintf("t%04d", i)}, random.IntN(2) == 0, random.IntN(3) > 0
			if isStored {
				t.Name, t.Suspended = []string{"", "São Paulo"}[random.IntN(2)], random.IntN(9) == 0
				stored = append(stored, t)
			}
			if isCached {
				cached = append(cached, t.ID)
			}
			if (isCached || isStored && !q.Failing) && (t.Suspended || !q.Suspended) && (strings.Contains(t.ID, q.Text) || q.Text == "SAO" && t.Name != "") {
				want = append(want, t)
			}
		}
		for after, more := "", true; more; more = after != "" {
			list := tenantList{
				query: q, cached: slices.DeleteFunc(slices.Clone(cached), func(id string) bool { return id <= after }),
				outOfTime: func() bool { return random.IntN(2) == 0 },
				read: func(after string, rows int) ([]webhook.Tenant, error) {
					rest := slices.DeleteFunc(slices.Clone(stored), func(t webhook.Tenant) bool { return t.ID <= after })
					return rest[:min(rows, len(rest))], nil
				},
			}
			page, last, err := list.page(after)
			Expect(err).NotTo(HaveOccurred())
			Expect(len(page)).To(BeNumerically("<=", q.Limit))
			got, after = append(got, page...), last
		}
		Expect(got).To(Equal(want), "%+v", q)
	}
})

var _ = DescribeTable("A search for a tenant", func(name, typed string) { Expect(foldText(name)).To(ContainSubstring(foldText(typed))) },
	Entry(nil, "São João", "sao JOAO"), Entry(nil, "Jose\u0301", "JOSÉ"), Entry(nil, "Straße", "STRASSE"), Entry(nil, "ＡＣＭＥ", "acme"))

var _ = DescribeTable("A token's life", func(text string, want time.Duration) {
	life, err := tokenLife(text)
	Expect(life).To(Equal(want))
	refused := webhook.KindOf(err) == webhook.Invalid
	Expect(refused).To(Equal(want == 0))
},
	Entry(nil, "", time.Hour), Entry(nil, " 1H 30m ", 90*time.Minute), Entry(nil, "8760h", maxTokenLife), Entry(nil, "8760h1s", time.Duration(0)),
	Entry(nil, "0", time.Duration(0)), Entry(nil, "-1h", time.Duration(0)), Entry(nil, "3600", time.Duration(0)), Entry(nil, "30d", time.Duration(0)))

var _ = DescribeTable("A token's returnUrl is refused", func(text string) { Expect(returnURL(text)).Error().To(MatchError(HavePrefix("returnUrl:"))) },
	Entry(nil, "javascript:alert(1)"), Entry(nil, "//shop.example"), Entry(nil, "https:shop.example"), Entry(nil, "https://ana:pw@shop.example"),
	Entry(nil, "https://shop.example/#\n1"), Entry("too long", "https://shop.example/"+strings.Repeat("a", maxReturnURLBytes)))

var _ = It("makes no console token for a user whom RBAC has allowed only the request at hand", func() {
	Expect(svc.CreateConsoleToken(ctx, as(""))).Error().To(MatchError(ContainSubstring("only a Kubernetes user")))
})

var _ = It("has one use of a key to write in a minute, and keeps it until it is written", func() {
	u, key, first := &svc.uses, credential{"shop", "app", auth.APIKey}, clk.Now()
	for range 59 {
		u.note(key, clk.Now())
		clk.Step(time.Second)
	}
	pending := u.pending(clk.Now())["shop"]
	Expect(pending).To(Equal(map[credential]time.Time{key: first}))
	u.written(pending)
	u.note(key, clk.Now())
	Expect(u.pending(clk.Now())).To(BeEmpty())
	clk.Step(time.Second)
	u.note(key, clk.Now())
	u.written(pending)
	Expect(slices.Collect(maps.Values(u.pending(clk.Now().Add(time.Hour))["shop"]))).To(ConsistOf(clk.Now()))
	Expect(u.noted).To(BeEmpty())
})
