package endpoint

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/signature"
)

// Reasons for which an endpoint is not ready.
const (
	ReasonSecretNotFound    = "SecretNotFound"
	ReasonInvalidSecret     = "InvalidSecret"
	ReasonInvalidHeaders    = "InvalidHeaders"
	ReasonInvalidSignatures = "InvalidSignatures"
	ReasonInvalidFilter     = "InvalidFilter"
	ReasonInvalidTransform  = "InvalidTransform"
	ReasonInvalidURL        = "InvalidURL"
)

// AuthorizationTwice is the message of the Problem that oauth2 and a header both set Authorization.
const AuthorizationTwice = "Both oauth2 and an extra header set Authorization. Remove one of them."

// Problem is something that the endpoint's owner must fix. Message says what, and never holds a secret value.
type Problem struct {
	Reason  string
	Message string
}

func problemf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// TransformProblem is the Problem of an endpoint whose transform does not compile. A namespace's default always does,
// except for an endpoint with batches.
func TransformProblem(spec *entregav1.WebhookEndpointSpec, err error) *Problem {
	if spec.Transform == nil {
		return problemf(ReasonInvalidTransform, "The namespace's default %v. Give the endpoint a transform of its own, or remove its batch.", err)
	}
	return problemf(ReasonInvalidTransform, "Correct spec.%v.", err)
}

// Credentials are what an endpoint's requests need from its spec and Secrets.
type Credentials struct {
	// Secret signs every request. It is empty if the credentials could not be resolved.
	Secret string
	// Previous signs too during a rotation, until PreviousUntil. A zero time means no expiry.
	Previous      string
	PreviousUntil time.Time
	// Ed25519 is true if both are private keys, which are known to parse.
	Ed25519 bool
	// Signatures are the further headers that they sign, or nil.
	Signatures *signature.Set
	// Headers are the extra request headers, or nil. Only the default prefix of Entrega's own is refused
	// here, so the sender sets its own after these.
	Headers http.Header
	TLS     TLS
	// OAuth2 is nil unless the endpoint uses it.
	OAuth2 *OAuth2
	// Login is for a broker.
	Login Login
}

// TLS holds PEM text. The zero value trusts the system's roots and presents no certificate.
type TLS struct {
	// Certificate and Key are both set or both empty.
	CA, Certificate, Key string
	// SystemRoots trusts the system's roots as well as CA.
	SystemRoots bool
}

// OAuth2 holds the settings of the client-credentials grant.
type OAuth2 struct {
	TokenURL     string
	ClientID     string
	ClientSecret string
	Scopes       []string
	Params       map[string]string
}

// SecretLookup finds a Secret by name in the endpoint's namespace.
type SecretLookup = func(name string) (*corev1.Secret, bool)

// Resolved is what an endpoint's spec, its Secrets and the installation's defaults amount to.
type Resolved struct {
	Policy      Policy
	Credentials Credentials
}

// Resolve reads and checks everything that obj takes from Secrets and defaults. With a problem, which is the first
// that it finds, only the Policy is set. The result shares memory with obj.
func Resolve(obj *entregav1.WebhookEndpoint, lookup SecretLookup, defaults Defaults) (Resolved, *Problem) {
	credentials, problem := defaults.resolveCredentials(obj, lookup)
	return Resolved{defaults.Policy(&obj.Spec), credentials}, problem
}

func (d Defaults) resolveCredentials(obj *entregav1.WebhookEndpoint, lookup SecretLookup) (Credentials, *Problem) {
	c := Credentials{Ed25519: IsEd25519(&obj.Spec)}
	var err error
	c.Signatures, err = compileSignatures(d.signaturesOf(&obj.Spec))
	if err != nil {
		return Credentials{}, problemf(ReasonInvalidSignatures, "Correct spec.%v.", err)
	}
	for _, resolve := range []func(*entregav1.WebhookEndpoint, SecretLookup) *Problem{
		c.resolveSigning, c.resolveHeaders, c.resolveTLS, c.resolveOAuth2, c.resolveDestination,
	} {
		if problem := resolve(obj, lookup); problem != nil {
			return Credentials{}, problem
		}
	}
	return c, nil
}

// usableSecret gives one answer for a missing Secret and an unlabelled one, so that an endpoint
// cannot be used to probe for Secrets.
func usableSecret(lookup SecretLookup, field, name string) (*corev1.Secret, *Problem) {
	secret, ok := lookup(name)
	if !ok || secret.Labels[UseLabel] != UseEndpoint {
		return nil, problemf(ReasonSecretNotFound,
			"Secret %q (%s) is missing or not labelled %s=%s. Create it in this namespace with that label.",
			name, field, UseLabel, UseEndpoint)
	}
	return secret, nil
}

// Entry returns a Secret's entry as text, without the trailing whitespace or the byte-order mark that
// shells and editors add to a file.
func Entry(secret *corev1.Secret, key string) string {
	return strings.TrimRight(string(withoutBOM(secret.Data[key])), " \t\r\n")
}

func withoutBOM(data []byte) []byte {
	return bytes.TrimPrefix(data, []byte("\uFEFF"))
}

// PreviousExpiry returns when a Secret's previous entry stops signing, or the zero time if it does not.
func PreviousExpiry(secret *corev1.Secret) time.Time {
	at, err := time.Parse(time.RFC3339, secret.Annotations[PreviousExpiresAnnotation])
	if err != nil {
		return time.Time{}
	}
	return at
}

func (c *Credentials) resolveSigning(obj *entregav1.WebhookEndpoint, lookup SecretLookup) *Problem {
	secret, problem := usableSecret(lookup, "signingSecretName", SigningSecretName(obj))
	if IsSecretLost(obj, secret) {
		return secretLostProblem(obj)
	}
	if problem != nil {
		return problem
	}
	c.Secret, c.Previous = Entry(secret, SecretKey), Entry(secret, PreviousKey)
	if c.Secret == "" {
		return missingEntry(secret, SecretKey)
	}
	// Only the current entry is checked, so that a rotation can replace a public key.
	if strings.HasPrefix(c.Secret, signature.PublicKeyPrefix) {
		return problemf(ReasonInvalidSecret, "Entry %q of Secret %q %v.", SecretKey, secret.Name, errPublicKey)
	}
	if c.Previous != "" {
		c.PreviousUntil = PreviousExpiry(secret)
	}
	for _, key := range []string{SecretKey, PreviousKey} {
		value := Entry(secret, key)
		if value == "" {
			continue
		}
		if c.Ed25519 {
			if _, err := signature.PrivateKey(value); err != nil {
				return problemf(ReasonInvalidSecret, "Entry %q of Secret %q %v, since signingKeyType is Ed25519. Correct it.", key, secret.Name, err)
			}
		} else if c.Signatures == nil && isMislabelled(value) {
			return problemf(ReasonInvalidSecret,
				"Entry %q of Secret %q starts with %s, but the rest is not padded base64. Correct it, or use a secret without that prefix.",
				key, secret.Name, SecretPrefix)
		}
	}
	return nil
}

func (c *Credentials) resolveTLS(obj *entregav1.WebhookEndpoint, lookup SecretLookup) *Problem {
	return c.readTLS(obj.Spec.TLS, lookup)
}

func (c *Credentials) readTLS(spec *entregav1.TLS, lookup SecretLookup) *Problem {
	if spec == nil {
		return nil
	}
	secret, problem := usableSecret(lookup, "tls.secretName", spec.SecretName)
	if problem != nil {
		return problem
	}
	ca, certificate, key := pemEntries(secret)
	text := InternPEM(secret)
	c.TLS = TLS{CA: text[0].Value(), Certificate: text[1].Value(), Key: text[2].Value(), SystemRoots: spec.SystemRoots}
	hasCA, hasCert, hasKey := len(ca) > 0, len(certificate) > 0, len(key) > 0
	if hasCA {
		if err := checkAuthorities(ca); err != nil {
			return pemProblem(err, secret, fmt.Sprintf("Entry \"ca.crt\" of Secret %q holds no certificate. Store one in PEM form.", secret.Name))
		}
	}
	switch {
	case !hasCA && !hasCert && !hasKey:
		return problemf(ReasonInvalidSecret, "Secret %q needs the entry \"ca.crt\", or \"tls.crt\" and \"tls.key\".", secret.Name)
	case hasCert && !hasKey:
		return missingEntry(secret, corev1.TLSPrivateKeyKey)
	case hasKey && !hasCert:
		return missingEntry(secret, corev1.TLSCertKey)
	case hasCert:
		if err := checkKeyPair(certificate, key); err != nil {
			return pemProblem(err, secret, fmt.Sprintf(
				"Entries \"tls.crt\" and \"tls.key\" of Secret %q must be a PEM certificate and its own unencrypted PEM key.", secret.Name))
		}
	}
	return nil
}

func (c *Credentials) resolveOAuth2(obj *entregav1.WebhookEndpoint, lookup SecretLookup) *Problem {
	spec := obj.Spec.OAuth2
	if spec == nil {
		return nil
	}
	secret, problem := usableSecret(lookup, "oauth2.secretName", spec.SecretName)
	if problem != nil {
		return problem
	}
	c.OAuth2 = &OAuth2{
		TokenURL:     spec.TokenURL,
		ClientID:     Entry(secret, "clientID"),
		ClientSecret: Entry(secret, "clientSecret"),
		Scopes:       spec.Scopes,
		Params:       spec.Params,
	}
	switch {
	case c.OAuth2.ClientID == "":
		return missingEntry(secret, "clientID")
	case c.OAuth2.ClientSecret == "":
		return missingEntry(secret, "clientSecret")
	case c.Headers["Authorization"] != nil:
		return &Problem{Reason: ReasonInvalidHeaders, Message: AuthorizationTwice}
	case c.Signatures.Sets("Authorization"):
		return problemf(ReasonInvalidSignatures, "Both oauth2 and signatures set Authorization. Remove one of them.")
	}
	return nil
}

func missingEntry(secret *corev1.Secret, key string) *Problem {
	return problemf(ReasonInvalidSecret, "Entry %q of Secret %q is missing or empty. Add it.", key, secret.Name)
}
