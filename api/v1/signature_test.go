package v1_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = Describe("signatures, in a spec and in a defaults file alike", func() {
	load := func(text string) error {
		path := filepath.Join(GinkgoT().TempDir(), "defaults.yaml")
		Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		_, err := endpoint.LoadDefaults(path)
		return err
	}

	DescribeTable("refuse",
		func(ctx SpecContext, item, field, message string) {
			spec := "signatures: [" + item + "]"
			_, err := create(ctx, spec)
			Expect(err).To(MatchError(And(ContainSubstring("spec.signatures"+field), ContainSubstring(message))))
			Expect(load(spec)).To(MatchError(ContainSubstring("signatures" + field)))
		},
		EntryDescription("%.60[1]q"),
		Entry(nil, `{}`, "[0]", "needs a preset or a header"),
		Entry(nil, `{preset: paypal}`, "[0].preset", `supported values: "stripe"`),
		Entry(nil, `{header: a}, {header: b}, {header: c}, {header: d}, {header: e}`, "", "at most 4"),
		Entry(nil, `{header: "X Sig"}`, "[0].header", "a header name must be"),
		Entry(nil, `{preset: github}, {preset: stripe, header: Webhook-Signature}`, "[1].header", "reserved header"),
		Entry(nil, `{header: x-joinotify-signature-256}`, "[0].header", "reserved header"),
		Entry(nil, `{header: S, algorithm: md5}`, "[0].algorithm", `supported values: "hmac-sha256"`),
		Entry(nil, `{header: S, key: hex}`, "[0].key", `supported values: "raw"`),
		Entry(nil, `{header: S, encoding: base32}`, "[0].encoding", `supported values: "hex"`),
		Entry(nil, `{header: S, content: "{timestamp}"}`, "[0].content", "must hold {body} once"),
		Entry(nil, `{header: S, content: "{body}{body}"}`, "[0].content", "must hold {body} once"),
		Entry(nil, `{header: S, content: "{time}.{body}"}`, "[0].content", "no other braces"),
		Entry(nil, `{header: S, content: "{{body}}"}`, "[0].content", "no other braces"),
		Entry(nil, `{header: S, content: "`+strings.Repeat("a", 251)+`{body}"}`, "[0].content", "Too long"),
		Entry(nil, `{header: S, item: "v1="}`, "[0].item", "must hold {signature} once"),
		Entry(nil, `{header: S, item: "{signature}{body}"}`, "[0].item", "no other braces"),
		Entry(nil, `{header: S, value: "v1={signature}"}`, "[0].value", "{signature} belongs in item"),
		Entry(nil, `{header: S, value: "{items}\r\nHost: a"}`, "[0].value", "no control characters"),
		Entry(nil, `{header: S, separator: "\n"}`, "[0].separator", "line breaks"),
		Entry(nil, `{header: S, separator: "123456789"}`, "[0].separator", "Too long"),
		Entry(nil, `{header: S, headers: {"a b": c}}`, "[0].headers", "a header name must be"),
		Entry(nil, `{header: S, headers: {content-length: "1"}}`, "[0].headers", "reserved header"),
		Entry(nil, `{header: S, headers: {T: "{body}"}}`, "[0].headers", "no other braces"),
		Entry(nil, `{header: S, headers: {a: a, b: a, c: a, d: a, e: a, f: a, g: a, h: a, i: a}}`, "[0].headers", "at most 8"),
	)

	DescribeTable("accept",
		func(ctx SpecContext, items string) {
			spec := "signatures: [" + items + "]"
			Expect(plane.Client.Update(ctx, mustCreate(ctx, spec))).To(Succeed())
			Expect(load(spec)).To(Succeed())
		},
		EntryDescription("%.60[1]q"),
		Entry(nil, `{preset: stripe}, {preset: github}, {preset: shopify}, {preset: slack}`),
		Entry(nil, `{preset: svix}, {preset: convoy}, {preset: outpost}`),
		Entry(nil, `{preset: svix, separator: "", headers: {}}`),
		Entry(nil, `{header: Authorization, content: "{id}\n{deliveryId}\n{field}\n{body}\n{timestampRFC3339}", value: "HMAC {items}"}`),
		Entry(nil, `{header: S, content: "`+strings.Repeat("é", 250)+`{body}"}`),
	)

	It("tell none from the installation's across a Go round trip", func(ctx SpecContext) {
		obj := mustCreate(ctx, `signatures: []`)
		Expect(plane.Client.Update(ctx, obj)).To(Succeed())
		Expect(plane.Kubectl(ctx, "get", "whe", obj.Name, "-n", "default", "-o", "jsonpath={.spec.signatures}")).To(MatchJSON(`[]`))
	})
})

var _ = Describe("signingKeyType", func() {
	DescribeTable("is refused",
		func(ctx SpecContext, spec, message string) {
			Expect(create(ctx, spec)).Error().To(MatchError(ContainSubstring(message)))
		},
		Entry("if unknown", `signingKeyType: RSA`, `supported values: "HMAC", "Ed25519"`),
		Entry("as Ed25519 with signatures", `{signingKeyType: Ed25519, signatures: [{preset: github}]}`, "are HMACs"),
	)

	DescribeTable("is immutable, but HMAC may be spelt out",
		func(ctx SpecContext, spec, keyType string, accepted bool) {
			obj := mustCreate(ctx, spec)
			err := plane.Client.Patch(ctx, obj, merge(`{"spec":{"signingKeyType":`+keyType+`}}`))
			if accepted {
				Expect(err).NotTo(HaveOccurred())
			} else {
				Expect(err).To(MatchError(And(ContainSubstring("spec.signingKeyType"), ContainSubstring("is immutable"))))
			}
		},
		EntryDescription("%[1]s to %[2]s"),
		Entry(nil, `{}`, `"Ed25519"`, false),
		Entry(nil, `signingKeyType: Ed25519`, `"HMAC"`, false),
		Entry(nil, `signingKeyType: Ed25519`, `null`, false),
		Entry(nil, `{}`, `"HMAC"`, true),
		Entry(nil, `signingKeyType: HMAC`, `null`, true),
	)
})
