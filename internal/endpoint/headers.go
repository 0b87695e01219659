package endpoint

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/signature"
)

// PlainHeaders checks the headers in a resource's field. It returns nil if there are none.
func PlainHeaders(field string, headers map[string]entregav1.HeaderValue) (http.Header, *Problem) {
	plain := make(map[string]string, len(headers))
	for name, value := range headers {
		plain[name] = string(value)
	}
	var c Credentials
	problem := c.addHeaders(field, plain)
	return c.Headers, problem
}

func (c *Credentials) resolveHeaders(obj *entregav1.WebhookEndpoint, lookup SecretLookup) (problem *Problem) {
	if c.Headers, problem = PlainHeaders("spec.headers", obj.Spec.Headers); problem != nil || obj.Spec.HeadersSecretName == "" {
		return problem
	}

	secret, problem := usableSecret(lookup, "headersSecretName", obj.Spec.HeadersSecretName)
	if problem != nil {
		return problem
	}
	if len(secret.Data) == 0 {
		return problemf(ReasonInvalidSecret, "Secret %q has no entries. Add one for each header.", secret.Name)
	}
	hidden := make(map[string]string, len(secret.Data))
	for name := range secret.Data {
		hidden[name] = Entry(secret, name)
	}
	return c.addHeaders(fmt.Sprintf("Secret %q", secret.Name), hidden)
}

// addHeaders goes through the names in order, so that the same input always gives the same message.
func (c *Credentials) addHeaders(source string, headers map[string]string) *Problem {
	seen := make(map[string]bool, len(headers))
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		canonical, value := http.CanonicalHeaderKey(name), strings.Trim(headers[name], " \t")
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return problemf(ReasonInvalidHeaders, "%q in %s is not a header name. Rename it.", name, source)
		case signature.IsReserved(name):
			return problemf(ReasonInvalidHeaders, "Header %q in %s is reserved. Remove it.", name, source)
		case !httpguts.ValidHeaderFieldValue(value):
			return problemf(ReasonInvalidHeaders, "Header %q in %s holds a line break or another control character. Remove that.", name, source)
		case seen[canonical]:
			return problemf(ReasonInvalidHeaders, "Header %q is in %s twice, in different case. Remove one.", canonical, source)
		}
		seen[canonical] = true
		if c.Headers == nil {
			c.Headers = http.Header{}
		}
		c.Headers.Set(canonical, value)
	}
	return nil
}
