// Package console opens the console in a browser, and forwards a local port to it.
package console

import (
	"crypto/subtle"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"
)

// PagePath is where the dispatcher serves the page.
const PagePath = "/portal/"

// Relay sends a request to the dispatcher's REST listener, as the bearer of a token.
type Relay func(req *http.Request, token string) (*http.Response, error)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// NewForwarder serves the page and the REST API to a browser on this machine.
//
// Other users and other pages can reach a loopback port too. So it relays nothing but the page's own files
// without the token, and each request acts as the token, never as the Kubernetes user who carries it.
func NewForwarder(relay Relay, token string) http.Handler {
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(*httputil.ProxyRequest) {},
		Transport: roundTripper(func(req *http.Request) (*http.Response, error) { return relay(req, token) }),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			refuse(w, http.StatusBadGateway, "unavailable", "kubectl entrega console cannot reach the dispatcher; its terminal has the cause")
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		host, _, _ := net.SplitHostPort(req.Host) // Only port 80 leaves the host empty.
		origin := req.Header.Get("Origin")
		switch {
		case host != "127.0.0.1" && host != "localhost" && req.Host != "127.0.0.1", origin != "" && origin != "http://"+req.Host:
			// A page that points its own name at 127.0.0.1 still sends that name.
			refuse(w, http.StatusForbidden, "forbidden", "only the console's own page may use this port")
		case req.URL.Path == "/" || req.URL.Path+"/" == PagePath:
			http.Redirect(w, req, PagePath, http.StatusFound)
		case isPageFile(req) || subtle.ConstantTimeCompare([]byte(req.Header.Get("Authorization")), []byte("Bearer "+token)) == 1:
			proxy.ServeHTTP(w, req)
		default:
			refuse(w, http.StatusUnauthorized, "unauthorized", "open the link that kubectl entrega console printed")
		}
	})
}

func isPageFile(req *http.Request) bool {
	return req.Method == http.MethodGet && strings.HasPrefix(req.URL.EscapedPath(), PagePath) && strings.HasPrefix(path.Clean(req.URL.Path)+"/", PagePath)
}

// refuse answers as the REST API would, so that the page can show the cause.
func refuse(w http.ResponseWriter, status int, kind, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"type": kind, "message": message}}) // The browser may have left.
}
