package egress

import (
	"context"
	"strings"
	"sync/atomic"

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

// Exchange follows one attempt's requests to their connections. Its methods are for the goroutine that makes the requests.
type Exchange struct {
	owner fair.Owner
	// phase is an index into awaited. A dial may try several addresses at once, and each of them sets it.
	phase atomic.Int32
	// conn carries the latest request. It is nil if that got none.
	conn *conn
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *Exchange { return ctx.Value(exchangeKey{}).(*Exchange) }

// Begin returns the context that every request through a pool needs. The owner is charged for the connections that it leaves idle.
func Begin(ctx context.Context, owner fair.Owner) (context.Context, *Exchange) {
	e := &Exchange{owner: owner}
	return context.WithValue(ctx, exchangeKey{}, e), e
}

// HTTP2 reports whether the latest request went over HTTP/2.
func (e *Exchange) HTTP2() bool { return e.conn != nil && e.conn.http2 != nil }

// RetireConnection keeps later requests off the latest one's connection. Those that share it now go on.
func (e *Exchange) RetireConnection() {
	if e.conn != nil {
		e.conn.pool.idle.retire(e.conn)
	}
}

// Awaited names what the attempt is waiting for.
func (e *Exchange) Awaited() string {
	if e.conn != nil {
		return awaited[exchanging]
	}
	return awaited[e.phase.Load()]
}

// Describe is the package's Describe, with what the connection knows.
//
// In TLS 1.3 the verdict on a client's certificate races with its first request. The alert may be lost to a
// reset or dropped by net/http, and the connection may be one that an earlier attempt dialled.
func (e *Exchange) Describe(err error) string {
	c, text := e.conn, Describe(err)
	if c == nil || !c.challenged.Load() || c.answered.Load() {
		return text
	}
	if text == unexplained || c.anonymous && strings.HasPrefix(text, "connection") && !strings.HasPrefix(text, streamReset) {
		return "TLS refused by the receiver: it asked for a client certificate and then hung up"
	}
	return text
}
