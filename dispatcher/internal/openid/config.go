// Package openid signs users in at an OpenID Connect provider, and names them as kube-apiserver would.
package openid

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	requestTimeout = 10 * time.Second
	maxReplyBytes  = 1 << 20
)

// Config has a field for each flag that begins with --oidc. Only Issuer, ClientID and RedirectURL are required.
type Config struct {
	Issuer, ClientID, ClientSecret string
	// RedirectURL is the page that the provider sends the browser back to.
	RedirectURL string
	// CAFile replaces the system's roots.
	CAFile string
	// Scopes are asked for beside openid.
	Scopes []string

	UsernameClaim, UsernamePrefix, GroupsClaim, GroupsPrefix string
	// RequiredClaims are written as NAME=VALUE.
	RequiredClaims []string
}

// complete checks what needs no provider. Its errors name flags.
func (c *Config) complete() error {
	for _, text := range []*string{&c.Issuer, &c.ClientID, &c.ClientSecret, &c.UsernameClaim, &c.GroupsClaim} {
		*text = strings.TrimSpace(*text)
	}
	issuer, err := url.Parse(c.Issuer)
	switch {
	case c.Issuer == "" || c.ClientID == "":
		return errors.New("signing in needs both --oidc-issuer and --oidc-client-id")
	case err != nil || !isProtected(issuer) || issuer.User != nil || issuer.RawQuery != "" || issuer.Fragment != "":
		return errors.New("--oidc-issuer: must be an https:// URL with no user name, query or fragment, such as https://login.example.com")
	case strings.Contains(issuer.Path, "/.well-known/"):
		return errors.New("--oidc-issuer: must be the issuer itself, without /.well-known/openid-configuration")
	}
	c.UsernameClaim = cmp.Or(c.UsernameClaim, "sub")
	return nil
}

// isProtected reports whether nobody on the network can read or change what is sent to a URL.
func isProtected(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	loopback := u.Hostname() == "localhost" || err == nil && address.IsLoopback()
	return u.Scheme == "https" && u.Hostname() != "" || u.Scheme == "http" && loopback
}

func newClient(caFile string) (*http.Client, error) {
	// Sign-ins are rare, so no connection is kept.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if caFile != "" {
		text, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--oidc-ca-file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("--oidc-ca-file: %s holds no certificate in PEM", caFile)
		}
	}
	return &http.Client{Transport: guardedTransport{transport}, Timeout: requestTimeout}, nil
}

// guardedTransport refuses plain HTTP, wherever discovery or a redirect leads, and bounds each reply.
type guardedTransport struct{ next http.RoundTripper }

func (t guardedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !isProtected(req.URL) {
		return nil, errors.New("the provider's address is not https://")
	}
	response, err := t.next.RoundTrip(req)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}
