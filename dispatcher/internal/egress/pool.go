package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/idna"
)

// origin is the server that a connection leads to.
type origin struct {
	secure     bool
	host, port string
}

func originOf(u *url.URL) origin {
	o, port := origin{secure: u.Scheme == "https", host: u.Hostname()}, "80"
	if o.secure {
		port = "443"
	}
	o.port = cmp.Or(u.Port(), port)
	return o
}

// address is the host:port to dial. A name that has no ASCII form is left for the resolver to refuse.
func (o origin) address() string {
	if strings.ContainsFunc(o.host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if ascii, err := idna.Lookup.ToASCII(o.host); err == nil {
			o.host = ascii
		}
	}
	return net.JoinHostPort(o.host, o.port)
}

// Pool sends requests over the connections of one profile. It is safe for concurrent use.
//
// It stands in for http.Transport, whose idle HTTP/1.1 connections each keep two goroutines and two buffers,
// and whose cap on them cannot be shared fairly or between transports. net/http still speaks both protocols.
type Pool struct {
	dialer *profileDialer
	idle   *idleConns

	// The mutex of idle guards the rest. available has each server's idle HTTP/1.1 connections and all of its HTTP/2 ones, the latest last.
	available map[origin][]*conn
	// awaited has the servers for which a request that is slow to connect would take any connection.
	awaited map[origin]*awaiters
	closed  bool
}

// Pool returns a pool that has no connections.
func (d *Dialer) Pool(profile Profile) (*Pool, error) {
	own, err := d.profile(profile)
	if err != nil {
		return nil, err
	}
	return &Pool{dialer: own, idle: &d.idle, available: map[origin][]*conn{}, awaited: map[origin]*awaiters{}}, nil
}

// errStale marks the failure of a request on a connection that the server had already given up.
var errStale = errors.New("the server had left the connection")

// RoundTrip needs a request whose context comes from Begin, and whose body GetBody can give again. If the request meets a
// connection that the server has just left, it goes once more on a new one. The caller must close the response's body.
func (p *Pool) RoundTrip(req *http.Request) (*http.Response, error) {
	if !validHeader(req.Header) {
		return nil, Error("connection failed: a header has a name or a value that HTTP does not allow")
	}
	resp, err := p.send(req, true)
	if !errors.Is(err, errStale) || req.Context().Err() != nil {
		return resp, err
	}
	again := *req
	if again.Body, err = req.GetBody(); err != nil {
		return nil, fmt.Errorf("reading the body again: %w", err)
	}
	return p.send(&again, false)
}

// validHeader refuses what Request.Write would drop or alter without a word.
func validHeader(header http.Header) bool {
	for name, values := range header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return false
			}
		}
	}
	return true
}

func (p *Pool) send(req *http.Request, reuse bool) (*http.Response, error) {
	ctx, to := req.Context(), originOf(req.URL)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e := exchangeOf(ctx)
	e.conn = nil
	if reuse {
		e.conn = p.take(to)
	}
	if e.conn == nil {
		var err error
		if e.conn, err = p.open(ctx, to, reuse); err != nil {
			return nil, err
		}
	}
	if e.conn.http2 != nil {
		return e.conn.sendHTTP2(req, e.owner)
	}
	return e.conn.sendHTTP1(req, e.owner)
}

// take returns a connection that can carry a request now, or nil.
func (p *Pool) take(to origin) *conn {
	for {
		p.idle.mu.Lock()
		c := p.reserve(to, false)
		p.idle.mu.Unlock()
		if c == nil || c.http2 != nil || c.isSilent() {
			return c
		}
		_ = c.Close()
	}
}

// reserve needs the mutex. It prefers the latest connection, so that those which a burst has left over expire.
func (p *Pool) reserve(to origin, onlyHTTP2 bool) *conn {
	for _, c := range slices.Backward(p.available[to]) {
		switch {
		case c.http2 == nil && !onlyHTTP2:
			p.unlist(c)
		case c.http2 == nil || !c.hasFreeStream():
			continue
		}
		c.users++
		p.idle.remove(c)
		return c
	}
	return nil
}

// open dials a connection for a request. Requests that set out together each dial, so if the server turns out
// to speak HTTP/2, all that may share take the first connection.
func (p *Pool) open(ctx context.Context, to origin, share bool) (*conn, error) {
	c, freed, err := p.dialOrAwait(ctx, to, share)
	switch {
	case freed != nil:
		return freed, nil
	case err != nil:
		return nil, err
	}
	if c.http2 == nil {
		return c, nil
	}
	var first *conn
	p.idle.mu.Lock()
	if share {
		first = p.reserve(to, true)
	}
	if first == nil && !c.withdrawn {
		c.batching.Store(true)
		p.list(c)
	}
	p.idle.mu.Unlock()
	if first == nil {
		return c, nil
	}
	_ = c.http2.Close()
	return first, nil
}

// list makes a connection available. It needs the mutex.
func (p *Pool) list(c *conn) {
	p.available[c.origin] = append(p.available[c.origin], c)
	p.awaited[c.origin].notify()
}

// unlist takes a connection off the list, if it is there. It needs the mutex.
// The latest is the likeliest to be taken, so the search begins with it.
func (p *Pool) unlist(c *conn) {
	list := p.available[c.origin]
	for i, listed := range slices.Backward(list) {
		switch {
		case listed != c:
			continue
		case len(list) == 1:
			delete(p.available, c.origin)
		default:
			p.available[c.origin] = slices.Delete(list, i, i+1)
		}
		return
	}
}

// Close closes the idle connections now, and every other one when its requests end. The pool still serves requests.
func (p *Pool) Close() {
	var all []*conn
	p.idle.mu.Lock()
	p.closed = true
	for _, list := range p.available {
		all = append(all, list...)
	}
	p.idle.mu.Unlock()
	for _, c := range all {
		p.idle.retire(c)
	}
}
