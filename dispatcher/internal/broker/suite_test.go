// Package broker_test holds every kind of destination and source to the same specs, on a server of its own.
package broker_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"

	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
)

func TestBrokers(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Brokers")
}

var (
	ctx      = context.Background()
	loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	servers  = map[brokerurl.Kind]*brokertest.Server{}

	// authority is the PEM that trusts serverTLS, which is good for 127.0.0.1.
	authority endpoint.TLS
	serverTLS *tls.Config
)

var _ = BeforeSuite(func() {
	certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	authority.CA = string(certificate)
	serverTLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(certificate, key))}, RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	serverTLS.RootCAs.AppendCertsFromPEM(certificate)
})

var _ = AfterSuite(func() {
	for _, server := range servers {
		Expect(server.Close()).To(Succeed())
	}
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// newQueue is on the kind's shared server.
func newQueue(kind brokerurl.Kind, suffix string) *brokertest.Queue {
	GinkgoHelper()
	if servers[kind] == nil {
		servers[kind] = must(brokertest.Start(ctx, kind, brokertest.Options{}))
	}
	return must(servers[kind].NewQueue(ctx, suffix))
}

// ownQueue is on a server that lasts for one spec.
func ownQueue(kind brokerurl.Kind, opts brokertest.Options) *brokertest.Queue {
	GinkgoHelper()
	server := must(brokertest.Start(ctx, kind, opts))
	DeferCleanup(server.Close)
	return must(server.NewQueue(ctx, ""))
}

// listen serves each connection to a new address on an IP of loopback, until the spec ends.
func listen(ip string, serve func(net.Conn)) (address string) {
	listener := must(net.Listen("tcp", ip+":0"))
	alive, end := context.WithCancel(ctx)
	var running sync.WaitGroup
	DeferCleanup(func() {
		end()
		Expect(listener.Close()).To(Succeed())
		running.Wait()
	})
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			running.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(alive, func() { _ = conn.Close() })()
				serve(conn)
			})
		}
	})
	return listener.Addr().String()
}

func splice(client net.Conn, address string) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// securedQueue returns a queue and a URL that reaches it over TLS.
func securedQueue(kind brokerurl.Kind, use brokerurl.Use) (q *brokertest.Queue, url string) {
	GinkgoHelper()
	known := make(chan struct{})
	defer close(known)
	front := listen("127.0.0.1", func(conn net.Conn) {
		if <-known; kind == brokerurl.Postgres {
			// The client first asks for TLS, in eight bytes.
			_, _ = io.CopyN(io.Discard, conn, 8)
			_, _ = io.WriteString(conn, "S")
		}
		splice(tls.Server(conn, serverTLS), q.Address)
	})
	switch kind {
	case brokerurl.NATS:
		q, front = ownQueue(kind, brokertest.Options{TLS: serverTLS}), ""
	case brokerurl.Kafka:
		q = ownQueue(kind, brokertest.Options{Advertised: front})
	default:
		q = newQueue(kind, "")
	}
	return q, strings.NewReplacer("kafka:", "kafka+tls:", "nats:", "nats+tls:", "amqp:", "amqps:", "+http:", ":").Replace(q.URL(use, front))
}
