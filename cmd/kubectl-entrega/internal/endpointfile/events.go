package endpointfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgtype"
)

const (
	// listSeparators set names apart in a plain list, as spaces do.
	listSeparators = ",;\n"
	// listSyntax holds the signs that other programs write around or between names. In a plain list they are ambiguous.
	listSyntax = `|[]{}"'“”‘’`

	asJSONArray = `write a JSON array, such as ["Order Paid", "order.refunded"]`
)

var errNoEvents = errors.New(`names no event; leave it empty or write "*" for all`)

// parseEvents takes a JSON array, a PostgreSQL array or a plain list.
func parseEvents(text string) ([]string, error) {
	parse := parsePlainList
	switch text[0] {
	case '[':
		parse = parseJSONArray
	case '{':
		parse = parsePostgresArray
	}
	events, err := parse(text)
	if err != nil {
		return nil, err
	}
	for i := range events {
		events[i] = trim(events[i])
	}
	if events = slices.DeleteFunc(events, func(name string) bool { return name == "" }); len(events) == 0 {
		return nil, errNoEvents
	}
	return events, nil
}

func parseJSONArray(text string) ([]string, error) {
	var names []string
	if json.Unmarshal([]byte(text), &names) != nil {
		return nil, errors.New("begins with [ but is not a JSON array of strings; " + asJSONArray)
	}
	return names, nil
}

func parsePostgresArray(text string) ([]string, error) {
	var names []string
	err := pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &names)
	// The parser expects what PostgreSQL itself writes. It leaves other quotes in the name, and takes a JSON object's value for one.
	misread := slices.ContainsFunc(names, func(name string) bool { return strings.IndexAny(trim(name), `"':“‘`) == 0 })
	if err != nil || misread {
		return nil, errors.New("begins with { but is not a PostgreSQL array of names as psql writes it; " + asJSONArray)
	}
	return names, nil
}

func parsePlainList(text string) ([]string, error) {
	if i := strings.IndexAny(text, listSyntax); i >= 0 {
		sign, _ := utf8.DecodeRuneInString(text[i:])
		return nil, fmt.Errorf("holds the sign %c, which may or may not be part of a name; put commas between names, or %s", sign, asJSONArray)
	}
	if !strings.ContainsAny(text, listSeparators) {
		return strings.Fields(text), nil
	}
	names := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(listSeparators, r) })
	for _, name := range names {
		if strings.ContainsFunc(trim(name), unicode.IsSpace) {
			return nil, fmt.Errorf("%q may be one name or several; put commas between all names, or %s", trim(name), asJSONArray)
		}
	}
	return names, nil
}

// formatEvents returns the cell that parseEvents reads as these names.
func formatEvents(names []string) string {
	plain := strings.Join(names, " ")
	if read, err := parsePlainList(plain); err == nil && slices.Equal(read, names) {
		return plain
	}
	return compactJSON(names)
}
