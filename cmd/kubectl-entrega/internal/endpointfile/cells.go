package endpointfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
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
	if text = trim(text); needsApostrophe(text) {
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
