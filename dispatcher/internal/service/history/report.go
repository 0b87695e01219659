package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	reportHours = 24
	// reportSample keeps a report as quick for a busy endpoint as for a quiet one.
	reportSample = 200
)

// Report sums up an endpoint's last day, in one query for each hour. The last hour ends now.
func (r *Request) Report(ctx context.Context, ref EndpointRef) (historyv1.EndpointReportStatus, error) {
	var report historyv1.EndpointReportStatus
	e, err := r.find(ctx, auth.Read, ref)
	if err != nil {
		return report, err
	}
	if err := r.hold(ctx, &r.work, forReplies, reportSample*maxAttemptBytes); err != nil {
		return report, err
	}
	s := r.s
	backlog, err := s.store.EndpointBacklog(ctx, e.ID)
	if err != nil {
		return report, err
	}
	if report.Backlog = backlog.Count; backlog.Count > 0 {
		report.OldestPendingAt = new(metav1.NewTime(backlog.Oldest))
	}
	now := s.clock.Now()
	for ago := reportHours; ago > 0; ago-- {
		period := store.Period{Since: now.Add(-time.Duration(ago) * time.Hour)}
		if ago > 1 {
			period.Until = period.Since.Add(time.Hour)
		}
		page, err := s.store.Deliveries(ctx, store.DeliveryQuery{
			Scope: webhook.Scope{Namespace: e.Namespace}, EndpointID: e.ID, Period: period, Limit: reportSample,
		})
		if err != nil {
			return report, err
		}
		addHour(&report, period.Since, page)
	}
	for i := range report.Failures {
		report.Failures[i].Example = s.shownResponse(e.ID, report.Failures[i].Example)
	}
	slices.SortStableFunc(report.Failures, func(a, b historyv1.FailureGroup) int { return cmp.Compare(b.Count, a.Count) })
	return report, nil
}

func addHour(report *historyv1.EndpointReportStatus, start time.Time, page store.Page[webhook.Delivery]) {
	hour := historyv1.ReportHour{Start: metav1.NewTime(start), Sampled: page.HasMore}
	var latencies []time.Duration
	for i := range slices.Backward(page.Items) {
		d := &page.Items[i]
		if d.Last.Number > 0 {
			latencies = append(latencies, d.Last.Duration)
		}
		switch {
		case d.Status == webhook.Succeeded:
			hour.Succeeded++
		case d.Status == webhook.Failed || d.Last.Number > 0:
			hour.Failed++
			addFailure(report, d)
		}
	}
	if slices.Sort(latencies); len(latencies) > 0 {
		hour.MedianLatencyMs = latencies[len(latencies)/2].Milliseconds()
	}
	report.Hours = append(report.Hours, hour)
}

// addFailure prefers what the receiver did to the disable that followed, which is only its effect.
func addFailure(report *historyv1.EndpointReportStatus, d *webhook.Delivery) {
	message, at := d.Error, d.CreatedAt
	if d.Last.Number > 0 {
		message, at = d.Last.Error, d.Last.EndedAt()
	}
	cause := webhook.Cause(message, d.Last.ResponseStatus)
	i := slices.IndexFunc(report.Failures, func(g historyv1.FailureGroup) bool { return g.Cause == cause })
	if i < 0 {
		i, report.Failures = len(report.Failures), append(report.Failures, historyv1.FailureGroup{Cause: cause})
	}
	group := &report.Failures[i]
	if group.Count++; !at.Before(group.LastAt.Time) {
		group.LastAt, group.LastDelivery, group.Example = metav1.NewTime(at), d.ID, cmp.Or(message, d.Last.ResponseBody)
	}
}
