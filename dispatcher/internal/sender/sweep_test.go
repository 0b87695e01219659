package sender_test

import (
	"context"
	"net/http"
	"runtime"
	"weak"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = It("lets go of an idle endpoint after 20,000 others, unless its connections are its own", func() {
	f := newFixture()
	// An attempt that is cancelled gets a route, and connects to nothing.
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	try := func(headers http.Header) weak.Pointer[webhook.Endpoint] {
		ep := endpointAt("http://127.0.0.1:1")
		ep.Credentials.Headers = headers
		f.Send(cancelled, ep, job)
		return weak.Make(ep)
	}
	plain, withCredentials := try(nil), try(http.Header{"X-Key": {"k"}})
	var latest weak.Pointer[webhook.Endpoint]
	for range 20_000 {
		latest = try(nil)
	}
	Eventually(func() *webhook.Endpoint {
		runtime.GC()
		return plain.Value()
	}).Should(BeNil())
	Expect(withCredentials.Value()).NotTo(BeNil())
	Expect(latest.Value()).NotTo(BeNil())
})
