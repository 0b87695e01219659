package display

import (
	"fmt"
	"math"
	"strings"
)

// NoValue marks a gap in a Chart.
const NoValue = -1

// Chart draws one bar for each value. Only top gets a full bar, so that a small dip shows.
func Chart(values []float64, top float64) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	chart := make([]rune, len(values))
	for i, value := range values {
		switch {
		case value == NoValue:
			chart[i] = '·'
		case top <= 0:
			chart[i] = bars[0]
		default:
			chart[i] = bars[int(math.Min(value/top, 1)*float64(len(bars)-1))]
		}
	}
	return string(chart)
}

// Progress draws a bar over the last one. It draws nothing unless the stream is a terminal.
func (p *Printer) Progress(done, total int64) { p.LabelledProgress("", done, total) }

// LabelledProgress is Progress for a command with several stages. A label has at most eight letters.
func (p *Printer) LabelledProgress(label string, done, total int64) {
	const size = 30
	if total = max(total, done); !p.terminal || total == 0 {
		return
	}
	filled := int(done * size / total)
	if label != "" {
		label = Cell(label, 9)
	}
	p.write(fmt.Sprintf("\r%s%s%s %3d%%  %s of %s", label,
		strings.Repeat("█", filled), strings.Repeat("░", size-filled), done*100/total, Number(done), Number(total)))
	p.drawing = true
}

// EndProgress moves below the bar, if one was drawn.
func (p *Printer) EndProgress() {
	if p.drawing {
		p.write("\n")
		p.drawing = false
	}
}
