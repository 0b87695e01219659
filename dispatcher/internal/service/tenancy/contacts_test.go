package tenancy

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("A tenant's contacts", func() {
	set := func(contacts ...string) (Tenant, error) {
		return svc.ChangeTenant(ctx, as(""), "acme", TenantChange{Contacts: &contacts})
	}

	DescribeTable("are taken as people type them", func(typed, stored string) {
		Expect(set(typed, strings.ToUpper(stored))).To(HaveField("Contacts", []string{stored}))
	},
		Entry(nil, " ana@acme.example\n", "ana@acme.example"), Entry(nil, "Ana.Lima+hooks@ACME.Example", "Ana.Lima+hooks@acme.example"),
		Entry(nil, `"Lima, Ana" <ana@acme.example>;`, "ana@acme.example"), Entry(nil, "João <joao@acme.example>", "joao@acme.example"),
		Entry(nil, "mailto:ana@acme.example", "ana@acme.example"), Entry(nil, "\u200bana@acme.example\u00a0", "ana@acme.example"),
		Entry(nil, "o'neil@açme.example", "o'neil@xn--ame-2la.example"))

	DescribeTable("are refused by name, and then nothing changes", func(typed, cause string) {
		must(set("ana@acme.example"))
		_, err := set("bo@acme.example", typed)
		Expect(webhook.KindOf(err)).To(Equal(webhook.Invalid))
		Expect(err).To(MatchError(And(HavePrefix(`contacts[1]: "`+typed[:min(len(typed), 3)]), ContainSubstring(cause))))
		Expect(svc.Tenant(ctx, as(""), "acme")).To(HaveField("Contacts", []string{"ana@acme.example"}))
	},
		Entry(nil, "", "not an email address"), Entry(nil, "ana", "not an email address"), Entry(nil, "ana@acme", "end of its domain"),
		Entry(nil, "ana@acme..example", "not an email address"), Entry(nil, "ana@acme.example, bo@acme.example", "more than one"),
		Entry(nil, "ana@acme.example\r\nBcc: eve", "not an email address"), Entry(nil, "ana@[127.0.0.1]", "domain"), Entry(nil, "ana@-acme.example", "domain"),
		Entry(nil, "josé@acme.example", "accents"), Entry(nil, `Ana <"a b"@acme.example>`, "quotes"), Entry("too long", strings.Repeat("a", 65)+"@acme.example", "longer"))

	It("are five at most", func() {
		five := []string{"a@acme.example", "b@acme.example", "c@acme.example", "d@acme.example", "e@acme.example"}
		Expect(set(five...)).To(HaveField("Contacts", five))
		Expect(set(append(five, "f@acme.example")...)).Error().To(MatchError("contacts: has 6 addresses, and the limit is 5"))
	})

	It("cannot be set by the tenant itself", func() {
		_, err := svc.ChangeTenant(ctx, as("acme"), "acme", TenantChange{Contacts: &[]string{"ana@acme.example"}})
		Expect(webhook.KindOf(err)).To(Equal(webhook.Forbidden))
	})

	It("outlast other changes, and go with the language when the tenant is offboarded", func() {
		must(set("ana@acme.example"))
		must(svc.ChangeTenant(ctx, as(""), "acme", TenantChange{Language: new(webhook.Language(" PT_pt")), Suspended: new(true)}))
		Expect(svc.Tenant(ctx, as("acme"), "acme")).To(And(HaveField("Contacts", HaveLen(1)), HaveField("Language", webhook.Portuguese)))
		Expect(svc.ChangeTenant(ctx, as(""), "acme", TenantChange{Language: new(webhook.Language("fr"))})).Error().To(MatchError(HavePrefix(`language: "fr"`)))

		svc.eraser.runs.open(ctx)
		DeferCleanup(svc.eraser.runs.close)
		Eventually(func() (bool, error) {
			_, done, err := svc.OffboardTenant(ctx, as(""), "acme")
			return done, err
		}).WithTimeout(time.Minute).Should(BeTrue())
		Expect(svc.Tenant(ctx, as(""), "acme")).To(And(HaveField("Contacts", BeEmpty()), HaveField("Language", BeEmpty())))
	})
})
