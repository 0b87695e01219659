package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

const (
	exchanging = iota
	resolving
	connecting
	handshaking
)

// awaited names each phase in the message of a timeout, so that a user can tell a firewall from a slow handler.
var awaited = [...]string{
	exchanging: "complete response", resolving: "DNS answer", connecting: "connection", handshaking: "TLS handshake",
}

// Exchange follows one attempt's requests to their connections. Its dials share it, since net/http
// detaches them from the request's deadline. Its methods are for the goroutine that makes the requests.
type Exchange struct {
	pool    *idleConns
	owner   fair.Owner
	timeout time.Duration
	trace   httptrace.ClientTrace
	// phase is an index into awaited.
	phase atomic.Int32

	// conn carries the latest request, and evicted is true if it had been closed before it was chosen.
	conn    *conn
	evicted bool

	// The pool's mutex guards these. What the attempt has dialled is not idle before it ends.
	dialled []*conn
	ended   bool
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *Exchange { return ctx.Value(exchangeKey{}).(*Exchange) }

// Begin returns the context that every request through the dialer's transports needs. Each dial may
// take timeout. The caller must call End.
func (d *Dialer) Begin(ctx context.Context, owner fair.Owner, timeout time.Duration) (context.Context, *Exchange) {
	e := &Exchange{pool: &d.idle, owner: owner, timeout: timeout}
	e.trace.GotConn = e.gotConn
	return httptrace.WithClientTrace(context.WithValue(ctx, exchangeKey{}, e), &e.trace), e
}

func (e *Exchange) gotConn(info httptrace.GotConnInfo) {
	raw := info.Conn
	if secure, ok := raw.(*tls.Conn); ok {
		raw = secure.NetConn()
	}
	var evicted []*conn
	previous := e.conn
	e.conn = raw.(*conn)
	e.pool.mu.Lock()
	e.evicted = !e.pool.use(e.conn)
	if previous != nil {
		evicted = e.pool.release(previous, e.owner, nil)
	}
	e.pool.mu.Unlock()
	// Whoever evicted it may have yet to close it, and a request that slipped out would be sent twice.
	if e.evicted {
		evicted = append(evicted, e.conn)
	}
	closeAll(evicted)
}

// add takes in a new connection.
func (e *Exchange) add(c *conn) {
	var evicted []*conn
	e.pool.mu.Lock()
	e.pool.use(c)
	if e.ended {
		evicted = e.pool.release(c, e.owner, nil)
	} else {
		e.dialled = append(e.dialled, c)
	}
	e.pool.mu.Unlock()
	closeAll(evicted)
}

// End lets the attempt's connections count as idle.
func (e *Exchange) End() {
	var evicted []*conn
	e.pool.mu.Lock()
	e.ended = true
	for _, c := range e.dialled {
		evicted = e.pool.release(c, e.owner, evicted)
	}
	if e.conn != nil {
		evicted = e.pool.release(e.conn, e.owner, evicted)
	}
	e.pool.mu.Unlock()
	closeAll(evicted)
}

func closeAll(conns []*conn) {
	for _, c := range conns {
		_ = c.Close()
	}
}

// Answered notes that the latest request, if there has been one, has had a response.
func (e *Exchange) Answered() {
	if e.conn != nil {
		e.conn.answered.Store(true)
	}
}

// Evicted reports whether the latest request was given a connection that the cap had just closed, so that none of it was sent.
func (e *Exchange) Evicted() bool { return e.evicted }

// MustEndConnection reports whether the host has moved away from the latest request's connection, and a further request must ask to
// close it. Only one attempt is told. Busy HTTP/2 needs this, since it is never idle.
func (e *Exchange) MustEndConnection() bool {
	return e.HTTP2() && e.conn.outdated.Load() && !e.conn.closeRequested.Swap(true)
}

// HTTP2 reports whether the latest request went over HTTP/2.
func (e *Exchange) HTTP2() bool { return e.conn != nil && e.conn.batch != nil }

// Awaited names what the attempt is waiting for.
func (e *Exchange) Awaited(responded bool) string {
	// An attempt may be given an idle connection while its own dial goes on.
	if responded {
		return awaited[exchanging]
	}
	return awaited[e.phase.Load()]
}

// Describe is the package's Describe, with what the connection knows.
//
// In TLS 1.3 the verdict on a client's certificate races with its first request. The alert may be lost to a
// reset or dropped by net/http, and the connection may be one that an earlier attempt dialled.
func (e *Exchange) Describe(err error) string {
	var dialled *conn
	e.pool.mu.Lock()
	if n := len(e.dialled); n > 0 {
		dialled = e.dialled[n-1]
	}
	e.pool.mu.Unlock()
	c, text := cmp.Or(e.conn, dialled), Describe(err)
	if c == nil || !c.challenged.Load() || c.answered.Load() {
		return text
	}
	if text == unexplained || c.anonymous && strings.HasPrefix(text, "connection") && !strings.HasPrefix(text, streamReset) {
		return "TLS refused by the receiver: it asked for a client certificate and then hung up"
	}
	return text
}
