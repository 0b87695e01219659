package ingest

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/utils/clock"
)

// stallAfter is longer than a broker usually keeps the messages of a reader that has died.
const stallAfter = 5 * time.Minute

// stallDetector notices a backlog that does not move although the source's server answers.
type stallDetector struct {
	clock clock.PassiveClock

	// backlog is the latest count, and since is when it was last seen to move. since is zero until the next count.
	backlog int64
	since   time.Time
	stalled bool
	// lastError says why a connection ended during that time. It is empty if none did.
	lastError string
}

// reset starts the wait again, after a new event or while the source is known not to be read.
func (d *stallDetector) reset() { *d = stallDetector{clock: d.clock} }

// observe takes a count. A backlog that is empty, unknown or falling is not stalled.
func (d *stallDetector) observe(backlog int64) {
	if d.since.IsZero() || backlog <= 0 || d.backlog <= 0 || backlog < d.backlog {
		d.reset()
		d.since = d.clock.Now()
	}
	d.backlog, d.stalled = backlog, d.clock.Since(d.since) >= stallAfter
}

func (d *stallDetector) message() string {
	return strings.TrimSpace(fmt.Sprintf(
		"Messages wait, but none has been read for %.0f minutes. Another client may hold them. %s", stallAfter.Minutes(), d.lastError))
}
