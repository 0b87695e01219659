package sender

import (
	"net/http"
	"net/url"
	"reflect"
	"sync/atomic"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/signing"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Idle connections to keep: in each of the two pools that endpoints without credentials share, and
// in an endpoint's own.
const (
	sharedIdle = 512
	ownIdle    = 32
)

// route is how one endpoint is reached. It lasts until the endpoint's URL or credentials change.
type route struct {
	endpoint atomic.Pointer[webhook.Endpoint]
	url      *url.URL
	keys     [2]signing.Key
	pool     atomic.Pointer[http.Transport]
	// tokens is nil without OAuth2.
	tokens *tokenSource
}

func (s *Sender) route(ep *webhook.Endpoint) (*route, error) {
	s.mu.RLock()
	r := s.routes[ep.ID]
	s.mu.RUnlock()
	if r != nil && r.serves(ep) {
		return r, nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if r = s.routes[ep.ID]; r != nil && r.serves(ep) {
		return r, nil
	}
	s.forget(ep.ID)
	r, err := s.newRoute(ep)
	if err == nil {
		s.routes[ep.ID] = r
	}
	return r, err
}

func (r *route) serves(ep *webhook.Endpoint) bool {
	known := r.endpoint.Load()
	if known == ep {
		return true
	}
	same := known.URL == ep.URL && reflect.DeepEqual(known.Credentials, ep.Credentials)
	if same {
		r.endpoint.Store(ep)
	}
	return same
}

func (s *Sender) newRoute(ep *webhook.Endpoint) (*route, error) {
	target, err := s.parse(ep.URL, ep)
	if err != nil {
		return nil, err
	}
	c := &ep.Credentials
	r := &route{url: target, keys: [2]signing.Key{signing.NewKey(c.Secret), signing.NewKey(c.Previous)}}
	r.endpoint.Store(ep)
	// A connection that an exception let through must not serve a tenant, so the shared pools are two.
	pool := s.shared[ep.Tenant != ""]
	if c.TLS != (webhook.TLS{}) || c.OAuth2 != nil || len(c.Headers) > 0 {
		if pool, err = egress.NewTransport(&s.opts.Egress, ep.Tenant != "", c.TLS, ownIdle); err != nil {
			return nil, err
		}
	}
	r.pool.Store(pool)
	if c.OAuth2 != nil {
		if _, err := s.parse(c.OAuth2.TokenURL, ep); err != nil {
			return nil, tokenFailure(err)
		}
		r.tokens = newTokenSource(c.OAuth2)
	}
	return r, nil
}

func (s *Sender) parse(rawURL string, ep *webhook.Endpoint) (*url.URL, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, egress.Failure("connection failed: the URL cannot be parsed")
	}
	return u, s.opts.Egress.Guard.CheckScheme(u, ep.Tenant != "")
}

// retire moves a route off a pool in which an attempt has timed out. HTTP/2 would put the next attempt
// on the same connection, which may be dead, and closing that would fail the requests that share it.
func (s *Sender) retire(r *route, pool *http.Transport) {
	fresh := pool.Clone()
	fresh.MaxIdleConns, fresh.TLSNextProto = ownIdle, nil
	if r.pool.CompareAndSwap(pool, fresh) {
		s.release(pool)
	}
}

func (s *Sender) release(pool *http.Transport) {
	if pool != s.shared[false] && pool != s.shared[true] {
		pool.CloseIdleConnections()
	}
}

// Forget drops the connections and the token of an endpoint that is gone.
func (s *Sender) Forget(endpointID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(endpointID)
}

func (s *Sender) forget(endpointID string) {
	if r := s.routes[endpointID]; r != nil {
		s.release(r.pool.Load())
		delete(s.routes, endpointID)
	}
}

// Close closes every idle connection.
func (s *Sender) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.routes {
		s.forget(id)
	}
	for _, pool := range s.shared {
		pool.CloseIdleConnections()
	}
}
