package faults_test

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// link is a TCP proxy that plays the network between the dispatchers and PostgreSQL.
type link struct {
	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup

	// While traffic is shut nothing passes, and neither side is told.
	traffic gate
	// slow limits each connection to about 500 kB a second toward the server.
	slow atomic.Bool

	// server is where new connections lead.
	server atomic.Pointer[string]

	mu    sync.Mutex
	wires map[*wire]bool
}

// wire is one connection over the link.
type wire struct {
	client, server net.Conn
	// A lost wire never carries another byte, and its client is not told.
	lost atomic.Bool
}

func newLink(address, server string) (*link, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &link{listener: listener, stop: stop, wires: map[*wire]bool{}}
	l.leadTo(server)
	l.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.running.Go(func() { l.carry(ctx, client, *l.server.Load()) })
		}
	})
	return l, nil
}

// leadTo leaves the open connections where they are, as a change in DNS or in a Service does.
func (l *link) leadTo(server string) { l.server.Store(&server) }

// reset ends every open connection, and tells both sides.
func (l *link) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w := range l.wires {
		_, _ = w.client.Close(), w.server.Close()
	}
}

func (l *link) cut() { l.traffic.shut() }

// mend brings both outcomes of a partition: half of the connections deliver what they held back,
// however stale, and half stay silent toward the dispatcher, as after a failover.
func (l *link) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	lose := false
	for w := range l.wires {
		if lose = !lose; lose {
			w.lost.Store(true)
			_ = w.server.Close()
		}
	}
	l.traffic.open()
}

// sweep keeps the silent connections that still lie idle in a pool from slowing the next fault.
func (l *link) sweep() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w := range l.wires {
		if w.lost.Load() {
			_ = w.client.Close()
		}
	}
}

func (l *link) close() error {
	l.stop()
	defer l.running.Wait()
	return l.listener.Close()
}

func (l *link) carry(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })()
	w := &wire{client: client, server: server}
	l.mu.Lock()
	l.wires[w] = true
	l.mu.Unlock()

	l.running.Go(func() {
		l.forward(ctx, w, client, server)
		if !w.lost.Load() {
			_ = client.Close()
		}
	})
	l.forward(ctx, w, server, client)
	_ = server.Close()
	_, _ = io.Copy(io.Discard, client)

	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.wires, w)
}

func (l *link) forward(ctx context.Context, w *wire, to, from net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		l.traffic.pass(ctx, func() {})
		if err != nil || w.lost.Load() {
			return
		}
		if to == w.server && l.slow.Load() {
			time.Sleep(time.Duration(n) * 2 * time.Microsecond)
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
