package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
)

// tunnel resolves the name itself and asks the proxy for an address that the guard has passed, so
// that the proxy cannot resolve the name to another.
func (d *profileDialer) tunnel(ctx context.Context, address string) (net.Conn, netip.Addr, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, netip.Addr{}, err
	}
	candidates, err := d.Resolver.LookupNetIP(ctx, "ip", host)
	for _, candidate := range candidates {
		refusal := d.Guard.checkAddress(candidate, d.tenant)
		if refusal != nil {
			err = cmp.Or(err, refusal)
			continue
		}
		var conn net.Conn
		if conn, err = d.connect(ctx, net.JoinHostPort(candidate.Unmap().String(), port)); err == nil {
			return conn, candidate.Unmap(), nil
		}
	}
	return nil, netip.Addr{}, err
}

func (d *profileDialer) connect(ctx context.Context, target string) (net.Conn, error) {
	exchangeOf(ctx).phase.Store(connecting)
	direct := &net.Dialer{Resolver: d.Resolver}
	dial, port := direct.DialContext, "80"
	if d.Proxy.Scheme == "https" {
		dial, port = (&tls.Dialer{NetDialer: direct}).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(d.Proxy.Hostname(), cmp.Or(d.Proxy.Port(), port)))
	if err != nil {
		return nil, Error("connection to the egress proxy failed: " + Describe(err))
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := d.Proxy.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	resp, err := http.ReadResponse(bufio.NewReader(byteReader{conn}), req) //nolint:bodyclose // the body is the tunnel
	if err == nil && resp.StatusCode/100 != 2 {
		err = Error(fmt.Sprintf("connection refused by the egress proxy with status %d", resp.StatusCode))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// byteReader keeps a buffer from reading past the proxy's answer, into the greeting of a server that speaks first.
type byteReader struct{ from io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.from.Read(p[:min(len(p), 1)]) }
