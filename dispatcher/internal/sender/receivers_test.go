package sender_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"golang.org/x/net/http2"

	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// asSystemRoot makes the authority a public one.
func (a authority) asSystemRoot(opts *sender.Options) {
	opts.Egress.Roots = x509.NewCertPool()
	opts.Egress.Roots.AddCert(a.root.Leaf)
}

// refusingHTTP2 offers both versions, and answers every HTTP/2 request with refuse.
func refusingHTTP2(refuse func(*http2.Framer, uint32) error) func(*httptest.Server) {
	return func(s *httptest.Server) {
		s.TLS.NextProtos = []string{"h2", "http/1.1"}
		s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
			framer := http2.NewFramer(conn, conn)
			for err := framer.WriteSettings(); err == nil; {
				var frame http2.Frame
				if frame, err = framer.ReadFrame(); err == nil && frame.Header().Type == http2.FrameHeaders {
					err = refuse(framer, frame.Header().StreamID)
				}
			}
		}}
	}
}

var _ = Describe("A receiver", func() {
	var (
		f          *fixture
		ca, public authority
	)
	BeforeEach(func() {
		ca, public = newAuthority(), newAuthority()
		f = newFixture(public.asSystemRoot)
	})

	It("may ask for the client certificate by renegotiating TLS 1.2", func() {
		// Go's own server cannot renegotiate.
		var own webhook.Endpoint
		presenting(ca.issue("127.0.0.1"))(&own)
		file, address := filepath.Join(GinkgoT().TempDir(), "server.pem"), closedAddress()
		Expect(os.WriteFile(file, []byte(own.Credentials.TLS.Certificate+own.Credentials.TLS.Key), 0o600)).To(Succeed())
		server, output := exec.Command("openssl", "s_server", "-tls1_2", "-no_ticket", "-no_resumption_on_reneg", "-cert", file, "-accept", address), gbytes.NewBuffer()
		server.Stdout, server.Stderr = output, output
		commands, err := server.StdinPipe()
		Expect(err).NotTo(HaveOccurred())
		Expect(server.Start()).To(Succeed())
		DeferCleanup(func() {
			Expect(server.Process.Kill()).To(Succeed())
			_ = server.Wait()
		})
		Eventually(output).Should(gbytes.Say("ACCEPT"))

		done := f.begin(changed(ca.trustedAt("https://"+address), presenting(ca.issue("shop"))))
		Eventually(output).Should(gbytes.Say(`a&b<c`))
		Expect(io.WriteString(commands, "R\n")).Error().NotTo(HaveOccurred())
		Eventually(output).Should(gbytes.Say(`CN ?= ?shop`))
		Expect(io.WriteString(commands, "HTTP/1.1 204 No Content\r\n\r\n")).Error().NotTo(HaveOccurred())
		Eventually(done).Should(Receive(beDelivered()))
	})

	DescribeTable("may answer HTTP/2 with HTTP_1_1_REQUIRED, and is not offered it again", func(refuse func(*http2.Framer, uint32) error) {
		var refused atomic.Int64
		r := newReceiver(accept, serving(ca.issue("127.0.0.1")), refusingHTTP2(func(framer *http2.Framer, stream uint32) error {
			refused.Add(1)
			return refuse(framer, stream)
		}))
		ep := ca.trustedAt(r.URL)
		for range 3 {
			Expect(f.send(ep)).To(beDelivered())
		}
		Expect(r.requests()).To(And(HaveLen(3), HaveEach(HaveField("ProtoMajor", 1))))
		Expect(refused.Load()).To(BeEquivalentTo(1))
	},
		Entry("for the stream", func(f *http2.Framer, stream uint32) error {
			return f.WriteRSTStream(stream, http2.ErrCodeHTTP11Required)
		}),
		Entry("for the connection", func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeHTTP11Required, nil) }),
	)

	DescribeTable("may turn an HTTP/2 request away, which goes once more on a new connection", func(refuse func(*http2.Framer, uint32) error) {
		var refused atomic.Int64
		r := newReceiver(accept, serving(ca.issue("127.0.0.1")), refusingHTTP2(func(framer *http2.Framer, stream uint32) error {
			if refused.Add(1) == 1 {
				return refuse(framer, stream)
			}
			// The byte is HPACK's entry for the status 200.
			return framer.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte{0x88}, EndStream: true, EndHeaders: true})
		}))
		ep := ca.trustedAt(r.URL)
		for range 2 {
			Expect(f.send(ep)).To(beDelivered())
		}
		Expect(refused.Load()).To(BeEquivalentTo(3))
	},
		Entry("as refused", func(f *http2.Framer, stream uint32) error {
			return f.WriteRSTStream(stream, http2.ErrCodeRefusedStream)
		}),
		Entry("as a fault of protocol", func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, http2.ErrCodeProtocol) }),
		Entry("by shutting down", func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }),
	)

	DescribeTable("that asks for a client certificate and hangs up without an alert is a TLS failure", func(protocol string) {
		config := &tls.Config{Certificates: []tls.Certificate{ca.issue("127.0.0.1")}, ClientAuth: tls.RequestClientCert, NextProtos: []string{protocol}}
		ep := ca.trustedAt("https://" + listen(func(conn *net.TCPConn) {
			_ = tls.Server(conn, config).Handshake()
			_ = conn.SetLinger(0)
		}))
		for range 20 {
			Expect(f.send(ep)).To(failWith("TLS refused by the receiver: it asked for a client certificate"))
		}
	}, Entry(nil, "http/1.1"), Entry(nil, "h2"))

	It("gets large payloads whole over one HTTP/2 connection", func() {
		r := newReceiver(accept, serving(ca.issue("127.0.0.1")), overHTTP2)
		ep, large := ca.trustedAt(r.URL), job
		large.Payload = bytes.Repeat([]byte("0123456789"), 30_000)
		Expect(f.send(ep)).To(beDelivered())
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				defer GinkgoRecover()
				Expect(f.sendJob(ep, large)).To(beDelivered())
			})
		}
		all.Wait()
		for _, got := range r.requests() {
			Expect(got.verify(secret)).To(Succeed())
		}
		Expect(r.connections()).To(Equal(1))
	})

	It("may have a private CA while the token URL has a public one", func() {
		r, issuer := newReceiver(accept, serving(ca.issue("127.0.0.1"))), newReceiver(grant(3600), serving(public.issue("127.0.0.1")))
		Expect(f.send(changed(ca.trustedAt(r.URL), authorizedBy(issuer.URL, "shop")))).To(beDelivered())
	})

	It("with a public certificate is trusted beside a private CA only with systemRoots", func() {
		both := func(ep *webhook.Endpoint) { ep.Credentials.TLS.SystemRoots = true }
		r, private := newReceiver(accept, serving(public.issue("127.0.0.1"))), newReceiver(accept, serving(ca.issue("127.0.0.1")))
		Expect(f.send(ca.trustedAt(r.URL))).To(failWith("TLS handshake failed"))
		Expect(f.send(changed(ca.trustedAt(r.URL), both))).To(beDelivered())
		Expect(f.send(changed(ca.trustedAt(private.URL), both))).To(beDelivered())
		Expect(f.send(endpointAt(private.URL))).To(failWith("TLS handshake failed"))
	})

	It("may want an Accept header, or a particular one", func() {
		r := newReceiver(accept)
		ep := endpointAt(r.URL)
		Expect(f.send(ep)).To(beDelivered())
		Expect(r.last().Header.Values("Accept")).To(ConsistOf("*/*"))
		Expect(f.send(changed(ep, func(ep *webhook.Endpoint) { ep.Credentials.Headers = http.Header{"Accept": {"text/xml"}} }))).To(beDelivered())
		Expect(r.last().Header.Values("Accept")).To(ConsistOf("text/xml"))
	})

	DescribeTable("gets its URL as it was meant", func(before, typed, want string) {
		r := newReceiver(accept)
		ep := endpointAt(r.URL)
		ep.URL = before + r.URL + typed
		Expect(f.send(ep)).To(beDelivered())
		Expect(r.last().RequestURI).To(Equal(want))
	},
		Entry("a letter in the query", "", "/h?city=São", "/h?city=S%C3%A3o"),
		Entry("a space in the query", "", "/h?city=São Paulo", "/h?city=S%C3%A3o%20Paulo"),
		Entry("an escaped slash beside a letter", "", "/a%2Fb/café", "/a%2Fb/caf%C3%A9"),
		Entry("an escaped slash beside a brace", "", "/a%2fb/{x}", "/a%2fb/%7Bx%7D"),
		Entry("what was escaped", "", "/%41%c3%a9?q=%2f+%25&r=a|b&s=100%", "/%41%c3%a9?q=%2f+%25&r=a|b&s=100%"),
		Entry("invisible characters around it", "\ufeff ", "/h\u200b\u00a0\u2060\u200e\n", "/h"),
		Entry("an invisible character after the port", "", "\u200b", "/"),
	)

	Describe("with a token server", func() {
		endpoint := func(issuer *receiver) *webhook.Endpoint {
			return changed(endpointAt(newReceiver(accept).URL), authorizedBy(issuer.URL, "shop"))
		}
		byStyle := func(basic, form http.HandlerFunc) *receiver {
			return newReceiver(func(w http.ResponseWriter, req *http.Request) {
				if _, _, ok := req.BasicAuth(); ok {
					basic(w, req)
				} else {
					form(w, req)
				}
			})
		}
		badScope, badClient := replyJSON(400, `{"error":"invalid_scope"}`), replyJSON(401, `{"error":"invalid_client"}`)

		DescribeTable("is told of the refusal that says most", func(basic, form http.HandlerFunc) {
			Expect(f.send(endpoint(byStyle(basic, form))).Error).To(Equal("OAuth2 token request failed: status 400, invalid_scope"))
		},
			Entry("to Basic", badScope, reply(401, "")), Entry("to Basic, before invalid_client", badScope, badClient),
			Entry("to the form", badClient, badScope), Entry("to the form, after invalid_request", replyJSON(400, `{"error":"invalid_request"}`), badScope),
		)

		It("keeps to the way of authenticating that worked", func() {
			issuer := byStyle(badClient, grant(1))
			ep := endpoint(issuer)
			for range 3 {
				Expect(f.send(ep)).To(beDelivered())
			}
			Expect(issuer.requests()).To(HaveLen(4))
		})

		It("sends the extra parameters", func() {
			issuer := newReceiver(grant(3600))
			ep := endpoint(issuer)
			ep.Credentials.OAuth2.Params = map[string]string{"audience": "https://crm.test/a b"}
			Expect(f.send(ep)).To(beDelivered())
			Expect(url.ParseQuery(string(issuer.last().body))).To(HaveKeyWithValue("audience", []string{"https://crm.test/a b"}))
		})
	})
})
