package egress

import (
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

// conn is a connection that the guard has passed, beneath its TLS if it has any.
type conn struct {
	net.Conn

	pool   *Pool
	origin origin
	// stream carries HTTP. It is the TLS connection over this one, or else this one.
	stream net.Conn
	// http2 and batch are set, before the first request, if the connection speaks HTTP/2.
	http2 *http.ClientConn
	batch *writeBatch
	// batching is true while writes go through batch. The first and the last go straight out, so that no close overtakes them.
	batching atomic.Bool
	// anonymous is true if it has no client certificate to present.
	anonymous bool
	// challenged is set when the receiver asks for that certificate, and answered by its first response.
	challenged, answered atomic.Bool
	received             atomic.Int64
	// handshakeBytes is the size of the server's certificates and whatever else it added to the handshake.
	handshakeBytes int
	// largestResponse counts only HTTP/1.1, and largestRequest, which the mutex guards, only HTTP/2.
	largestResponse, largestRequest int

	// The mutex of the idle connections guards the rest. A connection that is withdrawn gets no further request.
	users           int
	idle, withdrawn bool
	idleSince       time.Time
	owner           fair.Owner
	charged         int
	older, newer    *conn
	// recheck is nil unless the host is a name.
	recheck clock.Timer
}

// These estimate what an idle connection holds, in the heap and in the kernel. A spec compares the sum with the heap.
const (
	socketMemory = 4 << 10
	tlsMemory    = 8 << 10
	http2Memory  = 48 << 10
	// maxRecordMemory is how far TLS's buffer grows, since a record has at most 16 kB.
	maxRecordMemory = 40 << 10
	// maxFrameMemory is how far the buffer for writing HTTP/2's frames grows.
	maxFrameMemory = 512 << 10
	// keyExchangeBytes is the part of a handshake that every server sends, and that tlsMemory covers.
	keyExchangeBytes = 2 << 10
	// certificateCopies counts TLS's two buffers, which keep the room that the handshake took, and the parsed form.
	certificateCopies = 4
	// What a chain has beyond usualChain is lists of names, which take far more room when parsed.
	usualChain, listCopies = 8 << 10, 32
)

func (c *conn) memory() int {
	if !c.origin.secure {
		return socketMemory
	}
	sum := socketMemory + tlsMemory + certificateCopies*c.handshakeBytes + listCopies*max(c.handshakeBytes-usualChain, 0)
	if c.http2 != nil {
		return sum + http2Memory + min(c.largestRequest, maxFrameMemory)*5/4
	}
	return sum + min(3*c.largestResponse, maxRecordMemory)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n))
	return n, err
}

// Write hides the failure of a write to a peer that has hung up. The reader is about to
// fail too, and knows more: it may hold a response or a TLS alert.
func (c *conn) Write(p []byte) (int, error) {
	if c.batching.Load() {
		c.batch.add(p)
		return len(p), nil
	}
	n, err := c.Conn.Write(p)
	if hungUp(err) {
		return len(p), nil
	}
	return n, err
}

func hungUp(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed)
}

func (c *conn) Close() error {
	all := c.pool.idle
	all.mu.Lock()
	all.withdraw(c)
	recheck := c.recheck
	all.mu.Unlock()
	if recheck != nil {
		recheck.Stop()
	}
	return c.Conn.Close()
}
