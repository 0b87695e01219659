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

// answerOnce answers one request over either protocol.
func answerOnce(conn *tls.Conn, responseBytes int) {
	Expect(conn.Handshake()).To(Succeed())
	if conn.ConnectionState().NegotiatedProtocol != "h2" {
		Expect(http.ReadRequest(bufio.NewReader(conn))).Error().NotTo(HaveOccurred())
		Expect(fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", responseBytes, strings.Repeat("x", responseBytes))).Error().NotTo(HaveOccurred())
		return
	}
	Expect(io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))).Error().NotTo(HaveOccurred())
	framer := http2.NewFramer(conn, conn)
	Expect(framer.WriteSettings()).To(Succeed())
	for asked := false; !asked; {
		frame, err := framer.ReadFrame()
		Expect(err).NotTo(HaveOccurred())
		asked = frame.Header().Type == http2.FrameHeaders
	}
	// The byte is HPACK's entry for the status 200.
	Expect(framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte{0x88}, EndHeaders: true})).To(Succeed())
	Expect(framer.WriteData(1, true, make([]byte, responseBytes))).To(Succeed())
}

var _ = ginkgo.DescribeTable("An idle connection is charged at least the memory that it holds", func(protocol string, names, responseBytes int) {
	const count = 100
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
	for i := range names {
		leaf.DNSNames = append(leaf.DNSNames, fmt.Sprintf("shop-%d.example.test", i))
	}
	config := &tls.Config{NextProtos: []string{protocol}, SessionTicketsDisabled: true, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		der, err := x509.CreateCertificate(rand.Reader, leaf, authority, &key.PublicKey, key)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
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
			answerOnce(tls.Server(socket, config), responseBytes)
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
	connect := func() {
		ctx, _ := Begin(context.Background(), fair.Owner{})
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+listener.Addr().String(), http.NoBody)
		Expect(err).NotTo(HaveOccurred())
		resp, err := pool.send(req, false)
		Expect(err).NotTo(HaveOccurred())
		Expect(io.Copy(io.Discard, resp.Body)).To(BeEquivalentTo(responseBytes))
		Expect(resp.Body.Close()).To(Succeed())
	}
	connect()
	before := liveMemory()
	for range count {
		connect()
	}
	held := (liveMemory() - before) / count
	dialer.idle.mu.Lock()
	defer dialer.idle.mu.Unlock()
	charged := dialer.idle.shares.Used() / (count + 1)
	ginkgo.AddReportEntry("bytes", fmt.Sprintf("%d held, %d charged", held, charged), ginkgo.ReportEntryVisibilityFailureOrVerbose)
	Expect(held).To(BeNumerically("<=", charged))
},
	ginkgo.Entry("over HTTP/1.1", "http/1.1", 1, 2),
	ginkgo.Entry("with a large certificate", "http/1.1", 1000, 2),
	ginkgo.Entry("after a large response", "http/1.1", 1, 200_000),
	ginkgo.Entry("over HTTP/2", "h2", 1, 2),
	ginkgo.Entry("over HTTP/2, after a large response", "h2", 1, 16_000),
)
