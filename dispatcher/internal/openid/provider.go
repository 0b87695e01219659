package openid

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// How long the provider's addresses and keys are kept, and how long a failure to read them is.
const (
	discoveryLife = 10 * time.Minute
	failureLife   = 5 * time.Second
)

// unreadKeys begins the library's error for a key set that it cannot fetch. That error has no type of its own.
const unreadKeys = "failed to verify signature: fetching keys"

// Provider is an OpenID provider. It is contacted only when someone signs in. It is safe for concurrent use.
type Provider struct {
	config Config
	naming naming
	client *http.Client
	clock  clock.PassiveClock

	// latest is used only inside discoveries, which runs one function at a time.
	discoveries singleflight.Group
	latest      discovery
}

// discovery is what came of reading the provider's configuration.
type discovery struct {
	oauth    *oauth2.Config
	verifier *oidc.IDTokenVerifier
	err      error
	until    time.Time
}

// New does not contact the provider. Its errors name flags.
func New(config Config, clk clock.PassiveClock) (p *Provider, err error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	p = &Provider{config: config, clock: clk}
	if p.naming, err = newNaming(&config); err != nil {
		return nil, err
	}
	if p.client, err = newClient(config.CAFile); err != nil {
		return nil, err
	}
	return p, nil
}

// withCause keeps what the provider has said, which may be a whole page, from anonymous callers, and shortens it for the log.
func withCause(kind webhook.Kind, message string, cause error) error {
	return &webhook.Error{Kind: kind, Message: message + "; the dispatcher's log has the cause", Cause: fmt.Errorf("%.300s", cause.Error())}
}

func (p *Provider) discover(ctx context.Context) discovery {
	shared, _, _ := p.discoveries.Do("", func() (any, error) {
		if !p.clock.Now().Before(p.latest.until) {
			// Other callers may be waiting for this too. The client has a timeout.
			p.latest = p.readConfiguration(context.WithoutCancel(ctx))
		}
		return p.latest, nil
	})
	return shared.(discovery)
}

func (p *Provider) readConfiguration(ctx context.Context) discovery {
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.config.Issuer)
	if err == nil {
		if page, invalid := url.Parse(found.Endpoint().AuthURL); invalid != nil || !isProtected(page) {
			err = errors.New("its authorization_endpoint is not an https:// URL")
		}
	}
	if err != nil {
		return discovery{err: withCause(webhook.Unavailable, "cannot read the OpenID provider's configuration", err), until: p.clock.Now().Add(failureLife)}
	}
	oauth := &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, Endpoint: found.Endpoint(), RedirectURL: p.config.RedirectURL,
		Scopes: []string{oidc.ScopeOpenID},
	}
	for scope := range strings.FieldsSeq(strings.Join(p.config.Scopes, " ")) {
		if !slices.Contains(oauth.Scopes, scope) {
			oauth.Scopes = append(oauth.Scopes, scope)
		}
	}
	if oauth.ClientSecret == "" {
		// The library would first try a login with an empty password, which may use up the code.
		oauth.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	verifier := found.Verifier(&oidc.Config{ClientID: p.config.ClientID, Now: p.clock.Now})
	return discovery{oauth: oauth, verifier: verifier, until: p.clock.Now().Add(discoveryLife)}
}

// SignInURL returns the provider's page for one sign-in. verifier is its PKCE secret.
func (p *Provider) SignInURL(ctx context.Context, state, nonce, verifier string) (string, error) {
	d := p.discover(ctx)
	if d.err != nil {
		return "", d.err
	}
	return d.oauth.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), nil
}

// Redeem returns the user whom a code stands for. It is Unauthorized for a code or an ID token that is refused.
func (p *Provider) Redeem(ctx context.Context, code, nonce, verifier string) (*webhook.User, error) {
	d := p.discover(ctx)
	if d.err != nil {
		return nil, d.err
	}
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, p.client), requestTimeout)
	defer cancel()
	tokens, err := d.oauth.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return nil, exchangeFailure(err)
	}
	text, _ := tokens.Extra("id_token").(string)
	token, err := d.verifier.Verify(ctx, text)
	var claims map[string]any
	if err == nil {
		err = token.Claims(&claims)
	}
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return nil, refuse("the provider's ID token has expired; check the clocks, and sign in again")
	}
	switch {
	case err != nil && strings.HasPrefix(err.Error(), unreadKeys):
		return nil, withCause(webhook.Unavailable, "cannot read the OpenID provider's keys", err)
	case err != nil:
		return nil, withCause(webhook.Unauthorized, "the provider's ID token cannot be verified", err)
	case token.Nonce != nonce:
		return nil, refuse("the provider's ID token is for another sign-in; sign in again")
	case claims["azp"] != nil && claims["azp"] != p.config.ClientID:
		return nil, refuse("the provider's ID token was issued to another client")
	}
	return p.naming.user(claims)
}

// exchangeFailure leaves out the reply's body, which may repeat the code or the client's secret.
func exchangeFailure(err error) error {
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return withCause(webhook.Unavailable, "the OpenID provider has given no usable answer", err)
	}
	if refusal.ErrorCode == "invalid_grant" {
		return refuse("the provider refuses the code, which is used, expired or another sign-in's; sign in again")
	}
	cause := fmt.Errorf("its token endpoint answered %d %q; check --oidc-client-id and the client's secret", refusal.Response.StatusCode, refusal.ErrorCode)
	return withCause(webhook.Unavailable, "the OpenID provider has not redeemed the code", cause)
}
