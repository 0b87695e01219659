package portal_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/portal"
)

func TestPortal(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Portal")
}

func get(handler http.Handler, path string, header ...string) *httptest.ResponseRecorder {
	req, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	handler.ServeHTTP(w, req)
	return w
}

var _ = Describe("The page", func() {
	plain := portal.NewHandler(portal.Theme{}, nil, "", false)

	It("may be framed by the listed origins only", func() {
		Expect(get(plain, "/portal/").Header().Get("Content-Security-Policy")).To(HaveSuffix("frame-ancestors 'none'"))
		framed := portal.NewHandler(portal.Theme{Name: "Acme"}, []string{"https://a.example", "https://b.example"}, "https://a.example/webhooks", true)
		Expect(get(framed, "/portal/").Header().Get("Content-Security-Policy")).To(HaveSuffix("frame-ancestors https://a.example https://b.example"))
		Expect(get(framed, "/portal/config.json").Body).To(MatchJSON(
			`{"name": "Acme", "logo": "", "color": "", "allowedOrigins": ["https://a.example", "https://b.example"], "signInUrl": "https://a.example/webhooks",
			"consoleSignIn": true}`))
	})

	It("is compressed for those who ask, and not sent twice", func() {
		whole, packed := get(plain, "/portal/"), get(plain, "/portal/", "Accept-Encoding", "gzip, br")
		Expect(packed.Header().Get("Content-Type")).To(HavePrefix("text/html"))
		reader, err := gzip.NewReader(packed.Body)
		Expect(err).NotTo(HaveOccurred())
		Expect(io.ReadAll(reader)).To(Equal(whole.Body.Bytes()))
		Expect(get(plain, "/portal/", "If-None-Match", whole.Header().Get("ETag"))).To(HaveHTTPStatus(http.StatusNotModified))
	})

	It("adds a missing slash, and has no other files", func() {
		Expect(get(plain, "/portal?lang=es")).To(HaveHTTPHeaderWithValue("Location", "portal/?lang=es"))
		Expect(get(plain, "/portal/assets/")).To(HaveHTTPStatus(http.StatusNotFound))
	})
})

var _ = Describe("A theme file", func() {
	load := func(text string) (portal.Theme, error) {
		dir := GinkgoT().TempDir()
		for name, content := range map[string]string{"theme.yaml": text, "logo.svg": "<svg/>", "huge.png": strings.Repeat("x", 300<<10)} {
			Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
		}
		return portal.LoadTheme(filepath.Join(dir, "theme.yaml"))
	}

	DescribeTable("is read", func(text string) {
		Expect(load(text)).To(Equal(portal.Theme{Name: "Acme", Logo: "data:image/svg+xml;base64,PHN2Zy8+", Color: "#ff0000"}))
	},
		Entry("with a logo beside it", "name: Acme\nlogo: logo.svg\ncolor: '#ff0000'\n"),
		Entry("as Windows saves it", "\ufeffname: Acme\r\nlogo: logo.svg\r\ncolor: '#f00'\r\n"),
		Entry("as JSON", `{"name": "Acme", "logo": "data:image/svg+xml;base64,PHN2Zy8+", "color": "#ff0000"}`),
	)

	DescribeTable("is refused", func(text, cause string) {
		_, err := load(text)
		Expect(err).To(MatchError(ContainSubstring(cause)))
	},
		Entry(nil, "color: #ff0000", "put it in quotes"),
		Entry(nil, "color: red", "color: must be written like"),
		Entry(nil, "colour: '#f00'", `unknown field "colour"`),
		Entry(nil, "logo: https://example.com/logo.png", "loads nothing from elsewhere"),
		Entry(nil, "logo: theme.yaml", "must be an image"),
		Entry(nil, "logo: huge.png", "smaller than 256 KiB"),
		Entry(nil, "logo: absent.png", "no such file"),
	)
})

var _ = Describe("An origin", func() {
	DescribeTable("is written as browsers send it", func(text, want string) {
		Expect(portal.ParseOrigin(text)).To(Equal(want))
	},
		Entry(nil, " HTTPS://App.Example.com:443/ ", "https://app.example.com"),
		Entry(nil, "http://localhost:3080", "http://localhost:3080"),
		Entry(nil, "http://[::1]:80", "http://[::1]"),
	)

	DescribeTable("is refused", func(text, cause string) {
		Expect(portal.ParseOrigin(text)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry(nil, "app.example.com", "must begin with https://"),
		Entry(nil, "*", "must begin with https://"),
		Entry(nil, "https://*.example.com", "no wildcard"),
		Entry(nil, "https://a.example;script-src", "must name one host"),
		Entry(nil, "https://app.example.com/settings", "use https://app.example.com"),
	)

	It("may have a path as the public URL", func() {
		Expect(portal.ParsePublicURL("https://example.com/webhooks/")).To(Equal("https://example.com/webhooks"))
	})
})

var _ = Describe("A sign-in URL", func() {
	It("keeps its last slash, its query and its fragment", func() {
		Expect(portal.ParseSignInURL(" https://app.example.com/go/?to=webhooks#top\n")).To(Equal("https://app.example.com/go/?to=webhooks#top"))
	})

	DescribeTable("is refused", func(text, cause string) {
		Expect(portal.ParseSignInURL(text)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry(nil, "app.example.com/webhooks", "must begin with https://"),
		Entry(nil, "javascript:alert(1)", "must begin with https://"),
		Entry(nil, "https://me:hunter2@app.example.com", "no user name"),
	)
})
