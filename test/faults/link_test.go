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
	// Every second connection numbered up to forgotten never carries another byte.
	accepted, forgotten atomic.Int64
}

func newLink(server string) (*link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &link{listener: listener, stop: stop}
	l.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			number := l.accepted.Add(1)
			l.running.Go(func() { l.carry(ctx, client, server, number) })
		}
	})
	return l, nil
}

func (l *link) cut() { l.traffic.shut() }

// mend brings both outcomes of a partition: half of the connections deliver what they held back,
// however stale, and half stay silent toward the dispatcher, as after a failover.
func (l *link) mend() {
	l.forgotten.Store(l.accepted.Load())
	l.traffic.open()
}

func (l *link) close() error {
	l.stop()
	defer l.running.Wait()
	return l.listener.Close()
}

func (l *link) carry(ctx context.Context, client net.Conn, address string, number int64) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })()
	lost := func() bool { return number%2 == 0 && number <= l.forgotten.Load() }

	l.running.Go(func() {
		l.forward(ctx, client, server, lost, func() bool { return false })
		_ = server.Close()
		if !lost() {
			_ = client.Close()
		}
	})
	l.forward(ctx, server, client, lost, l.slow.Load)
	_ = server.Close()
	_, _ = io.Copy(io.Discard, client)
}

func (l *link) forward(ctx context.Context, to, from net.Conn, lost, slow func() bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		l.traffic.pass(ctx, func() {})
		if err != nil || lost() {
			return
		}
		if slow() {
			time.Sleep(time.Duration(n) * 2 * time.Microsecond)
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
