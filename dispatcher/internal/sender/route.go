package sender

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/redact"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// route is how one endpoint is reached. It lasts until the endpoint's URL or credentials change, or a sweep.
type route struct {
	endpoint atomic.Pointer[webhook.Endpoint]
	url      *url.URL
	keys     keys
	pool     atomic.Pointer[pool]
	// previousAccepted is true if the latest success was signed with the previous secret.
	previousAccepted atomic.Bool
	// used is true if an attempt has taken the route since the last sweep.
	used atomic.Bool
	// attempts counts those in flight, which may yet learn something of the receiver.
	attempts atomic.Int32
	// tokens is nil without OAuth2.
	tokens *tokenSource
	// secrets are worked out for the first response that could hold one.
	secrets func() redact.Secrets
}

// pool is the connections of the routes that may share them.
type pool struct {
	*egress.Pool

	key poolKey
	// routes is guarded by the sender's mutex.
	routes int
}

type poolKey struct {
	// tenant keeps a connection that an exception let through from serving a tenant.
	tenant, http1 bool
	credentials   [sha256.Size]byte
}

// credentialsDigest covers everything by which a receiver could identify a connection's user. Endpoints share
// connections only if their digests are equal.
func credentialsDigest(c *endpoint.Credentials) [sha256.Size]byte {
	if c.TLS == (endpoint.TLS{}) && c.OAuth2 == nil && len(c.Headers) == 0 {
		return [sha256.Size]byte{}
	}
	return sha256.Sum256(fmt.Appendf(nil, "%#v %#v %#v", c.TLS, c.OAuth2, c.Headers))
}

func (s *Sender) route(ep *webhook.Endpoint) (*route, error) {
	s.mu.RLock()
	r := s.routes[ep.ID]
	s.mu.RUnlock()
	if r != nil && r.serves(ep) {
		r.used.Store(true)
		return r, nil
	}

	// Every attempt needs the mutex, so certificates are parsed and digested before it is taken.
	defer s.dialer.Preload(ep.Credentials.TLS)()
	key := poolKey{tenant: ep.Tenant != "", credentials: credentialsDigest(&ep.Credentials)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r = s.routes[ep.ID]; r != nil && r.serves(ep) {
		return r, nil
	}
	r, err := s.newRoute(ep, key)
	s.forget(ep.ID)
	if err == nil {
		s.routes[ep.ID] = r
	}
	if len(s.routes) >= s.swept+sweepEvery {
		s.sweep()
	}
	return r, err
}

func (r *route) serves(ep *webhook.Endpoint) bool {
	known := r.endpoint.Load()
	if known == ep {
		return true
	}
	same := sameRoute(known, ep)
	if same {
		r.endpoint.Store(ep)
	}
	return same
}

func sameRoute(a, b *webhook.Endpoint) bool {
	return a == b || a.URL == b.URL && a.Tenant == b.Tenant && reflect.DeepEqual(a.Credentials, b.Credentials)
}

func (s *Sender) newRoute(ep *webhook.Endpoint, key poolKey) (*route, error) {
	target, err := s.parse(ep.URL, ep)
	if err != nil {
		return nil, err
	}
	c := &ep.Credentials
	r := &route{url: target}
	r.secrets = sync.OnceValue(func() redact.Secrets { return s.secretsOf(r.endpoint.Load()) })
	if r.keys, err = newKeys(c); err != nil {
		return nil, err
	}
	r.endpoint.Store(ep)
	r.used.Store(true)
	if c.OAuth2 != nil {
		if r.tokens, err = s.newTokenSource(ep, key); err != nil {
			return nil, tokenFailure(err)
		}
	}
	p, err := s.join(key, c.TLS)
	r.pool.Store(p)
	return r, err
}

func (s *Sender) secretsOf(ep *webhook.Endpoint) redact.Secrets {
	return redact.Of(&ep.Credentials).WithProxy(s.opts.Egress.Proxy)
}

func (s *Sender) parse(rawURL string, ep *webhook.Endpoint) (*url.URL, error) {
	u, err := egress.ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	return u, s.opts.Egress.Guard.CheckScheme(u, ep.Tenant != "")
}

// join counts one more route in a pool. It needs the mutex, as leave does.
func (s *Sender) join(key poolKey, pem endpoint.TLS) (*pool, error) {
	p := s.pools[key]
	if p == nil {
		connections, err := s.dialer.Pool(egress.Profile{Tenant: key.tenant, TLS: pem, HTTP1: key.http1, Credentials: key.credentials})
		if err != nil {
			return nil, err
		}
		p = &pool{Pool: connections, key: key}
		s.pools[key] = p
	}
	p.routes++
	return p, nil
}

func (s *Sender) leave(p *pool) {
	p.routes--
	if p.routes == 0 {
		delete(s.pools, p.key)
		p.Close()
	}
}

// downgrade moves a route to a pool that does not offer HTTP/2, unless it has been moved or forgotten meanwhile.
func (s *Sender) downgrade(r *route, from *pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ep, to := r.endpoint.Load(), from.key
	if s.routes[ep.ID] != r || r.pool.Load() != from {
		return
	}
	to.http1 = true
	// The same credentials have made a pool before, so this cannot fail.
	if p, err := s.join(to, ep.Credentials.TLS); err == nil {
		r.pool.Store(p)
		s.leave(from)
	}
}

// Forget drops the connections and the token of an endpoint that is gone.
func (s *Sender) Forget(endpointID string) {
	s.producers.forget(endpointID)
	s.shapes.forget(endpointID)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(endpointID)
}

func (s *Sender) forget(endpointID string) {
	if r := s.routes[endpointID]; r != nil {
		s.leave(r.pool.Load())
		delete(s.routes, endpointID)
	}
}

// Close closes every idle connection.
func (s *Sender) Close() {
	s.producers.closeAll()
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.routes {
		s.forget(id)
	}
}
