package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Dialing is what an attempt shares with its dial, which net/http detaches from the request's deadline.
type Dialing struct {
	timeout time.Duration
	// phase is an index into awaited.
	phase atomic.Int32
	// challenged is set when an HTTP/2 server has asked for a client certificate.
	challenged atomic.Bool
}

const (
	exchanging = iota
	resolving
	connecting
	handshaking
)

// awaited tells a firewall that drops packets from a handler that is slow.
var awaited = [...]string{
	exchanging: "complete response", resolving: "DNS answer", connecting: "connection", handshaking: "TLS handshake",
}

type dialingKey struct{}

func dialingOf(ctx context.Context) *Dialing { return ctx.Value(dialingKey{}).(*Dialing) }

// WithDialing returns the context for requests whose dials may take timeout.
func WithDialing(ctx context.Context, timeout time.Duration) (context.Context, *Dialing) {
	d := &Dialing{timeout: timeout}
	return context.WithValue(ctx, dialingKey{}, d), d
}

// Awaited names what the attempt is waiting for.
func (d *Dialing) Awaited(responded bool) string {
	// An attempt may be given an idle connection while its own dial goes on.
	if responded {
		return awaited[exchanging]
	}
	return awaited[d.phase.Load()]
}

// Challenged reports whether an HTTP/2 server has asked for a client certificate.
func (d *Dialing) Challenged() bool { return d.challenged.Load() }

// Options say where connections may go, and how they get there.
type Options struct {
	Guard Guard
	// Proxy is nil for direct connections.
	Proxy *url.URL
	// Resolver is nil for the system's.
	Resolver *net.Resolver
}

// dialer opens connections through the guard, for endpoints with a tenant or for those without.
type dialer struct {
	*Options

	tenant bool
	tls    *tls.Config
	// identity is empty without mutual TLS.
	identity tls.Certificate
}

// NewTransport returns a pool of connections that keeps at most idle of them open.
func NewTransport(opts *Options, tenant bool, pem webhook.TLS, idle int) (*http.Transport, error) {
	d := &dialer{Options: opts, tenant: tenant, tls: &tls.Config{NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}}
	if pem.CA != "" {
		d.tls.RootCAs = x509.NewCertPool()
		d.tls.RootCAs.AppendCertsFromPEM([]byte(pem.CA))
	}
	if pem.Certificate != "" {
		var err error
		if d.identity, err = tls.X509KeyPair([]byte(pem.Certificate), []byte(pem.Key)); err != nil {
			return nil, Failure("TLS client certificate cannot be loaded")
		}
	}
	return &http.Transport{
		DialContext:            bounded(d.dial),
		DialTLSContext:         bounded(d.dialTLS),
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second, MaxReceiveBufferPerStream: 64 << 10},
		DisableCompression:     true,
		MaxIdleConns:           idle,
		MaxIdleConnsPerHost:    idle,
		IdleConnTimeout:        50 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}, nil
}

func bounded(dial func(context.Context, string) (net.Conn, error)) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		// A little longer, so that it is the attempt's own deadline that ends the attempt.
		ctx, cancel := context.WithTimeout(ctx, dialingOf(ctx).timeout+time.Second)
		defer cancel()
		dialingOf(ctx).phase.Store(resolving)
		defer dialingOf(ctx).phase.Store(exchanging)
		return dial(ctx, address)
	}
}

func (d *dialer) dial(ctx context.Context, address string) (net.Conn, error) {
	if d.Proxy != nil {
		return d.tunnel(ctx, address)
	}
	direct := net.Dialer{Resolver: d.Resolver, Control: func(_, resolved string, _ syscall.RawConn) error {
		dialingOf(ctx).phase.Store(connecting)
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return d.Guard.checkAddress(target.Addr(), d.tenant)
	}}
	conn, err := direct.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return readerDecides{conn}, nil
}

// readerDecides hides the failure of a write to a peer that has hung up. The reader is about to
// fail too, and knows more: it may hold a response or a TLS alert, and net/http redials an idle
// connection only after a failed read.
type readerDecides struct{ net.Conn }

func (c readerDecides) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed) {
		return len(p), nil
	}
	return n, err
}

func (d *dialer) dialTLS(ctx context.Context, address string) (net.Conn, error) {
	config, asked := d.tls.Clone(), false
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked = true
		return &d.identity, nil
	}
	var err error
	if config.ServerName, _, err = net.SplitHostPort(address); err != nil {
		return nil, err
	}
	conn, err := d.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	dialingOf(ctx).phase.Store(handshaking)
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, handshakeFailure(err)
	}
	if asked && secure.ConnectionState().NegotiatedProtocol == "h2" {
		dialingOf(ctx).challenged.Store(true)
	}
	return secure, nil
}

// tunnel resolves the name itself and asks the proxy for an address that the guard has passed, so
// that the proxy cannot resolve the name to another.
func (d *dialer) tunnel(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	candidates, err := d.Resolver.LookupNetIP(ctx, "ip", host)
	for _, candidate := range candidates {
		refusal := d.Guard.checkAddress(candidate, d.tenant)
		if refusal != nil {
			err = cmp.Or(err, refusal)
			continue
		}
		var conn net.Conn
		if conn, err = d.connect(ctx, net.JoinHostPort(candidate.Unmap().String(), port)); err == nil {
			return readerDecides{conn}, nil
		}
	}
	return nil, err
}

func (d *dialer) connect(ctx context.Context, target string) (net.Conn, error) {
	dialingOf(ctx).phase.Store(connecting)
	direct := &net.Dialer{Resolver: d.Resolver}
	dial, port := direct.DialContext, "80"
	if d.Proxy.Scheme == "https" {
		dial, port = (&tls.Dialer{NetDialer: direct}).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(d.Proxy.Hostname(), cmp.Or(d.Proxy.Port(), port)))
	if err != nil {
		return nil, Failure("connection to the egress proxy failed: " + Describe(err))
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := d.Proxy.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	// The client speaks first in both HTTP and TLS, so the reader can hold nothing of the receiver's.
	resp, err := http.ReadResponse(bufio.NewReader(conn), req) //nolint:bodyclose // the body is the tunnel
	if err == nil && resp.StatusCode/100 != 2 {
		err = Failure(fmt.Sprintf("connection refused by the egress proxy with status %d", resp.StatusCode))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
