package dispatcher

import (
	"errors"
	"fmt"

	clientrest "k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/openid"
	"github.com/entrega-dev/entrega/dispatcher/internal/portal"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/signin"
)

// signIn is what signing in to the console needs.
type signIn struct {
	// provider is nil while signing in is off. users is needed even then, for the tokens of earlier sign-ins.
	provider signin.Provider
	users    *auth.Users
}

// newSignIn contacts neither the provider nor the API server.
func (c *Config) newSignIn(cluster *clientrest.Config) (signIn, error) {
	users, err := auth.NewUsers(cluster, clock.RealClock{})
	if err != nil {
		return signIn{}, fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	if c.OIDCIssuer == "" && c.OIDCClientID == "" {
		return signIn{users: users}, nil
	}
	if c.PublicURL == "" {
		return signIn{}, errors.New("signing in needs --public-url, to which the OpenID provider sends users back")
	}
	provider, err := openid.New(openid.Config{
		Issuer: c.OIDCIssuer, ClientID: c.OIDCClientID, ClientSecret: c.OIDCClientSecret, RedirectURL: c.PublicURL + portal.Path,
		CAFile: c.OIDCCAFile, Scopes: c.OIDCScopes, RequiredClaims: c.OIDCRequiredClaims,
		UsernameClaim: c.OIDCUsernameClaim, UsernamePrefix: c.OIDCUsernamePrefix, GroupsClaim: c.OIDCGroupsClaim, GroupsPrefix: c.OIDCGroupsPrefix,
	}, clock.RealClock{})
	if err != nil {
		return signIn{}, err
	}
	return signIn{provider: provider, users: users}, nil
}
