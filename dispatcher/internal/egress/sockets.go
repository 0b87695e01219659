package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
)

// Sockets opens the connections of one client of a broker or a database, each through the guard, and can close
// them all under it. It is safe for concurrent use.
type Sockets struct {
	dialer *profileDialer
	limit  int

	ctx    context.Context
	cancel context.CancelFunc

	mu   sync.Mutex
	open map[*socket]struct{}
	// failure is that of the latest dial or handshake.
	failure error
}

// Sockets returns a dialer of at most limit connections at a time.
func (d *Dialer) Sockets(profile Profile, limit int) (*Sockets, error) {
	own, err := d.profile(profile)
	if err != nil {
		return nil, err
	}
	own.tls.NextProtos, own.tls.Renegotiation = nil, tls.RenegotiateNever
	own.tls.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.pem.Value.identity, nil }
	s := &Sockets{dialer: own, limit: limit, open: map[*socket]struct{}{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// Context ends with Close.
func (s *Sockets) Context() context.Context { return s.ctx }

type socket struct {
	net.Conn
	of *Sockets
}

func (s *socket) Close() error {
	s.of.mu.Lock()
	delete(s.of.open, s)
	s.of.mu.Unlock()
	return s.Conn.Close()
}

// Dial connects to a host:port over TCP. The context bounds only that.
func (s *Sockets) Dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	// The phases of an HTTP attempt's dial are not followed here.
	conn, _, err := s.dialer.dial(context.WithValue(ctx, exchangeKey{}, &Exchange{}), address)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil:
		if ctx.Err() == nil {
			s.failure = err
		}
		return nil, err
	case s.ctx.Err() != nil:
		err = net.ErrClosed
	case len(s.open) >= s.limit:
		err = Error(fmt.Sprintf("connection failed: the broker needs more than %d connections", s.limit))
		s.failure = err
	default:
		opened := &socket{conn, s}
		s.open[opened], s.failure = struct{}{}, nil
		return opened, nil
	}
	_ = conn.Close()
	return nil, err
}

// TLSConfig verifies the host of a host:port.
func (s *Sockets) TLSConfig(address string) *tls.Config {
	config := s.dialer.tls.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // Without a name, every handshake fails.
	return config
}

// Secure starts TLS on a connection to address, and closes the connection if that fails.
func (s *Sockets) Secure(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	secure := tls.Client(conn, s.TLSConfig(address))
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		if ctx.Err() != nil {
			return nil, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.failure = handshakeFailure(err)
		return nil, s.failure
	}
	return secure, nil
}

// Failure is nil unless the latest connection could not be made. A client that retries may not pass that on.
func (s *Sockets) Failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

// Close ends every connection, which ends every call that waits on one, and refuses new ones.
func (s *Sockets) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel()
	for opened := range s.open {
		_ = opened.Conn.Close()
	}
	clear(s.open)
}
