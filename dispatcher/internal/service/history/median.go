package history

import (
	"context"
	"slices"
	"time"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// countBusyMedians replaces the median of each sampled hour, since its latest deliveries may be unlike the rest. Usage
// has every attempt, but by the hours of the clock, so the median is that of the two which the hour overlaps.
func (s *Service) countBusyMedians(ctx context.Context, r *admission.Request, endpointID string, hours []historyv1.ReportHour) error {
	if !slices.ContainsFunc(hours, func(h historyv1.ReportHour) bool { return h.Sampled }) {
		return nil
	}
	stats, err := s.traffic(ctx, r, UsageQuery{EndpointID: endpointID, Period: Period{Since: hours[0].Start.Time}, Interval: Hourly})
	if err != nil {
		return err
	}
	for i := range hours {
		var overlapped webhook.Counts
		for j := range stats.Buckets {
			if stats.Buckets[j].Start.Sub(hours[i].Start.Time).Abs() < time.Hour {
				overlapped.Add(&stats.Buckets[j].Counts)
			}
		}
		// Usage is some seconds behind, so it may have nothing of a burst yet.
		if hours[i].Sampled && overlapped.Attempts >= reportSample {
			hours[i].MedianLatencyMs = overlapped.Latency.Percentile(50)
		}
	}
	return nil
}
