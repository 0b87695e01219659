package entrega

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/entrega-dev/entrega/clients/go/api"
)

// Error is a reply that is not 2xx.
type Error struct {
	Status int
	// Type is Entrega's name for the cause, such as "invalid" or "conflict". It is empty if something else answered, such as a proxy.
	Type    string
	Message string
	// Field is the key or parameter at fault, if any. Code may say what is wrong with it, and Limit is set for a code that begins with too_.
	Field, Code string
	Limit       int64
	// RetryAfter is the wait that the reply asked for, or zero.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return fmt.Sprintf("entrega: %d: %s", e.Status, e.Message) }

var errNotEntrega = errors.New("entrega: the reply is not one of Entrega's; check the URL")

func errorOf(resp *http.Response, body []byte) *Error {
	e := &Error{Status: resp.StatusCode, Message: http.StatusText(resp.StatusCode)}
	var reply api.ErrorReply
	if json.Unmarshal(body, &reply) == nil && reply.Error.Type != "" {
		e.Type, e.Message = reply.Error.Type, reply.Error.Message
		e.Field, e.Code, e.Limit = orZero(reply.Error.Field), orZero(reply.Error.Code), orZero(reply.Error.Limit)
	}
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32); err == nil {
		e.RetryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(resp.Header.Get("Retry-After")); err == nil {
		e.RetryAfter = max(time.Until(at), 0)
	}
	return e
}

func orZero[T any](value *T) T { return *cmp.Or(value, new(T)) }
