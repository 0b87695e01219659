package signature

import (
	"crypto/ed25519"
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func TestSignature(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Signature layouts")
}

// crdRule is the API server's rule for a template.
func crdRule(own Placeholder) *regexp.Regexp {
	text := `([^{}[:cntrl:]]|[{](id|deliveryId|field|timestamp|timestampRFC3339)[}])*`
	switch own {
	case None:
		return regexp.MustCompile(`^` + text + `$`)
	case Body:
		text = strings.Replace(text, "[:cntrl:]", "", 1)
	}
	return regexp.MustCompile(`^` + text + regexp.QuoteMeta(own.String()) + text + `$`)
}

var crdRules = map[Placeholder]*regexp.Regexp{None: crdRule(None), Body: crdRule(Body), Signature: crdRule(Signature), Items: crdRule(Items)}

func spell(parts []Part) (text string) {
	for _, part := range parts {
		text += part.Text + part.Then.String()
	}
	return text
}

// checkTemplate expects the parser to accept what the API server does, and to lose nothing of it.
func checkTemplate(g Gomega, text string) {
	for own, rule := range crdRules {
		t, err := parseTemplate(text, own)
		valid := utf8.ValidString(text) && utf8.RuneCountInString(text) <= maxTemplateChars && rule.MatchString(text)
		g.Expect(err == nil).To(Equal(valid), "%q with %q: %v", text, own, err)
		if valid {
			g.Expect(spell(t.Before) + own.String() + spell(t.After)).To(Equal(text))
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"", "{timestamp}.{body}", "t={timestamp},{items}", "v1,{signature}", "{{id}}", "}{", "{id", "{body}\n{body}", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkTemplate(NewWithT(t), text) })
}

var _ = Describe("A template", func() {
	It("is read as the API server reads it", func() {
		pieces := append([]string{"{", "}", "{}", ".", "é", "\n", "body", "{Body}"}, placeholderNames[:]...)
		texts := rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5)
		for seed := range 2000 {
			checkTemplate(Default, strings.Join(texts.Example(seed), ""))
		}
	})

	It("names a misspelt placeholder, and those that there are", func() {
		Expect(Compile([]Spec{{Preset: "github"}, {Header: "S", Content: "{time}.{body}"}})).Error().To(MatchError(
			`signatures[1].content: "{time}" is not a placeholder here; use {body}, {id}, {deliveryId}, {field}, {timestamp} or {timestampRFC3339}`))
	})
})

var _ = DescribeTable("Layouts that set one header",
	func(fault string, specs ...Spec) {
		if _, err := Compile(specs); fault == "" {
			Expect(err).NotTo(HaveOccurred())
		} else {
			Expect(err).To(MatchError(And(HavePrefix(fault), ContainSubstring("set twice"))))
		}
	},
	Entry("as their signature", "signatures[1].header", Spec{Preset: "stripe"}, Spec{Header: "stripe-SIGNATURE"}),
	Entry("as a signature and beside one", "signatures[0].headers", Spec{Header: "S", Headers: map[string]string{"s": "{id}"}}),
	Entry("to different values", "signatures[1].headers", Spec{Preset: "svix"}, Spec{Header: "S", Headers: map[string]string{"Svix-Id": "{deliveryId}"}}),
	Entry("to the same value", "", Spec{Preset: "svix"}, Spec{Header: "S", Headers: map[string]string{"Svix-Id": "{id}"}}),
)

var _ = It("gives a header that two layouts share one spelling", func() {
	set, err := Compile([]Spec{{Preset: "svix"}, {Header: "S", Headers: map[string]string{"SVIX-ID": "{id}"}}})
	Expect(err).NotTo(HaveOccurred())
	Expect(set.Layouts[1].Headers).To(ConsistOf(HaveField("Name.Written", "svix-id")))
})

var _ = Describe("An Ed25519 secret", func() {
	key := ed25519.NewKeyFromSeed([]byte("a seed of exactly thirty-two b.."))
	whsk := func(raw []byte) string { return "whsk_" + base64.StdEncoding.EncodeToString(raw) }

	It("is the key or its seed", func() {
		Expect(PrivateKey(whsk(key))).To(Equal(key))
		Expect(PrivateKey(whsk(key.Seed()))).To(Equal(key))
	})

	It("is nothing else", func() {
		mismatched := append(key.Seed(), make([]byte, 32)...)
		for _, secret := range []string{"", "whsk_", whsk(key)[5:], whsk(key[:48]), strings.TrimRight(whsk(key), "="), whsk(mismatched)} {
			Expect(PrivateKey(secret)).Error().To(MatchError(HavePrefix("must ")), secret)
		}
	})
})
