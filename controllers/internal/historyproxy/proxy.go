// Package historyproxy keeps the history API's discovery answering while no dispatcher runs.
//
// The namespace controller finishes no deletion while any API's discovery fails. Deleting or editing the
// APIService would end that, but a GitOps tool would put it back. So the operator's pods stand behind the
// same Service as the dispatchers, and write nothing: each connection is passed on to a dispatcher,
// still encrypted, and is answered here only if none takes it.
package historyproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/net/netutil"
)

const (
	// dialTimeout leaves time to answer within the 5 s that kube-apiserver gives its availability check.
	dialTimeout    = 2 * time.Second
	maxConnections = 256
)

// Proxy is a manager's Runnable.
type Proxy struct {
	// Address is where it listens, and Dispatchers the host:port that leads to a ready dispatcher.
	Address, Dispatchers string
	// Certificate returns the history API's serving certificate.
	Certificate func(context.Context) (*tls.Certificate, error)

	answering atomic.Bool
}

// NeedLeaderElection is false because the Service sends connections to every ready pod.
func (*Proxy) NeedLeaderElection() bool { return false }

// Start serves until ctx ends.
func (p *Proxy) Start(ctx context.Context) error {
	listener, err := net.Listen("tcp", p.Address)
	if err != nil {
		return fmt.Errorf("--history-bind-address: %w", err)
	}
	listener = netutil.LimitListener(listener, maxConnections)
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return fmt.Errorf("--history-bind-address: %w", err)
		}
		connections.Go(func() { p.serve(ctx, conn) })
	}
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = client.Close() })

	log, dialer := logr.FromContextOrDiscard(ctx), net.Dialer{Timeout: dialTimeout}
	dispatcher, err := dialer.DialContext(ctx, "tcp", p.Dispatchers)
	if err != nil {
		if ctx.Err() == nil && !p.answering.Swap(true) {
			log.Error(err, "No dispatcher serves the history API; answering its discovery until one does")
		}
		if err := p.answer(ctx, client); err != nil {
			log.V(1).Info("Cannot answer for the history API", "error", err.Error())
		}
		return
	}
	if p.answering.Swap(false) {
		log.Info("A dispatcher serves the history API again")
	}
	// The dispatcher's own deadlines end an idle connection. Whichever side ends first, both are closed.
	context.AfterFunc(ctx, func() { _ = dispatcher.Close() })
	var upstream sync.WaitGroup
	upstream.Go(func() {
		_, _ = io.Copy(dispatcher, client)
		cancel()
	})
	_, _ = io.Copy(client, dispatcher)
	cancel()
	upstream.Wait()
}
