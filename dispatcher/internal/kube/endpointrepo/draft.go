package endpointrepo

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
)

// draft is an endpoint as a create or a patch would leave it. Making one writes nothing.
type draft struct {
	obj *entregav1.WebhookEndpoint
	// secrets are new, and obj names them.
	secrets []*corev1.Secret
	// secretKeys are the keys whose values are in those.
	secretKeys []string
}

// newDraft lays the keys of settings over base, which has no UID for a create. version ends the new Secrets' names.
func (r *Repository) newDraft(ctx context.Context, by endpoints.Author, base *entregav1.WebhookEndpoint, settings setting.Settings, keys []string, version string) (*draft, error) {
	d, keys := &draft{obj: base.DeepCopy()}, slices.Clone(keys)
	spec, exists := &d.obj.Spec, base.UID != ""
	var login *endpoint.Login
	var err error
	if slices.Contains(keys, "url") && (!exists || settings.URL != base.Spec.URL) {
		if settings.URL, err = pastedURL("url", settings.URL); err != nil {
			return nil, err
		}
		if settings.URL, login, err = cutUserInfo(settings.URL); err != nil {
			return nil, err
		}
	}
	if kind := brokerurl.KindOf(settings.URL); login != nil && kind != "" {
		if settings.Credentials != nil {
			return nil, webhook.CodeRepeated.Errorf(webhook.Invalid, "url: has user:password@, and credentials is set; give only one")
		}
		settings.Credentials, keys, login = brokerCredentials(kind, login), append(keys, "credentials"), nil
	}
	settings.CopyTo(spec, keys)
	if err := by.CheckSettings(ctx, spec, keys); err != nil {
		return nil, err
	}
	// unsent are the credentials that REST has set before, and that would go to another origin unasked.
	var unsent []string
	for _, kind := range credentialKinds {
		if kind.setByREST(base) && !slices.Contains(keys, kind.key) && !sameOrigin(base.Spec.URL, spec.URL) {
			unsent = append(unsent, kind.key)
		}
	}
	if login != nil {
		if settings.Headers, err = r.secrets.otherHeaders(ctx, base, settings.Headers, slices.Contains(keys, "headers")); err != nil {
			return nil, err
		}
		if len(settings.Headers) == 0 {
			unsent = slices.DeleteFunc(unsent, func(key string) bool { return key == "headers" })
		}
		settings.Headers["Authorization"], keys = basicAuthorization(login), append(keys, "headers")
	}
	if err := d.setCredentials(by, &settings, keys, version); err != nil {
		return nil, err
	}
	if exists {
		if err := keepKeyType(&base.Spec, spec); err != nil {
			return nil, err
		}
	}
	changed := changedFields(&base.Spec, spec)
	if err := by.CheckTenantLimits(spec, changed); err != nil {
		return nil, err
	}
	if exists {
		if err := checkOwnership(base, d.obj, changed); err != nil {
			return nil, err
		}
	}
	if len(unsent) > 0 {
		return nil, originChanged(unsent[0])
	}
	if spec.URL != base.Spec.URL || len(d.secretKeys) > 0 || slices.Contains(keys, "credentials") {
		if err := endpoint.CheckDestination(spec); err != nil {
			return nil, misfitRefusal(spec, err)
		}
	}
	if spec.URL != base.Spec.URL {
		endpoint.SetUnverified(d.obj, by.MustVerify(spec.Tenant, spec.URL))
	}
	markSetByREST(d.obj, changed)
	return d, nil
}

// misfitRefusal words the error of endpoint.CheckDestination, which is about a broker's URL or about a credential
// that the kind of URL needs or cannot have.
func misfitRefusal(spec *entregav1.WebhookEndpointSpec, err error) error {
	refusal := &webhook.Error{
		Kind: webhook.Invalid, Code: webhook.CodeNotForDestination, Message: strings.Replace(err.Error(), "credentialsSecretName", "credentials", 1),
	}
	switch field := refusal.Field(); {
	case field == "url":
		refusal.Code = webhook.CodeBrokerURL
	case field == "credentials" && spec.CredentialsSecretName == "":
		refusal.Code = webhook.CodeRequired
	}
	return refusal
}

// otherHeaders returns a new map of the headers that go with a URL's user:password@: those of the same
// request, or else those that REST has set before.
func (s secretStore) otherHeaders(ctx context.Context, base *entregav1.WebhookEndpoint, sent map[string]string, given bool) (map[string]string, error) {
	if hasHeader(sent, "Authorization") {
		return nil, webhook.CodeAuthorizationTwice.Errorf(webhook.Invalid, "url: has user:password@, and headers has Authorization; give only one")
	}
	headers := map[string]string{}
	maps.Copy(headers, sent)
	if given || !credentialKinds[0].setByREST(base) {
		return headers, nil
	}
	secret, err := s.read(ctx, base.Namespace, base.Spec.HeadersSecretName)
	if secret != nil {
		for name := range secret.Data {
			headers[name] = endpoint.Entry(secret, name)
		}
	}
	delete(headers, "Authorization")
	return headers, err
}

func (d *draft) setCredentials(by endpoints.Author, settings *setting.Settings, keys []string, version string) error {
	for _, kind := range credentialKinds {
		if !slices.Contains(keys, kind.key) {
			continue
		}
		name := d.obj.Name + "-" + kind.key + "-" + version
		entries, err := kind.set(by, settings, &d.obj.Spec, name)
		if err != nil {
			return err
		}
		if len(entries) > 0 {
			d.secrets, d.secretKeys = append(d.secrets, newSecret(d.obj.Namespace, name, entries)), append(d.secretKeys, kind.key)
		}
	}
	if d.obj.Spec.OAuth2 != nil && slices.Contains(keys, "headers") && hasHeader(settings.Headers, "Authorization") {
		return webhook.CodeAuthorizationTwice.Errorf(webhook.Invalid, "oauth2: sets the Authorization header, and so do headers or the URL's user:password@; give only one")
	}
	return nil
}

// resolves reports whether the draft's credentials can be used. It refuses a draft whose parts do not fit
// together, unless something else was wrong with the endpoint already. signing may be nil.
func (r *Repository) resolves(ctx context.Context, by endpoints.Author, d *draft, signing *corev1.Secret, wasBroken bool) (bool, error) {
	var readErr error
	credentials := func(name string) (*corev1.Secret, bool) {
		for _, secret := range append(slices.Clone(d.secrets), signing) {
			if secret != nil && secret.Name == name {
				return secret, true
			}
		}
		secret, err := r.secrets.read(ctx, d.obj.Namespace, name)
		if err != nil {
			readErr = err
		}
		return secret, secret != nil
	}
	_, problem := endpoint.Resolve(d.obj, credentials, by.Settings().Defaults)
	switch {
	case readErr != nil:
		return false, readErr
	case problem == nil || wasBroken:
		return problem == nil, nil
	case problem.Reason == endpoint.ReasonInvalidSecret:
		return false, check.Invalid("signatures: the endpoint's signing secret could not be used with these; rotate it first")
	case problem.Reason == endpoint.ReasonSecretNotFound || problem.Reason == endpoint.ReasonSecretLost:
		return false, webhook.Errorf(webhook.Unavailable, "the endpoint is being changed by someone else")
	case problem.Message == endpoint.AuthorizationTwice:
		return false, webhook.CodeAuthorizationTwice.Errorf(webhook.Invalid, "headers: %s", problem.Message)
	default:
		return false, check.Invalid("headers: %s", by.Request.RedactForCaller(problem.Message))
	}
}

// keepKeyType lets a patch repeat the key type, whether or not the spec spells out the default.
func keepKeyType(before, after *entregav1.WebhookEndpointSpec) error {
	if cmp.Or(before.SigningKeyType, entregav1.SigningKeyHMAC) != cmp.Or(after.SigningKeyType, entregav1.SigningKeyHMAC) {
		return check.Invalid("signingKeyType: cannot be changed; create another endpoint")
	}
	after.SigningKeyType = before.SigningKeyType
	return nil
}

// pastedURL trims what cannot be seen around a URL. Inside one it may be meant, so it is refused by name.
func pastedURL(key, text string) (string, error) {
	trimmed := strings.TrimFunc(text, check.IsBlank)
	runes := []rune(trimmed)
	for i, r := range runes {
		// These shape an emoji or a word, as in Persian.
		if unicode.In(r, unicode.Join_Control, unicode.Variation_Selector) && i > 0 && runes[i-1] > unicode.MaxASCII {
			continue
		}
		if r != ' ' && check.IsBlank(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return "", webhook.CodeInvisibleCharacter.Errorf(webhook.Invalid, "%s: character %d is %U, which cannot be seen; remove it, or percent-encode it", key, i+1, r)
		}
	}
	return trimmed, nil
}

// userInfo is the CRD's rule for a URL with user:password@.
var userInfo = regexp.MustCompile(`^([^/]*//)([^/?#]*)@`)

// cutUserInfo returns a URL without its user:password@, and that, which is nil if there is none.
// The rest of the URL stays as it was typed.
func cutUserInfo(text string) (rest string, login *endpoint.Login, err error) {
	match := userInfo.FindStringSubmatch(text)
	if match == nil {
		return text, nil, nil
	}
	rest = match[1] + text[len(match[0]):]
	if match[2] == "" {
		return rest, nil, nil
	}
	user, password, _ := strings.Cut(match[2], ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	switch {
	case userErr != nil || passwordErr != nil:
		return "", nil, check.Invalid("url: a %% in the user or password must be written as %%25")
	case strings.Contains(user, ":"):
		return "", nil, check.Invalid("url: the user must not contain a colon")
	}
	return rest, &endpoint.Login{Name: user, Secret: password}, nil
}

func basicAuthorization(login *endpoint.Login) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Name+":"+login.Secret))
}

func brokerCredentials(kind brokerurl.Kind, login *endpoint.Login) *setting.BrokerCredentials {
	if kind.UsesAccessKey() {
		return &setting.BrokerCredentials{AccessKeyID: login.Name, SecretAccessKey: login.Secret}
	}
	return &setting.BrokerCredentials{Username: login.Name, Password: login.Secret}
}

// sameOrigin compares scheme, host and port. A URL that cannot be read has the origin of no other.
func sameOrigin(a, b string) bool {
	origin := func(text string) string {
		u, err := url.Parse(text)
		if err != nil {
			return text
		}
		port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
		return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + port
	}
	return origin(a) == origin(b)
}
