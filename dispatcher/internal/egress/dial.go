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
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/memo"
)

// Options say where connections may go, and how they get there.
type Options struct {
	Guard Guard
	// Proxy is nil for direct connections.
	Proxy *url.URL
	// Resolver is nil for the system's.
	Resolver *net.Resolver
	// Roots is nil for the system's.
	Roots *x509.CertPool
	// MaxIdle caps the idle connections of all transports together. It is 1,024 if unset.
	MaxIdle int
}

// Dialer makes transports whose connections pass the guard. It is safe for concurrent use.
type Dialer struct {
	opts Options
	idle idleConns
	// pems has the certificates that some transport or socket uses.
	pems memo.Shared[endpoint.TLS, parsedPEM]
}

// NewDialer returns a dialer that has no connections.
func NewDialer(opts Options) *Dialer {
	opts.MaxIdle = cmp.Or(opts.MaxIdle, defaultMaxIdle)
	return &Dialer{opts: opts, idle: idleConns{shares: fair.NewShares(opts.MaxIdle)}}
}

// Profile is what the connections of one transport have in common.
type Profile struct {
	// Tenant is true for endpoints that have one, to which the guard's exceptions may not apply.
	Tenant bool
	TLS    endpoint.TLS
	// HTTP1 leaves HTTP/2 out of the handshake.
	HTTP1 bool
}

// profileDialer opens the connections of one profile.
type profileDialer struct {
	*Options

	tenant bool
	tls    *tls.Config
	pem    *memo.Result[parsedPEM]
}

func (d *Dialer) profile(profile Profile) (*profileDialer, error) {
	pem := d.parse(profile.TLS)
	if pem.Err != nil {
		return nil, pem.Err
	}
	own := &profileDialer{Options: &d.opts, tenant: profile.Tenant, pem: pem, tls: &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12, RootCAs: pem.Value.roots,
		// Some servers ask for the client's certificate only when they have seen the path.
		Renegotiation: tls.RenegotiateOnceAsClient,
	}}
	if profile.HTTP1 {
		own.tls.NextProtos = []string{"http/1.1"}
	}
	return own, nil
}

// Transport returns a pool of connections, for requests whose contexts come from Begin. The dialer's cap takes the place of
// MaxIdleConns, under which net/http may close a connection whose response it has yet to hand over.
func (d *Dialer) Transport(profile Profile) (*http.Transport, error) {
	own, err := d.profile(profile)
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		DialContext:            bounded(own.dialPlain),
		DialTLSContext:         bounded(own.dialTLS),
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second, MaxReceiveBufferPerStream: 64 << 10},
		DisableCompression:     true,
		MaxIdleConnsPerHost:    d.opts.MaxIdle,
		IdleConnTimeout:        50 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}, nil
}

func bounded(dial func(context.Context, string) (net.Conn, error)) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		// A little longer, so that it is the attempt's own deadline that ends the attempt.
		ctx, cancel := context.WithTimeout(ctx, exchangeOf(ctx).timeout+time.Second)
		defer cancel()
		exchangeOf(ctx).phase.Store(resolving)
		defer exchangeOf(ctx).phase.Store(exchanging)
		return dial(ctx, address)
	}
}

func (d *profileDialer) dial(ctx context.Context, address string) (net.Conn, error) {
	if d.Proxy != nil {
		return d.tunnel(ctx, address)
	}
	direct := net.Dialer{Resolver: d.Resolver, Control: func(_, resolved string, _ syscall.RawConn) error {
		exchangeOf(ctx).phase.Store(connecting)
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return d.Guard.checkAddress(target.Addr(), d.tenant)
	}}
	return direct.DialContext(ctx, "tcp", address)
}

func (d *profileDialer) dialPlain(ctx context.Context, address string) (net.Conn, error) {
	raw, err := d.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: raw, pool: exchangeOf(ctx).pool}
	exchangeOf(ctx).add(c)
	return c, nil
}

func (d *profileDialer) dialTLS(ctx context.Context, address string) (net.Conn, error) {
	identity := &d.pem.Value.identity
	config, c := d.tls.Clone(), &conn{pool: exchangeOf(ctx).pool, anonymous: identity.Certificate == nil}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		c.challenged.Store(true)
		return identity, nil
	}
	var err error
	if config.ServerName, _, err = net.SplitHostPort(address); err != nil {
		return nil, err
	}
	if c.Conn, err = d.dial(ctx, address); err != nil {
		return nil, err
	}
	exchangeOf(ctx).phase.Store(handshaking)
	secure := tls.Client(c, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = c.Close()
		return nil, handshakeFailure(err)
	}
	if secure.ConnectionState().NegotiatedProtocol == "h2" {
		c.batch = newWriteBatch(c.Conn)
	}
	exchangeOf(ctx).add(c)
	return secure, nil
}

// tunnel resolves the name itself and asks the proxy for an address that the guard has passed, so
// that the proxy cannot resolve the name to another.
func (d *profileDialer) tunnel(ctx context.Context, address string) (net.Conn, error) {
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
			return conn, nil
		}
	}
	return nil, err
}

func (d *profileDialer) connect(ctx context.Context, target string) (net.Conn, error) {
	exchangeOf(ctx).phase.Store(connecting)
	direct := &net.Dialer{Resolver: d.Resolver}
	dial, port := direct.DialContext, "80"
	if d.Proxy.Scheme == "https" {
		dial, port = (&tls.Dialer{NetDialer: direct}).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(d.Proxy.Hostname(), cmp.Or(d.Proxy.Port(), port)))
	if err != nil {
		return nil, Error("connection to the egress proxy failed: " + Describe(err))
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
	resp, err := http.ReadResponse(bufio.NewReader(byteReader{conn}), req) //nolint:bodyclose // the body is the tunnel
	if err == nil && resp.StatusCode/100 != 2 {
		err = Error(fmt.Sprintf("connection refused by the egress proxy with status %d", resp.StatusCode))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// byteReader keeps a buffer from reading past the proxy's answer, into the greeting of a server that speaks first.
type byteReader struct{ from io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.from.Read(p[:min(len(p), 1)]) }
