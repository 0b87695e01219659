package sender_test

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("A connection", func() {
	var f *fixture
	BeforeEach(func() { f = newFixture() })

	It("is reused, also after a failure and by endpoints without credentials", func() {
		r := newReceiver(reply(http.StatusInternalServerError, "try later"))
		ep := endpointAt(r.URL)
		for _, ep := range []*webhook.Endpoint{ep, ep, endpointAt(r.URL)} {
			Expect(f.send(ep).ResponseBody).To(Equal("try later"))
		}
		Expect(r.connections()).To(Equal(1))
	})

	It("is not shared between endpoints with different headers", func() {
		r := newReceiver(accept)
		for _, header := range []http.Header{nil, {"Authorization": {"a"}}, {"Authorization": {"b"}}} {
			ep := endpointAt(r.URL)
			ep.Credentials.Headers = header
			Expect(f.send(ep)).To(beDelivered())
			Expect(f.send(changed(ep, func(ep *webhook.Endpoint) { ep.Policy.MaxConcurrency++ }))).To(beDelivered())
		}
		Expect(r.connections()).To(Equal(3))
	})

	It("follows a change of URL", func() {
		before, after := newReceiver(accept), newReceiver(accept)
		ep := endpointAt(before.URL)
		Expect(f.send(ep)).To(beDelivered())
		Expect(f.send(changed(ep, func(ep *webhook.Endpoint) { ep.URL = after.URL }))).To(beDelivered())
		Expect(before.requests()).To(HaveLen(1))
		Expect(after.requests()).To(HaveLen(1))
	})

	It("is closed when its endpoint is forgotten, or the sender closed", func() {
		var closed atomic.Int64
		r := newReceiver(accept, countingClosed(&closed))
		own := endpointAt(r.URL)
		own.Credentials.Headers = http.Header{"Authorization": {"a"}}
		Expect(f.send(own)).To(beDelivered())
		Expect(f.send(endpointAt(r.URL))).To(beDelivered())
		f.Forget(own.ID)
		Eventually(closed.Load).Should(BeEquivalentTo(1))
		f.Close()
		Eventually(closed.Load).Should(BeEquivalentTo(2))
	})

	It("that the receiver closes after 100 ms fails no event sent every 100 ms", func() {
		const idle = 100 * time.Millisecond
		r := newReceiver(accept, func(s *httptest.Server) { s.Config.IdleTimeout = idle })
		ep := endpointAt(r.URL)
		for range 15 {
			Expect(f.send(ep)).To(beDelivered())
			time.Sleep(idle)
		}
	})

	DescribeTable("that is closed just as a request sets out is redialled within the attempt", func(size int) {
		var answered atomic.Int64
		ep := endpointAt("http://" + listen(func(conn *net.TCPConn) {
			_ = conn.SetReadBuffer(64 << 10)
			reader := bufio.NewReader(conn)
			if req, err := http.ReadRequest(reader); err == nil {
				_, _ = io.Copy(io.Discard, req.Body)
				answered.Add(1)
				_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
				_, _ = reader.Peek(1)
			}
		}))
		next := job
		next.Payload = bytes.Repeat([]byte("1"), size)
		for range 20 {
			Expect(f.sendJob(ep, next)).To(beDelivered())
		}
		Expect(answered.Load()).To(BeEquivalentTo(20))
	}, Entry("with a small payload", 10), Entry("with one that is still being written", 1<<20))

	It("is redialled only once for a receiver that drops every request", func() {
		const idle = 4
		var dropping atomic.Bool
		release := make(chan struct{})
		r := newReceiver(func(w http.ResponseWriter, req *http.Request) {
			<-release
			if dropping.Load() {
				raw("")(w, req)
			}
		})
		ep := endpointAt(r.URL)
		var attempts []<-chan webhook.Attempt
		for range idle {
			attempts = append(attempts, f.begin(ep))
		}
		Eventually(r.requests).Should(HaveLen(idle))
		close(release)
		for _, done := range attempts {
			Expect(<-done).To(beDelivered())
		}

		dropping.Store(true)
		Expect(f.send(ep)).To(failWith("connection closed before the response ended"))
		Expect(r.requests()).To(HaveLen(idle + 2))
	})

	DescribeTable("that a receiver with a cap on them leaves waiting gives way to one that is free", func(http2 bool) {
		ca, release := newAuthority(), make(chan struct{})
		r := newReceiver(func(http.ResponseWriter, *http.Request) { <-release }, serving(ca.issue("127.0.0.1")), func(s *httptest.Server) { s.EnableHTTP2 = http2 })
		var dialled atomic.Int64
		ep := ca.trustedAt("https://" + listen(func(conn *net.TCPConn) {
			if dialled.Add(1) == 1 {
				splice(conn, r.address(), func() bool { return false })
			}
			_, _ = io.Copy(io.Discard, conn)
		}))
		var attempts []<-chan webhook.Attempt
		for range 5 {
			attempts = append(attempts, f.begin(ep))
		}
		Eventually(r.requests).ShouldNot(BeEmpty())
		close(release)
		for _, done := range attempts {
			Eventually(done).Should(Receive(beDelivered()))
		}
	}, Entry("over HTTP/1.1", false), Entry("over HTTP/2", true))

	It("is not given up for a header that cannot be sent", func() {
		r := newReceiver(accept)
		ep, bad := endpointAt(r.URL), job
		bad.Header = http.Header{"X-Note": {"a\x00b"}}
		Expect(f.send(ep)).To(beDelivered())
		Expect(f.sendJob(ep, bad)).To(failWith("connection failed: a header has a name or a value"))
		Expect(f.send(ep)).To(beDelivered())
		Expect(r.connections()).To(Equal(1))
	})

	It("over HTTP/2 that goes silent is not used again", func() {
		ca := newAuthority()
		r := newReceiver(accept, serving(ca.issue("127.0.0.1")), overHTTP2)
		var dialled, silenced atomic.Int64
		ep := ca.trustedAt("https://" + listen(func(conn *net.TCPConn) {
			number := dialled.Add(1)
			splice(conn, r.address(), func() bool { return number <= silenced.Load() })
		}))
		Expect(f.send(ep)).To(beDelivered())

		for round := range int64(2) {
			silenced.Store(round + 1)
			done := f.begin(ep)
			Eventually(f.clock.HasWaiters).Should(BeTrue())
			f.expire(done, "complete response")

			Expect(f.send(ep)).To(beDelivered())
			Expect(r.last().ProtoMajor).To(Equal(2))
			Expect(dialled.Load()).To(Equal(round + 2))
		}
	})
})
