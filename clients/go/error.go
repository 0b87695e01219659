package entrega

import (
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
	}
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32); err == nil {
		e.RetryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(resp.Header.Get("Retry-After")); err == nil {
		e.RetryAfter = max(time.Until(at), 0)
	}
	return e
}
