package console

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestConsole(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Console")
}

var _ = DescribeTable("The forwarder", func(method, address, bearer, origin string, status int) {
	var tokens []string
	forwarder := NewForwarder(func(_ *http.Request, token string) (*http.Response, error) {
		tokens = append(tokens, token)
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(""))}, nil
	}, "secret")
	req, reply := httptest.NewRequestWithContext(context.Background(), method, "http://"+address, nil), httptest.NewRecorder()
	req.Header.Set("Authorization", "Bearer "+bearer)
	req.Header.Set("Origin", origin)
	forwarder.ServeHTTP(reply, req)
	Expect(reply.Code).To(Equal(status))
	if status == http.StatusOK {
		Expect(tokens).To(ConsistOf("secret"))
	} else {
		Expect(tokens).To(BeEmpty())
	}
},
	Entry("relays the page without a token", "GET", "127.0.0.1:8090/portal/assets/a.js", "", "", 200),
	Entry("relays the page's calls", "POST", "localhost:8090/events", "secret", "http://localhost:8090", 200),
	Entry("leads to the page", "GET", "127.0.0.1:8090/", "", "", 302),
	Entry("refuses a call without the token", "GET", "127.0.0.1:8090/events", "", "", 401),
	Entry("refuses another key", "GET", "127.0.0.1:8090/events", "sk_live_other", "", 401),
	Entry("refuses a path that leaves the page", "GET", "127.0.0.1:8090/portal/../events", "", "", 401),
	Entry("refuses an escaped one", "GET", "127.0.0.1:8090/portal/%2e%2e/events", "", "", 401),
	Entry("refuses a write to the page", "POST", "127.0.0.1:8090/portal/", "", "", 401),
	Entry("refuses another page", "POST", "127.0.0.1:8090/events", "secret", "http://127.0.0.1:3000", 403),
	Entry("refuses another name for this machine", "GET", "other.example:8090/portal/", "secret", "", 403),
)
