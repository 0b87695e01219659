package history

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
)

// failedEvents recovers as the server does, in batches of three.
type failedEvents struct {
	start time.Time
	// seconds says when each event was published, after start.
	seconds   []int
	failAgain bool
	// sent has the index of the event of each new delivery.
	sent []int
}

func (f *failedEvents) recover(_ context.Context, spec historyv1.EndpointRecoverySpec) (status historyv1.EndpointRecoveryStatus, _ error) {
	for i, second := range f.seconds {
		at := f.start.Add(time.Duration(second) * time.Second)
		if at.Before(spec.Since.Time) || spec.Until != nil && !at.Before(spec.Until.Time) || !f.failAgain && slices.Contains(f.sent, i) {
			continue
		}
		status.HasMore = status.Created == 3
		if status.HasMore {
			break
		}
		if status.Created++; !spec.DryRun {
			f.sent = append(f.sent, i)
		}
	}
	return status, nil
}

var _ = Describe("A recovery of more than one batch", func() {
	start := time.Date(2026, time.July, 27, 0, 0, 0, 0, time.UTC)
	ignore := func(int64, string) {}
	plan := func(ctx context.Context, events *failedEvents) recoveryPlan {
		events.start = start
		plan, err := planRecovery(ctx, events.recover, historyv1.EndpointRecoverySpec{Since: metav1.NewTime(start)}, start.Add(time.Hour))
		Expect(err).NotTo(HaveOccurred())
		Expect(events.sent).To(BeEmpty())
		return plan
	}

	It("counts exactly, and sends each event once, oldest first, even if all fail again", func(ctx context.Context) {
		// The last event is ahead of the plugin's clock.
		events := &failedEvents{seconds: []int{0, 1, 1, 2, 1800, 1800, 3599, 3700}, failAgain: true}
		p := plan(ctx, events)
		Expect(p.total).To(BeEquivalentTo(8))
		Expect(p.inexact).To(BeFalse())
		var progress []int64
		Expect(p.run(ctx, events.recover, func(done int64, _ string) { progress = append(progress, done) })).To(BeEquivalentTo(8))
		Expect(events.sent).To(Equal([]int{0, 1, 2, 3, 4, 5, 6, 7}))
		Expect(progress).To(Equal([]int64{0, 1, 4, 6, 8}))
	})

	It("divides a recovery without a period where the outage began", func(ctx context.Context) {
		events := &failedEvents{start: start, seconds: []int{-90, -60, 0, 1, 2, 1800}, failAgain: true}
		sinceOutage := func(ctx context.Context, spec historyv1.EndpointRecoverySpec) (historyv1.EndpointRecoveryStatus, error) {
			status, err := events.recover(ctx, spec)
			status.Since = metav1.NewTime(start)
			return status, err
		}
		p, err := planRecovery(ctx, sinceOutage, historyv1.EndpointRecoverySpec{}, start.Add(time.Hour))
		Expect(p.total, err).To(BeEquivalentTo(6))
		Expect(p.run(ctx, sinceOutage, ignore)).To(BeEquivalentTo(6))
		Expect(events.sent).To(Equal([]int{0, 1, 2, 3, 4, 5}))
	})

	It("repeats the call for a second that has more than a batch", func(ctx context.Context) {
		events := &failedEvents{seconds: slices.Repeat([]int{9}, 7)}
		p := plan(ctx, events)
		Expect(p.inexact).To(BeTrue())
		Expect(p.run(ctx, events.recover, ignore)).To(BeEquivalentTo(7))
	})

	It("goes on while the server searches and has found nothing yet", func(ctx context.Context) {
		events, calls := &failedEvents{start: start, seconds: []int{9}}, 0
		slow := func(ctx context.Context, spec historyv1.EndpointRecoverySpec) (historyv1.EndpointRecoveryStatus, error) {
			if calls++; calls%(2*maxCallsPerPeriod) != 0 {
				return historyv1.EndpointRecoveryStatus{HasMore: true}, nil
			}
			return events.recover(ctx, spec)
		}
		p, err := planRecovery(ctx, slow, historyv1.EndpointRecoverySpec{Since: metav1.NewTime(start)}, start.Add(time.Hour))
		Expect(p.total, err).To(BeEquivalentTo(1))
		Expect(p.run(ctx, slow, ignore)).To(BeEquivalentTo(1))
	})

	It("gives up on a second with more than a batch if its events keep failing", func(ctx context.Context) {
		events := &failedEvents{seconds: slices.Repeat([]int{9}, 7), failAgain: true}
		_, err := plan(ctx, events).run(ctx, events.recover, ignore)
		Expect(err).To(MatchError(ContainSubstring("mend the receiver")))
	})
})
