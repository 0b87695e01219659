package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// awaitOutcomes returns each delivery once nothing more will come of it before the timeout.
func (s *session) awaitOutcomes(ctx context.Context, ids []string, timeout time.Duration) ([]*historyv1.Delivery, error) {
	deadline := time.Now().Add(timeout)
	deliveries := make([]*historyv1.Delivery, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, id := range ids {
		group.Go(func() error {
			_, err := poll(ctx, deadline, func() (_ bool, err error) {
				if deliveries[i], err = s.client.Delivery(ctx, id); err != nil {
					return false, err
				}
				status := &deliveries[i].Status
				return status.Phase != historyv1.DeliveryPending || status.NextRetryAt != nil && status.NextRetryAt.After(deadline), nil
			})
			return err
		})
	}
	return deliveries, group.Wait()
}

// judge returns an error unless every delivery has succeeded.
func (s *session) judge(deliveries []*historyv1.Delivery) error {
	var unsuccessful int
	var example string
	for _, delivery := range deliveries {
		if delivery.Status.Phase != historyv1.DeliverySucceeded {
			unsuccessful, example = unsuccessful+1, delivery.Spec.Endpoint
		}
	}
	if unsuccessful == 0 {
		return nil
	}
	text := "the delivery has not succeeded"
	if len(deliveries) > 1 {
		text = fmt.Sprintf("%d of %d deliveries did not succeed", unsuccessful, len(deliveries))
	}
	return display.Advise("For the cause and the next step, run:", s.entrega("status", example)).For(errors.New(text))
}

func (s *session) printOutcomes(deliveries []*historyv1.Delivery) {
	for _, delivery := range deliveries {
		status := &delivery.Status
		mark, summary, detail := "✗ ", "failed without a request", status.Error
		if n := len(status.Attempts); n > 0 {
			last := status.Attempts[n-1]
			summary, detail = summarize(last), cmp.Or(status.Error, last.ResponseBody)
			if last.Number > 1 {
				summary += fmt.Sprintf(" on attempt %d", last.Number)
			}
		}
		switch {
		case status.Phase == historyv1.DeliverySucceeded:
			mark, detail = "✓ ", ""
		case status.Phase == historyv1.DeliveryPending && status.Attempt == 0:
			mark, summary = "… ", "still waiting"
		case status.NextRetryAt != nil:
			summary += ", retry in " + display.Span(time.Until(status.NextRetryAt.Time))
		}
		s.out.Hanging(mark+delivery.Name+"  ", delivery.Spec.Endpoint+": "+summary)
		s.printExcerpt("  ", detail)
	}
}

// printExcerpt prints the beginning of an error or a response body, if there is one.
func (s *session) printExcerpt(lead, text string) {
	const lines = 2
	if text = display.Clip(text, lines*(s.out.Width-display.Columns(lead))); text != "" {
		s.out.Hanging(lead, text)
	}
}

// summarize gives an attempt's response and duration.
func summarize(attempt historyv1.Attempt) string {
	took := display.Latency(attempt.DurationMs)
	if attempt.ResponseStatus == 0 && attempt.Error == "" {
		return "acknowledged in " + took
	} else if attempt.ResponseStatus == 0 {
		return "failed after " + took
	}
	return fmt.Sprintf("HTTP %d in %s", attempt.ResponseStatus, took)
}
