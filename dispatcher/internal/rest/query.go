package rest

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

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
	names := fieldNames(into.Type(), "query")
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i := slices.Index(names, name)
		if i < 0 {
			return unknown(shorten(name), "query parameter", names)
		}
		if len(values[name]) > 1 {
			return webhook.Errorf(webhook.Invalid, "%s: is given twice", name)
		}
		// A loop's first request often has an empty cursor.
		if text := values[name][0]; text != "" || name != "cursor" {
			if fault := setParameter(text, into.Type().Field(i).Tag.Get("enum"), into.Field(i)); fault != "" {
				return webhook.Errorf(webhook.Invalid, "%s: %s", name, fault)
			}
		}
	}
	return nil
}

// setParameter returns what is wrong with text, if anything.
func setParameter(text, enum string, into reflect.Value) string {
	if text == "" {
		return "is empty; give a value or leave it out"
	}
	var err error
	switch target := into.Addr().Interface().(type) {
	case *instant:
		if !target.parse(text) {
			return instantForms
		}
	case *limit:
		n, err := strconv.Atoi(text)
		if *target = limit(n); err != nil || n < 1 || n > maxLimit {
			return "must be a whole number from 1 to " + strconv.Itoa(maxLimit)
		}
	case *wait:
		if !target.parse(text) {
			return waitForms
		}
	case **bool:
		*target = new(bool)
		return setParameter(text, enum, into.Elem())
	case *bool:
		if *target, err = strconv.ParseBool(text); err != nil {
			return "must be true or false"
		}
	case *string:
		if *target = text; enum != "" {
			if *target = strings.ToLower(text); !slices.Contains(strings.Split(enum, ","), *target) {
				return "must be one of " + strings.ReplaceAll(enum, ",", ", ")
			}
		}
	}
	return ""
}

// instant is a time as a caller gives it. It is zero when left out.
type instant struct{ time.Time }

const instantForms = "must be a date such as 2026-07-27, or a time with its zone such as 2026-07-27T14:02:11Z"

func (i *instant) parse(text string) bool {
	t, ok := timestamp.Parse(text)
	if !ok {
		var err error
		if t, err = time.Parse(time.DateOnly, strings.TrimSpace(text)); err != nil {
			return false
		}
	}
	// Nothing is older, and the zero time would read as no bound at all.
	if i.Time = t; t.Unix() < 0 {
		i.Time = time.Unix(0, 0)
	}
	return true
}
