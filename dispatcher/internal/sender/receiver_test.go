package sender_test

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

type request struct {
	*http.Request

	body []byte
}

// receiver is a loopback server that remembers its requests.
type receiver struct {
	*httptest.Server

	mu   sync.Mutex
	seen []request
}

func newReceiver(answer http.HandlerFunc, changes ...func(*httptest.Server)) *receiver {
	r := &receiver{}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return
		}
		r.mu.Lock()
		r.seen = append(r.seen, request{req, body})
		r.mu.Unlock()
		answer(w, req)
	}))
	r.Config.ErrorLog = log.New(GinkgoWriter, "", 0)
	for _, change := range changes {
		change(r.Server)
	}
	if r.TLS != nil {
		r.StartTLS()
	} else {
		r.Start()
	}
	DeferCleanup(func() {
		r.CloseClientConnections()
		r.Close()
	})
	return r
}

func serving(certificate tls.Certificate) func(*httptest.Server) {
	return func(s *httptest.Server) { s.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}} }
}

func overHTTP2(s *httptest.Server) { s.EnableHTTP2 = true }

func (r *receiver) requests() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.seen)
}

func (r *receiver) last() request {
	GinkgoHelper()
	seen := r.requests()
	Expect(seen).NotTo(BeEmpty())
	return seen[len(seen)-1]
}

// connections counts those that have carried a request.
func (r *receiver) connections() int {
	peers := map[string]bool{}
	for _, req := range r.requests() {
		peers[req.RemoteAddr] = true
	}
	return len(peers)
}

func (r *receiver) address() string { return r.Listener.Addr().String() }

// named is the receiver's base URL under a host name.
func (r *receiver) named(scheme, host string) string {
	_, port, _ := net.SplitHostPort(r.address())
	return scheme + "://" + net.JoinHostPort(host, port)
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var accept = reply(http.StatusOK, "")

func hang(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }

// raw answers with exactly these bytes, and closes the connection.
func raw(response string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, response)
			_ = conn.Close()
		}
	}
}

// listen serves bare TCP on loopback, and closes each connection when serve returns or the spec ends.
func listen(serve func(*net.TCPConn)) string {
	GinkgoHelper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			defer conn.Close()
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// closedAddress is a loopback port on which nothing listens.
func closedAddress() string {
	GinkgoHelper()
	address, err := proc.FreeAddress()
	Expect(err).NotTo(HaveOccurred())
	return address
}

// splice joins conn to a new connection to target until either ends. Bytes are dropped while mute is true.
func splice(conn net.Conn, target string, mute func() bool) {
	upstream, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	forward := func(to, from net.Conn) {
		defer to.Close()
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if !mute() {
				_, _ = to.Write(buffer[:n])
			}
		}
	}
	go forward(upstream, conn)
	forward(conn, upstream)
}
