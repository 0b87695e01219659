package main

import (
	"fmt"
	"html"
	"io"
	"log"
	"slices"
	"strconv"
	"strings"
)

var titles = map[string]string{onSQLite: "SQLite", onPostgres: "PostgreSQL"}

// table has its rows and columns in the order of their first cells.
type table struct {
	title         string
	rows, columns []string
	cells         map[[2]string]string
}

// bar is a throughput, with its share of the relay's.
type bar struct {
	row, database    string
	perSecond, share float64
}

// report collects figures for the tables and the chart.
type report struct {
	// database is the one that the current part uses.
	database string
	tables   []*table
	bars     []bar
}

// note prints a figure for the current database, and keeps it for the main table.
func (r *report) note(row, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	r.set("Measure", row, titles[r.database], text)
	log.Printf("  %s: %s", row, text)
}

func (r *report) set(title, row, column, text string) {
	i := slices.IndexFunc(r.tables, func(t *table) bool { return t.title == title })
	if i < 0 {
		i, r.tables = len(r.tables), append(r.tables, &table{title: title, cells: map[[2]string]string{}})
	}
	t := r.tables[i]
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	if !slices.Contains(t.columns, column) {
		t.columns = append(t.columns, column)
	}
	t.cells[[2]string{row, column}] = text
}

// print writes the tables in Markdown.
func (r *report) print(out io.Writer) error {
	var text strings.Builder
	for _, t := range r.tables {
		fmt.Fprintf(&text, "\n| %s | %s |\n|%s\n", t.title, strings.Join(t.columns, " | "), strings.Repeat("---|", 1+len(t.columns)))
		for _, row := range t.rows {
			fmt.Fprintf(&text, "| %s |", row)
			for _, column := range t.columns {
				fmt.Fprintf(&text, " %s |", t.cells[[2]string{row, column}])
			}
			text.WriteByte('\n')
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// grouped writes a number with commas between its thousands.
func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

// chart draws each throughput as a share of the relay's, in SVG.
func (r *report) chart() []byte {
	const left, width, top, step = 230, 420, 56, 20
	colours := map[string]string{onSQLite: "#2b7bba", onPostgres: "#e08a1e"}
	bars, longest := slices.Clone(r.bars), 1.0
	first := func(b bar) int { return slices.IndexFunc(r.bars, func(other bar) bool { return other.row == b.row }) }
	slices.SortStableFunc(bars, func(a, b bar) int { return first(a) - first(b) })
	for _, b := range bars {
		longest = max(longest, b.share)
	}

	var shapes strings.Builder
	y := top
	for i, b := range bars {
		if i == 0 || bars[i-1].row != b.row {
			y += step / 2
			fmt.Fprintf(&shapes, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-10, y+step+2, html.EscapeString(b.row))
		}
		length := width * b.share / longest
		fmt.Fprintf(&shapes, `<rect x="%d" y="%d" width="%.0f" height="%d" fill="%s"/><text x="%.0f" y="%d">%s %.0f/s</text>`+"\n",
			left, y, length, step-3, colours[b.database], left+length+6, y+step-7, titles[b.database], b.perSecond)
		y += step
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 %[1]d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="16" y="26" font-size="16" font-weight="bold">Events delivered, as a share of a relay that stores nothing</text>
<path d="M%.0[2]f %[3]dV%[4]d" stroke="#bbb" stroke-dasharray="4"/><text x="%.0[2]f" y="%[5]d" text-anchor="middle">relay</text>
%[6]s</svg>
`, y+step, left+width/longest, top, y, top-6, shapes.String())
}
