package endpoint

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

// Login is a user's name and password, or an access key's id and secret. The zero value is none.
type Login struct{ Name, Secret string }

// LoginKeys returns the entries of a Secret that hold a kind's Login.
func LoginKeys(kind brokerurl.Kind) (name, secret string) {
	if kind.UsesAccessKey() {
		return "accessKeyID", "secretAccessKey"
	}
	return "username", "password"
}

// ResolveSource is Resolve for an EventSource. It sets only the Login and the TLS entries.
func ResolveSource(spec *entregav1.EventSourceSpec, lookup SecretLookup) (brokerurl.Address, Credentials, *Problem) {
	var c Credentials
	address, err := brokerurl.Parse(spec.URL, brokerurl.Source)
	if err != nil {
		return address, c, problemf(ReasonInvalidURL, "spec.url %v.", err)
	}
	if problem := c.readTLS(spec.TLS, lookup); problem != nil {
		return address, c, problem
	}
	if err := checkBroker(&address, spec.CredentialsSecretName != "", spec.TLS != nil); err != nil {
		return address, c, problemf(ReasonInvalidURL, "Correct spec.%v.", err)
	}
	return address, c, c.readLogin(&address, spec.CredentialsSecretName, lookup)
}

// CheckDestination refuses a broker's URL that cannot be read, and settings that do not fit the kind of URL. Its error
// begins with the field at fault.
func CheckDestination(spec *entregav1.WebhookEndpointSpec) error {
	_, err := destinationOf(spec)
	return err
}

func destinationOf(spec *entregav1.WebhookEndpointSpec) (address brokerurl.Address, err error) {
	if brokerurl.KindOf(spec.URL) == "" {
		if spec.CredentialsSecretName != "" {
			err = errors.New("credentialsSecretName: is for a broker's URL; an HTTP receiver takes headers or oauth2")
		}
		return address, err
	}
	if address, err = brokerurl.Parse(spec.URL, brokerurl.Destination); err != nil {
		return address, fmt.Errorf("url: %w", err)
	}
	if spec.OAuth2 != nil {
		return address, fmt.Errorf("oauth2: is for an HTTP receiver, not for %s", address.Scheme)
	}
	return address, checkBroker(&address, spec.CredentialsSecretName != "", spec.TLS != nil)
}

func checkBroker(a *brokerurl.Address, hasLogin, hasTLS bool) error {
	// AMQP has no anonymous clients, but a client certificate may stand for one.
	needsLogin := a.Kind.UsesAccessKey() || a.Kind == brokerurl.Postgres || a.Kind == brokerurl.AMQP && !hasTLS
	switch name, secret := LoginKeys(a.Kind); {
	case hasTLS && (!a.TLS && a.Kind != brokerurl.Postgres || a.SSLMode == "disable"):
		return fmt.Errorf("tls: has no effect, because this %s URL does not use TLS", a.Scheme)
	case needsLogin && !hasLogin:
		return fmt.Errorf("credentialsSecretName: is required for %s, with %s and %s", a.Scheme, name, secret)
	}
	return nil
}

func (c *Credentials) resolveDestination(obj *entregav1.WebhookEndpoint, lookup SecretLookup) *Problem {
	address, err := destinationOf(&obj.Spec)
	if err != nil {
		return problemf(ReasonInvalidURL, "Correct spec.%v.", err)
	}
	return c.readLogin(&address, obj.Spec.CredentialsSecretName, lookup)
}

func (c *Credentials) readLogin(a *brokerurl.Address, secretName string, lookup SecretLookup) *Problem {
	if secretName == "" {
		return nil
	}
	secret, problem := usableSecret(lookup, "credentialsSecretName", secretName)
	if problem != nil {
		return problem
	}
	nameKey, secretKey := LoginKeys(a.Kind)
	c.Login = Login{Entry(secret, nameKey), Entry(secret, secretKey)}
	switch {
	case c.Login.Name == "":
		return missingEntry(secret, nameKey)
	// PostgreSQL may know a user by the client certificate.
	case c.Login.Secret == "" && (a.Kind != brokerurl.Postgres || c.TLS.Certificate == ""):
		return missingEntry(secret, secretKey)
	case strings.ContainsFunc(c.Login.Name+c.Login.Secret, unicode.IsControl):
		return problemf(ReasonInvalidSecret, "Entry %q or %q of Secret %q holds a line break or another control character. Remove that.", nameKey, secretKey, secret.Name)
	}
	return nil
}
