package broker

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
)

// Cause is the kind of a RefusalError.
type Cause int

// The causes. Other is any refusal but of the credentials, or of a name that does not exist.
const (
	Other Cause = iota
	Credentials
	Missing
)

// RefusalError is an error that the broker itself has answered with. Its text names nothing from the URL's path or query.
type RefusalError struct {
	Cause Cause
	Text  string
	// TooLarge is true if the broker would take a smaller message, so that a batch is worth splitting.
	TooLarge bool
}

func (r *RefusalError) Error() string { return r.Text }

// Refusef returns a *RefusalError.
func Refusef(cause Cause, format string, args ...any) error {
	return &RefusalError{Cause: cause, Text: fmt.Sprintf(format, args...)}
}

// RefuseSize returns the *RefusalError for a message that is over the broker's limit.
func RefuseSize(text string) error {
	return &RefusalError{Cause: Other, Text: text, TooLarge: true}
}

// Quote makes a broker's own words fit for a RefusalError.
func (s *Server) Quote(text string) string {
	for _, hidden := range []string{s.Login.Secret, s.Prefix, s.Name, s.Scope} {
		if len(hidden) > 2 {
			text = strings.ReplaceAll(text, hidden, "…")
		}
	}
	return fmt.Sprintf("%.200s", strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || r == ' ' }), " "))
}

// Describe words an error that is no RefusalError, as egress.Describe does.
func (s *Server) Describe(err error) string {
	if _, worded := errors.AsType[egress.Error](err); !worded && s.Sockets.Failure() != nil {
		err = s.Sockets.Failure()
	}
	return egress.DescribeOr(err, fmt.Sprintf("connection failed: it was lost, or the server does not speak %s", s.Scheme))
}
