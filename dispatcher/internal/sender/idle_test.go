package sender_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func countingClosed(closed *atomic.Int64) func(*httptest.Server) {
	return func(s *httptest.Server) {
		s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				closed.Add(1)
			}
		}
	}
}

var _ = Describe("Idle connections", func() {
	const limit, plainSocket = 40, 4 << 10

	It("of endpoints with headers have one cap, and leave a bystander its own", func() {
		const burst = 8
		f := newFixture(func(opts *sender.Options) { opts.Egress.IdleMemory = limit * plainSocket })
		var open atomic.Int64
		gate := make(chan struct{})
		r := newReceiver(func(http.ResponseWriter, *http.Request) { <-gate }, func(s *httptest.Server) {
			s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
			}
		})
		quiet := newReceiver(accept)
		bystander := changed(endpointAt(quiet.URL), func(ep *webhook.Endpoint) { ep.Namespace = "other" })
		Expect(f.send(bystander)).To(beDelivered())
		for i := range 30 {
			ep := endpointAt(r.URL)
			ep.Credentials.Headers = http.Header{"Authorization": {strconv.Itoa(i)}}
			var attempts []<-chan webhook.Attempt
			for range burst {
				attempts = append(attempts, f.begin(ep))
			}
			Eventually(r.requests).Should(HaveLen((i + 1) * burst))
			for range burst {
				gate <- struct{}{}
			}
			for _, done := range attempts {
				Expect(<-done).To(beDelivered())
			}
		}
		Eventually(open.Load).Should(And(BeNumerically("<", limit), BeNumerically(">", limit/2)))
		Expect(f.send(bystander)).To(beDelivered())
		Expect(quiet.connections()).To(Equal(1))
	})

	It("fail no attempt by being closed just as they are chosen", func() {
		f, ca := newFixture(func(opts *sender.Options) { opts.Egress.IdleMemory = 2 * plainSocket }), newAuthority()
		var all sync.WaitGroup
		receivers := []*receiver{newReceiver(accept), newReceiver(accept), newReceiver(accept), newReceiver(accept, serving(ca.issue("127.0.0.1")), overHTTP2)}
		for _, r := range receivers {
			ep := ca.trustedAt(r.URL)
			for range 3 {
				all.Go(func() {
					defer GinkgoRecover()
					for range 50 {
						Expect(f.send(ep)).To(beDelivered())
					}
				})
			}
		}
		all.Wait()
		for _, r := range receivers {
			Expect(r.requests()).To(HaveLen(150))
		}
	})

	It("are closed at the end of their life", func() {
		var closed atomic.Int64
		f, r := newFixture(func(opts *sender.Options) { opts.Egress.IdleLife = time.Millisecond }), newReceiver(accept, countingClosed(&closed))
		ep := endpointAt(r.URL)
		for i := range 2 {
			Expect(f.send(ep)).To(beDelivered())
			Eventually(closed.Load).Should(BeEquivalentTo(i + 1))
		}
	})

	It("of an endpoint that is forgotten during a request are closed once it has been answered", func() {
		var closed atomic.Int64
		f, ep := newFixture(), endpointAt("")
		r := newReceiver(func(http.ResponseWriter, *http.Request) { f.Forget(ep.ID) }, countingClosed(&closed))
		ep.URL = r.URL
		for range 20 {
			Expect(f.send(ep)).To(beDelivered())
		}
		Eventually(closed.Load).Should(BeEquivalentTo(20))
	})

	DescribeTableSubtree("on which the receiver has sent more than one response", func(secure bool) {
		const failure, success = "HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

		// The receiver fails every request, and then says more than it was asked.
		DescribeTable("do not make the next delivery succeed", func(together bool) {
			f, ca, scheme := newFixture(), newAuthority(), map[bool]string{false: "http://", true: "https://"}[secure]
			config := &tls.Config{Certificates: []tls.Certificate{ca.issue("127.0.0.1")}}
			proceed, said := make(chan struct{}), make(chan struct{})
			ep := ca.trustedAt(scheme + listen(func(socket *net.TCPConn) {
				var conn net.Conn = socket
				if secure {
					conn = tls.Server(socket, config)
				}
				_, _ = http.ReadRequest(bufio.NewReader(conn))
				if together {
					_, _ = io.WriteString(conn, failure+success)
					<-proceed
				} else {
					_, _ = io.WriteString(conn, failure)
					<-proceed
					_, _ = io.WriteString(conn, success)
				}
				said <- struct{}{}
				_, _ = io.Copy(io.Discard, conn)
			}))
			for range 3 {
				Expect(f.send(ep).ResponseStatus).To(Equal(http.StatusInternalServerError))
				proceed <- struct{}{}
				<-said
			}
		}, Entry("at once", true), Entry("later", false))
	}, Entry("without TLS", false), Entry("with TLS", true))

	DescribeTable("serve the next request after", func(payloadSize int, handler http.HandlerFunc) {
		f, ca := newFixture(), newAuthority()
		r := newReceiver(handler, serving(ca.issue("127.0.0.1")))
		ep, next := ca.trustedAt(r.URL), job
		next.Payload = make([]byte, payloadSize)
		Eventually(func(g Gomega) {
			before := r.connections()
			g.Expect(f.sendJob(ep, next)).To(beDelivered())
			g.Expect(r.connections()).To(Equal(before))
		}).Should(Succeed())
	},
		Entry("an empty request", 0, accept),
		Entry("a large request", 1<<20, accept),
		Entry("a response in chunks", 10, reply(http.StatusOK, strings.Repeat("x", 100_000))),
	)

	It("are shared by endpoints with the same credentials, until the last is forgotten", func() {
		f, ca := newFixture(), newAuthority()
		r := newReceiver(accept, serving(ca.issue("127.0.0.1")))
		first, second := ca.trustedAt(r.URL), ca.trustedAt(r.URL)
		first.Credentials.Headers, second.Credentials.Headers = http.Header{"X-Region": {"eu"}}, http.Header{"X-Region": {"eu"}}
		Expect(f.send(first)).To(beDelivered())
		Expect(f.send(second)).To(beDelivered())
		f.Forget(first.ID)
		Expect(f.send(second)).To(beDelivered())
		Expect(r.connections()).To(Equal(1))
	})
})
