// Package webhook is the domain: events, deliveries, attempts, and the rules for retrying and
// for disabling an endpoint. It does no I/O.
package webhook

import (
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
)

// Prefixes of the three kinds of id.
const (
	EndpointPrefix = "whe_"
	DeliveryPrefix = "whd_"
	EventPrefix    = "evt_"
)

// NewID returns prefix followed by a ULID. An id grants no access, so its random part need only be unique.
func NewID(prefix string, at time.Time) string {
	var id ulid.ULID
	binary.BigEndian.PutUint64(id[:8], ulid.Timestamp(at)<<16|rand.Uint64()>>48)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return prefix + id.String()
}

// ParseID returns the canonical spelling of an id of the given kind. Crockford base32 ignores case.
func ParseID(prefix, text string) (string, bool) {
	rest, ok := strings.CutPrefix(strings.ToUpper(text), strings.ToUpper(prefix))
	if !ok || len(rest) != ulid.EncodedSize || strings.Trim(rest, ulid.Encoding) != "" {
		return "", false
	}
	return prefix + rest, true
}
