package e2e_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var _ = Describe("The signatures that an endpoint is sent", Label("installation"), onSQLitePrograms, func() {
	It("are listed with the installation's defaults and header prefix", func() {
		restartWith(nil, "--header-prefix=X-Acme-", "--allow-for-tenants", "--endpoint-defaults="+writeFile("defaults.yaml",
			"signatures: [{preset: stripe, header: Acme-Signature, headers: {X-Key: private}}]"))
		acme := shop.withKey(system.KeyOptions{Tenant: "acme"})
		signaturesOf := func(members ...string) json.RawMessage {
			return get[json.RawMessage](acme, acme.add(withURL(unusedURL, members...)).path()+"/signatures")
		}
		Expect(signaturesOf()).To(MatchJSON(`{"headerPrefix":"X-Acme","layouts":[{"header":"Acme-Signature","algorithm":"hmac-sha256","key":"raw",
			"content":"{timestamp}.{body}","encoding":"hex","item":"v1={signature}","separator":",","value":"t={timestamp},{items}"}]}`))
		Expect(signaturesOf(`"signatures":[{"header":"X-Own"}]`)).To(MatchJSON(`{"headerPrefix":"X-Acme","layouts":[{"header":"X-Own",
			"algorithm":"hmac-sha256","key":"raw","content":"{body}","encoding":"hex","item":"{signature}","separator":"","value":"{items}"}]}`))
		for _, none := range []string{`"signatures":[]`, `"signingKeyType":"Ed25519"`} {
			Expect(signaturesOf(none)).To(MatchJSON(`{"headerPrefix":"X-Acme","layouts":[]}`))
		}
	})
})
