package store_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("The audit trail's actors", func(empty func() string) {
	var (
		address string
		r       *replica
	)
	BeforeEach(func() {
		address = empty()
		r = open(address)
	})
	add := func(line webhook.AuditLine) {
		GinkgoHelper()
		Expect(r.Trail.Audit(ctx, "shop", line)).To(Succeed())
	}
	// read pages to the end, and returns each line's actor and tenant with the last cursor.
	read := func(q audit.Query) (lines []string, cursor string) {
		GinkgoHelper()
		q.Scope.Namespace, q.Limit = "shop", max(q.Limit, 1)
		for {
			page, err := r.Trail.AuditLines(ctx, q)
			Expect(err).NotTo(HaveOccurred())
			for _, l := range page.Items {
				lines = append(lines, l.Actor+" "+l.Tenant)
			}
			if q.Cursor = page.NextCursor; !page.HasMore {
				return lines, q.Cursor
			}
		}
	}
	list := func(q audit.Query) []string {
		GinkgoHelper()
		lines, _ := read(q)
		return lines
	}
	reading := webhook.AuditLine{Actor: "user:ana", Action: webhook.PayloadsRead}

	It("are found among more lines than one read goes through, in either order", func() {
		add(webhook.AuditLine{Actor: "key:a", Action: webhook.SecretRead, Tenant: "first"})
		tenants := make([]string, 4200)
		for i := range tenants {
			tenants[i] = fmt.Sprint(i)
		}
		Expect(r.Trail.AuditHourly(ctx, "shop", reading, tenants)).To(Succeed())
		add(webhook.AuditLine{Actor: "key:b", Action: webhook.SecretRead, Tenant: "second"})
		add(webhook.AuditLine{Actor: "key:a", Action: webhook.SecretRotated, Tenant: "third"})

		Expect(list(audit.Query{Actor: "key:a"})).To(HaveExactElements("key:a third", "key:a first"))
		Expect(list(audit.Query{Actor: "key:a", Action: webhook.SecretRead})).To(HaveExactElements("key:a first"))
		Expect(list(audit.Query{Actor: "user:ana", Ascending: true, Limit: 1000})).To(HaveLen(len(tenants)))
		follow := audit.Query{Action: webhook.SecretRead, Ascending: true}
		lines, cursor := read(follow)
		Expect(lines).To(HaveExactElements("key:a first", "key:b second"))
		follow.Cursor = cursor
		lines, follow.Cursor = read(follow)
		Expect(lines).To(BeEmpty())
		add(webhook.AuditLine{Actor: "key:c", Action: webhook.SecretRead, Tenant: "fourth"})
		Expect(list(follow)).To(HaveExactElements("key:c fourth"))
		Expect(r.Trail.AuditLines(ctx, audit.Query{Scope: shop, Limit: 1, Cursor: cursor})).Error().To(refusal(webhook.Malformed))
	})

	It("cannot be guessed by a tenant, whose erasure takes its tokens' names", func() {
		add(webhook.AuditLine{Actor: "user:ana", ActorLabel: "ana@shop.example", Action: webhook.SecretRead, Tenant: "acme"})
		add(webhook.AuditLine{Actor: "token:t", ActorLabel: "Inês", Action: webhook.SecretRead, Tenant: "acme", ByTenant: true})
		Expect(list(audit.Query{Scope: acmeOfShop, Actor: "user:ana"})).To(BeEmpty())
		Expect(list(audit.Query{Scope: acmeOfShop, Actor: webhook.ProviderActor})).To(HaveExactElements("user:ana acme"))
		Expect(list(audit.Query{Scope: acmeOfShop, Actor: "token:t"})).To(HaveExactElements("token:t acme"))
		names := func(seen func(webhook.AuditLine) webhook.AuditLine) (names []string) {
			page, err := r.Trail.AuditLines(ctx, audit.Query{Scope: shop, Limit: 10})
			Expect(err).NotTo(HaveOccurred())
			for _, l := range page.Items {
				names = append(names, new(seen(l)).ActorName())
			}
			return names
		}
		Expect(names(webhook.AuditLine.ForTenant)).To(ConsistOf("Inês", ""))
		Expect(r.Trail.EraseValues(ctx, acmeOfShop)).To(Succeed())
		Expect(names(func(l webhook.AuditLine) webhook.AuditLine { return l })).To(ConsistOf("ana@shop.example", ""))
	})

	It("get one line an hour for each tenant whose payloads they read, on any replica", func() {
		trails := [...]*audit.Trail{r.Trail, r.peerOn(storetest.Open(address)).Trail}
		together(6, func(i int) {
			Expect(trails[i%2].AuditHourly(ctx, "shop", reading, []string{"acme", "", "acme"})).To(Succeed())
		})
		r.clock.Step(59 * time.Minute)
		r.retain(start)
		Expect(r.Trail.AuditHourly(ctx, "shop", reading, []string{"acme", "globex"})).To(Succeed())
		Expect(r.Trail.AuditHourly(ctx, "shop", webhook.AuditLine{Actor: "key:k", Action: webhook.PayloadsRead}, []string{"acme"})).To(Succeed())
		r.clock.Step(time.Minute)
		Expect(r.Trail.AuditHourly(ctx, "shop", reading, []string{"acme", "globex"})).To(Succeed())
		Expect(list(audit.Query{Ascending: true})).To(HaveExactElements("user:ana ", "user:ana acme", "user:ana globex", "key:k acme", "user:ana acme"))
		r.clock.Step(2 * time.Hour)
		r.retain(start)
		Expect(r.count("recent_acts")).To(BeZero())
	})

	It("are named on the plugin's next line, if one alone has just announced it", func() {
		rotation := func(actor string) webhook.AuditLine {
			return webhook.AuditLine{Actor: actor, Action: webhook.SecretRotated, EndpointID: "whe_1"}
		}
		announce := func(actor string) { Expect(r.Trail.Announce(ctx, "shop", rotation(actor))).To(Succeed()) }
		announce("user:ana")
		add(rotation("kubernetes:helm"))
		add(rotation(webhook.PluginActor))
		add(rotation(webhook.PluginActor))
		announce("user:late")
		r.clock.Step(2 * time.Minute)
		add(rotation(webhook.PluginActor))
		announce("user:ana")
		announce("user:bob")
		add(rotation(webhook.PluginActor))
		unknown := webhook.PluginActor + " "
		Expect(list(audit.Query{Ascending: true})).To(HaveExactElements("kubernetes:helm ", "user:ana ", unknown, unknown, unknown))
	})
})
