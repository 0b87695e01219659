package endpointfile

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/textfile"
)

// maxTitleLines is how far down the header may be.
const maxTitleLines = 50

func newCSVReader(text string, delimiter rune) *csv.Reader {
	records := csv.NewReader(strings.NewReader(text))
	records.Comma, records.FieldsPerRecord, records.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
	return records
}

func isHeader(record []string) bool {
	return slices.ContainsFunc(record, func(title string) bool { return columnsByTitle[textfile.Fold(title)] == urlColumn })
}

// readCSV takes the first line with a column "url" for the header, and that line's delimiter for the file's.
func (r *reader) readCSV(text string) {
	above, offset := 0, 0
	for line := range strings.Lines(text) {
		for _, delimiter := range ",;\t|" {
			// A line of one cell has no delimiter, so the first is tried for it.
			if titles, err := newCSVReader(line, delimiter).Read(); err == nil && isHeader(titles) && (len(titles) > 1 || !strings.ContainsAny(line, ";\t|")) {
				r.readTable(text[offset+len(line):], delimiter, titles, above+1)
				return
			}
		}
		// What is above the header is passed over, so it must not be an endpoint.
		above++
		if above > maxTitleLines || strings.Contains(line, "://") && !strings.HasPrefix(line, "#") {
			break
		}
		offset += len(line)
	}
	r.faultf(max(above, 1), "no header comes before this; begin with a row of column names, such as tenant,url,events,secret")
}

func (r *reader) readHeader(titles []string, line int) []column {
	columns := make([]column, len(titles))
	for i, title := range titles {
		title = trim(title)
		if title == "" {
			continue
		}
		c, err := r.column(title)
		switch {
		case err != nil:
			r.faultf(line, "the column %s", err)
		case c != "" && slices.Contains(columns, c):
			r.faultf(line, "two columns are %s; remove one", c)
		default:
			columns[i] = c
		}
	}
	return columns
}

// readTable reads the text below the header.
func (r *reader) readTable(text string, delimiter rune, titles []string, headerLine int) {
	records, columns := newCSVReader(text, delimiter), r.readHeader(titles, headerLine)
	for {
		record, err := records.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			r.faultf(headerLine+syntax.StartLine, `a quotation mark is misplaced or not closed; put the whole cell in quotes, and write "" for each one inside it`)
			continue
		}
		filled := slices.ContainsFunc(record, func(cell string) bool { return trim(cell) != "" })
		// Files that were joined repeat their header.
		if !filled || slices.EqualFunc(record, titles, func(a, b string) bool { return trim(a) == trim(b) }) {
			continue
		}
		line, _ := records.FieldPos(0)
		short := slices.ContainsFunc(columns[min(len(record), len(columns)):], func(c column) bool { return c != "" })
		if short && int(records.InputOffset()) == len(text) && !strings.HasSuffix(text, "\n") {
			r.faultf(headerLine+line, "the file ends within this row, so it was probably cut off; if the row is whole, end it with a line break")
			return
		}
		r.readRecord(record, titles, columns, headerLine+line)
	}
}

func (r *reader) readRecord(record, titles []string, columns []column, line int) {
	row, before := Row{Line: line}, len(r.faults)
	for i, cell := range record {
		untitled := i >= len(titles) || trim(titles[i]) == ""
		switch {
		case trim(cell) == "":
		case untitled && i == 0 && smallNumber.MatchString(trim(cell)):
			// Data tools number their rows in a first column without a name.
		case untitled:
			r.faultf(line, "cell %d is under no column name; put quotes around a value that holds the delimiter", i+1)
			return
		case columns[i] != "":
			text, err := fromCell(columns[i], cell)
			if err == nil {
				err = row.set(columns[i], text)
			}
			if err != nil {
				r.faultf(line, "%s: %s", columns[i], err)
			}
		}
	}
	if len(r.faults) == before {
		r.add(row)
	}
}
