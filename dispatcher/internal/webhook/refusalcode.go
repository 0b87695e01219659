package webhook

import (
	"fmt"
	"regexp"
)

// Code tells apart the causes for which one field can be refused, so that a page can word each in its user's language.
// A refusal without one breaks the field's ordinary rule.
type Code string

// The codes. Those that begin with too_ come with a limit.
const (
	CodeRequired            Code = "required"
	CodeTooShort            Code = "too_short"
	CodeTooLong             Code = "too_long"
	CodeTooSmall            Code = "too_small"
	CodeTooLarge            Code = "too_large"
	CodeTooMany             Code = "too_many"
	CodeTaken               Code = "taken"
	CodeReserved            Code = "reserved"
	CodeRepeated            Code = "repeated"
	CodeInvisibleCharacter  Code = "invisible_character"
	CodeDestinationRefused  Code = "destination_refused"
	CodeBrokerURL           Code = "broker_url"
	CodeNotForDestination   Code = "not_for_destination"
	CodeOriginChanged       Code = "origin_changed"
	CodeNotStored           Code = "not_stored"
	CodeAuthorizationTwice  Code = "authorization_twice"
	CodeKeyTooLarge         Code = "key_too_large"
	CodeNotBatchable        Code = "not_batchable"
	CodeProviderOnly        Code = "provider_only"
	CodeManagedInKubernetes Code = "managed_in_kubernetes"
)

// Errorf returns a refusal with this code. Its message must begin with the field and a colon.
func (c Code) Errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Code: c, Message: fmt.Sprintf(format, args...)}
}

// Limitf is Errorf for a code that comes with a limit, which is also the format's one argument.
func (c Code) Limitf(kind Kind, field, format string, limit int) error {
	return &Error{Kind: kind, Code: c, Limit: &limit, Message: field + ": " + fmt.Sprintf(format, limit)}
}

var leadingField = regexp.MustCompile(`^([A-Za-z][^\s:]*): `)

// Field returns the key or parameter that the refusal is about, such as retry.intervals[2], or "" if it names none.
// Every refusal of one begins its message with it.
func (e *Error) Field() string {
	match := leadingField.FindStringSubmatch(e.Message)
	if match == nil {
		return ""
	}
	return match[1]
}
