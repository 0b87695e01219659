package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http2"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

type handshakenKey struct{}

// http2Starter starts HTTP/2 on the connection that is in its context. It keeps none itself.
var http2Starter = &http.Transport{
	DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return ctx.Value(handshakenKey{}).(net.Conn), nil
	},
	ForceAttemptHTTP2:      true,
	HTTP2:                  &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second, MaxReceiveBufferPerStream: 64 << 10},
	DisableCompression:     true,
	MaxResponseHeaderBytes: maxHeaderBytes,
}

func (c *conn) startHTTP2(ctx context.Context, address string) (err error) {
	c.batch = newWriteBatch(c.Conn)
	c.http2, err = http2Starter.NewClientConn(context.WithValue(ctx, handshakenKey{}, c.stream), "https", address)
	return err
}

// hasFreeStream needs the mutex. It counts the users in place of reserving a stream, since reservations that were made before
// a server announced a lower limit would wait for each other.
func (c *conn) hasFreeStream() bool {
	free := c.http2.Available()
	return free > 0 && (c.users < free || c.users < free+c.http2.InFlight())
}

// sendHTTP2 makes a request. Its failure, or closing the response's body, releases the connection.
func (c *conn) sendHTTP2(req *http.Request, owner fair.Owner) (*http.Response, error) {
	if req.ContentLength > smallBody {
		c.pool.idle.mu.Lock()
		c.largestRequest = max(c.largestRequest, int(req.ContentLength))
		c.pool.idle.mu.Unlock()
	}
	resp, err := c.http2.RoundTrip(req)
	if err != nil {
		turnedAway := wasTurnedAway(err)
		c.pool.idle.release(c, owner, !turnedAway)
		if turnedAway {
			err = fmt.Errorf("%w: %w", errStale, err)
		}
		return nil, err
	}
	c.answered.Store(true)
	resp.Body = &http2Body{resp.Body, c, owner}
	return resp, nil
}

// wasTurnedAway reports whether a request should go again on another connection, by the rule that http.Transport has.
// net/http exports no names for those errors, so their text is read.
func wasTurnedAway(err error) bool {
	if stream := (http2.StreamError{}); errors.As(err, &stream) {
		return stream.Code == http2.ErrCodeRefusedStream || stream.Code == http2.ErrCodeProtocol && stream.Cause != nil && stream.Cause.Error() == "received from peer"
	}
	return strings.HasSuffix(err.Error(), "graceful shutdown GOAWAY") || strings.HasSuffix(err.Error(), "client conn not usable")
}

type http2Body struct {
	io.ReadCloser
	// conn is nil once it has been released.
	conn  *conn
	owner fair.Owner
}

func (b *http2Body) Close() error {
	err := b.ReadCloser.Close()
	if c := b.conn; c != nil {
		b.conn = nil
		c.pool.idle.release(c, b.owner, true)
	}
	return err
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
