package webhook

import (
	"errors"
	"fmt"
	"time"
)

// Kind classifies a refusal, so that each API can pick its own status code.
type Kind int

// The kinds of refusal. Internal is any error that is not an *Error.
const (
	Internal     Kind = iota
	Malformed         // unreadable
	Invalid           // readable, but breaks a rule
	TooLarge          // over a size limit
	Forbidden         // the caller may see it, but not do this
	NotFound          // absent, or not the caller's to see
	Conflict          // at odds with the current state
	Gone              // a cursor that can no longer be honoured
	Unavailable       // worth retrying
	Unauthorized      // no valid key or token
	RateLimited       // over the key's rate limit
	Stale             // based on a version that has since changed
)

// Error is a refusal. Its message is safe to show to the caller; its cause is for logs only.
type Error struct {
	Kind    Kind
	Message string
	Cause   error
	// RetryAfter is set for RateLimited only.
	RetryAfter time.Duration
	// Code and Limit may be set on the refusal of a field.
	Code  Code
	Limit *int
}

// Errorf returns an *Error of the given kind.
func Errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return e.Message + ": " + e.Cause.Error()
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// KindOf returns the kind of the *Error in err's chain, or Internal.
func KindOf(err error) Kind {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Kind
	}
	return Internal
}
