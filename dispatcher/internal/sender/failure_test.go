package sender_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("A transport failure", func() {
	var f *fixture
	BeforeEach(func() { f = newFixture() })

	It("says DNS for a name that does not resolve", func() {
		Expect(f.send(endpointAt("https://missing.test"))).To(failWith("DNS lookup of missing.test failed: no such host"))
	})

	It("says DNS for a name server that fails", func() {
		Expect(f.send(endpointAt("https://" + brokenName))).To(failWith("DNS lookup of broken.test failed: the name server gave no usable answer"))
	})

	It("says connection for a port that is closed", func() {
		Expect(f.send(endpointAt("http://" + closedAddress()))).To(failWith("connection failed: connection refused"))
	})

	It("does not quote a URL that cannot be parsed", func() {
		Expect(f.send(endpointAt("http://127.0.0.1:port"))).To(failWith("connection failed: the URL cannot be parsed"))
	})

	DescribeTable("says connection for a broken response", func(response string, status int, message string) {
		r := newReceiver(raw(response))
		attempt := f.send(endpointAt(r.URL))
		Expect(attempt).To(And(HaveField("ResponseStatus", status), HaveField("Error", HavePrefix(message)), Not(beDelivered())))
		Expect(r.requests()).To(HaveLen(1))
	},
		Entry("none at all", "", 0, "connection closed before the response ended"),
		Entry("half of the headers", "HTTP/1.1 200 OK\r\nServer: x\r\n", 0, "connection closed before the response ended"),
		Entry("half of the body", "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf", 200, "connection closed before the response ended"),
		Entry("no last chunk", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n", 200, "connection closed before the response ended"),
		Entry("a body cut beyond what is recorded", "HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n"+strings.Repeat("x", 20_000), 200, "connection closed"),
		Entry("an echo of the request", "POST "+hiddenPath+" HTTP/1.1\r\n\r\n", 0, "connection failed: it was lost, or the response was not valid HTTP"),
		Entry("headers without end", "HTTP/1.1 200 OK\r\nServer: "+strings.Repeat("x", 100_000)+"\r\n\r\n", 0, "connection"),
	)

	It("says connection for an HTTP/2 stream that is reset", func() {
		ca := newAuthority()
		r := newReceiver(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, serving(ca.issue("127.0.0.1")), overHTTP2)
		Expect(f.send(ca.trustedAt(r.URL))).To(failWith("connection failed: the receiver reset the HTTP/2 stream with INTERNAL_ERROR"))
	})
})

var _ = Describe("The deadline", func() {
	var f *fixture
	BeforeEach(func() { f = newFixture() })

	It("lets an answer through just before 20 s", func() {
		r := newReceiver(func(http.ResponseWriter, *http.Request) { f.clock.Step(timeout - time.Nanosecond) })
		Expect(f.send(endpointAt(r.URL))).To(And(beDelivered(), HaveField("Duration", timeout-time.Nanosecond)))
		Expect(f.clock.HasWaiters()).To(BeFalse())
	})

	It("ends the wait for headers at 20 s", func() {
		r := newReceiver(hang)
		done := f.begin(endpointAt(r.URL))
		Eventually(r.requests).Should(HaveLen(1))
		Expect(f.expire(done, "complete response")).To(And(HaveField("Duration", timeout), HaveField("ResponseStatus", 0)))
		Eventually(r.last().Context().Done()).Should(BeClosed())
	})

	It("ends a lookup", func() {
		done := f.begin(endpointAt("http://" + silentName))
		Eventually(f.dns.queries.Load).Should(BeNumerically(">", 0))
		f.expire(done, "DNS answer")
	})

	It("ends a TLS handshake", func() {
		greeted := make(chan struct{})
		done := f.begin(endpointAt("https://" + listen(func(conn *net.TCPConn) {
			_, _ = conn.Read(make([]byte, 1))
			close(greeted)
			_, _ = io.Copy(io.Discard, conn)
		})))
		Eventually(greeted).Should(BeClosed())
		f.expire(done, "TLS handshake")
	})

	It("ends a body that comes a byte a second, and keeps the status", func() {
		// Nothing outside the sender shows that it has read the headers, so this one runs in real time.
		f = newFixture(realClock)
		r := newReceiver(func(w http.ResponseWriter, req *http.Request) {
			for req.Context().Err() == nil {
				_, _ = io.WriteString(w, "x")
				_ = http.NewResponseController(w).Flush()
				select {
				case <-req.Context().Done():
				case <-time.After(time.Second):
				}
			}
		})
		ep := endpointAt(r.URL)
		ep.Policy.Timeout = 2500 * time.Millisecond
		Expect(f.send(ep)).To(And(
			HaveField("ResponseStatus", http.StatusOK), HaveField("ResponseBody", HavePrefix("x")),
			HaveField("Error", "timeout: no complete response within 2.5s"), Not(beDelivered()),
		))
	})

	It("is not blamed when the caller cancels", func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		r := newReceiver(func(w http.ResponseWriter, req *http.Request) {
			cancel()
			hang(w, req)
		})
		Expect(f.Send(ctx, endpointAt(r.URL), job)).To(And(HaveField("TimedOut", false), Not(beDelivered())))
	})

	It("of 500 hanging attempts does not hold up another endpoint on the same host", func() {
		const hanging = 500
		r := newReceiver(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path != "/healthy" {
				hang(w, req)
			}
		})
		stuck := endpointAt(r.URL)
		var attempts []<-chan webhook.Attempt
		for range hanging {
			attempts = append(attempts, f.begin(stuck))
		}
		Eventually(r.requests).Should(HaveLen(hanging))
		healthy := endpointAt(r.URL)
		healthy.URL = r.URL + "/healthy"
		Expect(f.send(healthy)).To(beDelivered())

		f.clock.Step(timeout)
		for _, done := range attempts {
			Expect((<-done).TimedOut).To(BeTrue())
		}
	})
})
