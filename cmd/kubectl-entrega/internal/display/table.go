package display

import (
	"cmp"
	"slices"
)

// minClipped is the width below which clipped text no longer tells rows apart.
const minClipped = 12

// Layout names, by their titles, the columns that give way first when a table is too wide.
type Layout struct {
	// Clip are narrowed first.
	Clip []string
	// Drop are left out, in this order, if that is not enough.
	Drop []string
	// HideFirst leaves out the first column, however much room there is.
	HideFirst bool
}

// Table prints a row of titles and rows of the same length, and narrows the widest columns until they fit.
func (p *Printer) Table(layout Layout, rows [][]string) {
	titles := rows[0]
	full := make([]int, len(titles))
	for _, row := range rows {
		for i, text := range row {
			full[i] = max(full[i], Columns(Clip(text, p.Width)))
		}
	}
	shown := make([]int, len(titles))
	for i := range shown {
		shown[i] = i
	}
	if layout.HideFirst {
		shown = shown[1:]
	}
	var widths []int
	for drop := layout.Drop; ; drop = drop[1:] {
		widths = pick(full, shown)
		p.narrow(widths, minClipped, func(i int) bool { return slices.Contains(layout.Clip, titles[shown[i]]) })
		if p.excess(widths) <= 0 || len(drop) == 0 {
			break
		}
		shown = slices.DeleteFunc(shown, func(i int) bool { return titles[i] == drop[0] })
	}
	p.narrow(widths, 1, func(int) bool { return true })
	for _, row := range rows {
		p.Row(widths, pick(row, shown)...)
	}
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = all[index]
	}
	return picked
}

func (p *Printer) excess(widths []int) int {
	total := len(columnGap) * (len(widths) - 1)
	for _, columns := range widths {
		total += columns
	}
	return total - p.Width
}

// narrow takes from the widest of the columns that may give, until the table fits or each is down to least.
func (p *Printer) narrow(widths []int, least int, gives func(int) bool) {
	for range p.excess(widths) {
		widest := -1
		for i, columns := range widths {
			if gives(i) && columns > least && (widest < 0 || columns > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		widths[widest]--
	}
}

// AddColumn adds a last column if any of its cells has a value, so that the others stay where scripts expect them.
func AddColumn(rows [][]string, title string, cell func(row int) string) {
	cells, used := []string{title}, false
	for i := range rows[1:] {
		cells, used = append(cells, cmp.Or(cell(i), "-")), used || cell(i) != ""
	}
	for i := 0; used && i < len(rows); i++ {
		rows[i] = append(rows[i], cells[i])
	}
}
