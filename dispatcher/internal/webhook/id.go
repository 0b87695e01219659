// Package webhook is the domain: events, deliveries, attempts, and the rules for retrying and
// for disabling an endpoint. It does no I/O.
package webhook

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
)

// Prefixes of the kinds of id.
const (
	EndpointPrefix = "whe_"
	DeliveryPrefix = "whd_"
	EventPrefix    = "evt_"
	BatchPrefix    = "whb_"
	RecoveryPrefix = "whr_"
)

// entropy rises within a millisecond, so new ids go to the end of their index.
var entropy = &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}

// NewID returns prefix followed by a ULID.
func NewID(prefix string, at time.Time) string {
	for {
		// The entropy overflows once in some 2^48 ids, and has then wrapped around.
		if id, err := ulid.New(ulid.Timestamp(at), entropy); !errors.Is(err, ulid.ErrMonotonicOverflow) {
			return prefix + id.String()
		}
	}
}

// ParseID returns the canonical spelling of an id of the given kind. Crockford base32 ignores case.
func ParseID(prefix, text string) (string, bool) {
	rest, ok := strings.CutPrefix(strings.ToUpper(text), strings.ToUpper(prefix))
	if !ok || len(rest) != ulid.EncodedSize || strings.Trim(rest, ulid.Encoding) != "" {
		return "", false
	}
	return prefix + rest, true
}

// timeOfID returns the time in an id, or fallback if the text is not an id.
func timeOfID(id string, fallback time.Time) time.Time {
	parsed, err := ulid.Parse(id[max(len(id)-ulid.EncodedSize, 0):])
	if err != nil {
		return fallback.UTC()
	}
	return parsed.Timestamp().UTC()
}
