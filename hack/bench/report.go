package main

import (
	"fmt"
	"html"
	"io"
	"log"
	"slices"
	"strings"
)

var titles = map[string]string{onSQLite: "SQLite", onPostgres: "PostgreSQL"}

type cell struct{ row, database string }

// bar is a throughput, with its share of the relay's.
type bar struct {
	cell
	perSecond, share float64
}

// report collects figures for the table and the chart.
type report struct {
	rows  []string
	cells map[cell]string
	bars  []bar
}

func (r *report) add(row, database, format string, args ...any) {
	if r.cells == nil {
		r.cells = map[cell]string{}
	}
	if !slices.Contains(r.rows, row) {
		r.rows = append(r.rows, row)
	}
	r.cells[cell{row, database}] = fmt.Sprintf(format, args...)
	log.Printf("  %s: %s", row, r.cells[cell{row, database}])
}

func (r *report) addBar(row, database string, perSecond, share float64) {
	r.bars = append(r.bars, bar{cell{row, database}, perSecond, share})
}

// share is 0 for a run that has not been made.
func (r *report) share(row, database string) float64 {
	for _, b := range r.bars {
		if b.cell == (cell{row, database}) {
			return b.share
		}
	}
	return 0
}

// print writes a Markdown table.
func (r *report) print(out io.Writer, databases []string) error {
	var table strings.Builder
	line := func(first string, column func(database string) string) {
		fmt.Fprintf(&table, "| %-48s |", first)
		for _, database := range databases {
			fmt.Fprintf(&table, " %-38s |", column(database))
		}
		table.WriteByte('\n')
	}
	line("Measure", func(database string) string { return titles[database] })
	line(strings.Repeat("-", 48), func(string) string { return strings.Repeat("-", 38) })
	for _, row := range r.rows {
		line(row, func(database string) string { return r.cells[cell{row, database}] })
	}
	_, err := io.WriteString(out, table.String())
	return err
}

// chart draws each throughput as a share of the relay's, in SVG.
func (r *report) chart() []byte {
	const left, width, top, step = 200, 440, 56, 20
	colours := map[string]string{onSQLite: "#2b7bba", onPostgres: "#e08a1e"}
	bars, longest := slices.Clone(r.bars), 1.0
	slices.SortStableFunc(bars, func(a, b bar) int { return slices.Index(r.rows, a.row) - slices.Index(r.rows, b.row) })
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
