package service

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/signature"
)

// The limits of spec.headers, which the API server cannot apply to a Secret.
const maxHeaders, maxHeaderBytes = 32, 4096

// OAuth2 is a client-credentials grant as REST takes it.
type OAuth2 struct {
	TokenURL     string            `json:"tokenURL"`
	ClientID     string            `json:"clientID"`
	ClientSecret string            `json:"clientSecret"`
	Scopes       []string          `json:"scopes,omitempty"`
	Params       map[string]string `json:"params,omitempty" doc:"Extra form values of the token request, such as audience."`
}

// TLS is an endpoint's own TLS settings as REST takes them.
type TLS struct {
	CA          string `json:"ca,omitempty" doc:"PEM certificates to trust."`
	Certificate string `json:"certificate,omitempty" doc:"A PEM client certificate."`
	Key         string `json:"key,omitempty" doc:"The certificate's unencrypted PEM key."`
	SystemRoots bool   `json:"systemRoots,omitempty" doc:"Trusts the system's roots as well as ca."`
}

// BrokerCredentials are a broker's as REST takes them: one pair or the other.
type BrokerCredentials struct {
	Username        string `json:"username,omitempty" doc:"For Kafka, NATS and RabbitMQ."`
	Password        string `json:"password,omitempty"`
	AccessKeyID     string `json:"accessKeyID,omitempty" doc:"For SQS and S3."`
	SecretAccessKey string `json:"secretAccessKey,omitempty"`
}

// credentialKind is a key whose secret parts are kept in a Secret of their own. Each value gets a new Secret,
// so that one write of the endpoint changes its URL and its credentials together.
type credentialKind struct {
	key        string
	secretName func(*entregav1.WebhookEndpointSpec) string
	// set checks the key's value and points the spec at the named Secret. It returns no entries if it has cleared the key.
	set func(r *Request, s *Settings, spec *entregav1.WebhookEndpointSpec, secretName string) (entries map[string]string, err error)
}

var credentialKinds = []credentialKind{
	{"headers", func(spec *entregav1.WebhookEndpointSpec) string { return spec.HeadersSecretName }, setHeaders},
	{"oauth2", func(spec *entregav1.WebhookEndpointSpec) string {
		return cmp.Or(spec.OAuth2, &entregav1.OAuth2{}).SecretName
	}, setOAuth2},
	{"tls", func(spec *entregav1.WebhookEndpointSpec) string { return cmp.Or(spec.TLS, &entregav1.TLS{}).SecretName }, setTLS},
	{"credentials", func(spec *entregav1.WebhookEndpointSpec) string { return spec.CredentialsSecretName }, setLogin},
}

// versionChars is the length of the hexadecimal end of a credential Secret's name.
const versionChars = 10

func (k *credentialKind) namePrefix(obj *entregav1.WebhookEndpoint) string {
	return obj.Name + "-" + k.key + "-"
}

func (k *credentialKind) setByREST(obj *entregav1.WebhookEndpoint) bool {
	version, ok := strings.CutPrefix(k.secretName(&obj.Spec), k.namePrefix(obj))
	return ok && len(version) == versionChars && strings.Trim(version, "0123456789abcdef") == "" && endpoint.MadeByREST(obj)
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

func setHeaders(_ *Request, s *Settings, spec *entregav1.WebhookEndpointSpec, secretName string) (map[string]string, error) {
	if spec.HeadersSecretName = ""; len(s.Headers) == 0 {
		return nil, nil
	}
	if len(s.Headers) > maxHeaders {
		return nil, invalid("headers: must have at most %d", maxHeaders)
	}
	entries := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		canonical, value := http.CanonicalHeaderKey(name), strings.Trim(s.Headers[name], " \t\r\n")
		_, repeated := entries[canonical]
		switch {
		// A bad name is not quoted, since it is often a whole header line, value and all.
		case !headerName.MatchString(name):
			return nil, invalid("headers: a name must be 1 to 128 letters, digits or characters of -_.")
		case signature.IsReserved(name):
			return nil, invalid("headers.%s: is reserved", name)
		case repeated:
			return nil, invalid("headers.%s: is given twice, in different case", canonical)
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, invalid("headers.%s: must not contain line breaks or other control characters", name)
		case len(value) > maxHeaderBytes:
			return nil, invalid("headers.%s: is longer than %d bytes", name, maxHeaderBytes)
		}
		entries[canonical] = value
	}
	spec.HeadersSecretName = secretName
	return entries, nil
}

func setOAuth2(r *Request, s *Settings, spec *entregav1.WebhookEndpointSpec, secretName string) (map[string]string, error) {
	if spec.OAuth2 = nil; s.OAuth2 == nil {
		return nil, nil
	}
	tokenURL, err := pastedURL("oauth2.tokenURL", s.OAuth2.TokenURL)
	switch {
	case err != nil:
		return nil, err
	case brokerurl.KindOf(tokenURL) != "":
		return nil, invalid("oauth2.tokenURL: must be an http or https URL with a host")
	case userInfo.MatchString(tokenURL):
		return nil, invalid("oauth2.tokenURL: must not contain user:password@; use clientID and clientSecret")
	case strings.TrimFunc(s.OAuth2.ClientID, isBlank) == "":
		return nil, invalid("oauth2.clientID: is required")
	case strings.TrimFunc(s.OAuth2.ClientSecret, isBlank) == "":
		return nil, invalid("oauth2.clientSecret: is required, since oauth2 is replaced whole")
	}
	for _, name := range []string{"grant_type", "scope", "client_id", "client_secret"} {
		if _, set := s.OAuth2.Params[name]; set {
			return nil, invalid("oauth2.params: must not set %s; use scopes, clientID and clientSecret", name)
		}
	}
	spec.OAuth2 = &entregav1.OAuth2{TokenURL: tokenURL, SecretName: secretName, Scopes: s.OAuth2.Scopes, Params: s.OAuth2.Params}
	entries := map[string]string{"clientID": s.OAuth2.ClientID, "clientSecret": s.OAuth2.ClientSecret}
	return entries, r.checkDestination("oauth2.tokenURL", tokenURL, spec.Tenant)
}

func setTLS(_ *Request, s *Settings, spec *entregav1.WebhookEndpointSpec, secretName string) (map[string]string, error) {
	if spec.TLS = nil; s.TLS == nil {
		return nil, nil
	}
	pem := func(text string) string { return strings.TrimLeftFunc(text, isBlank) }
	ca, certificate, key := pem(s.TLS.CA), pem(s.TLS.Certificate), pem(s.TLS.Key)
	for _, part := range [...][2]string{{"ca", ca}, {"certificate", certificate}, {"key", key}} {
		if err := endpoint.CheckKeySizes([]byte(part[1])); err != nil {
			return nil, invalid("tls.%s: %v", part[0], err)
		}
	}
	switch {
	case ca == "" && certificate == "" && key == "":
		return nil, invalid("tls: needs ca, or certificate and key; null clears it")
	case ca != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(ca)):
		return nil, invalid("tls.ca: must hold a certificate in PEM form")
	case certificate == "" && key != "":
		return nil, invalid("tls.certificate: is required with key")
	case certificate != "":
		// The parser's error is left out because it can quote the key.
		if _, err := tls.X509KeyPair([]byte(certificate), []byte(key)); err != nil {
			return nil, invalid("tls.key: must be the unencrypted PEM key of the PEM certificate in tls.certificate")
		}
	}
	spec.TLS = &entregav1.TLS{SecretName: secretName, SystemRoots: s.TLS.SystemRoots}
	entries := map[string]string{corev1.ServiceAccountRootCAKey: ca, corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}
	maps.DeleteFunc(entries, func(_, value string) bool { return value == "" })
	return entries, nil
}

// maxLoginChars is more than any broker takes.
const maxLoginChars = 1024

func setLogin(_ *Request, s *Settings, spec *entregav1.WebhookEndpointSpec, secretName string) (map[string]string, error) {
	if spec.CredentialsSecretName = ""; s.Credentials == nil {
		return nil, nil
	}
	c, kind := s.Credentials, brokerurl.KindOf(spec.URL)
	if spec.CredentialsSecretName = secretName; kind == "" {
		// The draft's check of the destination says why.
		return nil, nil
	}
	given := map[string]string{"username": c.Username, "password": c.Password, "accessKeyID": c.AccessKeyID, "secretAccessKey": c.SecretAccessKey}
	name, secret := endpoint.LoginKeys(kind)
	entries := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		value, wanted := strings.TrimFunc(given[key], isBlank), key == name || key == secret
		if wanted != (value != "") {
			return nil, invalid("credentials: must be %s and %s for %s", name, secret, kind)
		}
		if fault := textFault(value, maxLoginChars); fault != "" {
			return nil, invalid("credentials.%s: %s", key, fault)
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
