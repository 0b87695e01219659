package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

type auditLine struct {
	At, Actor, ActorName, Action, Tenant, EndpointID string
	Changes                                          json.RawMessage
}

// trail is the audit trail, oldest first.
func (a *account) trail(query string) []auditLine {
	GinkgoHelper()
	lines := get[[]auditLine](a, "/audit?"+query)
	slices.Reverse(lines)
	return lines
}

// beLine takes changes as JSON, or "" for any.
func beLine(actor, action, changes string) types.GomegaMatcher {
	if changes == "" {
		return And(HaveField("Actor", actor), HaveField("Action", action))
	}
	return And(beLine(actor, action, ""), HaveField("Changes", MatchJSON(changes)))
}

// applyAs applies an endpoint's spec on the server, under a field manager.
func (a *account) applyAs(manager, name, spec string) {
	GinkgoHelper()
	manifest := fmt.Sprintf("apiVersion: entrega.dev/v1\nkind: WebhookEndpoint\nmetadata: {name: %s}\nspec: %s", name, spec)
	must(a.tryKubectl(manifest, "apply", "--server-side", "--force-conflicts", "--field-manager", manager, "-f", "-"))
}

var _ = Describe("The audit trail", Label("history"), onBothDatabases, func() {
	It("has each change in Kubernetes once, with its field manager and without secrets", func() {
		shop.applyAs("flux", "crm", `{url: "https://a.example/1?k=1&j=2", tenant: acme, headersSecretName: keys, headers: {X-Key: hunter2}}`)
		Eventually(shop.status).WithArguments("crm").Should(HaveField("SigningSecretName", Not(BeEmpty())))
		shop.kubectl("patch", "whe/crm", "--type=merge", "-p", `{"spec":{"url":"https://b.example/2","headers":{"X-Key":"hunter3"}}}`)
		shop.kubectl("annotate", "whe/crm", "entrega.dev/rotate-secret=once")
		shop.kubectl("label", "whe/crm", "team=billing")
		id := shop.status("crm").ID
		shop.kubectl("delete", "whe/crm")
		Eventually(shop.trail).WithArguments("").Should(HaveExactElements(
			beLine("kubernetes:flux", "endpoint.created", `{"url": {"from": null, "to": "https://a.example/1?k=1&j=2"}, "active": {"from": null, "to": true},
				"events": {"from": null, "to": ["*"]}, "headers": {"from": null, "to": ["X-Key"]}, "headersSecretName": {"from": null, "to": "keys"}}`),
			beLine("kubernetes:kubectl-patch", "endpoint.updated",
				`{"url": {"from": "https://a.example/1?k=1&j=2", "to": "https://b.example/2"}, "headers": {"from": ["X-Key"], "to": ["X-Key"]}}`),
			beLine("kubernetes:kubectl-annotate", "secret.rotated", `{}`),
			beLine("kubernetes:unknown", "endpoint.deleted", ""),
		))
		Expect(shop.trail("tenant=acme&endpointId=" + id)).To(And(HaveLen(4), HaveEach(And(HaveField("Tenant", "acme"), HaveField("EndpointID", id)))))
		Expect(shop.trail("since=" + shop.trail("")[0].At)).To(HaveLen(4))
		Expect(shop.trail("until=" + shop.trail("")[0].At)).To(BeEmpty())
		Expect(shop.call("GET", "/audit", "").Body).NotTo(ContainSubstring("hunter"))

		acme := shop.withKey(system.KeyOptions{Tenant: "acme"})
		Expect(acme.trail("")).To(And(HaveLen(4), HaveEach(HaveField("Actor", "provider"))))
		Expect(acme.call("GET", "/audit", "").Body).NotTo(ContainSubstring("SecretName"))
		Expect(shop.withKey(system.KeyOptions{Tenant: "other"}).trail("endpointId=" + id)).To(BeEmpty())
		Expect(newAccount().trail("endpointId=" + id)).To(BeEmpty())
		Expect(shop.call("GET", "/audit?endpointId=crm", "")).To(beRefusal(422, "endpointId"))
	})

	It("has an auto-disable, and who undid it", func() {
		id := shop.endpoint("crm", newReceiver(500).URL, noRetries, "autoDisable: {afterFailures: 1}")
		disable := func() {
			shop.deliver("e", "1")
			Eventually(shop.object).WithArguments("crm").Should(HaveField("Spec.Active", HaveValue(BeFalse())))
		}
		reactivated := func() {
			Eventually(shop.status).WithArguments("crm").Should(HaveField("DisabledAt", BeNil()))
			for _, url := range urls {
				Eventually(request).WithArguments("GET", url+"/webhook-endpoints/"+id, "", "Authorization", "Bearer "+shop.Key).
					Should(HaveField("Body", ContainSubstring(`"active":true`)))
			}
		}
		disable()
		shop.kubectl("patch", "whe/crm", "--subresource=status", "--field-manager=support", "--type=merge", "-p", `{"status":{"active":true}}`)
		reactivated()
		disable()
		disabled := beLine("kubernetes:entrega-operator", "endpoint.disabled",
			`{"active": {"from": true, "to": false}, "disabledReason": {"from": null, "to": "TooManyFailures"}}`)
		Eventually(shop.trail).WithArguments("endpointId=" + id).Should(HaveExactElements(HaveField("Action", "endpoint.created"), HaveField("Action", "endpoint.updated"),
			disabled, beLine("kubernetes:support", "endpoint.updated", `{"active": {"from": false, "to": true}}`), disabled))
	})
})

// The audit trail and the installation's signatures share one spec, to save a restart.
var _ = Describe("A restart", Label("history"), onSQLitePrograms, func() {
	It("brings in what changed while no dispatcher ran, and the installation's signatures", func() {
		crm, plain := newReceiver(200), newReceiver(200)
		shop.applyAs("flux", "changed", `{url: "https://a.example/1", events: [none]}`)
		shop.applyAs("flux", "deleted", `{url: "https://a.example/2", events: [none]}`)
		shop.endpoint("crm", crm.URL)
		shop.endpoint("plain", plain.URL, "signatures: []")
		Eventually(shop.trail).WithArguments("").Should(HaveLen(6))

		defaults := filepath.Join(GinkgoT().TempDir(), "defaults.yaml")
		Expect(os.WriteFile(defaults, []byte("signatures: [{preset: stripe}]\n"), 0o600)).To(Succeed())
		replaceDispatchers(func(d *system.Program) error {
			shop.applyAs("helm", "changed", `{url: "https://b.example/1"}`)
			shop.applyAs("argo", "changed", `{displayName: CRM}`)
			shop.applyAs("flux", "created", `{url: "https://a.example/3", events: [none]}`)
			shop.kubectl("delete", "whe/deleted")
			return d.Start(ctx)
		}, nil, []string{"--endpoint-defaults", defaults})
		Eventually(func() []auditLine { return shop.trail("")[6:] }).Should(ConsistOf(
			beLine("kubernetes:helm", "endpoint.updated", `{"url": {"from": "https://a.example/1", "to": "https://b.example/1"}}`),
			beLine("kubernetes:argo", "endpoint.updated", `{"name": {"from": null, "to": "CRM"}}`),
			beLine("kubernetes:flux", "endpoint.created", ""),
			beLine("kubernetes:unknown", "endpoint.deleted", ""),
		))

		shop.publish("e", "1")
		shop.drain()
		Expect(crm.last()).To(haveHeader("Stripe-Signature", crm.last().stripeSignature(shop.signingSecret("crm"))))
		Expect(plain.last().Header).NotTo(HaveKey("Stripe-Signature"))
	})
})
