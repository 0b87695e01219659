package dispatcher

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
)

const (
	// maxConnections bounds what each listener's clients hold before they have said who they are.
	maxConnections = 2048
	// sendBufferBytes bounds what a slow reader holds in the kernel, which counts toward the pod's memory.
	sendBufferBytes = 128 << 10
	// firstByteWait is how long a connection on which nothing has arrived stays outside maxConnections.
	firstByteWait = 3 * time.Second
)

// listenTCP accepts a connection only once its request has begun to arrive, or after wait. A busy client that dials
// thousands of times before it writes would otherwise fill the limit, and keep everybody else's new connections waiting.
func listenTCP(address string, wait time.Duration) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
		var optionErr error
		err := conn.Control(func(socket uintptr) { optionErr = deferAccept(socket, wait) })
		return errors.Join(err, optionErr)
	}}
	// Some kernels lack the option for multipath sockets, on which Go listens by default.
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// limitConnections makes a server's further clients wait to be accepted. A connection that comes
// while three quarters of the limit are open is closed after its reply, so idle ones never keep a new
// client out, and a flood of new ones takes no connection from the clients that were there before.
func limitConnections(server *http.Server, listener net.Listener, limit int) net.Listener {
	var open atomic.Int64
	server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, surplusKey{}, open.Add(1) > int64(limit*3/4))
	}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			open.Add(-1)
		}
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Context().Value(surplusKey{}).(bool) {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, req)
	})
	return netutil.LimitListener(sendBufferListener{listener}, limit)
}

type surplusKey struct{}

type sendBufferListener struct{ net.Listener }

func (l sendBufferListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		_ = conn.(*net.TCPConn).SetWriteBuffer(sendBufferBytes) // It fails only if the client has already gone.
	}
	return conn, err
}
