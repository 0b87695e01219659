// Package endpointfile reads and writes the files of "import" and "export": CSV and JSON Lines.
// No message of its own holds a secret, a header's value or a URL.
package endpointfile

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/textfile"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
)

// Row is one endpoint. Its JSON is a line of JSON Lines, and also the body that creates the endpoint through REST.
type Row struct {
	Tenant string `json:"tenant,omitempty"`
	URL    string `json:"url"`
	// Events is empty for all.
	Events     []string          `json:"events,omitempty"`
	Secret     string            `json:"secret,omitempty"`
	ExternalID string            `json:"externalId,omitempty"`
	Name       string            `json:"name,omitempty"`
	Locked     []string          `json:"locked,omitempty"`
	Headers    map[string]string `json:"headers,omitempty"`

	// Line is where the row begins in its file.
	Line int `json:"-"`
	// SecretMissing is true if the row has no secret although its file has a column for one.
	SecretMissing bool `json:"-"`
}

// Subscriptions returns the events in order, each once, with the default spelt out.
func (r *Row) Subscriptions() []string {
	if len(r.Events) == 0 {
		return []string{"*"}
	}
	return slices.Compact(slices.Sorted(slices.Values(r.Events)))
}

// Identity is equal for two rows that stand for the same endpoint.
func (r *Row) Identity() string {
	if r.ExternalID != "" {
		return fmt.Sprintf("%q %q", r.Tenant, r.ExternalID)
	}
	return fmt.Sprintf("%q %q %q %q", r.Tenant, r.URL, r.Name, r.Subscriptions())
}

// Fault is what is wrong with a line. Line is zero for a fault of the whole file.
type Fault struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// SortFaults puts faults in the order of their lines.
func SortFaults(faults []Fault) {
	slices.SortStableFunc(faults, func(a, b Fault) int { return a.Line - b.Line })
}

// column is a key of Row's JSON. It is empty for one that is ignored.
type column string

const (
	tenantColumn     column = "tenant"
	urlColumn        column = "url"
	eventsColumn     column = "events"
	secretColumn     column = "secret"
	externalIDColumn column = "externalId"
	nameColumn       column = "name"
	lockedColumn     column = "locked"
	headersColumn    column = "headers"
)

// isExact reports whether a column's value is of no use once a character has changed, and may well be all digits.
func (c column) isExact() bool {
	return c == tenantColumn || c == externalIDColumn || c == secretColumn
}

func (c column) isList() bool { return c == eventsColumn || c == lockedColumn }

// columnsByTitle has the columns of the table of settings, and the titles that other systems give them.
var columnsByTitle = func() map[string]column {
	titles := map[string]column{
		"tenantid": tenantColumn, "endpointurl": urlColumn, "webhookurl": urlColumn,
		"eventtypes": eventsColumn, "signingsecret": secretColumn, "displayname": nameColumn,
	}
	for _, name := range setting.Columns() {
		titles[textfile.Fold(name)] = column(name)
	}
	return titles
}()

// isBlank is also true of what comes along unseen when text is pasted.
func isBlank(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune("\uFEFF\u200B\u200E\u200F\u2060\x1A", r)
}

func trim(text string) string { return strings.TrimFunc(text, isBlank) }

func (r *Row) text(c column) *string {
	switch c {
	case tenantColumn:
		return &r.Tenant
	case urlColumn:
		return &r.URL
	case secretColumn:
		return &r.Secret
	case externalIDColumn:
		return &r.ExternalID
	default:
		return &r.Name
	}
}

// set takes a column's value as text.
func (r *Row) set(c column, text string) (err error) {
	switch text = trim(text); {
	case text == "":
	case c == eventsColumn:
		r.Events, err = parseEvents(text)
	case c == lockedColumn:
		r.Locked, err = parseLocked(text)
	case c == headersColumn:
		r.Headers, err = parseHeaders(text)
	default:
		*r.text(c) = text
	}
	return err
}

// reader collects what a file holds.
type reader struct {
	ignored []string
	rows    []Row
	faults  []Fault
	// lines holds the line of each identity.
	lines map[string]int
	// hasSecrets is true once a title or a key has named the column of secrets.
	hasSecrets bool
}

var jsonStart = regexp.MustCompile(`^[\s\x{FEFF}]*(\[\s*)?[{\]]`)

// Read returns the rows that could be read, and a fault for each thing that could not. The text's lines
// end in \n. It passes over the columns named in ignored; any other that it does not know is a fault.
func Read(text string, ignored []string) ([]Row, []Fault) {
	r := &reader{lines: map[string]int{}}
	for _, title := range ignored {
		r.ignored = append(r.ignored, textfile.Fold(title))
	}
	switch {
	case trim(text) == "":
		r.faultf(0, "the file is empty")
	case jsonStart.MatchString(text):
		r.readJSON(text)
	default:
		r.readCSV(text)
	}
	for i := range r.rows {
		r.rows[i].SecretMissing = r.hasSecrets && r.rows[i].Secret == ""
	}
	return r.rows, r.faults
}

func (r *reader) faultf(line int, format string, args ...any) {
	r.faults = append(r.faults, Fault{Line: line, Message: fmt.Sprintf(format, args...)})
}

// column refuses an unknown title: a misspelt "secret" would silently give every customer a new one.
func (r *reader) column(title string) (column, error) {
	if slices.Contains(r.ignored, textfile.Fold(title)) {
		return "", nil
	}
	if c, known := columnsByTitle[textfile.Fold(title)]; known {
		r.hasSecrets = r.hasSecrets || c == secretColumn
		return c, nil
	}
	all := setting.Columns()
	return "", fmt.Errorf("%q is not one of %s and %s; rename it, or name it in --ignore-columns", title, strings.Join(all[:len(all)-1], ", "), all[len(all)-1])
}

func (r *reader) add(row Row) {
	identity := row.Identity()
	switch first, repeated := r.lines[identity]; {
	case row.URL == "":
		r.faultf(row.Line, "url: is missing")
	case repeated && row.ExternalID != "":
		r.faultf(row.Line, "externalId: line %d has %q too, for the same tenant", first, row.ExternalID)
	case repeated:
		r.faultf(row.Line, "repeats line %d; remove it, or give each an externalId", first)
	default:
		r.lines[identity] = row.Line
		r.rows = append(r.rows, row)
	}
}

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

// CSV returns a table whose cells stay text in a spreadsheet. It has columns for secrets only if asked, and for
// locks only if a row has any.
func CSV(rows []Row, secrets bool) string {
	var private []string
	for _, field := range setting.Table {
		if field.Secret && field.Column != "" {
			private = append(private, field.Column)
		}
	}
	columns := slices.DeleteFunc(setting.Columns(), func(name string) bool { return slices.Contains(private, name) })
	if !slices.ContainsFunc(rows, func(row Row) bool { return len(row.Locked) > 0 }) {
		columns = slices.DeleteFunc(columns, func(name string) bool { return column(name) == lockedColumn })
	}
	if secrets {
		columns = append(columns, private...)
	}
	var text strings.Builder
	out, record := csv.NewWriter(&text), make([]string, len(columns))
	_ = out.Write(columns) // A strings.Builder never fails.
	for _, row := range rows {
		for i, c := range columns {
			record[i] = toCell(row.cell(column(c)))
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
	case c == lockedColumn:
		return strings.Join(r.Locked, " ")
	case c == headersColumn && len(r.Headers) == 0:
		return ""
	case c == headersColumn:
		return compactJSON(r.Headers)
	default:
		return *r.text(c)
	}
}
