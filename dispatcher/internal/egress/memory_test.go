package egress

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/net/http2"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

// liveMemory is the heap and the stacks, after pools of buffers have been emptied.
func liveMemory() int {
	var stats runtime.MemStats
	for range 3 {
		runtime.GC()
	}
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

// answerTwice answers two requests over either protocol. The second is sent with the server's settings known.
func answerTwice(conn *tls.Conn, responseBytes int) {
	Expect(conn.Handshake()).To(Succeed())
	if conn.ConnectionState().NegotiatedProtocol != "h2" {
		for range 2 {
			Expect(http.ReadRequest(bufio.NewReader(conn))).Error().NotTo(HaveOccurred())
			Expect(fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", responseBytes, strings.Repeat("x", responseBytes))).Error().NotTo(HaveOccurred())
		}
		return
	}
	Expect(io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))).Error().NotTo(HaveOccurred())
	framer := http2.NewFramer(conn, conn)
	const large = 1 << 20
	Expect(framer.WriteSettings(http2.Setting{ID: http2.SettingMaxFrameSize, Val: large}, http2.Setting{ID: http2.SettingInitialWindowSize, Val: large})).To(Succeed())
	Expect(framer.WriteWindowUpdate(0, large)).To(Succeed())
	for answered := 0; answered < 2; {
		frame, err := framer.ReadFrame()
		Expect(err).NotTo(HaveOccurred())
		if ender, ends := frame.(interface{ StreamEnded() bool }); ends && ender.StreamEnded() {
			// The byte is HPACK's entry for the status 200.
			stream := frame.Header().StreamID
			Expect(framer.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte{0x88}, EndHeaders: true})).To(Succeed())
			Expect(framer.WriteData(stream, true, make([]byte, responseBytes))).To(Succeed())
			answered++
		}
	}
}

// use is what a connection has been through.
type use struct {
	protocol                                        string
	names, stapleBytes, requestBytes, responseBytes int
}

var _ = ginkgo.DescribeTable("An idle connection is charged at least the memory that it holds", func(u use) {
	const count = 60
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	authority := &x509.Certificate{SerialNumber: big.NewInt(1), IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}
	authority.Subject.CommonName = "authority"
	der, err := x509.CreateCertificate(rand.Reader, authority, authority, &key.PublicKey, key)
	Expect(err).NotTo(HaveOccurred())
	authority, err = x509.ParseCertificate(der)
	Expect(err).NotTo(HaveOccurred())
	roots := x509.NewCertPool()
	roots.AddCert(authority)

	// Each connection gets a certificate of its own, since crypto/tls shares equal ones.
	leaf := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: authority.NotAfter}
	for i := range u.names {
		leaf.DNSNames = append(leaf.DNSNames, fmt.Sprintf("shop-%d.example.test", i))
	}
	config := &tls.Config{NextProtos: []string{u.protocol}, SessionTicketsDisabled: true, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		der, err := x509.CreateCertificate(rand.Reader, leaf, authority, &key.PublicKey, key)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, OCSPStaple: make([]byte, u.stapleBytes)}, err
	}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	// The server keeps only its sockets, so that what is measured is the client's.
	served := make(chan struct{})
	go func() {
		defer ginkgo.GinkgoRecover()
		defer close(served)
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			defer socket.Close()
			answerTwice(tls.Server(socket, config), u.responseBytes)
		}
	}()
	ginkgo.DeferCleanup(func() {
		Expect(listener.Close()).To(Succeed())
		<-served
	})

	dialer := NewDialer(Options{Guard: Guard{AllowCIDRs: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}, Roots: roots, IdleLife: time.Hour})
	pool, err := dialer.Pool(Profile{})
	Expect(err).NotTo(HaveOccurred())
	ginkgo.DeferCleanup(pool.Close)
	post := func(reuse bool) {
		ctx, _ := Begin(context.Background(), fair.Owner{})
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+listener.Addr().String(), strings.NewReader(strings.Repeat("x", u.requestBytes)))
		Expect(err).NotTo(HaveOccurred())
		resp, err := pool.send(req, reuse)
		Expect(err).NotTo(HaveOccurred())
		Expect(io.Copy(io.Discard, resp.Body)).To(BeEquivalentTo(u.responseBytes))
		Expect(resp.Body.Close()).To(Succeed())
	}
	post(false)
	post(true)
	before := liveMemory()
	for range count {
		post(false)
		post(true)
	}
	held := (liveMemory() - before) / count
	dialer.idle.mu.Lock()
	defer dialer.idle.mu.Unlock()
	charged := dialer.idle.shares.Used() / (count + 1)
	ginkgo.AddReportEntry("bytes", fmt.Sprintf("%d held, %d charged", held, charged), ginkgo.ReportEntryVisibilityFailureOrVerbose)
	Expect(held).To(BeNumerically("<=", charged))
},
	ginkgo.Entry("over HTTP/1.1", use{protocol: "http/1.1"}),
	ginkgo.Entry("with a large certificate", use{protocol: "http/1.1", names: 1000}),
	ginkgo.Entry("with a large staple", use{protocol: "http/1.1", stapleBytes: 60_000}),
	ginkgo.Entry("after a large response", use{protocol: "http/1.1", responseBytes: 200_000}),
	ginkgo.Entry("over HTTP/2", use{protocol: "h2"}),
	ginkgo.Entry("over HTTP/2, after a large response", use{protocol: "h2", responseBytes: 16_000}),
	ginkgo.Entry("over HTTP/2, after a large request", use{protocol: "h2", requestBytes: 500_000}),
)
