package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var _ = Describe("Kubernetes credentials at the REST API", Label("tenancy"), onSQLitePrograms, func() {
	It("takes a ServiceAccount's token for its own namespace, with the scopes that RBAC gives", func() {
		token := func(name string, flags ...string) *account {
			return &account{system.Account{Key: strings.TrimSpace(shop.kubectl(append([]string{"create", "token", name}, flags...)...))}}
		}
		must(shop.tryKubectl(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: app}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: app}
rules:
  - {apiGroups: [history.entrega.dev], resources: [webhookevents], verbs: [create]}
  - {apiGroups: [entrega.dev], resources: [webhookendpoints], verbs: [create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: app}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: app}
subjects: [{kind: ServiceAccount, name: app, namespace: `+shop.Namespace+`}]
`, "create", "-f", "-"))
		app := token("app", "--audience=entrega")
		Expect(token("app").call("POST", "/events", eventOfSize(1))).To(beRefusal(401))
		forged := &account{system.Account{Key: app.Key[:len(app.Key)-8] + "AAAAAAAA"}}
		Expect(forged.call("POST", "/events", eventOfSize(1))).To(beRefusal(401))

		published := app.publish("e", "1")
		Expect(get[event](shop, "/events/"+published.ID).Field).To(Equal("e"))
		Expect(app.call("GET", "/events", "")).To(beRefusal(403, "read", "list on webhookevents"))
		Expect(app.call("POST", "/webhook-endpoints", `{}`)).To(beRefusal(403, "manage"))
	})
})
