package egress

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

// conn is a connection that the guard has passed, beneath its TLS if it has any.
type conn struct {
	net.Conn

	pool *idleConns
	// batch is set, before the first request, if the connection speaks HTTP/2.
	batch *writeBatch
	// anonymous is true if it has no client certificate to present.
	anonymous bool
	// challenged is set when the receiver asks for that certificate, and answered by its first response.
	challenged, answered atomic.Bool
	// outdated is set when its host has moved, and closeRequested when an attempt has been told to end it.
	outdated, closeRequested atomic.Bool

	// The pool's mutex guards the rest.
	users                 int
	idle, evicted, closed bool
	idleSince             time.Time
	owner                 fair.Owner
	older, newer          *conn
	// recheck is nil unless the host is a name.
	recheck clock.Timer
}

// Write hides the failure of a write to a peer that has hung up. The reader is about to
// fail too, and knows more: it may hold a response or a TLS alert, and net/http redials an idle
// connection only after a failed read.
func (c *conn) Write(p []byte) (int, error) {
	if c.batch != nil {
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
	c.pool.mu.Lock()
	c.closed = true
	c.pool.remove(c)
	recheck := c.recheck
	c.pool.mu.Unlock()
	if recheck != nil {
		recheck.Stop()
	}
	return c.Conn.Close()
}

// maxBatch is how many bytes may wait for a write before their writers do.
const maxBatch = 16 << 10

var batchBuffers = sync.Pool{New: func() any { return new([]byte) }}

// writeBatch joins the writes that are made close together into one system call. HTTP/2 flushes every
// request's headers and its body apart, and those calls are much of what a request costs.
type writeBatch struct {
	to net.Conn

	mu      sync.Mutex
	taken   sync.Cond
	pending *[]byte
	// writing is true while a goroutine is bound to write what is pending.
	writing bool
}

func newWriteBatch(to net.Conn) *writeBatch {
	b := &writeBatch{to: to}
	b.taken.L = &b.mu
	return b
}

func (b *writeBatch) add(p []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.pending != nil && len(*b.pending) >= maxBatch {
		b.taken.Wait()
	}
	if b.pending == nil {
		b.pending = batchBuffers.Get().(*[]byte)
	}
	*b.pending = append(*b.pending, p...)
	if !b.writing {
		b.writing = true
		go b.write()
	}
}

func (b *writeBatch) write() {
	for buffer := b.take(); buffer != nil; buffer = b.take() {
		// Closing makes the reader fail, which ends the requests.
		if _, err := b.to.Write(*buffer); err != nil && !hungUp(err) {
			_ = b.to.Close()
		}
		*buffer = (*buffer)[:0]
		batchBuffers.Put(buffer)
	}
}

func (b *writeBatch) take() (buffer *[]byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	buffer, b.pending, b.writing = b.pending, nil, b.pending != nil
	b.taken.Broadcast()
	return buffer
}
