package endpointrepo

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
	"github.com/entrega-dev/entrega/internal/signature"
)

// The limits of spec.headers, which the API server cannot apply to a Secret.
const maxHeaders, maxHeaderBytes = 32, 4096

// credentialKind is a key whose secret parts are kept in a Secret of their own. Each value gets a new Secret,
// so that one write of the endpoint changes its URL and its credentials together.
type credentialKind struct {
	key        string
	secretName func(*entregav1.WebhookEndpointSpec) string
	// set checks the key's value and points the spec at the named Secret. It returns no entries if it has cleared the key.
	set func(by endpoints.Author, s *setting.Settings, spec *entregav1.WebhookEndpointSpec, secretName string) (entries map[string]string, err error)
}

var credentialKinds = []credentialKind{
	{"headers", func(spec *entregav1.WebhookEndpointSpec) string { return spec.HeadersSecretName }, setHeaders},
	{"oauth2", func(spec *entregav1.WebhookEndpointSpec) string {
		return cmp.Or(spec.OAuth2, &entregav1.OAuth2{}).SecretName
	}, setOAuth2},
	{"tls", func(spec *entregav1.WebhookEndpointSpec) string { return cmp.Or(spec.TLS, &entregav1.TLS{}).SecretName }, setTLS},
	{"credentials", func(spec *entregav1.WebhookEndpointSpec) string { return spec.CredentialsSecretName }, setLogin},
}

func (k *credentialKind) setByREST(obj *entregav1.WebhookEndpoint) bool {
	return endpoint.MadeByREST(obj) && endpoints.IsRESTSecretName(k.secretName(&obj.Spec), obj.Name, k.key)
}

// audited is what the audit trail shows of the credentials: only whether there are any.
func (k *credentialKind) audited(obj *entregav1.WebhookEndpoint) *string {
	if obj == nil || k.secretName(&obj.Spec) == "" {
		return nil
	}
	return new(hiddenValue)
}

// credentialSecretNames returns the Secrets that REST has made for an endpoint's credentials.
func credentialSecretNames(obj *entregav1.WebhookEndpoint) (names []string) {
	for _, kind := range credentialKinds {
		if kind.setByREST(obj) {
			names = append(names, kind.secretName(&obj.Spec))
		}
	}
	return names
}

// headerName has the characters that both a header's name and a Secret's entry may have.
var headerName = regexp.MustCompile(`^[0-9A-Za-z_-][0-9A-Za-z_.-]{0,127}$`)

func setHeaders(_ endpoints.Author, s *setting.Settings, spec *entregav1.WebhookEndpointSpec, secretName string) (map[string]string, error) {
	spec.HeadersSecretName = ""
	if len(s.Headers) == 0 {
		return nil, nil
	}
	if len(s.Headers) > maxHeaders {
		return nil, webhook.CodeTooMany.Limitf(webhook.Invalid, "headers", "must have at most %d", maxHeaders)
	}
	entries := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		canonical, value := http.CanonicalHeaderKey(name), strings.Trim(s.Headers[name], " \t\r\n")
		_, repeated := entries[canonical]
		switch {
		// A bad name is not quoted, since it is often a whole header line, value and all.
		case !headerName.MatchString(name):
			return nil, check.Invalid("headers: a name must be 1 to 128 letters, digits or characters of -_.")
		case signature.IsReserved(name):
			return nil, webhook.CodeReserved.Errorf(webhook.Invalid, "headers.%s: is reserved", name)
		case repeated:
			return nil, webhook.CodeRepeated.Errorf(webhook.Invalid, "headers.%s: is given twice, in different case", canonical)
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, check.Invalid("headers.%s: must not contain line breaks or other control characters", name)
		case len(value) > maxHeaderBytes:
			return nil, webhook.CodeTooLong.Limitf(webhook.Invalid, "headers."+name, "is longer than %d bytes", maxHeaderBytes)
		}
		entries[canonical] = value
	}
	spec.HeadersSecretName = secretName
	return entries, nil
}

func setOAuth2(by endpoints.Author, s *setting.Settings, spec *entregav1.WebhookEndpointSpec, secretName string) (map[string]string, error) {
	spec.OAuth2 = nil
	if s.OAuth2 == nil {
		return nil, nil
	}
	tokenURL, err := pastedURL("oauth2.tokenURL", s.OAuth2.TokenURL)
	switch {
	case err != nil:
		return nil, err
	case brokerurl.KindOf(tokenURL) != "":
		return nil, check.Invalid("oauth2.tokenURL: must be an http or https URL with a host")
	case userInfo.MatchString(tokenURL):
		return nil, check.Invalid("oauth2.tokenURL: must not contain user:password@; use clientID and clientSecret")
	case strings.TrimFunc(s.OAuth2.ClientID, check.IsBlank) == "":
		return nil, webhook.CodeRequired.Errorf(webhook.Invalid, "oauth2.clientID: is required")
	case strings.TrimFunc(s.OAuth2.ClientSecret, check.IsBlank) == "":
		return nil, webhook.CodeRequired.Errorf(webhook.Invalid, "oauth2.clientSecret: is required, unless keep names it")
	}
	for _, name := range []string{"grant_type", "scope", "client_id", "client_secret"} {
		if _, set := s.OAuth2.Params[name]; set {
			return nil, check.Invalid("oauth2.params: must not set %s; use scopes, clientID and clientSecret", name)
		}
	}
	spec.OAuth2 = &entregav1.OAuth2{TokenURL: tokenURL, SecretName: secretName, Scopes: s.OAuth2.Scopes, Params: s.OAuth2.Params}
	entries := map[string]string{"clientID": s.OAuth2.ClientID, "clientSecret": s.OAuth2.ClientSecret}
	return entries, by.CheckDestination("oauth2.tokenURL", tokenURL, spec.Tenant)
}

func setTLS(_ endpoints.Author, s *setting.Settings, spec *entregav1.WebhookEndpointSpec, secretName string) (map[string]string, error) {
	spec.TLS = nil
	if s.TLS == nil {
		return nil, nil
	}
	pem := func(text string) string { return strings.TrimLeftFunc(text, check.IsBlank) }
	ca, certificate, key := pem(s.TLS.CA), pem(s.TLS.Certificate), pem(s.TLS.Key)
	for _, part := range [...][2]string{{"ca", ca}, {"certificate", certificate}, {"key", key}} {
		if err := endpoint.CheckKeySizes([]byte(part[1])); err != nil {
			return nil, webhook.CodeKeyTooLarge.Errorf(webhook.Invalid, "tls.%s: %v", part[0], err)
		}
	}
	switch {
	case ca == "" && certificate == "" && key == "":
		return nil, check.Invalid("tls: needs ca, or certificate and key")
	case ca != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(ca)):
		return nil, check.Invalid("tls.ca: must hold a certificate in PEM form")
	case certificate == "" && key != "":
		return nil, webhook.CodeRequired.Errorf(webhook.Invalid, "tls.certificate: is required with key")
	case certificate != "":
		// The parser's error is left out because it can quote the key.
		if _, err := tls.X509KeyPair([]byte(certificate), []byte(key)); err != nil {
			return nil, check.Invalid("tls.key: must be the unencrypted PEM key of the PEM certificate in tls.certificate")
		}
	}
	spec.TLS = &entregav1.TLS{SecretName: secretName, SystemRoots: s.TLS.SystemRoots}
	entries := map[string]string{corev1.ServiceAccountRootCAKey: ca, corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}
	maps.DeleteFunc(entries, func(_, value string) bool { return value == "" })
	return entries, nil
}

// maxLoginChars is more than any broker takes.
const maxLoginChars = 1024

func setLogin(_ endpoints.Author, s *setting.Settings, spec *entregav1.WebhookEndpointSpec, secretName string) (map[string]string, error) {
	spec.CredentialsSecretName = ""
	if s.Credentials == nil {
		return nil, nil
	}
	c, kind := s.Credentials, brokerurl.KindOf(spec.URL)
	spec.CredentialsSecretName = secretName
	if kind == "" {
		// The draft's check of the destination says why.
		return nil, nil
	}
	given := map[string]string{"username": c.Username, "password": c.Password, "accessKeyID": c.AccessKeyID, "secretAccessKey": c.SecretAccessKey}
	name, secret := endpoint.LoginKeys(kind)
	entries := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		value, wanted := strings.TrimFunc(given[key], check.IsBlank), key == name || key == secret
		if wanted != (value != "") {
			return nil, webhook.CodeRequired.Errorf(webhook.Invalid, "credentials: must be %s and %s for %s", name, secret, kind)
		}
		if fault := check.TextFault(value, maxLoginChars); fault != "" {
			return nil, check.Invalid("credentials.%s: %s", key, fault)
		}
		if wanted {
			entries[key] = value
		}
	}
	return entries, nil
}

func hasHeader(headers map[string]string, name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(headers)), func(other string) bool { return strings.EqualFold(other, name) })
}

// newSecret returns the only kind of Secret that the shipped admission policy lets the dispatcher write.
func newSecret(namespace, name string, entries map[string]string) *corev1.Secret {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{endpoint.UseLabel: endpoint.UseEndpoint}},
		Type:       corev1.SecretTypeOpaque, Data: map[string][]byte{},
	}
	for key, value := range entries {
		secret.Data[key] = []byte(value)
	}
	return secret
}

// secretStore reads and writes the Secrets of endpoints.
type secretStore struct{ client client.Client }

// read asks the API server. It returns nil for a Secret that is missing, or not labelled for endpoints.
func (s secretStore) read(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := callAPIServer(ctx, s.client, func(ctx context.Context, c client.Client) error {
		return client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret))
	})
	if err != nil || secret.Labels[endpoint.UseLabel] != endpoint.UseEndpoint {
		return nil, err
	}
	return secret, nil
}

// create makes Secrets that go when their endpoint does. One that exists has the same entries, since only
// a repeat of the same create gives the same name, but it may still belong to a deleted endpoint.
func (s secretStore) create(ctx context.Context, owner *entregav1.WebhookEndpoint, secrets []*corev1.Secret) error {
	owners := []metav1.OwnerReference{{
		APIVersion: entregav1.GroupVersion.String(), Kind: "WebhookEndpoint", Name: owner.Name, UID: owner.UID, Controller: new(true),
	}}
	adoption, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {OwnerReferences: owners}})
	for i := 0; err == nil && i < len(secrets); i++ {
		secret := secrets[i].DeepCopy()
		secret.OwnerReferences = owners
		err = callAPIServer(ctx, s.client, func(ctx context.Context, c client.Client) error {
			if err := c.Create(ctx, secret); !apierrors.IsAlreadyExists(err) {
				return err
			}
			return c.Patch(ctx, secret, client.RawPatch(types.MergePatchType, adoption))
		})
	}
	return err
}

// delete only logs a failure, since what an endpoint owns is collected with it.
func (s secretStore) delete(ctx context.Context, namespace string, names ...string) {
	for _, name := range names {
		err := callAPIServer(context.WithoutCancel(ctx), s.client, func(ctx context.Context, c client.Client) error {
			return c.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
		})
		if err != nil && webhook.KindOf(err) != webhook.NotFound {
			klog.FromContext(ctx).Error(err, "Cannot delete a Secret that is no longer used", "namespace", namespace, "name", name)
		}
	}
}

func secretNames(secrets []*corev1.Secret) (names []string) {
	for _, secret := range secrets {
		names = append(names, secret.Name)
	}
	return names
}

func (s secretStore) deleteReplaced(ctx context.Context, before, after *entregav1.WebhookEndpoint) {
	kept := endpoint.SecretNames(after)
	s.delete(ctx, before.Namespace, slices.DeleteFunc(credentialSecretNames(before), func(name string) bool { return slices.Contains(kept, name) })...)
}

// deleteOwned does not wait for the garbage collector, or an endpoint that the same idempotency key
// makes next would inherit the signing secret.
func (s secretStore) deleteOwned(ctx context.Context, obj *entregav1.WebhookEndpoint) {
	if strings.HasPrefix(obj.Name, namePrefix) {
		s.delete(ctx, obj.Namespace, append(credentialSecretNames(obj), endpoint.GeneratedSecretName(obj))...)
	}
}

// generated reads the signing Secret that the operator made. A lost one is nil, or has no value.
func (s secretStore) generated(ctx context.Context, e *watch.Endpoint) (signing *corev1.Secret, lost bool, err error) {
	if signing, err = s.read(ctx, e.Namespace, endpoint.GeneratedSecretName(e.Object())); err != nil {
		return nil, false, err
	}
	lost = endpoint.IsSecretLost(e.Object(), signing)
	if signing == nil && !lost {
		return nil, false, webhook.Errorf(webhook.Unavailable, "the operator has yet to generate the secret of endpoint %s", e.ID)
	}
	return signing, lost, nil
}
