package endpoint

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/utils/ptr"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/memo"
	"github.com/entrega-dev/entrega/internal/signature"
)

const (
	// MinSafeSecretChars is the length below which a secret gets a warning.
	MinSafeSecretChars = 16
	// maxSecretChars bounds a secret that is given through REST.
	maxSecretChars = 256
)

// placeholder matches what programs write in place of a secret that they lack or hide.
var placeholder = regexp.MustCompile(`(?i)^(null|nil|none|undefined|nan|n/?a|[\[<]?(redacted|hidden|filtered)[\]>]?|.*[*•]{4}.*)$`)

// errPublicKey is why a whpk_ key cannot be an HMAC's secret.
var errPublicKey = errors.New("is a public key, with which anyone could forge a request; give its whsk_ private key to an Ed25519 endpoint, or use another secret")

// IsShortSecret reports whether a secret is short enough to be guessed from a signed request.
func IsShortSecret(secret string) bool {
	return secret != "" && utf8.RuneCountInString(secret) < MinSafeSecretChars
}

// IsEd25519 reports whether an endpoint signs with a private key that receivers do not hold.
func IsEd25519(spec *entregav1.WebhookEndpointSpec) bool {
	return spec.SigningKeyType == entregav1.SigningKeyEd25519
}

// NewSecret generates a signing secret. The empty key type is HMAC.
func NewSecret(keyType entregav1.SigningKeyType) string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It is documented never to fail.
	if keyType == entregav1.SigningKeyEd25519 {
		return signature.PrivateKeyPrefix + base64.StdEncoding.EncodeToString(ed25519.NewKeyFromSeed(key))
	}
	return signature.SecretPrefix + base64.StdEncoding.EncodeToString(key)
}

// PublicKey returns what receivers hold of an Ed25519 secret, or "" for any other secret.
func PublicKey(secret string) string {
	key, err := signature.PrivateKey(secret)
	if err != nil {
		return ""
	}
	return signature.PublicKeyPrefix + base64.StdEncoding.EncodeToString(key[ed25519.SeedSize:])
}

// CheckSecret says why an endpoint cannot be given a secret. The error names no field, and does not quote the secret.
func (d Defaults) CheckSecret(spec *entregav1.WebhookEndpointSpec, secret string) error {
	switch n := utf8.RuneCountInString(secret); {
	case n == 0 || n > maxSecretChars:
		return fmt.Errorf("must have 1 to %d characters", maxSecretChars)
	case !utf8.ValidString(secret) || strings.ContainsFunc(secret, unicode.IsControl):
		return errors.New("must be text without line breaks or other control characters")
	// Entry would drop these, and requests would be signed with another secret than the receiver's.
	case strings.HasPrefix(secret, "\uFEFF") || strings.HasSuffix(secret, " "):
		return errors.New("must not begin with a byte-order mark or end with a space")
	case strings.HasPrefix(secret, signature.PublicKeyPrefix):
		return errPublicKey
	case IsEd25519(spec):
		_, err := signature.PrivateKey(secret)
		return err
	case placeholder.MatchString(secret):
		return errors.New("is a placeholder, such as a program writes for a value that it lacks or hides")
	case strings.HasPrefix(secret, signature.PrivateKeyPrefix):
		return errors.New("starts with whsk_, but only an endpoint with the signingKeyType Ed25519 may have a private key, and it must be whole")
	case isMislabelled(secret) && len(d.signaturesOf(spec)) == 0:
		return errors.New("starts with whsec_, but the rest is not padded base64; only an endpoint with signatures may have such a secret")
	}
	return nil
}

// isMislabelled is true of a secret whose prefix promises base64 that is not there.
func isMislabelled(secret string) bool {
	if !strings.HasPrefix(secret, signature.SecretPrefix) {
		return false
	}
	_, decodes := signature.DecodedKey(secret)
	return !decodes
}

// SigningWarnings is Warnings for a secret that signatures use otherwise than its receiver may expect.
func (d Defaults) SigningWarnings(obj *entregav1.WebhookEndpoint, lookup SecretLookup) (warnings []string) {
	set, _ := compileSignatures(d.signaturesOf(&obj.Spec)) // An error is the endpoint's problem, and gives no set.
	if set == nil {
		return nil
	}
	secret, problem := usableSecret(lookup, "signingSecretName", SigningSecretName(obj))
	if problem != nil {
		return nil
	}
	for _, key := range []string{SecretKey, PreviousKey} {
		value := Entry(secret, key)
		switch _, decodes := signature.DecodedKey(value); {
		case isMislabelled(value):
			warnings = append(warnings, fmt.Sprintf("Entry %q of Secret %q starts with whsec_, but the rest is not padded base64, "+
				"so every signature uses the whole text as its key. Standard Webhooks and Svix libraries do not accept such a secret.", key, secret.Name))
		case value != "" && !decodes && set.DecodesKey():
			warnings = append(warnings, fmt.Sprintf("Entry %q of Secret %q is not padded base64, "+
				"so a signature with \"key: base64\", such as the preset svix, uses the whole text as its key.", key, secret.Name))
		}
	}
	return warnings
}

// signaturesOf gives an Ed25519 endpoint none, since they are all HMACs.
func (d Defaults) signaturesOf(spec *entregav1.WebhookEndpointSpec) []entregav1.Signature {
	switch {
	case IsEd25519(spec):
		return nil
	case spec.Signatures != nil:
		return spec.Signatures
	default:
		return d.Signatures
	}
}

// SignatureLayouts returns the signatures that an endpoint adds to Entrega's own, with every default filled in.
func (d Defaults) SignatureLayouts(spec *entregav1.WebhookEndpointSpec) []signature.Spec {
	layouts := signatureSpecs(d.signaturesOf(spec))
	for i := range layouts {
		layouts[i] = layouts[i].Filled()
	}
	return layouts
}

// CheckSignatures returns an error that begins with the field, such as "signatures[0].item: ".
func CheckSignatures(signatures []entregav1.Signature) error {
	_, err := compileSignatures(signatures)
	return err
}

// compiledSignatures lets endpoints with the same list share one compiled set. Its key is the list's JSON.
var compiledSignatures memo.Shared[string, signature.Set]

func compileSignatures(signatures []entregav1.Signature) (*signature.Set, error) {
	if len(signatures) == 0 {
		return nil, nil
	}
	text, _ := json.Marshal(signatures) // Strings and maps of them always encode.
	result := compiledSignatures.Get(string(text), func() (signature.Set, error) {
		set, err := signature.Compile(signatureSpecs(signatures))
		return ptr.Deref(set, signature.Set{}), err
	})
	if result.Err != nil {
		return nil, result.Err
	}
	// A pointer into the result keeps it remembered.
	return &result.Value, nil
}

func signatureSpecs(signatures []entregav1.Signature) []signature.Spec {
	specs := make([]signature.Spec, len(signatures))
	for i, s := range signatures {
		specs[i] = signature.Spec{
			Preset: s.Preset, Header: s.Header, Algorithm: s.Algorithm, Key: s.Key, Content: s.Content, Encoding: s.Encoding,
			Item: s.Item, Separator: s.Separator, Value: s.Value,
		}
		if s.Headers != nil {
			specs[i].Headers = make(map[string]string, len(s.Headers))
		}
		for name, template := range s.Headers {
			specs[i].Headers[name] = string(template)
		}
	}
	return specs
}
