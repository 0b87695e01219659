package service

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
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
func (r *Request) newDraft(ctx context.Context, base *entregav1.WebhookEndpoint, settings Settings, keys []string, version string) (*draft, error) {
	d, keys := &draft{obj: base.DeepCopy()}, slices.Clone(keys)
	spec, exists := &d.obj.Spec, base.UID != ""
	var login *webhook.Login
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
			return nil, invalid("url: has user:password@, and credentials is set; give only one")
		}
		settings.Credentials, keys, login = brokerCredentials(kind, login), append(keys, "credentials"), nil
	}
	if err := r.setSpec(ctx, spec, &settings, keys); err != nil {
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
		if settings.Headers, err = r.s.otherHeaders(ctx, base, settings.Headers, slices.Contains(keys, "headers")); err != nil {
			return nil, err
		}
		if len(settings.Headers) == 0 {
			unsent = slices.DeleteFunc(unsent, func(key string) bool { return key == "headers" })
		}
		settings.Headers["Authorization"], keys = basicAuthorization(login), append(keys, "headers")
	}
	if err := r.setCredentials(d, &settings, keys, version); err != nil {
		return nil, err
	}
	if exists {
		if err := keepKeyType(&base.Spec, spec); err != nil {
			return nil, err
		}
	}
	changed := changedFields(&base.Spec, spec)
	if err := r.checkTenantLimits(spec, changed); err != nil {
		return nil, err
	}
	if exists {
		if err := checkOwnership(base, d.obj, changed); err != nil {
			return nil, err
		}
	}
	if len(unsent) > 0 {
		return nil, invalid("%s: the URL moves to another origin, so send this again in the same request, or clear it with null", unsent[0])
	}
	if spec.URL != base.Spec.URL || len(d.secretKeys) > 0 || slices.Contains(keys, "credentials") {
		if err := endpoint.CheckDestination(spec); err != nil {
			return nil, invalid("%s", strings.Replace(err.Error(), "credentialsSecretName", "credentials", 1))
		}
	}
	markSetByREST(d.obj, changed)
	return d, nil
}

// otherHeaders returns a new map of the headers that go with a URL's user:password@: those of the same
// request, or else those that REST has set before.
func (s *Service) otherHeaders(ctx context.Context, base *entregav1.WebhookEndpoint, sent map[string]string, given bool) (map[string]string, error) {
	if hasHeader(sent, "Authorization") {
		return nil, invalid("url: has user:password@, and headers has Authorization; give only one")
	}
	headers := map[string]string{}
	if maps.Copy(headers, sent); given || !credentialKinds[0].setByREST(base) {
		return headers, nil
	}
	secret, err := s.readSecret(ctx, base.Namespace, base.Spec.HeadersSecretName)
	if secret != nil {
		for name := range secret.Data {
			headers[name] = endpoint.Entry(secret, name)
		}
	}
	delete(headers, "Authorization")
	return headers, err
}

func (r *Request) setCredentials(d *draft, settings *Settings, keys []string, version string) error {
	for _, kind := range credentialKinds {
		if !slices.Contains(keys, kind.key) {
			continue
		}
		name := kind.namePrefix(d.obj) + version
		entries, err := kind.set(r, settings, &d.obj.Spec, name)
		if err != nil {
			return err
		}
		if len(entries) > 0 {
			d.secrets, d.secretKeys = append(d.secrets, newSecret(d.obj.Namespace, name, entries)), append(d.secretKeys, kind.key)
		}
	}
	if d.obj.Spec.OAuth2 != nil && slices.Contains(keys, "headers") && hasHeader(settings.Headers, "Authorization") {
		return invalid("oauth2: sets the Authorization header, and so do headers or the URL's user:password@; give only one")
	}
	return nil
}

// resolves reports whether the draft's credentials can be used. It refuses a draft whose parts do not fit
// together, unless something else was wrong with the endpoint already. signing may be nil.
func (r *Request) resolves(ctx context.Context, d *draft, signing *corev1.Secret, wasBroken bool) (bool, error) {
	var readErr error
	credentials := func(name string) (*corev1.Secret, bool) {
		for _, secret := range append(slices.Clone(d.secrets), signing) {
			if secret != nil && secret.Name == name {
				return secret, true
			}
		}
		secret, err := r.s.readSecret(ctx, d.obj.Namespace, name)
		if err != nil {
			readErr = err
		}
		return secret, secret != nil
	}
	_, problem := r.s.registry.Defaults().ResolveCredentials(d.obj, credentials)
	switch {
	case readErr != nil:
		return false, readErr
	case problem == nil || wasBroken:
		return problem == nil, nil
	case problem.Reason == endpoint.ReasonInvalidSecret:
		return false, invalid("signatures: the endpoint's signing secret could not be used with these; rotate it first")
	case problem.Reason == endpoint.ReasonSecretNotFound || problem.Reason == endpoint.ReasonSecretLost:
		return false, webhook.Errorf(webhook.Unavailable, "the endpoint is being changed by someone else")
	default:
		return false, invalid("headers: %s", r.shown(problem.Message))
	}
}
