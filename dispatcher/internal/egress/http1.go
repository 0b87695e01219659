package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

const (
	// maxHeaderBytes bounds a response's headers, with those of the informational responses before it.
	maxHeaderBytes = 64 << 10
	// smallBody fits a socket's buffer, so writing it cannot wait for a server that has answered without reading.
	smallBody = 8 << 10
	// writerPatience is how long a connection waits for the end of a write that its server has already answered.
	writerPatience = 50 * time.Millisecond
)

var (
	writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 16<<10) }}
	readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

	errLongHeaders = errors.New("the response's headers are too long")
)

// http1Call is one request on an HTTP/1.1 connection, and then the body of its response.
type http1Call struct {
	conn  *conn
	owner fair.Owner
	// detach keeps the end of the request's context from closing the connection, and reports false if it is too late.
	detach func() bool
	// written is nil unless a goroutine of its own writes the request.
	written chan error

	wire   meteredReader
	reader *bufio.Reader
	body   io.Reader
	// keepAlive is true if both sides allow another request, and ended once the body has been read whole.
	keepAlive, ended bool
}

// meteredReader counts what it has read, and fails at a limit.
type meteredReader struct {
	from        io.Reader
	read, limit int
}

func (r *meteredReader) Read(p []byte) (int, error) {
	if r.read >= r.limit {
		return 0, errLongHeaders
	}
	n, err := r.from.Read(p)
	r.read += n
	return n, err
}

// sendHTTP1 makes a request on the caller's goroutine. Its failure, or closing the response's body, releases the connection.
func (c *conn) sendHTTP1(req *http.Request, owner fair.Owner) (*http.Response, error) {
	call := &http1Call{conn: c, owner: owner, wire: meteredReader{from: c.stream, limit: maxHeaderBytes}, reader: readers.Get().(*bufio.Reader)}
	call.reader.Reset(&call.wire)
	call.detach = context.AfterFunc(req.Context(), func() { _ = c.Close() })
	resp, err := call.exchange(req)
	if err != nil {
		_ = call.Close()
		if c.answered.Load() && call.wire.read == 0 {
			err = fmt.Errorf("%w: %w", errStale, err)
		}
		return nil, err
	}
	c.answered.Store(true)
	call.wire.limit = math.MaxInt
	call.keepAlive = !req.Close && !resp.Close && resp.StatusCode != http.StatusSwitchingProtocols
	call.body, call.ended, resp.Body = resp.Body, resp.Body == http.NoBody, call
	return resp, nil
}

func (call *http1Call) exchange(req *http.Request) (*http.Response, error) {
	if c := call.conn; req.ContentLength > smallBody {
		written := make(chan error, 1)
		call.written = written
		go func() { written <- c.writeRequest(req) }()
	} else if err := c.writeRequest(req); err != nil {
		return nil, err
	}
	for {
		resp, err := http.ReadResponse(call.reader, req)
		if err != nil || resp.StatusCode/100 != 1 || resp.StatusCode == http.StatusSwitchingProtocols {
			return resp, err
		}
	}
}

// writeRequest closes the connection if it fails, which ends the wait for a response.
func (c *conn) writeRequest(req *http.Request) error {
	w := writers.Get().(*bufio.Writer)
	w.Reset(c.stream)
	err := req.Write(w)
	if err == nil {
		err = w.Flush()
	}
	w.Reset(nil)
	writers.Put(w)
	if err != nil {
		_ = c.Close()
	}
	return err
}

func (call *http1Call) Read(p []byte) (int, error) {
	if call.reader == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := call.body.Read(p)
	call.ended = errors.Is(err, io.EOF)
	return n, err
}

// Close reads nothing more, unlike the body that ReadResponse gives. A connection with anything left on it is not used again.
func (call *http1Call) Close() error {
	if call.reader == nil {
		return nil
	}
	c := call.conn
	reusable := call.detach() && call.keepAlive && call.ended && call.reader.Buffered() == 0 && call.wroteAll()
	call.reader.Reset(nil)
	readers.Put(call.reader)
	call.reader = nil
	c.largestResponse = max(c.largestResponse, call.wire.read)
	c.pool.idle.release(c, call.owner, reusable)
	return nil
}

func (call *http1Call) wroteAll() bool {
	if call.written == nil {
		return true
	}
	select {
	case err := <-call.written:
		return err == nil
	case <-time.After(writerPatience):
		return false
	}
}

// isSilent reports whether the server has neither closed an idle connection nor sent anything on it. Whatever it had
// sent would be taken for the next request's response.
func (c *conn) isSilent() bool {
	var one [1]byte
	// A read that is past its deadline gets only what TLS holds already.
	_ = c.SetReadDeadline(time.Unix(1, 0)) // This fails only on a closed socket, as the read then does.
	_, err := c.stream.Read(one[:])
	if !errors.Is(err, os.ErrDeadlineExceeded) || c.SetReadDeadline(time.Time{}) != nil {
		return false
	}
	socket := c.Conn
	if toProxy, ok := socket.(*tls.Conn); ok {
		socket = toProxy.NetConn()
	}
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	var peeked error
	err = raw.Control(func(fd uintptr) { _, _, peeked = syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK) })
	return err == nil && errors.Is(peeked, syscall.EAGAIN)
}
