package egress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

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
	// Clock ages the answers of DNS. It is nil for the real one.
	Clock clock.WithDelayedExecution
}

// Dialer makes transports whose connections pass the guard. It is safe for concurrent use.
type Dialer struct {
	opts     Options
	idle     idleConns
	book     addressBook
	rechecks rechecker
	sessions *sessions
	// pems has the certificates that some transport or socket uses.
	pems memo.Shared[endpoint.TLS, parsedPEM]
}

// NewDialer returns a dialer that has no connections.
func NewDialer(opts Options) *Dialer {
	opts.MaxIdle = cmp.Or(opts.MaxIdle, defaultMaxIdle)
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	d := &Dialer{
		opts: opts, idle: idleConns{shares: fair.NewShares(opts.MaxIdle)}, sessions: newSessions(sessionMemory),
		book: addressBook{resolver: opts.Resolver, clock: opts.Clock, answers: lru.New(maxAddresses)},
	}
	d.rechecks = rechecker{book: &d.book, pool: &d.idle, clock: opts.Clock}
	return d
}

// Profile is what the connections of one transport have in common.
type Profile struct {
	// Tenant is true for endpoints that have one, to which the guard's exceptions may not apply.
	Tenant bool
	TLS    endpoint.TLS
	// HTTP1 leaves HTTP/2 out of the handshake.
	HTTP1 bool
	// Credentials is a digest of all by which a receiver could identify the client. Profiles share a TLS session only if this and TLS are equal.
	Credentials [sha256.Size]byte
}

// profileDialer opens the connections of one profile.
type profileDialer struct {
	*Options

	book     *addressBook
	rechecks *rechecker
	sessions *sessions

	tenant      bool
	credentials [sha256.Size]byte
	tls         *tls.Config
	pem         *memo.Result[parsedPEM]
}

func (d *Dialer) profile(profile Profile) (*profileDialer, error) {
	pem := d.parse(profile.TLS)
	if pem.Err != nil {
		return nil, pem.Err
	}
	own := &profileDialer{Options: &d.opts, book: &d.book, rechecks: &d.rechecks, sessions: d.sessions, tenant: profile.Tenant, credentials: profile.Credentials, pem: pem}
	own.tls = &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12, RootCAs: pem.Value.roots,
		// Some servers ask for the client's certificate only when they have seen the path.
		Renegotiation: tls.RenegotiateOnceAsClient,
	}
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

// dial connects to a host:port, and returns the address that the host had. The guard judges every address that is tried.
func (d *profileDialer) dial(ctx context.Context, address string) (net.Conn, netip.Addr, error) {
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
	conn, err := direct.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, netip.Addr{}, err
	}
	return conn, conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), nil
}

// shortcutPatience is how long a host's last address gets before all of its addresses are looked up and tried.
const shortcutPatience = 3 * time.Second

// dialKnown tries the address that the book has for a host. It returns nil if there is none, or it fails.
func (d *profileDialer) dialKnown(ctx context.Context, host hostKey, port string) (net.Conn, answer) {
	ctx, cancel := context.WithTimeout(ctx, shortcutPatience)
	defer cancel()
	if known, found := d.book.find(ctx, host); found {
		if conn, _, err := d.dial(ctx, net.JoinHostPort(known.address.String(), port)); err == nil {
			return conn, known
		}
	}
	d.book.forget(host)
	return nil, answer{}
}

// open gives c its socket, by way of the address book if the host is a name.
func (d *profileDialer) open(ctx context.Context, c *conn, address string) error {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	if _, err := netip.ParseAddr(name); err == nil {
		c.Conn, _, err = d.dial(ctx, address)
		return err
	}
	host := hostKey{name, d.tenant}
	var used answer
	if c.Conn, used = d.dialKnown(ctx, host, port); c.Conn == nil {
		used.lookedUpAt = d.Clock.Now()
		if c.Conn, used.address, err = d.dial(ctx, address); err != nil {
			return err
		}
	}
	d.book.remember(host, used)
	d.rechecks.watch(c, host, used.address, connectionTrust-d.Clock.Since(used.lookedUpAt))
	return nil
}

func (d *profileDialer) dialPlain(ctx context.Context, address string) (net.Conn, error) {
	c := &conn{pool: exchangeOf(ctx).pool}
	if err := d.open(ctx, c, address); err != nil {
		return nil, err
	}
	exchangeOf(ctx).add(c)
	return c, nil
}

// dialTLS tries again without the stored session if the server has refused a handshake with it. Some servers issue
// tickets that they cannot resume, as OpenSSL does when it asks for client certificates and has no session context.
func (d *profileDialer) dialTLS(ctx context.Context, address string) (net.Conn, error) {
	key := sessionKey{address, d.tenant, d.credentials, d.pem.Value.digest}
	first := &connSessions{of: d.sessions, key: key, stored: d.sessions.get(key)}
	conn, err := d.handshake(ctx, address, first)
	if err == nil || !first.offered || ctx.Err() != nil {
		return conn, err
	}
	return d.handshake(ctx, address, &connSessions{of: d.sessions, key: key})
}

func (d *profileDialer) handshake(ctx context.Context, address string, resumption *connSessions) (net.Conn, error) {
	identity := &d.pem.Value.identity
	config, c := d.tls.Clone(), &conn{pool: exchangeOf(ctx).pool, anonymous: identity.Certificate == nil}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		c.challenged.Store(true)
		return identity, nil
	}
	resumption.challenged = &c.challenged
	config.ClientSessionCache, config.VerifyConnection = resumption, resumption.noteIssuers
	var err error
	if config.ServerName, _, err = net.SplitHostPort(address); err != nil {
		return nil, err
	}
	if err := d.open(ctx, c, address); err != nil {
		return nil, err
	}
	exchangeOf(ctx).phase.Store(handshaking)
	secure := tls.Client(c, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = c.Close()
		// The host may have left its address to another.
		d.book.forget(hostKey{config.ServerName, d.tenant})
		return nil, handshakeFailure(err)
	}
	if secure.ConnectionState().NegotiatedProtocol == "h2" {
		c.batch = newWriteBatch(c.Conn)
	}
	exchangeOf(ctx).add(c)
	return secure, nil
}
