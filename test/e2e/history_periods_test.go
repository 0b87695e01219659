package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var _ = Describe("Shorter periods of retention", Label("history"), onSQLitePrograms, func() {
	It("remove the history of the namespace or the tenant that has one, and no other", func() {
		neighbour := newAccount()
		shop.settings("retention: 1s")
		Expect(shop.call("PATCH", "/tenants/acme", `{"retention":"2s"}`)).To(beRefusal(422, "the namespace's, which is 1s"))
		Expect(neighbour.call("PATCH", "/tenants/acme", `{"retention":"1s"}`).Status).To(Equal(200))
		kept := neighbour.post(`{"field":"e","payload":1,"tenant":"globex"}`)
		neighbour.post(`{"field":"e","payload":2,"tenant":"acme"}`)
		shop.post(`{"field":"e","payload":3,"tenant":"globex"}`)
		Eventually(time.Since).WithArguments(time.Now()).Should(BeNumerically(">", time.Second))

		// A dispatcher makes a pass at its start, and the next only after a minute.
		replaceDispatchers(func(d *system.Program) error { return d.Start(ctx) }, nil, nil)
		Eventually(shop.findEvents).WithArguments("").Should(BeEmpty())
		Eventually(func() []event { return get[[]event](neighbour, "/events") }).Should(HaveExactElements(HaveField("ID", kept.ID)))
	})
})
