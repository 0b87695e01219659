package sender_test

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/transform"
)

var _ = Describe("A credential that the receiver echoes", func() {
	const key = `k3y/with+signs&<"more">=9f8e7d6c5b4a`
	withHeader := func(base, name, value string) *webhook.Endpoint {
		return changed(endpointAt(base), func(ep *webhook.Endpoint) { ep.Credentials.Headers = http.Header{name: {value}} })
	}
	echoing := func(name string, render func(string) string) *receiver {
		return newReceiver(func(w http.ResponseWriter, req *http.Request) {
			reply(http.StatusUnauthorized, render(req.Header.Get(name)))(w, req)
		})
	}
	plain := func(text string) string { return text }
	inJSON := func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted)
	}
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("warehouse:correct horse"))

	DescribeTable("is hidden", func(name, value string, render func(string) string, want string) {
		Expect(newFixture().send(withHeader(echoing(name, render).URL, name, value)).ResponseBody).To(Equal(want))
	},
		Entry("as it was sent", "Authorization", "Bearer "+key, plain, "[hidden]"),
		Entry("without its scheme", "Authorization", "Bearer "+key, func(v string) string { return "bad token " + v[7:] + "." }, "bad token [hidden]."),
		Entry("in JSON", "X-Api-Key", key, inJSON, `"[hidden]"`),
		Entry("in PHP's JSON", "X-Api-Key", key, func(v string) string { return strings.ReplaceAll(inJSON(v), "/", `\/`) }, `"[hidden]"`),
		Entry("in JSON within JSON", "X-Api-Key", key, func(v string) string { return inJSON(inJSON(v)) }, `"\"[hidden]\""`),
		Entry("in a query", "Authorization", "Bearer "+key, func(v string) string { return "a=" + url.QueryEscape(v) + "&b=1" }, "a=[hidden]&b=1"),
		Entry("in a page", "X-Api-Key", key, func(v string) string { return "<td>" + html.EscapeString(v) + "</td>" }, "<td>[hidden]</td>"),
		Entry("as Basic's password", "Authorization", basic, func(string) string { return "wrong password: correct horse" }, "wrong password: [hidden]"),
		Entry("as one cookie", "Cookie", "a=1; session=9f8e7d6c5b4a", func(string) string { return `{"session":"9f8e7d6c5b4a"}` }, `{"session":"[hidden]"}`),
		Entry("across the 2,000th character", "X-Api-Key", key, func(v string) string { return strings.Repeat(".", 1990) + v + "...." },
			strings.Repeat(".", 1990)+"[hidden].."),
		Entry("across the last byte that is read", "X-Api-Key", key, func(v string) string { return strings.Repeat("📦", 1997) + v },
			strings.Repeat("📦", 1997)+"[hi"),
		Entry("where the receiver has shortened it", "X-Api-Key", key, func(v string) string { return v[:30] + "…" }, "[hidden]…"),
		Entry("only as a word, if it is short", "X-Env", "prod", func(v string) string { return "no product in " + v }, "no product in [hidden]"),
	)

	It("is hidden in a success too, and so is the signing secret", func() {
		r := newReceiver(reply(http.StatusOK, key+" "+secret))
		Expect(newFixture().send(withHeader(r.URL, "X-Api-Key", key))).To(And(beDelivered(), HaveField("ResponseBody", "[hidden] [hidden]")))
	})

	It("is hidden if it is an OAuth2 token or the client's secret", func() {
		r := echoing("Authorization", func(v string) string { return v + ", " + v[7:] + ", the client's secret" })
		issuer := newReceiver(replyJSON(http.StatusOK, `{"access_token":"eyJhbGciOi.eyJzdWIi.c2ln"}`))
		ep := changed(endpointAt(r.URL), authorizedBy(issuer.URL, "shop"))
		ep.Credentials.OAuth2.ClientSecret = "the client's secret"
		Expect(newFixture().send(ep).ResponseBody).To(Equal("[hidden], [hidden], [hidden]"))
	})

	It("is hidden if a transform has set it, in a header that is named like one", func() {
		r := newReceiver(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("X-Error", "no such key: "+req.Header.Get("X-Api-Key"))
			reply(http.StatusUnauthorized, req.Header.Get("X-Api-Key")+" in "+req.Header.Get("X-Region"))(w, req)
		})
		ep := endpointAt(r.URL)
		var err error
		ep.Transform, err = transform.Compile(&entregav1.Transform{Headers: map[string]string{"x-api-key": `"9f8e7d6c5b4a"`, "X-Region": `"south-east"`}}, false)
		Expect(err).NotTo(HaveOccurred())
		sent, _, err := job.Transformed(ep.Transform, 1000)
		Expect(err).NotTo(HaveOccurred())
		a := newFixture().sendJob(ep, sent)
		Expect(a.ResponseBody).To(Equal("[hidden] in south-east"))
		Expect(string(a.ResponseHeaders)).To(ContainSubstring("x-error: no such key: [hidden]\n"))
	})

	It("is hidden if it is the proxy's", func() {
		r := newReceiver(reply(http.StatusBadGateway, "Proxy-Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("entrega:p@ssword"))))
		f := newFixture(through("http://entrega:p%40ssword@" + newReceiver(tunnelTo(r)).address()))
		Expect(f.send(endpointAt(r.URL)).ResponseBody).To(Equal("Proxy-Authorization: Basic [hidden]"))
	})

	It("is hidden where the connection breaks inside it", func() {
		r := newReceiver(raw("HTTP/1.1 500 Oops\r\nContent-Length: 100\r\n\r\nkey " + key[:10]))
		Expect(newFixture().send(withHeader(r.URL, "X-Api-Key", key)).ResponseBody).To(Equal("key [hidden]"))
	})
})
