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

var _ = It("keeps the route and the connection of an attempt that outlasts 20,000 other endpoints", func() {
	f := newFixture()
	held, answer := context.WithCancel(context.Background())
	defer answer()
	r := newReceiver(func(http.ResponseWriter, *http.Request) { <-held.Done() })
	slow := endpointAt(r.URL)
	done := f.begin(slow)
	Eventually(r.requests).Should(HaveLen(1))

	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	for range 20_000 {
		// The header gives these another pool, so they do not keep the slow endpoint's open.
		other := endpointAt(r.URL)
		other.Credentials.Headers = http.Header{"X-Key": {"k"}}
		f.Send(cancelled, other, job)
	}
	answer()
	Eventually(done).Should(Receive(beDelivered()))

	Expect(f.send(slow)).To(beDelivered())
	Expect(r.connections()).To(Equal(1))
})
