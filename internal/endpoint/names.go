// Package endpoint interprets a WebhookEndpoint the same way for the operator and the dispatcher:
// its identity, delivery policy, lifecycle and credentials. It talks to no server.
package endpoint

import (
	"crypto/sha256"
	"strings"

	"github.com/oklog/ulid/v2"
	"k8s.io/apimachinery/pkg/util/validation"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/signature"
)

// UseLabel says what Entrega may use a Secret for. Secrets without it are never read.
const (
	UseLabel    = "entrega.dev/use"
	UseEndpoint = "endpoint"
	UseAPIKey   = "api-key"
	// UseLedger marks the Secrets in which the dispatcher keeps a namespace's identity, revocations and erasures.
	UseLedger = "ledger"
)

// The field managers under which the programs write.
const (
	OperatorManager   = "entrega-operator"
	DispatcherManager = "entrega-dispatcher"
	PluginManager     = "kubectl-entrega"
)

const (
	// CreatedByLabel has the value CreatedByREST on the endpoints that REST may change and delete.
	CreatedByLabel = "entrega.dev/created-by"
	// CreatedByREST is that value.
	CreatedByREST = "rest"
	// MaxRESTEndpointsPerTenant is how many of those a tenant may have.
	MaxRESTEndpointsPerTenant = 100
)

const (
	// RotateAnnotation on an endpoint asks for a new generated secret whenever its value changes.
	RotateAnnotation = "entrega.dev/rotate-secret"
	// DisabledActivationAnnotation on an endpoint holds the activatedAt of the last activation that ended.
	DisabledActivationAnnotation = "entrega.dev/disabled-activation"
	// GeneratedSecretAnnotation on an endpoint names the Secret that was generated for it. Unlike the status, it
	// survives a restore, and so tells a restored endpoint from a new one.
	GeneratedSecretAnnotation = "entrega.dev/generated-secret"
	// AnsweredRotationsAnnotation on an endpoint holds digests of the latest RotateAnnotation values that ask for nothing
	// more. It tells an old request from a new one when the Secret that remembered them is lost.
	AnsweredRotationsAnnotation = "entrega.dev/answered-rotations"
	// RotatedForAnnotation on a generated Secret holds the RotateAnnotation value that it answers.
	RotatedForAnnotation = "entrega.dev/rotated-for"
	// rotationsAnnotation on a generated Secret holds digests of the latest RotateAnnotation values that it has answered.
	// The first is that of the latest rotation.
	rotationsAnnotation = "entrega.dev/rotations"
	// replacementAnnotation on a generated Secret holds a digest of a value that an earlier release put in the place of a lost one.
	replacementAnnotation = "entrega.dev/replacement"
	// PreviousExpiresAnnotation on a generated Secret holds the RFC 3339 time at which PreviousKey stops signing.
	PreviousExpiresAnnotation = "entrega.dev/previous-expires-at"
)

// Entries of a signing Secret.
const (
	SecretKey   = "secret"
	PreviousKey = "previous"
)

// SecretPrefix marks a signing secret whose remainder is a base64 key.
const SecretPrefix = signature.SecretPrefix

// ID returns the endpoint's id. It depends on names alone, so that history survives a restore into
// another cluster; changing the derivation would orphan every stored delivery.
func ID(namespace, tenant, name string) string {
	sum := sha256.Sum256([]byte(namespace + "\x00" + tenant + "\x00" + name))
	return "whe_" + ulid.ULID(sum[:16]).String()
}

// IDOf returns the id of obj, whether or not its status shows it yet.
func IDOf(obj *entregav1.WebhookEndpoint) string {
	return ID(obj.Namespace, obj.Spec.Tenant, obj.Name)
}

// GeneratedSecretName returns the name of the Secret that the operator generates for obj. It ends in
// part of the id, so that it meets neither a user's Secret nor that of another tenant's endpoint
// that once had the same name.
func GeneratedSecretName(obj *entregav1.WebhookEndpoint) string {
	id := IDOf(obj)
	suffix := "-signing-" + strings.ToLower(id[len(id)-10:])
	prefix := obj.Name[:min(len(obj.Name), validation.DNS1123SubdomainMaxLength-len(suffix))]
	return strings.TrimRight(prefix, ".") + suffix
}

// SigningSecretName returns the name of the Secret that signs obj's requests.
func SigningSecretName(obj *entregav1.WebhookEndpoint) string {
	if obj.Spec.SigningSecretName != "" {
		return obj.Spec.SigningSecretName
	}
	return GeneratedSecretName(obj)
}

// SecretNames returns every Secret that obj depends on, the signing Secret first. A name may repeat.
func SecretNames(obj *entregav1.WebhookEndpoint) []string {
	names := []string{SigningSecretName(obj)}
	if obj.Spec.HeadersSecretName != "" {
		names = append(names, obj.Spec.HeadersSecretName)
	}
	if obj.Spec.TLS != nil {
		names = append(names, obj.Spec.TLS.SecretName)
	}
	if obj.Spec.OAuth2 != nil {
		names = append(names, obj.Spec.OAuth2.SecretName)
	}
	if obj.Spec.CredentialsSecretName != "" {
		names = append(names, obj.Spec.CredentialsSecretName)
	}
	return names
}

// MadeByREST reports whether an endpoint was created through the REST API.
func MadeByREST(obj *entregav1.WebhookEndpoint) bool {
	return obj.Labels[CreatedByLabel] == CreatedByREST
}
