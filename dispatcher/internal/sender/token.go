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
	config   clientcredentials.Config
	current  atomic.Pointer[oauth2.Token]
	fetching chan struct{}
}

func newTokenSource(c *webhook.OAuth2) *tokenSource {
	return &tokenSource{
		config:   clientcredentials.Config{TokenURL: c.TokenURL, ClientID: c.ClientID, ClientSecret: c.ClientSecret, Scopes: c.Scopes},
		fetching: make(chan struct{}, 1),
	}
}

func (t *tokenSource) token(ctx context.Context, pool *http.Transport) (*oauth2.Token, error) {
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
	client := &http.Client{Transport: pool, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	token, err := t.config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err == nil && !httpguts.ValidHeaderFieldValue(token.AccessToken) {
		err = errors.New("unusable token")
	}
	if err != nil {
		return nil, tokenFailure(err)
	}
	t.current.Store(token)
	return token, nil
}

// reject drops a token that a receiver has refused, unless it has been replaced already.
func (t *tokenSource) reject(token *oauth2.Token) { t.current.CompareAndSwap(token, nil) }

// errorCode fits the codes of RFC 6749, and not a server's echo of the request.
var errorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported)_[a-z_]{1,20}$`)

func tokenFailure(err error) error {
	cause := "the reply holds no usable access_token"
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	_, unreachable := errors.AsType[*url.Error](err)
	_, guarded := errors.AsType[egress.Failure](err)
	switch {
	case refused && errorCode.MatchString(refusal.ErrorCode):
		cause = fmt.Sprintf("status %d, %s", refusal.Response.StatusCode, refusal.ErrorCode)
	case refused:
		cause = fmt.Sprintf("status %d", refusal.Response.StatusCode)
	case unreachable || guarded:
		cause = egress.Describe(err)
	}
	return egress.Failure("OAuth2 token request failed: " + cause)
}
