package openid

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// reservedPrefix begins the names of Kubernetes' own users and groups, such as system:masters, which may do anything.
const reservedPrefix = "system:"

const maxNameBytes = 512

// naming turns an ID token's claims into a user, by the rules of kube-apiserver's flags of the same names.
type naming struct {
	usernameClaim, usernamePrefix, groupsClaim, groupsPrefix string
	required                                                 map[string]string
}

func newNaming(c *Config) (naming, error) {
	n := naming{c.UsernameClaim, c.UsernamePrefix, c.GroupsClaim, c.GroupsPrefix, map[string]string{}}
	switch {
	case n.usernamePrefix == "-":
		n.usernamePrefix = ""
	case n.usernamePrefix == "" && n.usernameClaim != "email":
		n.usernamePrefix = c.Issuer + "#"
	}
	if strings.HasPrefix(n.usernamePrefix, reservedPrefix) || strings.HasPrefix(n.groupsPrefix, reservedPrefix) {
		return n, fmt.Errorf("--oidc-username-prefix and --oidc-groups-prefix: must not begin with %s, which Kubernetes keeps for itself", reservedPrefix)
	}
	for _, text := range c.RequiredClaims {
		name, value, paired := strings.Cut(text, "=")
		name = strings.TrimSpace(name)
		if _, repeated := n.required[name]; !paired || name == "" || repeated {
			return n, fmt.Errorf("--oidc-required-claim: %q must be NAME=VALUE, with each name once", text)
		}
		n.required[name] = strings.TrimSpace(value)
	}
	return n, nil
}

func refuse(format string, args ...any) error {
	return webhook.Errorf(webhook.Unauthorized, format, args...)
}

func (n *naming) user(claims map[string]any) (*webhook.User, error) {
	for name, value := range n.required {
		if claims[name] != value {
			return nil, refuse("the ID token's claim %q is missing, or is not what --oidc-required-claim asks for", name)
		}
	}
	name, _ := claims[n.usernameClaim].(string)
	user := &webhook.User{Name: n.usernamePrefix + name, DisplayName: displayName(claims)}
	switch {
	case name == "":
		return nil, refuse("the ID token has no text in the claim %q; see --oidc-username-claim and --oidc-scopes", n.usernameClaim)
	case n.usernameClaim == "email" && isEmailUnverified(claims):
		return nil, refuse("the provider has not verified the user's email address: email_verified is not true")
	case !isPlainName(user.Name):
		return nil, refuse("the user's name holds a control character, or is longer than %d bytes", maxNameBytes)
	case strings.HasPrefix(user.Name, reservedPrefix):
		return nil, refuse("the user's name begins with %s, which Kubernetes keeps for itself", reservedPrefix)
	}
	groups, err := n.groups(claims)
	if err != nil {
		return nil, err
	}
	user.Groups = groups
	return user, nil
}

// isEmailUnverified is false for a token that does not say, since some providers never do.
func isEmailUnverified(claims map[string]any) bool {
	claim, present := claims["email_verified"]
	verified, _ := claim.(bool)
	return present && !verified
}

func isPlainName(text string) bool {
	return len(text) <= maxNameBytes && !strings.ContainsFunc(text, unicode.IsControl)
}

// displayName prefers the email address, which a user is less free to choose than a name.
func displayName(claims map[string]any) string {
	plain := func(claim string) string {
		if text, _ := claims[claim].(string); isPlainName(text) {
			return strings.TrimSpace(text)
		}
		return ""
	}
	name := cmp.Or(plain("preferred_username"), plain("name"))
	if isEmailUnverified(claims) {
		return name
	}
	return cmp.Or(plain("email"), name)
}

// groups leaves out those that Kubernetes keeps for itself.
func (n *naming) groups(claims map[string]any) ([]string, error) {
	if n.groupsClaim == "" {
		return nil, nil
	}
	var listed []any
	switch claim := claims[n.groupsClaim].(type) {
	case nil:
		if elsewhere, _ := claims["_claim_names"].(map[string]any); elsewhere[n.groupsClaim] != nil {
			return nil, refuse("the provider has left the user's groups out of the ID token, as some do for many groups; have it send only those of this application")
		}
	case []any:
		listed = claim
	default:
		listed = []any{claim}
	}
	var groups []string
	size := 0
	for _, item := range listed {
		name, isText := item.(string)
		if !isText {
			return nil, refuse("the ID token's claim %q is neither a text nor a list of texts; see --oidc-groups-claim", n.groupsClaim)
		}
		if group := n.groupsPrefix + name; name != "" && !strings.HasPrefix(group, reservedPrefix) {
			groups, size = append(groups, group), size+len(group)
		}
	}
	if size > webhook.MaxGroupBytes {
		return nil, refuse("the user's groups are longer than %d bytes in all; have the provider send only those of this application", webhook.MaxGroupBytes)
	}
	slices.Sort(groups)
	return slices.Compact(groups), nil
}
