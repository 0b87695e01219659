package e2e_test

import (
	"encoding/json"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The audit trail", Label("access"), func() {
	It("has what the plugin does in Kubernetes once, under its user's name", func() {
		crm := newEndpoint("crm", disableAfter(1)).answer(http.StatusInternalServerError, "")
		deliver("{}")
		crm.awaitDisabled()
		editor := userWith("edit")
		for _, args := range [][]string{
			{"export"}, {"export", "--secrets"}, {"key", "create", "shop", "--scopes", "read"}, {"key", "revoke", "shop"}, {"reactivate", "crm"}, {"rotate-secret", "crm"},
		} {
			editor.succeeds(args...)
		}
		actions := func() (actions []string) {
			var list struct{ Items []struct{ Action string } }
			Expect(json.Unmarshal([]byte(admin.succeeds("audit", "--actor", "user:ana-"+namespace, "--order", "asc", "-o", "json")), &list)).To(Succeed())
			for _, item := range list.Items {
				actions = append(actions, item.Action)
			}
			return actions
		}
		Eventually(actions).Should(HaveExactElements("secret.exported", "key.created", "key.revoked", "endpoint.updated", "secret.rotated"))
		Expect(admin.succeeds("audit", "--action", "key.revoked")).To(say(`key.revoked by user:ana-\S+ name: shop scopes: \["read"\]`))
		Expect(admin.succeeds("audit", "--action", "secret.exported")).To(say("endpoints: 1"))
		Expect(admin.succeeds("audit")).NotTo(say("kubernetes:kubectl-entrega"))
	})

	It("keeps secrets from being exported without a line, but not a key from being revoked", func() {
		newEndpoint("crm")
		admin.succeeds("key", "create", "shop")
		Expect(admin.kubectl("create", "role", "secrets", "--verb=get,list,delete", "--resource=secrets")).To(say("created"))
		Expect(admin.kubectl("create", "rolebinding", "secrets", "--role=secrets", "--user", "ana-"+namespace)).To(say("created"))
		ana := userWith("view")
		Expect(ana.fails("export", "--secrets")).To(say("nothing was exported", "restrequests"))
		Expect(ana.run("key", "revoke", "shop").stderr).To(say("Warning: the audit trail has no line for the key shop"))
		Expect(admin.succeeds("key", "list")).NotTo(say("shop"))
	})
})
