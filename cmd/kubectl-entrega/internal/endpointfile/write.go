package endpointfile

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"unicode"
)

// JSONLines returns a line for each row.
func JSONLines(rows []Row) string {
	var text strings.Builder
	for i := range rows {
		text.WriteString(compactJSON(&rows[i]) + "\n")
	}
	return text.String()
}

func compactJSON[T *Row | []string | map[string]string](value T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // These types always encode.
	return strings.TrimSuffix(text.String(), "\n")
}

// CSV returns a table whose cells stay text in a spreadsheet. Without secrets it has no columns for them.
func CSV(rows []Row, secrets bool) string {
	columns := []column{tenantColumn, urlColumn, eventsColumn, externalIDColumn, nameColumn}
	if secrets {
		columns = append(columns, secretColumn, headersColumn)
	}
	var text strings.Builder
	out, record := csv.NewWriter(&text), make([]string, len(columns))
	for i, c := range columns {
		record[i] = string(c)
	}
	_ = out.Write(record) // A strings.Builder never fails.
	for _, row := range rows {
		for i, c := range columns {
			record[i] = toCell(row.cell(c))
		}
		_ = out.Write(record)
	}
	out.Flush()
	if strings.ContainsFunc(text.String(), func(r rune) bool { return r > unicode.MaxASCII }) {
		// Without the mark, Excel reads the file in the system's code page.
		return "\uFEFF" + text.String()
	}
	return text.String()
}

func (r *Row) cell(c column) string {
	switch {
	case c == eventsColumn:
		return formatEvents(r.Events)
	case c == headersColumn && len(r.Headers) == 0:
		return ""
	case c == headersColumn:
		return compactJSON(r.Headers)
	default:
		return *r.text(c)
	}
}
