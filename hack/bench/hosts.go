package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	hostDomain = ".hooks.test"
	// hostAddresses is how many loopback addresses the hosts share. Each takes a file descriptor.
	hostAddresses = 3000
	hostAnswer    = 100 * time.Millisecond
)

// hostURL is where a tenant's own server is.
func hostURL(tenant, port string) string { return "https://" + tenant + hostDomain + ":" + port + "/" }

func hostAddress(i int) netip.Addr {
	i %= hostAddresses
	return netip.AddrFrom4([4]byte{127, 1, byte(i / 250), byte(i%250 + 1)})
}

// hosts are the tenants' own servers. Each has a name, a certificate and a key for session tickets, speaks
// only HTTP/1.1, and answers after 100 ms.
type hosts struct {
	port  string
	names *nameServer
	// configs has each host's by its name, and does not change once they serve.
	configs             map[string]*tls.Config
	index               map[string]int
	handshakes, resumed atomic.Int64
	conns               sync.Map
}

// startHosts serves n of them, with certificates from the authority, until the cleanups run.
func startHosts(n int, authority *tls.Certificate, s *sink, undo *cleanups) (h *hosts, err error) {
	h = &hosts{port: "0", configs: map[string]*tls.Config{}, index: map[string]int{}}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	for i := 0; i < n && err == nil; i++ {
		err = h.add(i, authority, key)
	}
	if err != nil {
		return nil, err
	}
	if h.names, err = startNameServer(h.lookUp); err != nil {
		return nil, err
	}
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), ConnState: h.track, Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.ServeHTTP(w, req)
		time.Sleep(hostAnswer)
	})}
	undo.add(h.names.conn.Close, server.Close)
	byName := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return h.configs[hello.ServerName], nil }}
	for i := range min(n, hostAddresses) {
		listener, err := net.Listen("tcp", net.JoinHostPort(hostAddress(i).String(), h.port))
		if err != nil {
			return nil, err
		}
		h.port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
		go server.Serve(tls.NewListener(listener, byName)) //nolint:errcheck // It ends when the server is closed.
	}
	return h, nil
}

func (h *hosts) add(i int, authority *tls.Certificate, key *ecdsa.PrivateKey) error {
	name := tenantName(i) + hostDomain
	template := &x509.Certificate{SerialNumber: big.NewInt(int64(i + 1)), DNSNames: []string{name}, NotAfter: time.Now().Add(24 * time.Hour)}
	leaf, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, &key.PublicKey, authority.PrivateKey)
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}, VerifyConnection: h.count}
	var ticketKey [32]byte
	_, randomErr := rand.Read(ticketKey[:])
	config.SetSessionTicketKeys([][32]byte{ticketKey})
	h.configs[name], h.index[name] = config, i
	return errors.Join(err, randomErr)
}

func (h *hosts) lookUp(name string) (netip.Addr, bool) {
	i, known := h.index[strings.ToLower(name)]
	return hostAddress(i), known
}

func (h *hosts) count(state tls.ConnectionState) error {
	h.handshakes.Add(1)
	if state.DidResume {
		h.resumed.Add(1)
	}
	return nil
}

func (h *hosts) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		h.conns.Store(conn, nil)
	case http.StateClosed:
		h.conns.Delete(conn)
	}
}

// hangUp lets the last answers go out, and closes every connection. Session tickets stay valid.
func (h *hosts) hangUp(ctx context.Context) {
	pause(ctx, 3*hostAnswer)
	for conn := range h.conns.Range {
		_ = conn.(net.Conn).Close() // Its client may have closed it already.
	}
	pause(ctx, 3*hostAnswer)
}

// newAuthority makes the certificate that signs the hosts'.
func newAuthority() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, NotAfter: time.Now().Add(24 * time.Hour),
	}
	template.Subject.CommonName = "The benchmark's authority"
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, fmt.Errorf("signing the authority: %w", err)
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Leaf: leaf, PrivateKey: key}, err
}
