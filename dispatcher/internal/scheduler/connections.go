package scheduler

import "time"

// worthAConnection is how long a lane's queue must take to drain before the lane opens another connection for it.
const worthAConnection = 500 * time.Millisecond

// connections estimates a lane's open connections as the most requests that it has had at once. A handshake costs as much
// CPU as several deliveries. If every short queue opened connections, a busy replica would fall behind, and so make more queues.
type connections struct {
	open, inUse int
	// answerTime is how long the latest request took.
	answerTime time.Duration
	// awaited is true if a delivery was last seen waiting for a connection.
	awaited bool
}

func (c *connections) begin() {
	c.inUse++
	c.open = max(c.open, c.inUse)
}

func (c *connections) end(took time.Duration) {
	c.inUse--
	c.answerTime = took
}

// delay is 0 if a connection is free, or a new one would pay. It does if each open one has five deliveries waiting, or fewer
// that would take half a second. stalled is how long the lane has neither started nor ended a request, and the result how much
// longer it may stall before a new connection pays.
func (c *connections) delay(queued int, stalled time.Duration) time.Duration {
	enough := time.Duration(c.open) * worthAConnection / time.Duration(queued)
	c.awaited = c.inUse >= c.open && max(c.answerTime, stalled, worthAConnection/5) < enough
	if !c.awaited {
		return 0
	}
	return enough - stalled
}
