package sender

import (
	"crypto/sha256"
	"net/http"
	"sync"
)

// pool is the connections of the routes that may share them.
type pool struct {
	transport *http.Transport
	key       poolKey
	// routes is guarded by the sender's mutex.
	routes int

	mu sync.Mutex
	// awaiting counts the requests whose responses have yet to be handed over.
	awaiting int
	closed   bool
}

type poolKey struct {
	// tenant keeps a connection that an exception let through from serving a tenant.
	tenant, http1 bool
	credentials   [sha256.Size]byte
	// own is the id of the only endpoint that may use the pool, and retired how many it has left before.
	own     string
	retired int
}

// RoundTrip also serves an attempt that took the pool before it was closed.
func (p *pool) RoundTrip(req *http.Request) (*http.Response, error) {
	p.mu.Lock()
	p.awaiting++
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.awaiting--
		if p.closed && p.awaiting == 0 {
			p.transport.CloseIdleConnections()
		}
	}()
	return p.transport.RoundTrip(req)
}

// close closes the idle connections as soon as no request awaits a response. net/http counts a connection as
// idle just before it hands over a response without a body, and closing it then would fail that request.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.awaiting == 0 {
		p.transport.CloseIdleConnections()
	}
}
