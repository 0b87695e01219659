package rest

import (
	"encoding/json"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/timestamp"
)

const (
	defaultLimit = 50
	maxLimit     = 1000
)

// limit is the size of a page. Zero means the default.
type limit int

func (l limit) orDefault() int {
	if l == 0 {
		return defaultLimit
	}
	return int(l)
}

// decodeQuery refuses whatever it cannot use, because ignoring a filter would widen a list.
func decodeQuery(raw string, into reflect.Value) error {
	if raw == "" {
		return nil
	}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return webhook.Errorf(webhook.Malformed, "the query string cannot be read: %v", err)
	}
	names := namesOf(into.Type(), "query")
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i := slices.Index(names, name)
		if i < 0 {
			return unknown(shorten(name), "query parameter", names)
		}
		if len(values[name]) > 1 {
			return givenTwice(name)
		}
		// A loop's first request often has an empty cursor.
		if text := values[name][0]; text != "" || name != "cursor" {
			if fault := setParameter(text, into.Type().Field(i).Tag, into.Field(i)); fault != "" {
				return webhook.Errorf(webhook.Invalid, "%s: %s", name, fault)
			}
		}
	}
	return nil
}

// idPrefixes has the parameters that take an id. They refuse a name or another kind of id, whose empty list would
// read as "nothing failed".
var idPrefixes = map[string]string{"endpointId": webhook.EndpointPrefix, "eventId": webhook.EventPrefix}

// setParameter returns what is wrong with text, if anything.
func setParameter(text string, tag reflect.StructTag, into reflect.Value) string {
	if text == "" {
		return "is empty; give a value or leave it out"
	}
	var err error
	switch target := into.Addr().Interface().(type) {
	case *instant:
		if !target.parse(text) {
			return "must be " + instantForms
		}
	case *timeZone:
		var known bool
		if target.location, known = timestamp.Zone(text); !known {
			return "must be " + timestamp.ZoneForms
		}
	case *limit:
		n, err := strconv.Atoi(text)
		*target = limit(n)
		if err != nil || n < 1 || n > maxLimit {
			return "must be a whole number from 1 to " + strconv.Itoa(maxLimit)
		}
	case *ordinal:
		n, err := strconv.Atoi(text)
		*target = ordinal(n)
		if err != nil || n < 1 {
			return "must be a whole number from 1"
		}
	case *wait:
		if !target.parse(text) {
			return waitForms
		}
	case **bool:
		*target = new(bool)
		return setParameter(text, tag, into.Elem())
	case *bool:
		if *target, err = strconv.ParseBool(text); err != nil {
			return "must be true or false"
		}
	case *string:
		*target = text
		if prefix := idPrefixes[tag.Get("query")]; prefix != "" {
			var ok bool
			if *target, ok = webhook.ParseID(prefix, text); !ok {
				return "must be " + prefix + " and 26 more characters"
			}
		} else if enum := tag.Get("enum"); enum != "" {
			*target = strings.ToLower(text)
			if !slices.Contains(strings.Split(enum, ","), *target) {
				return "must be one of " + strings.ReplaceAll(enum, ",", ", ")
			}
		}
	}
	return ""
}

// instant is a time as a caller gives it. It is zero when left out.
type instant struct {
	time.Time

	// isDate is true if it has no time of day. Time is then the date's start in UTC.
	isDate bool
}

// inZone returns the time, with a date taken to begin in a zone.
func (i *instant) inZone(zone *time.Location) time.Time {
	if !i.isDate {
		return i.Time
	}
	return timestamp.StartOfDay(i.Year(), i.Month(), i.Day(), zone)
}

const instantForms = "a date such as 2026-07-27, or a time with its zone such as 2026-07-27T14:02:11Z"

// UnmarshalJSON implements json.Unmarshaler.
func (i *instant) UnmarshalJSON(text []byte) error {
	var value string
	if json.Unmarshal(text, &value) != nil || !isNull(text) && !i.parse(value) {
		return errWrongValue
	}
	return nil
}

func (i *instant) parse(text string) bool {
	t, ok := timestamp.Parse(text)
	if !ok {
		var err error
		if t, err = time.Parse(time.DateOnly, strings.TrimSpace(text)); err != nil {
			return false
		}
	}
	// Nothing is older, and the zero time would read as no bound at all.
	i.Time, i.isDate = t, !ok && t.Unix() > 0
	if t.Unix() < 0 {
		i.Time = time.Unix(0, 0)
	}
	return true
}

// timeZone is a zone as a caller names it. Its location is nil when left out.
type timeZone struct{ location *time.Location }

// Schema implements huma.SchemaProvider.
func (timeZone) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"America/Sao_Paulo"}}
}

// wait is how long a call may wait for an event.
type wait time.Duration

var waitForms = "must be a duration from 0s to " + history.MaxWait.String() + ", such as 20s"

// parse takes a bare number for seconds, as other APIs that wait do.
func (w *wait) parse(text string) bool {
	if text = strings.ToLower(strings.TrimSpace(text)); strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	*w = wait(d)
	return err == nil && d >= 0 && d <= history.MaxWait
}

// Schema implements huma.SchemaProvider.
func (wait) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"20s"}}
}
