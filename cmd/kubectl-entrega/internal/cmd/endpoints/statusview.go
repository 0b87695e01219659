package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// shownCauses keeps one endpoint's status on one screen. -o has them all.
const shownCauses = 4

func (s *session) printOverview(all []health) {
	if len(all) == 0 {
		s.log.Textf("No endpoints found in %s.", s.where())
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "STATE", "BACKLOG", "SUCCESS", "LAST 24 HOURS"}}
	for _, h := range all {
		backlog, success, chart := "?", "?", ""
		if report := h.Report; report != nil {
			backlog, success, chart = display.Number(report.Backlog), "-", successChart(report.Hours, 2)
			if report.OldestPendingAt != nil {
				backlog += " (" + display.Age(report.OldestPendingAt.Time) + ")"
			}
			if day := tallyOf(report.Hours); day.total > 0 {
				success = display.Percent(day.succeeded, day.total)
			}
		}
		rows = append(rows, []string{h.Namespace, h.Name, string(h.State), backlog, success, chart})
	}
	addColumn(rows, "TENANT", func(i int) string { return all[i].Tenant })
	addColumn(rows, "DISPLAY NAME", func(i int) string { return all[i].DisplayName })
	layout := display.Layout{Clip: []string{"TENANT", "DISPLAY NAME"}}
	if slices.ContainsFunc(layout.Clip, func(title string) bool { return slices.Contains(rows[0], title) }) {
		layout.Drop = []string{"LAST 24 HOURS"}
	}
	s.printTable(layout, rows)
	for _, h := range all {
		if count := len(h.Status.Warnings); count > 0 {
			s.log.Textf("%s/%s has %s, which its status shows.", h.Namespace, h.Name, display.Count(int64(count), "warning", "warnings"))
		}
	}

	if worst := all[0]; !slices.Contains([]state{stateHealthy, statePaused, stateUnconfirmed}, worst.State) {
		command := s.entrega("status", worst.Name)
		if s.allNamespaces {
			command = append(command, "-n", worst.Namespace)
		}
		s.log.Line("")
		s.log.Advice(display.Advise("For the cause and the next step, run:", command))
	}
}

func (s *session) printHealth(h health) {
	s.out.Field("Endpoint", h.Namespace+"/"+h.Name)
	for _, field := range [][2]string{{"Name", h.DisplayName}, {"ID", h.Status.ID}, {"External", h.ExternalID}, {"Host", h.Status.Host}, {"Tenant", h.Tenant}, {"Key", h.Status.PublicKey}} {
		if field[1] != "" {
			s.out.Field(field[0], field[1])
		}
	}
	s.out.Field("State", describeState(h))
	s.printFaults(h)
	if h.Report != nil {
		s.printDay(h.Report)
		s.printFailures(h.Report.Failures)
	} else if last := h.Status.LastFailure; last != nil {
		s.out.Field("Failed", display.Age(last.At.Time)+" ago: "+cmp.Or(last.Error, fmt.Sprint("HTTP ", last.ResponseStatus)))
	}
	if advice := s.nextStep(h); advice.Text != "" {
		s.out.Line("")
		s.out.Advice(advice)
	}
}

func (s *session) printFaults(h health) {
	if since := h.Status.FailingSince; since != nil {
		s.out.Field("Failing", "since "+display.Age(since.Time)+" ago")
	}
	for _, warning := range h.Status.Warnings {
		s.out.Field("Warning", warning)
	}
}

func describeState(h health) string {
	text := string(h.State)
	run := display.Count(int64(h.Status.FailureCount), "failed attempt", "failed attempts in a row")
	if h.Status.DisabledAt != nil {
		text += " " + display.Age(h.Status.DisabledAt.Time) + " ago"
	}
	switch {
	case h.Status.DisabledReason == entregav1.DisabledManual:
		return text + ", by hand"
	case h.Status.DisabledReason == entregav1.DisabledGone:
		return text + ", because the receiver answered 410 Gone"
	case h.Status.FailureCount > 0:
		return text + ", after " + run
	default:
		return text
	}
}

func (s *session) printDay(report *historyv1.EndpointReportStatus) {
	backlog := "none"
	if report.OldestPendingAt != nil {
		backlog = display.Count(report.Backlog, "delivery", "deliveries") + ", the oldest from " + display.Age(report.OldestPendingAt.Time) + " ago"
	}
	s.out.Field("Backlog", backlog)
	day := tallyOf(report.Hours)
	if day.total == 0 {
		return
	}

	of := display.Count(day.total, "delivery", "deliveries")
	if day.sampled {
		of = "a sample of " + display.Number(day.total)
	}
	latencies := make([]float64, len(report.Hours))
	var latest, peak int64
	for i, hour := range report.Hours {
		if latencies[i] = display.NoValue; hour.Succeeded+hour.Failed > 0 {
			latest, peak = hour.MedianLatencyMs, max(peak, hour.MedianLatencyMs)
			latencies[i] = float64(latest)
		}
	}
	s.out.Line("")
	s.out.Hanging("Success   "+successChart(report.Hours, 1)+"  ", display.Percent(day.succeeded, day.total)+" of "+of)
	s.out.Hanging("Latency   "+display.Chart(latencies, float64(peak))+"  ",
		"median "+display.Latency(latest)+", worst hour "+display.Latency(peak))
	s.out.Line("          24h ago" + strings.Repeat(" ", 14) + "now")
}

func successChart(hours []historyv1.ReportHour, hoursPerBar int) string {
	var rates []float64
	for span := range slices.Chunk(hours, hoursPerBar) {
		rate := float64(display.NoValue)
		if t := tallyOf(span); t.total > 0 {
			rate = float64(t.succeeded) / float64(t.total)
		}
		rates = append(rates, rate)
	}
	return display.Chart(rates, 1)
}

func (s *session) printFailures(groups []historyv1.FailureGroup) {
	if len(groups) == 0 {
		return
	}
	widths := []int{12, 8, 10, 30}
	s.out.Line("")
	s.out.Row(widths, "CAUSE", "FAILURES", "LAST", "DELIVERY")
	for _, group := range groups[:min(len(groups), shownCauses)] {
		s.out.Row(widths, group.Cause, display.Number(int64(group.Count)), display.Age(group.LastAt.Time)+" ago", group.LastDelivery)
		s.printExcerpt("  ", group.Example)
	}
	if rest := len(groups) - shownCauses; rest > 0 {
		s.out.Textf("-o yaml shows %s.", display.Count(int64(rest), "more cause", "more causes"))
	}
}
