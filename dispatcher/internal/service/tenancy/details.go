package tenancy

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// The limits of a tenant's metadata. The first three are an endpoint's too. The last bounds a page of tenants.
const (
	MaxMetadataPairs                           = 20
	maxMetadataKeyChars, maxMetadataValueChars = 64, 500
	maxMetadataBytes                           = 4096
)

func metadataBytes(metadata map[string]string) (bytes int) {
	for key, value := range metadata {
		bytes += len(key) + len(value)
	}
	return bytes
}

func checkMetadata(metadata map[string]string) error {
	if len(metadata) > MaxMetadataPairs {
		return check.Invalid("metadata: has %d pairs, and the limit is %d", len(metadata), MaxMetadataPairs)
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if key == "" || utf8.RuneCountInString(key) > maxMetadataKeyChars || strings.ContainsFunc(key, unicode.IsControl) {
			return check.Invalid("metadata: a key must be 1 to %d characters, none of them a control character", maxMetadataKeyChars)
		}
		if utf8.RuneCountInString(metadata[key]) > maxMetadataValueChars {
			return check.Invalid("metadata.%s: is longer than %d characters", key, maxMetadataValueChars)
		}
	}
	if bytes := metadataBytes(metadata); bytes > maxMetadataBytes {
		return check.Invalid("metadata: its keys and values have %d bytes, and the limit is %d", bytes, maxMetadataBytes)
	}
	return nil
}

var bareMinutes = regexp.MustCompile(`^\d+m$`)

// ParseRetention reads a tenant's period. An empty text is none.
func ParseRetention(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	period, err := time.ParseDuration(text)
	switch {
	case text == "":
		return 0, nil
	case err != nil || period < time.Second:
		return 0, check.Invalid("retention: must be a duration of at least 1s in the units s, m or h, such as 168h for seven days, or null for the namespace's")
	case bareMinutes.MatchString(text):
		// Whoever meant months would lose the history for good.
		return 0, check.Invalid("retention: m is minutes, not months; write hours, such as 720h, or add 0s if minutes are meant")
	}
	return period, nil
}

// RetentionText writes a period as ParseRetention reads it, and none as an empty text.
func RetentionText(period time.Duration) string {
	switch {
	case period == 0:
		return ""
	case period%time.Hour == 0:
		return strings.TrimSuffix(period.String(), "0m0s")
	default:
		return period.String()
	}
}

// checkDetails refuses a change whose metadata or retention breaks a limit.
func (s *Service) checkDetails(namespace string, change TenantChange) error {
	if change.Retention != nil && *change.Retention > s.Retention(namespace) {
		return check.Invalid("retention: must not be longer than the namespace's, which is %s", RetentionText(s.Retention(namespace)))
	}
	if change.Metadata != nil {
		return checkMetadata(*change.Metadata)
	}
	return nil
}

// addDetails adds what differs in two tenants' metadata and retention to some changes.
func addDetails(changes webhook.Changes, before, after *webhook.Tenant) {
	if before.Retention != after.Retention {
		changes.With("retention", nonEmpty(RetentionText(before.Retention)), nonEmpty(RetentionText(after.Retention)))
	}
	if !maps.Equal(before.Metadata, after.Metadata) {
		changes.With("metadata", before.Metadata, after.Metadata)
	}
}
