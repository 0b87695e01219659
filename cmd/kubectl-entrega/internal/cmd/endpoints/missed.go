package endpoints

import (
	"time"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// printMissed prints nothing for an endpoint that has missed nothing.
func (c *statusCommand) printMissed(missed *historyv1.MissedEvents) {
	if missed == nil {
		return
	}
	if missed.Count == 0 {
		c.streams.Out.Field("Missed", "could not be counted; try again later")
		return
	}
	events := display.Count(missed.Count, "event", "events")
	if missed.HasMore {
		events = "at least " + events
	}
	c.streams.Out.Field("Missed", events+", the oldest from "+display.Age(c.clock, missed.Oldest.Time)+" ago")
}

// hasMissed is false too if the count has stopped before it found an event.
func hasMissed(report *historyv1.EndpointReportStatus) bool {
	return report != nil && report.Missed != nil && report.Missed.Count > 0
}

// recoverMissed returns the command that sends all that an endpoint has missed.
func (c *statusCommand) recoverMissed(h health) []string {
	if !hasMissed(h.Report) {
		return recoveryCommand(c.conn, c.clock, h.obj)
	}
	return c.conn.Entrega("recover", h.Name, "--since", h.Report.Missed.Oldest.UTC().Format(time.RFC3339))
}

// missedCell is empty for an endpoint that has missed nothing, or that has no report.
func missedCell(report *historyv1.EndpointReportStatus) string {
	switch {
	case report == nil || report.Missed == nil:
		return ""
	case report.Missed.Count == 0:
		return "?"
	case report.Missed.HasMore:
		return display.Number(report.Missed.Count) + "+"
	default:
		return display.Number(report.Missed.Count)
	}
}
