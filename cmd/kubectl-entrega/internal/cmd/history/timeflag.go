package plugin

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/internal/timestamp"
)

// timeFlag is a flag that takes a point in time, or how long ago it was.
type timeFlag struct {
	time.Time
	// utc reads a time without a zone in UTC, rather than the local zone.
	utc bool
	// relative is true if it was given as a duration ago.
	relative bool
}

func (*timeFlag) Type() string { return "time" }

func (m *timeFlag) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339)
}

func (m *timeFlag) Set(text string) (err error) {
	now := time.Now()
	if m.utc {
		now = now.UTC()
	}
	m.Time, err = parseTime(text, now)
	_, m.relative = parseAgo(text)
	return err
}

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(\d.*)?$`)

// parseTime reads a time without a zone in now's.
func parseTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if at, ok := timestamp.Parse(text); ok {
		return at, nil
	}
	for _, layout := range []string{
		time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04",
	} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	if ago, ok := parseAgo(text); ok {
		return now.Add(-ago), nil
	}
	return time.Time{}, errors.New("use a duration (90m, 24h, 7d), a date (2026-07-27) or a time (2026-07-27T14:00:00Z)")
}

func parseAgo(text string) (time.Duration, bool) {
	text = strings.TrimSpace(text)
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1]) // The pattern allows only digits.
		text = strconv.Itoa(24*days) + "h" + match[2]
	}
	ago, err := time.ParseDuration(text)
	return ago, err == nil && ago >= 0
}
