package maintenance_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/maintenance"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = It("does not count a jump of the clock towards a tenant's or a namespace's period", func() {
	m := newMachine()
	d := startDispatcher(backends.SQLite(), m)
	pass := &maintenance.Retention{
		Store: d.Retention, Period: 30 * day, Watch: d.watch, NamespacePeriod: func(string) (time.Duration, error) { return 3 * time.Hour, nil },
	}
	Expect(d.Tenancy.ChangeTenant(ctx, webhook.Scope{Namespace: "shop", Tenant: "acme"}, tenancy.TenantChange{Retention: new(time.Hour)})).Error().NotTo(HaveOccurred())
	Expect(d.Publisher.Publish(ctx, "shop", []webhook.Publication{
		{Field: "e", Tenant: "acme", Payload: []byte("1")}, {Field: "e", Tenant: "globex", Payload: []byte("2")},
	})).To(HaveLen(2))

	m.jump(402 * day)
	Expect(pass.Run(ctx)).To(Succeed())
	Expect(d.events()).To(HaveLen(2))
	m.jump(-402 * day)
	m.pass(2 * time.Hour)
	Expect(pass.Run(ctx)).To(Succeed())
	Expect(d.events()).To(ConsistOf(HaveField("Tenant", "globex")))
	m.pass(2 * time.Hour)
	Expect(pass.Run(ctx)).To(Succeed())
	Expect(d.events()).To(BeEmpty())
})
