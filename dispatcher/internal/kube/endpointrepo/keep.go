package endpointrepo

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
)

const keptClientSecret = "oauth2.clientSecret"

// keptValue is a secret value that a patch takes over from the stored credential that it replaces.
type keptValue struct {
	// entry is its name in the stored Secret.
	entry string
	// given is true if the patch has a value of its own.
	given bool
	// put is nil if the patch lacks the credential.
	put func(value string)
}

// findKept locates a path such as tls.key in a patch's settings. It reports false for a path that names no secret value.
func findKept(s *setting.Settings, path string) (keptValue, bool) {
	if name, isHeader := strings.CutPrefix(path, "headers."); isHeader && headerName.MatchString(name) {
		if s.Headers == nil {
			return keptValue{}, true
		}
		return keptValue{http.CanonicalHeaderKey(name), hasHeader(s.Headers, name), func(value string) { s.Headers[name] = value }}, true
	}
	in := func(entry string, present bool, field func() *string) (keptValue, bool) {
		if !present {
			return keptValue{}, true
		}
		return keptValue{entry, *field() != "", func(value string) { *field() = value }}, true
	}
	switch _, member, _ := strings.Cut(path, "."); path {
	case keptClientSecret:
		return in(member, s.OAuth2 != nil, func() *string { return &s.OAuth2.ClientSecret })
	case "tls.ca":
		return in(corev1.ServiceAccountRootCAKey, s.TLS != nil, func() *string { return &s.TLS.CA })
	case "tls.certificate":
		return in(corev1.TLSCertKey, s.TLS != nil, func() *string { return &s.TLS.Certificate })
	case "tls.key":
		return in(corev1.TLSPrivateKeyKey, s.TLS != nil, func() *string { return &s.TLS.Key })
	case "credentials.username":
		return in(member, s.Credentials != nil, func() *string { return &s.Credentials.Username })
	case "credentials.password":
		return in(member, s.Credentials != nil, func() *string { return &s.Credentials.Password })
	case "credentials.accessKeyID":
		return in(member, s.Credentials != nil, func() *string { return &s.Credentials.AccessKeyID })
	case "credentials.secretAccessKey":
		return in(member, s.Credentials != nil, func() *string { return &s.Credentials.SecretAccessKey })
	}
	return keptValue{}, false
}

func cloned[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// withKept returns a patch's settings with the stored values that it keeps. Those come only from Secrets that REST has made.
func (s secretStore) withKept(ctx context.Context, base *entregav1.WebhookEndpoint, change *endpoints.Change) (setting.Settings, error) {
	// The change stays as it is, since a second try must read the values again.
	settings, stored := change.Settings, map[string]*corev1.Secret{}
	settings.Headers, settings.OAuth2 = maps.Clone(settings.Headers), cloned(settings.OAuth2)
	settings.TLS, settings.Credentials = cloned(settings.TLS), cloned(settings.Credentials)
	for i, path := range change.Keep {
		key, _, _ := strings.Cut(path, ".")
		kept, known := findKept(&settings, path)
		switch {
		case !known:
			return settings, check.Invalid("keep[%d]: must be headers.NAME, oauth2.clientSecret, tls.ca, tls.certificate, tls.key or a key of credentials", i)
		case kept.put == nil:
			return settings, check.Invalid("keep[%d]: needs %s in the same patch, which may be {}", i, key)
		case kept.given:
			return settings, webhook.CodeRepeated.Errorf(webhook.Invalid, "%s: is both given and kept, or kept twice", path)
		}
		if stored[key] == nil {
			var err error
			if stored[key], err = s.readCredential(ctx, base, key); err != nil {
				return settings, err
			}
		}
		value, found := cmp.Or(stored[key], &corev1.Secret{}).Data[kept.entry]
		if !found {
			return settings, webhook.CodeNotStored.Errorf(webhook.Invalid, "%s: has no stored value to keep", path)
		}
		kept.put(string(value))
	}
	return settings, nil
}

// readCredential returns the Secret that REST has made for a key, or nil if there is none.
func (s secretStore) readCredential(ctx context.Context, obj *entregav1.WebhookEndpoint, key string) (*corev1.Secret, error) {
	kind := &credentialKinds[slices.IndexFunc(credentialKinds, func(kind credentialKind) bool { return kind.key == key })]
	switch name := kind.secretName(&obj.Spec); {
	case name == "":
		return nil, nil
	case !kind.setByREST(obj):
		return nil, setInKubernetes(key)
	default:
		return s.read(ctx, obj.Namespace, name)
	}
}

// checkKeptStayHome refuses to take a kept value to another origin, since the caller may not know it.
func checkKeptStayHome(before, after *entregav1.WebhookEndpointSpec, keep []string) error {
	if len(keep) > 0 && !sameOrigin(before.URL, after.URL) {
		key, _, _ := strings.Cut(keep[0], ".")
		return originChanged(key)
	}
	if slices.Contains(keep, keptClientSecret) && !sameOrigin(before.OAuth2.TokenURL, after.OAuth2.TokenURL) {
		return originChanged(keptClientSecret)
	}
	return nil
}

func originChanged(key string) error {
	return webhook.CodeOriginChanged.Errorf(webhook.Invalid, "%s: the URL moves to another origin, so send this again, whole, in the same request, or clear it", key)
}
