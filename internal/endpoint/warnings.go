package endpoint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Warnings returns sentences about what is legal in obj and its signing Secret but probably a mistake.
// There is at most one for each check, and none holds a secret value or a URL's path.
func Warnings(obj *entregav1.WebhookEndpoint, lookup SecretLookup) []string {
	spec := &obj.Spec
	warnings := []string{invisibleWarning("spec.url", spec.URL), invisibleWarning("spec.tenant", spec.Tenant)}
	if spec.OAuth2 != nil {
		warnings = append(warnings, invisibleWarning("spec.oauth2.tokenURL", spec.OAuth2.TokenURL))
	}
	warnings = append(warnings, invisibleWarning("spec.events", strings.Join(spec.Events, "")))
	if i := slices.IndexFunc(spec.Events, func(name string) bool { return strings.Contains(name, ",") }); i >= 0 {
		warnings = append(warnings, fmt.Sprintf(
			"spec.events has %q, which is one event name with a comma in it. Give each name an item of its own.", spec.Events[i]))
	}
	if HasEmptyFilter(obj) {
		warnings = append(warnings,
			`spec.filter is empty, so every event passes. YAML drops an expression that begins with "!" unless it is quoted. Quote it, or remove the field.`)
	}
	// The API server refuses this pair, except on an endpoint that already has it.
	if spec.Batch != nil && spec.Transform != nil && spec.Transform.Preset == entregav1.TransformSlack {
		warnings = append(warnings, "spec.batch wraps each Slack message in a list, which Slack refuses. Remove batch, or the preset slack.")
	}
	// An Ed25519 key either parses, and then signs as it should, or is the endpoint's problem.
	if secret, problem := usableSecret(lookup, "signingSecretName", SigningSecretName(obj)); problem == nil && !IsEd25519(spec) {
		for _, key := range []string{SecretKey, PreviousKey} {
			if doubt := secretDoubt(Entry(secret, key)); doubt != "" {
				warnings = append(warnings, fmt.Sprintf("Entry %q of Secret %q %s", key, secret.Name, doubt))
			}
		}
	}
	return slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" })
}

// HasEmptyFilter reports whether someone has set spec.filter to "". The Go type cannot tell that from no
// filter, so this needs obj's managed fields.
func HasEmptyFilter(obj *entregav1.WebhookEndpoint) bool {
	return obj.Spec.Filter == "" && slices.ContainsFunc(obj.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		if entry.FieldsV1 == nil {
			return false
		}
		var fields struct {
			Spec struct {
				Filter *struct{} `json:"f:filter"`
			} `json:"f:spec"`
		}
		raw := entry.FieldsV1.GetRawBytes()
		return bytes.Contains(raw, []byte(`"f:filter"`)) && json.Unmarshal(raw, &fields) == nil && fields.Spec.Filter != nil
	})
}

func invisibleWarning(field, text string) string {
	if r, found := firstInvisible(text); found {
		return fmt.Sprintf("%s holds the invisible character %U. Type the value again instead of pasting it.", field, r)
	}
	return ""
}

func firstInvisible(text string) (rune, bool) {
	for _, r := range text {
		if r != ' ' && unicode.In(r, unicode.Cf, unicode.Cc, unicode.Z, unicode.Other_Default_Ignorable_Code_Point) {
			return r, true
		}
	}
	return 0, false
}

// secretDoubt completes a sentence about an HMAC's secret with what seems wrong and what to do, or is empty.
func secretDoubt(secret string) string {
	switch fault := pasteFault(secret); {
	case fault != "":
		return fault + ". Requests are signed with the value as it is, so correct it unless the receiver has the same."
	case PublicKey(secret) != "":
		return "is an Ed25519 private key, but is used as an HMAC's secret. To sign with Ed25519, create the endpoint with that signingKeyType."
	case IsShortSecret(secret):
		return fmt.Sprintf("has fewer than %d characters, so it can be guessed. Rotate it.", MinSafeSecretChars)
	}
	return ""
}

// pasteFault says what seems to have been pasted along with a secret. Random bytes are not text, and have none.
func pasteFault(secret string) string {
	if !utf8.ValidString(secret) {
		return ""
	}
	const quotes = "\"'`“”‘’"
	first, _ := utf8.DecodeRuneInString(secret)
	last, _ := utf8.DecodeLastRuneInString(secret)
	switch r, invisible := firstInvisible(secret); {
	case unicode.IsSpace(first):
		return "begins with white space"
	case strings.ContainsRune(quotes, first) && strings.ContainsRune(quotes, last):
		return "is in quotes"
	case strings.ContainsAny(secret, "\r\n"):
		return "holds a line break, as base64 adds after 76 characters"
	case invisible:
		return fmt.Sprintf("holds the invisible character %U", r)
	}
	return ""
}
