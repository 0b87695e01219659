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
	events := display.Count(missed.Count, "event", "events")
	if missed.HasMore {
		events = "at least " + events
	}
	c.streams.Out.Field("Missed", events+", the oldest from "+display.Age(c.clock, missed.Oldest.Time)+" ago")
}

// recoverMissed returns the command that sends all that an endpoint has missed.
func (c *statusCommand) recoverMissed(h health) []string {
	if h.Report == nil || h.Report.Missed == nil {
		return recoveryCommand(c.conn, c.clock, h.obj)
	}
	return c.conn.Entrega("recover", h.Name, "--since", h.Report.Missed.Oldest.UTC().Format(time.RFC3339))
}

// missedCell is empty for an endpoint that has missed nothing, or that has no report.
func missedCell(report *historyv1.EndpointReportStatus) string {
	switch {
	case report == nil || report.Missed == nil:
		return ""
	case report.Missed.HasMore:
		return display.Number(report.Missed.Count) + "+"
	default:
		return display.Number(report.Missed.Count)
	}
}
