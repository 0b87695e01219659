// Package oidctest is an OpenID provider on loopback. It signs in whoever its form names, and holds its client to the
// code flow with PKCE.
package oidctest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"
)

// ClientID is that of the provider's one client.
const ClientID = "entrega-console"

// Behaviour is how a provider differs from a sound one with a public client.
type Behaviour struct {
	// ClientSecret makes the client confidential.
	ClientSecret string
	// Down answers every request with 503.
	Down bool
	// KeysDown answers only the request for its keys with 503.
	KeysDown bool
	// ReuseCodes redeems a code any number of times.
	ReuseCodes bool
	// Forge signs with a key that is not published.
	Forge bool
	// Claims replace the ID token's own. A nil value removes one.
	Claims map[string]any
}

// Provider is a running provider. Its URL is its issuer.
type Provider struct {
	*httptest.Server

	published, unpublished *ecdsa.PrivateKey

	mu        sync.Mutex
	behaviour Behaviour
	// grants has the query with which each code was asked for.
	grants   map[string]url.Values
	requests int
}

// Start starts a provider with start, which is httptest.NewServer or httptest.NewTLSServer.
func Start(start func(http.Handler) *httptest.Server) (*Provider, error) {
	published, publishedErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	unpublished, unpublishedErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(publishedErr, unpublishedErr); err != nil {
		return nil, err
	}
	p := &Provider{published: published, unpublished: unpublished, grants: map[string]url.Values{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Server = start(http.HandlerFunc(p.serve))
	return p, nil
}

// Behave holds from the next request on.
func (p *Provider) Behave(b Behaviour) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.behaviour = b
}

// Requests counts all that the provider has been asked.
func (p *Provider) Requests() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests
}

// LogIn fills in the form at an address, and returns where the browser is then sent. The user's sub is "id-" and the email.
func (p *Provider) LogIn(address, email string, groups ...string) (*url.URL, error) {
	client := *p.Client()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.PostForm(address, url.Values{"email": {email}, "groups": {strings.Join(groups, " ")}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSeeOther {
		return nil, fmt.Errorf("the provider answered %s", response.Status)
	}
	return response.Location()
}

func (p *Provider) serve(w http.ResponseWriter, req *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests++
	switch {
	case p.behaviour.Down || p.behaviour.KeysDown && req.URL.Path == "/keys" || req.ParseForm() != nil:
		http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
	case req.URL.Path == "/.well-known/openid-configuration":
		reply(w, http.StatusOK, map[string]any{
			"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token", "jwks_uri": p.URL + "/keys",
			"id_token_signing_alg_values_supported": []jose.SignatureAlgorithm{jose.ES256},
		})
	case req.URL.Path == "/keys":
		reply(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.published.Public(), Use: "sig"}}})
	case req.URL.Path == "/authorize":
		p.authorize(w, req)
	case req.URL.Path == "/token":
		p.redeem(w, req)
	default:
		http.NotFound(w, req)
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the client has gone.
}

const form = `<!doctype html><title>Provider</title><link rel="icon" href="data:,"><form method="post">
<label>Email <input name="email"></label> <label>Groups <input name="groups"></label>
<button>Log in</button> <button name="cancel" value="yes">Cancel</button></form>`

func (p *Provider) authorize(w http.ResponseWriter, req *http.Request) {
	asked := req.Form
	if asked.Get("client_id") != ClientID || asked.Get("response_type") != "code" || asked.Get("code_challenge_method") != "S256" ||
		!slices.Contains(strings.Fields(asked.Get("scope")), "openid") {
		http.Error(w, "not this client's code flow with PKCE", http.StatusBadRequest)
		return
	}
	if req.Method != http.MethodPost {
		_, _ = io.WriteString(w, form) // It fails only when the client has gone.
		return
	}
	answer := url.Values{"state": {asked.Get("state")}}
	if asked.Has("cancel") {
		answer.Set("error", "access_denied")
	} else {
		answer.Set("code", rand.Text())
		p.grants[answer.Get("code")] = asked
	}
	http.Redirect(w, req, asked.Get("redirect_uri")+"?"+answer.Encode(), http.StatusSeeOther)
}

func (p *Provider) redeem(w http.ResponseWriter, req *http.Request) {
	client, secret, basic := req.BasicAuth()
	if !basic {
		client, secret = req.PostForm.Get("client_id"), req.PostForm.Get("client_secret")
	}
	if client != ClientID || secret != p.behaviour.ClientSecret {
		reply(w, http.StatusUnauthorized, map[string]string{"error": "invalid_client", "error_description": "wrong secret " + secret})
		return
	}
	code, verifier := req.PostForm.Get("code"), req.PostForm.Get("code_verifier")
	grant, known := p.grants[code]
	if !p.behaviour.ReuseCodes {
		delete(p.grants, code)
	}
	if !known || len(verifier) < 43 || oauth2.S256ChallengeFromVerifier(verifier) != grant.Get("code_challenge") ||
		req.PostForm.Get("redirect_uri") != grant.Get("redirect_uri") {
		reply(w, http.StatusBadRequest, map[string]string{"error": "invalid_grant"})
		return
	}
	token, err := p.idToken(grant)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	reply(w, http.StatusOK, map[string]string{"access_token": rand.Text(), "token_type": "Bearer", "id_token": token})
}

func (p *Provider) idToken(grant url.Values) (string, error) {
	claims := map[string]any{
		"iss": p.URL, "aud": ClientID, "sub": "id-" + grant.Get("email"), "nonce": grant.Get("nonce"), "exp": time.Now().Add(time.Hour).Unix(),
		"email": grant.Get("email"), "email_verified": true, "groups": strings.Fields(grant.Get("groups")),
	}
	for name, value := range p.behaviour.Claims {
		claims[name] = value
		if value == nil {
			delete(claims, name)
		}
	}
	key := p.published
	if p.behaviour.Forge {
		key = p.unpublished
	}
	payload, payloadErr := json.Marshal(claims)
	signer, signerErr := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	if err := errors.Join(payloadErr, signerErr); err != nil {
		return "", err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}
