package sender_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("A response's headers", func() {
	const apiKey = "k3y-of-the-receivers-api"
	kept := func(status int, header http.Header) webhook.ResponseHeaders {
		r := newReceiver(func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), header)
			w.Header()["Date"] = nil
			w.WriteHeader(status)
		})
		ep := endpointAt(r.URL)
		ep.Credentials.Headers = http.Header{"X-Shop": {apiKey}}
		return newFixture().send(ep).ResponseHeaders
	}
	usual := http.Header{
		"X-Request-Id": {"req-7"}, "Cf-Ray": {"8a1-GRU"}, "Set-Cookie": {"session=1"}, "Vary": {"Accept", "Origin"},
		"Www-Authenticate": {`Bearer error="no key ` + apiKey + `"`}, "X-Auth-Token": {"issued-by-the-receiver"},
		"X-Correlation-Id": {apiKey}, "X-" + apiKey: {"1"}, "X-Ratelimit-Remaining-Tokens": {"0"},
	}

	It("are only the request ids after a success", func() {
		Expect(maps.Collect(kept(200, usual).All())).To(Equal(map[string]string{"x-request-id": "req-7", "cf-ray": "8a1-GRU", "x-correlation-id": "[hidden]"}))
		Expect(kept(204, http.Header{"Server": {"nginx"}})).To(BeEmpty())
	})

	It("are all but cookies and credentials after a failure", func() {
		Expect(maps.Collect(kept(401, usual).All())).To(Equal(map[string]string{
			"x-request-id": "req-7", "cf-ray": "8a1-GRU", "x-correlation-id": "[hidden]", "vary": "Accept, Origin", "content-length": "0",
			"www-authenticate": `Bearer error="no key [hidden]"`, "x-auth-token": "[hidden]", "x-[hidden]": "1", "x-ratelimit-remaining-tokens": "0",
		}))
	})

	It("are valid text of at most 2 KiB, with the most telling ones first", func() {
		header := http.Header{"X-Request-Id": {"req-7"}, "Retry-After": {"5"}, "A-Bytes": {"a\xff\xfeb"}, "A-Long": {strings.Repeat("x", 502) + apiKey}}
		for i := range 200 {
			header.Set(fmt.Sprint("B-", i), strings.Repeat("é", 50))
		}
		all := kept(503, header)
		Expect(len(all)).To(BeNumerically("~", webhook.MaxResponseHeaderBytes-60, 60))
		Expect(utf8.ValidString(string(all))).To(BeTrue())
		Expect(maps.Collect(all.All())).To(And(
			HaveKeyWithValue("x-request-id", "req-7"), HaveKeyWithValue("retry-after", "5"), HaveKeyWithValue("a-long", HaveSuffix("xx[hidden]…"))))
	})
})
