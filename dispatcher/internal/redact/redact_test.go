package redact_test

import (
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/redact"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func TestRedact(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Redact")
}

func ofHeader(name, value string) redact.Secrets {
	return redact.Of(&endpoint.Credentials{Headers: http.Header{name: {value}}})
}

var escapers = []func(string) string{
	func(text string) string { return text },
	func(text string) string {
		quoted, _ := json.Marshal(text)
		return strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "/", `\/`)
	},
	func(text string) string {
		quoted := strconv.QuoteToASCII(text)
		return quoted[1 : len(quoted)-1]
	},
	url.QueryEscape, url.PathEscape, html.EscapeString,
}

var _ = Describe("A header's value", func() {
	alphabet := []rune(`abcdefXYZ0123456789/+=&<>"'\%é📦`)

	It("is hidden under any two escapings, and nothing else is", func() {
		random := rand.New(rand.NewPCG(1, 2))
		for range 2000 {
			value := "k"
			for range 10 + random.IntN(40) {
				value += string(alphabet[random.IntN(len(alphabet))])
			}
			value += "z"
			echo := escapers[random.IntN(len(escapers))](escapers[random.IntN(len(escapers))](value))
			Expect(ofHeader("X-Key", value).Hide("got ("+echo+") 100% \\o/ & more", false)).To(Equal("got ([hidden]) 100% \\o/ & more"), "%s as %s", value, echo)
		}
	})

	It("is hidden wherever the text is cut after its fourth character", func() {
		const value = "k3y9/with+signs&<more>=9f8e7d6c5b4a"
		for _, escape := range escapers {
			echo := escape(value)
			for length := redact.MinBytes; length <= len(echo); length++ {
				// A cut inside an escape leaves its beginning, which is no character of the value.
				Expect(ofHeader("X-Key", value).Hide("got "+echo[:length], true)).To(MatchRegexp(`^got \[hidden\][\\%&]?\w{0,4}$`), "%s", echo[:length])
			}
		}
	})

	DescribeTable("is left alone", func(name, value, text string) {
		Expect(ofHeader(name, value).Hide(text, false)).To(Equal(text))
	},
		Entry("if it is a word of JSON", "X-Sandbox", "true", `{"ok":true}`),
		Entry("if it is very short", "X-Version", "2", `{"code":2}`),
		Entry("if its header is no credential", "Accept", "application/json", "send application/json"),
		Entry("if only its scheme is there", "Authorization", "Bearer 9f8e7d6c5b4a", "Bearer token expired"),
	)

	It("is hidden as Python writes it in JSON, having read it as Latin-1", func() {
		Expect(ofHeader("X-Key", "senha-de-joão").Hide(`"senha-de-jo\u00c3\u00a3o"`, false)).To(Equal(`"[hidden]"`))
	})

	It("is hidden in a password that JSON writes with a surrogate pair", func() {
		Expect(ofHeader("X-Key", "key-📦-9f8e").Hide(`"key-\ud83d\udce6-9f8e"`, false)).To(Equal(`"[hidden]"`))
	})
})

var _ = It("does not tell a receiver whether it has guessed the start of a secret that it is not sent", func() {
	const secret = "0123456789abcdefghijklmnopqrstuvwxyz"
	secrets := redact.Of(&endpoint.Credentials{Secret: secret, OAuth2: &endpoint.OAuth2{ClientSecret: secret}}).
		WithProxy(&url.URL{User: url.UserPassword("entrega", secret)})
	Expect(secrets.Hide(secret[:30], true)).To(Equal(secret[:30]))
	Expect(secrets.Hide(secret, true)).To(Equal("[hidden]"))
})

var _ = It("allocates nothing for a plain answer", func() {
	secrets, request := redact.Of(&endpoint.Credentials{Secret: "whsec_0123456789abcdef"}), http.Header{"Accept": {"*/*"}}
	Expect(testing.AllocsPerRun(100, func() { secrets.WithRequest(request).Hide(`{"received":true}`, false) })).To(BeZero())
})

var _ = Describe("A stored response", func() {
	It("hides a value that its 2,000 characters end in", func() {
		filler := strings.Repeat("é", 1990)
		Expect(ofHeader("X-Key", "9f8e7d6c5b4a39281706").HideStored(filler + "9f8e7d6c5b")).To(Equal(filler + "[hidden]"))
	})

	DescribeTable("hides an Authorization header that the endpoint has ceased to send", func(scheme, value string) {
		Expect(redact.Secrets{}.HideStored(fmt.Sprintf(`{"authorization":"%s%s"}`, scheme, value))).To(Equal(`{"authorization":"` + scheme + `[hidden]"}`))
	},
		Entry(nil, "Bearer ", "eyJhbGciOi.eyJzdWIi.c2ln"), Entry(nil, "Basic ", `d2FyZWhvdXNl\/OnB3Cg\u003d`), Entry(nil, "Bearer%20", "9f8e7d6c5b4a%2F39281706"),
	)

	It("keeps a sentence about such a header", func() {
		Expect(redact.Secrets{}.HideStored("Basic authentication is required")).To(Equal("Basic authentication is required"))
	})
})
