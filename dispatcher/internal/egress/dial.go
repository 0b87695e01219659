package egress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"net"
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
	// IdleMemory caps the bytes that the idle connections of all pools hold together. It is 96 MiB if unset.
	IdleMemory int
	// IdleLife is how long a connection is kept without a request. It is 50 s if unset.
	IdleLife time.Duration
	// Clock ages the answers of DNS. It is nil for the real one.
	Clock clock.WithDelayedExecution
}

// Dialer makes pools whose connections pass the guard. It is safe for concurrent use.
type Dialer struct {
	opts     Options
	idle     idleConns
	book     addressBook
	rechecks rechecker
	sessions *sessions
	// pems has the certificates that some pool or socket uses.
	pems memo.Shared[endpoint.TLS, parsedPEM]
}

// NewDialer returns a dialer that has no connections.
func NewDialer(opts Options) *Dialer {
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	d := &Dialer{
		opts: opts, sessions: newSessions(sessionMemory),
		idle: idleConns{shares: fair.NewShares(cmp.Or(opts.IdleMemory, defaultIdleMemory)), life: cmp.Or(opts.IdleLife, defaultIdleLife)},
		book: addressBook{resolver: opts.Resolver, clock: opts.Clock, answers: lru.New(maxAddresses)},
	}
	d.rechecks = rechecker{book: &d.book, idle: &d.idle, clock: opts.Clock}
	return d
}

// Profile is what the connections of one pool have in common.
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
		// Small first records help a browser to begin drawing. Here each would only cost a system call.
		DynamicRecordSizingDisabled: true,
	}
	if profile.HTTP1 {
		own.tls.NextProtos = []string{"http/1.1"}
	}
	return own, nil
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
	exchangeOf(ctx).phase.Store(resolving)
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

// dialOrigin returns a connection of the pool's, with one user.
//
// It tries again without the stored session if the server has refused a handshake with it. Some servers issue
// tickets that they cannot resume, as OpenSSL does when it asks for client certificates and has no session context.
func (d *profileDialer) dialOrigin(ctx context.Context, p *Pool, to origin) (*conn, error) {
	c, address := &conn{pool: p, origin: to, users: 1}, to.address()
	if !to.secure {
		c.stream = c
		return c, d.open(ctx, c, address)
	}
	key := sessionKey{address, d.tenant, d.credentials, d.pem.Value.digest}
	first := &connSessions{of: d.sessions, key: key, stored: d.sessions.get(key)}
	err := d.handshake(ctx, c, address, first)
	if err == nil || !first.offered || ctx.Err() != nil {
		return c, err
	}
	c = &conn{pool: p, origin: to, users: 1}
	return c, d.handshake(ctx, c, address, &connSessions{of: d.sessions, key: key})
}

func (d *profileDialer) handshake(ctx context.Context, c *conn, address string, resumption *connSessions) (err error) {
	identity, config := &d.pem.Value.identity, d.tls.Clone()
	c.anonymous = identity.Certificate == nil
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		c.challenged.Store(true)
		return identity, nil
	}
	resumption.challenged = &c.challenged
	config.ClientSessionCache, config.VerifyConnection = resumption, resumption.noteIssuers
	if config.ServerName, _, err = net.SplitHostPort(address); err != nil {
		return err
	}
	if err := d.open(ctx, c, address); err != nil {
		return err
	}
	exchangeOf(ctx).phase.Store(handshaking)
	secure := tls.Client(c, config)
	c.stream = secure
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = c.Close()
		// The host may have left its address to another.
		d.book.forget(hostKey{config.ServerName, d.tenant})
		return handshakeFailure(err)
	}
	state := secure.ConnectionState()
	for _, certificate := range state.PeerCertificates {
		c.handshakeBytes += len(certificate.Raw)
	}
	c.handshakeBytes = max(c.handshakeBytes, int(c.received.Load())-keyExchangeBytes)
	if state.NegotiatedProtocol == "h2" {
		return c.startHTTP2(ctx, address)
	}
	return nil
}
