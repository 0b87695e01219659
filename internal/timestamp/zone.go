package timestamp

import (
	"strings"
	"time"
)

// ZoneForms says what Zone takes, for a message.
const ZoneForms = "the IANA name of a time zone, such as America/Sao_Paulo or UTC"

// Zone returns the time zone with an IANA name. It refuses Local, which would differ from one machine to the next.
func Zone(name string) (*time.Location, bool) {
	name = strings.TrimSpace(name)
	zone, err := time.LoadLocation(name)
	return zone, err == nil && name != "" && name != "Local"
}

// StartOfDay returns the first instant of a date in a zone. Where summer time begins or ends at midnight, a day has no
// midnight or two. The month and the day may be out of range, as for time.Date.
func StartOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	// No zone is a whole day ahead of UTC, so this lies in an earlier date.
	at := date.Add(-24 * time.Hour).In(zone)
	for {
		_, offset := at.Zone()
		midnight := date.Add(-time.Duration(offset) * time.Second).In(zone)
		if midnight.Before(at) {
			return at
		}
		_, change := at.ZoneBounds()
		if !change.After(at) || midnight.Before(change) {
			return midnight
		}
		at = change
	}
}
