package endpointfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/net/http/httpguts"
)

// secondHeader finds what is probably another header, though a value may look like that too.
var secondHeader = regexp.MustCompile(`[,;|]\s*[A-Za-z][-\w]*:(\s|\w)`)

// parseHeaders takes a JSON object, or a line "Name: value" for each header.
func parseHeaders(text string) (map[string]string, error) {
	headers := map[string]string{}
	if strings.HasPrefix(text, "{") {
		var values map[string]scalar
		if json.Unmarshal([]byte(text), &values) != nil {
			return nil, errors.New(`is not a JSON object of strings that has each name once, such as {"X-Api-Key": "abc"}`)
		}
		for name, value := range values {
			headers[name] = string(value)
		}
	} else {
		for line := range strings.Lines(text) {
			name, value, found := strings.Cut(line, ":")
			name = trim(name)
			_, repeated := headers[name]
			switch {
			case name == "" && !found:
				continue
			case !found || !httpguts.ValidHeaderFieldName(name):
				return nil, errors.New(`must be a JSON object, or "Name: value" with each header on a line of its own`)
			case secondHeader.MatchString(value):
				return nil, fmt.Errorf("the value of %s may hold another header; put each on a line of its own, or write a JSON object", name)
			case repeated:
				return nil, fmt.Errorf("%s is there twice", name)
			}
			headers[name] = trim(value)
		}
	}
	if len(headers) == 0 {
		return nil, nil
	}
	return headers, nil
}

var (
	// converted matches what a spreadsheet would run as a formula or turn into a number, a date or a
	// truth value, and what lost matches.
	converted = regexp.MustCompile(`(?i)^([=+\-@#＝＋－＠]|[($€£]?[.,]?\d[-+\d\s.,:/%e)]*([ap]m)?$|(true|false|null|\\N)$|` +
		`(\d+[-/ ]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ,]*\d[-/ ,\d]*$|\d+[-/ ]?[a-z]{3,9}$)`)
	// smallNumber is saved again as it was read.
	smallNumber = regexp.MustCompile(`^(0|[1-9]\d{0,10})$`)
	// lost matches what a spreadsheet leaves of a long number or a failed formula.
	lost = regexp.MustCompile(`^(\d([.,]\d+)?E\+\d+|#(NAME\?|REF!|VALUE!|DIV/0!|NUM!|ERROR!|N/A))$`)
	// reformatted matches a whole number with decimals, groups, an exponent or full-width digits.
	reformatted = regexp.MustCompile(`^-?(\d+[.,]0+|\d{1,3}([.,\p{Zs}]\d{3})+([.,]0+)?|\d([.,]\d+)?e\+\d+|[０-９]+)$`)
	// textFormula is another program's way of keeping a cell text.
	textFormula = regexp.MustCompile(`^="([^"]*)"$`)
)

func needsApostrophe(text string) bool {
	text = trim(strings.TrimLeft(text, "'"))
	return converted.MatchString(text) && !smallNumber.MatchString(text) || reformatted.MatchString(text)
}

// toCell keeps a value text in a spreadsheet.
func toCell(text string) string {
	text = trim(text)
	if needsApostrophe(text) {
		return "'" + text
	}
	return text
}

// fromCell undoes toCell. An apostrophe that toCell would not have added is part of the value.
func fromCell(c column, cell string) (string, error) {
	cell = trim(cell)
	switch formula := textFormula.FindStringSubmatch(cell); {
	case formula != nil:
		return formula[1], nil
	case strings.HasPrefix(cell, "'") && needsApostrophe(cell):
		return cell[1:], nil
	case cell == "NULL" || cell == `\N`:
		return "", nil
	case lost.MatchString(cell):
		return "", errors.New("a spreadsheet has replaced the value with a rounded number or an error; format the column as text, and fill it in again")
	case c.isExact() && reformatted.MatchString(cell):
		return "", errors.New("looks like a whole number that a program has reformatted; write only its digits, or put ' before a value that is right as it is")
	default:
		return cell, nil
	}
}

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
	events = slices.DeleteFunc(events, func(name string) bool { return name == "" })
	if len(events) == 0 {
		return nil, errNoEvents
	}
	return events, nil
}

// parseLocked takes the same lists as parseEvents. An empty one locks nothing.
func parseLocked(text string) ([]string, error) {
	names, err := parseEvents(strings.ToLower(text))
	if err != nil && !errors.Is(err, errNoEvents) {
		return nil, errors.New("must be a list such as: filter, transform")
	}
	return names, nil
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
