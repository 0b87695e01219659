package rest

import (
	"reflect"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// tenantID is the tenant that a body names. It is empty only if that is null or left out.
type tenantID string

func (t *tenantID) decode(name string, text []byte) error {
	if isEmptyString(text) {
		return webhook.EmptyTenant(name)
	}
	return decodeValue(name, text, reflect.ValueOf((*string)(t)).Elem())
}

func isEmptyString(text []byte) bool { return string(text) == `""` }
