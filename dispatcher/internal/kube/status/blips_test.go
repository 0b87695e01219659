package status

import (
	"errors"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = ginkgo.Describe("The report of a failure", func() {
	now := time.Date(2026, 7, 1, 9, 0, 0, 0, time.UTC)
	failing := func(lasted time.Duration) webhook.EndpointState {
		return webhook.EndpointState{FailureCount: 1, FailingSince: now.Add(-lasted)}
	}
	disabled := failing(0)
	disabled.DisabledAt = now
	badFilter := webhook.EndpointState{}
	badFilter.NoteExpressionFailure(now, webhook.FilterFailure(errors.New("no such key")), webhook.ExpressionDigests{})

	ginkgo.DescribeTable("is queued by what it changes", func(shown int, state webhook.EndpointState, wantQueue string, wantWait time.Duration) {
		e := &watch.Endpoint{Whole: &entregav1.WebhookEndpoint{Status: entregav1.WebhookEndpointStatus{Active: true, FailureCount: int32(shown)}}}
		r := NewReporter(endpointsByID{}, nil, nil)
		state.LastFailure.At = now
		status, differs := reported(e, &state)
		Expect(differs).To(BeTrue())
		queue, wait := r.schedule(e, status, state.FailingSince, now)
		Expect(map[idQueue]string{r.counters: "counters", r.disables: "disables", r.blips: "blips"}[queue]).To(Equal(wantQueue))
		Expect(max(wait, 0)).To(Equal(wantWait))
	},
		ginkgo.Entry("that may yet be a blip", 0, failing(300*time.Millisecond), "counters", 700*time.Millisecond),
		ginkgo.Entry("that has lasted", 0, failing(time.Second), "counters", time.Duration(0)),
		ginkgo.Entry("under a clock that is ahead", 0, failing(-time.Hour), "counters", time.Duration(0)),
		ginkgo.Entry("that has ended unseen", 0, webhook.EndpointState{}, "blips", time.Duration(0)),
		ginkgo.Entry("that has ended after status showed it", 3, webhook.EndpointState{}, "counters", time.Duration(0)),
		ginkgo.Entry("that has ended, beside a filter's error", 0, badFilter, "counters", time.Duration(0)),
		ginkgo.Entry("that disables at once", 0, disabled, "disables", time.Duration(0)),
	)
})
