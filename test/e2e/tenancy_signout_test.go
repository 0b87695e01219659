package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// accountID is what /me gives as the caller's account.
func (a *account) accountID() string {
	GinkgoHelper()
	return get[struct{ Account string }](a, "/me").Account
}

var _ = Describe("Signing out", Label("tenancy"), onBothDatabases, func() {
	It("ends the caller's own token on every replica, whatever its scopes, and no other", func() {
		reader, other, console := shop.token("acme", `{"scopes":["read"]}`), shop.token("acme", ""), shop.administrators("ana")[0]
		Expect(shop.call("PATCH", "/tenants/acme", `{"suspended":true}`).Status).To(Equal(200))
		for _, leaving := range []*account{reader.bearer(), console} {
			Expect(leaving.call("DELETE", "/me/token", "").Status).To(Equal(204))
			Eventually(leaving.onEachReplica).WithArguments("/me").WithPolling(slowly).Should(HaveEach(beRefusal(401, "revoked")))
		}
		Expect(other.bearer().call("GET", "/me", "").Status).To(Equal(200))
		Expect(get[[]struct{ Action, Actor string }](shop, "/audit")).To(ContainElements(
			And(HaveField("Action", "token.revoked"), HaveField("Actor", "token:"+reader.ID)),
			And(HaveField("Action", "token.revoked"), HaveField("Actor", "user:ana"))))
	})

	It("refuses a key, which stays valid", func() {
		Expect(shop.call("DELETE", "/me/token", "")).To(beRefusal(403, "Secret"))
		Expect(shop.call("GET", "/me", "").Status).To(Equal(200))
	})

	It("goes with an account that tells apart tenants and namespaces, not credentials", func() {
		acme, neighbour := shop.token("acme", "").bearer().accountID(), newAccount()
		Expect(shop.withKey(system.KeyOptions{Tenant: "acme"}).accountID()).To(Equal(acme))
		for _, other := range []*account{shop, shop.token("globex", "").bearer(), neighbour.token("acme", "").bearer()} {
			Expect(other.accountID()).NotTo(Equal(acme))
		}
		Expect(neighbour.accountID()).NotTo(Equal(shop.accountID()))
	})
})
