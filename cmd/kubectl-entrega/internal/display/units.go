package display

import (
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Number groups the digits of a count in threes.
func Number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count returns a number with the noun that agrees with it.
func Count(n int64, one, many string) string {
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
func Age(t time.Time) string { return Span(time.Since(t)) }
