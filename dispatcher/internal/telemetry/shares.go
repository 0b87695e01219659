package telemetry

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

// Waited is the fair.Observer of every shared resource.
func (t *Telemetry) Waited(resource string, _ fair.Owner, waited time.Duration, granted bool) {
	t.shareWaitSeconds.WithLabelValues(resource).Observe(waited.Seconds())
	if !granted {
		t.throttled.WithLabelValues(resource).Inc()
	}
}
