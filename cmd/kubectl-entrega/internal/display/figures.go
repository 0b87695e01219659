package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/clock"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
)

// Number groups the digits of a count in threes.
func Number[N int | int32 | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count returns a number with the noun that agrees with it.
func Count[N int | int32 | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return Number(n) + " " + many
}

// Bytes writes a size in at most seven columns, in powers of 1,000.
func Bytes(n int64) string {
	if n < 1000 {
		return fmt.Sprintf("%dB", n)
	}
	size, units := float64(n)/1000, "kMGTPE"
	for ; size >= 999.95; units = units[1:] {
		size /= 1000
	}
	return fmt.Sprintf("%.1f%cB", size, units[0])
}

// Percent rounds down, so that 100% means all.
func Percent(part, whole int64) string {
	return strconv.FormatFloat(float64(part*1000/whole)/10, 'f', -1, 64) + "%"
}

// Latency writes milliseconds in at most six columns.
func Latency(ms int64) string {
	switch {
	case ms == 0:
		return "<1ms"
	case ms < 1000:
		return fmt.Sprintf("%dms", ms)
	default:
		return fmt.Sprintf("%.1fs", float64(ms)/1000)
	}
}

// Span writes a duration as kubectl writes ages. Clocks differ, so a negative one counts as none.
func Span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// Age is the Span since t.
func Age(clk clock.PassiveClock, t time.Time) string { return Span(clk.Since(t)) }

// Attempt gives an attempt's response and duration.
func Attempt(attempt historyv1.Attempt) string {
	switch took := Latency(attempt.DurationMs); {
	case attempt.ResponseStatus != 0:
		return fmt.Sprintf("HTTP %d in %s", attempt.ResponseStatus, took)
	case attempt.Error != "":
		return "failed after " + took
	default:
		return "acknowledged in " + took
	}
}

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

// Progress draws a bar over the last one, if the stream is a terminal. The label has up to eight letters, and may be empty.
func (p *Printer) Progress(label string, done, total int64) {
	const size = 30
	total = max(total, done)
	if !p.terminal || total == 0 {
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
