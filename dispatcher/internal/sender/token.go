package sender

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// tokenSource caches one endpoint's bearer token. Unlike the library's cache, it fetches under the
// deadline of the attempt that needs the token.
type tokenSource struct {
	dialer  *egress.Dialer
	profile egress.Profile
	current atomic.Pointer[oauth2.Token]
	// fetching is held during a fetch, and guards config. Its AuthStyle is the one that has worked, once one has.
	fetching chan struct{}
	config   clientcredentials.Config
}

func (s *Sender) newTokenSource(ep *webhook.Endpoint, key poolKey) (*tokenSource, error) {
	c := ep.Credentials.OAuth2
	target, err := s.parse(c.TokenURL, ep)
	if err != nil {
		return nil, err
	}
	params := url.Values{}
	for name, value := range c.Params {
		params.Set(name, value)
	}
	t := &tokenSource{
		dialer: s.dialer, profile: egress.Profile{Tenant: key.tenant, TLS: ep.Credentials.TLS, Credentials: key.credentials}, fetching: make(chan struct{}, 1),
		config: clientcredentials.Config{
			TokenURL: target.String(), ClientID: c.ClientID, ClientSecret: c.ClientSecret, Scopes: c.Scopes, EndpointParams: params,
		},
	}
	t.profile.TLS.SystemRoots = true
	return t, nil
}

func (t *tokenSource) token(ctx context.Context) (*oauth2.Token, error) {
	if token := t.current.Load(); token.Valid() {
		return token, nil
	}
	select {
	case t.fetching <- struct{}{}:
		defer func() { <-t.fetching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if token := t.current.Load(); token.Valid() {
		return token, nil
	}
	// Tokens are fetched too seldom to keep a connection, or a copy of the system's roots, for them.
	connections, err := t.dialer.Pool(t.profile)
	if err != nil {
		return nil, err
	}
	defer connections.Close()
	client := &http.Client{Transport: connections, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	token, err := t.fetch(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err == nil && !httpguts.ValidHeaderFieldValue(token.AccessToken) {
		err = errors.New("unusable token")
	}
	if err != nil {
		return nil, tokenFailure(err)
	}
	t.current.Store(token)
	return token, nil
}

// fetch finds out how the server wants the client to authenticate. The library would too, but it reports
// only the second refusal, which from a server that wants the first way says nothing.
func (t *tokenSource) fetch(ctx context.Context) (token *oauth2.Token, err error) {
	if t.config.AuthStyle != oauth2.AuthStyleAutoDetect {
		return t.config.Token(ctx)
	}
	var clearest error
	for _, style := range []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams} {
		t.config.AuthStyle = style
		if token, err = t.config.Token(ctx); err == nil {
			return token, nil
		}
		if clarity(err) >= clarity(clearest) {
			clearest = err
		}
	}
	t.config.AuthStyle = oauth2.AuthStyleAutoDetect
	return nil, clearest
}

// clarity ranks an error by how much it tells the user. One that the wrong way of authenticating could cause ranks low.
func clarity(err error) int {
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !refused:
		return 0
	case !errorCode.MatchString(refusal.ErrorCode):
		return 1
	case refusal.ErrorCode == "invalid_request":
		return 2
	case refusal.ErrorCode == "invalid_client":
		return 3
	default:
		return 4
	}
}

// reject drops a token that a receiver has refused, unless it has been replaced already.
func (t *tokenSource) reject(token *oauth2.Token) { t.current.CompareAndSwap(token, nil) }

// errorCode fits the codes of RFC 6749, and not a server's echo of the request.
var errorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported)_[a-z_]{1,20}$`)

func tokenFailure(err error) error {
	cause := "the reply holds no usable access_token"
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	_, unreachable := errors.AsType[*url.Error](err)
	_, guarded := errors.AsType[egress.Error](err)
	switch {
	case refused && errorCode.MatchString(refusal.ErrorCode):
		cause = fmt.Sprintf("status %d, %s", refusal.Response.StatusCode, refusal.ErrorCode)
	case refused:
		cause = fmt.Sprintf("status %d", refusal.Response.StatusCode)
	case unreachable || guarded:
		cause = egress.Describe(err)
	}
	return egress.Error("OAuth2 token request failed: " + cause)
}
