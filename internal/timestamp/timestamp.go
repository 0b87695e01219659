// Package timestamp reads a time as databases, shells and programs print it.
package timestamp

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// iso matches a date, a time of day, and then UTC or an offset. A space may stand for the offset's +,
// which is what a query string makes of it. Go prints the zone's name after the offset.
var iso = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:T| +)(\d\d:\d\d)(:\d\d(?:[.,]\d+)?)?` +
	`(?: *(?:Z|UTC|GMT)| *([-+ ])(\d\d)(?::?(\d\d))?(?: +(?:[A-Z]{3,5}|[-+]?\d\d(?:\d\d)?))?)$`)

// worded are the layouts of date, date -R, HTTP and git.
var worded = []string{
	"Mon Jan 2 15:04:05 -07 2006", "Mon Jan 2 15:04:05 -0700 2006", "Mon Jan 2 03:04:05 PM -07 2006", "Mon Jan 2 03:04:05 PM -0700 2006",
	"Mon, 2 Jan 2006 15:04:05 -0700", "Mon Jan 2 15:04:05 2006 -0700",
}

var universal = strings.NewReplacer("UTC", "+0000", "GMT", "+0000")

// Parse reports false unless text has a date, a time of day and an offset or UTC. Any other zone's
// abbreviation is refused, since several zones share one.
func Parse(text string) (time.Time, bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if m := iso.FindStringSubmatch(text); m != nil {
		offset := cmp.Or(strings.TrimSpace(m[4]), "+") + cmp.Or(m[5], "00") + ":" + cmp.Or(m[6], "00")
		t, err := time.Parse(time.RFC3339, m[1]+"T"+m[2]+cmp.Or(m[3], ":00")+offset)
		return t, err == nil
	}
	text = universal.Replace(text)
	for _, layout := range worded {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
