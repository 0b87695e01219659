package webhooksettings_test

import (
	"net/mail"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

func TestSettings(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "A namespace's settings")
}

func parse[T any](text string) *T {
	GinkgoHelper()
	value := new(T)
	Expect(yaml.UnmarshalStrict([]byte(text), value)).To(Succeed())
	return value
}

var _ = Describe("The index", func() {
	var index *webhooksettings.Index
	BeforeEach(func() {
		index = &webhooksettings.Index{Installation: webhooksettings.Settings{
			HeaderPrefix: "X-First", Retention: 720 * time.Hour, MailFrom: mail.Address{Address: "hooks@first.example"}, MailLink: "https://first.example",
			Defaults: *parse[endpoint.Defaults](`{timeout: 5s, maxConcurrency: 3, retry: {intervals: [1s], jitterPercent: 10},
  autoDisable: {afterFailures: 7, onGone: true}, signatures: [{preset: github}]}`),
		}}
	})
	put := func(text string) bool {
		GinkgoHelper()
		return index.Put(parse[entregav1.WebhookSettings]("metadata: {namespace: shop}\n" + text))
	}

	It("lays a namespace's settings over the installation's, field by field", func() {
		Expect(put(`spec: {headerPrefix: " X-Acme- ", retention: 168h, mail: {from: "Acme <hooks@ACME.example>"},
  endpointDefaults: {timeout: 9s, retry: {intervals: []}, autoDisable: {onGone: false}, signatures: []}}`)).To(BeTrue())
		Expect(index.Of("shop")).To(And(
			HaveField("HeaderPrefix", "X-Acme"), HaveField("MailFrom", mail.Address{Name: "Acme", Address: "hooks@acme.example"}), HaveField("MailLink", "https://first.example"),
			HaveField("Defaults", *parse[endpoint.Defaults](`{timeout: 9s, maxConcurrency: 3, retry: {intervals: [], jitterPercent: 10},
  autoDisable: {afterFailures: 7, onGone: false}, signatures: []}`))))
		Expect(index.Of("shop").Retention).To(Equal(168 * time.Hour))
		Expect(index.Of("other").Defaults.Retry.Intervals).To(HaveLen(1))

		Expect(index.Remove("shop")).To(BeTrue())
		Expect(index.Of("shop")).To(BeIdenticalTo(&index.Installation))
	})

	It("reports a change only if other settings are in effect", func() {
		Expect(put("spec: {}")).To(BeFalse())
		Expect(put("spec: {endpointDefaults: {signatures: []}}")).To(BeTrue())
		Expect(put("spec: {endpointDefaults: {signatures: []}}\nstatus: {observedGeneration: 2}")).To(BeFalse())
	})

	It("cuts a last good retention that the installation no longer allows, and keeps the rest", func() {
		put("spec: {headerPrefix: X-Acme, retention: 900h}\nstatus: {maxRetention: 720h, applied: {headerPrefix: X-Acme, retention: 900h}}")
		Expect(index.Of("shop")).To(And(HaveField("HeaderPrefix", "X-Acme"), HaveField("Retention", 720*time.Hour)))
	})

	DescribeTable("keeps the last good settings while the spec has a fault", func(fault, reason, words string) {
		spec := "spec: {portal: {name: New}, " + fault + "}\n"
		Expect(put(spec)).To(BeFalse())
		Expect(index.Verdict("shop").Problem).To(And(HaveField("Reason", reason), HaveField("Message", ContainSubstring(words))))
		put(spec + "status: {applied: {portal: {name: Old}}}")
		Expect(index.Of("shop").Portal.Name).To(Equal("Old"))
	},
		Entry(nil, "headerPrefix: X Acme", "InvalidHeaderPrefix", "spec.headerPrefix"),
		Entry(nil, "headerPrefix: Webhook", "InvalidHeaderPrefix", "spec.headerPrefix"),
		Entry(nil, "retention: 721h", "RetentionTooLong", "720h"),
		Entry(nil, "mail: {from: nobody}", "InvalidMail", "spec.mail.from"),
		Entry(nil, "mail: {link: acme.example}", "InvalidMail", "spec.mail.link"),
		Entry(nil, "endpointDefaults: {headers: {Host: a}}", "InvalidHeaders", "spec.endpointDefaults.headers"),
		Entry(nil, "endpointDefaults: {transform: {body: '1 +'}}", "InvalidTransform", "spec.endpointDefaults.transform.body"),
		Entry(nil, "endpointDefaults: {signatures: [{preset: paypal}]}", "InvalidSignatures", "spec.endpointDefaults.signatures[0]"))
})
