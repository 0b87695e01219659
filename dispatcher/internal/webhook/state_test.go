package webhook_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = Describe("An endpoint's state", func() {
	var state webhook.EndpointState
	view := webhook.EndpointLifecycle{UID: "a", Activation: start}
	fail := func(p endpoint.Policy, status int, after time.Duration) []string {
		return state.Count(webhook.Attempt{StartedAt: start.Add(after), ResponseStatus: status}, start, &p, 7)
	}
	BeforeEach(func() {
		state = webhook.EndpointState{}
		Expect(state.Observe(&view, 0)).To(BeEmpty())
	})

	It("waits for minDuration as well as the count", func() {
		p := endpoint.Policy{AfterFailures: 2, MinDuration: time.Hour}
		for _, after := range []time.Duration{0, time.Minute, 59 * time.Minute} {
			Expect(fail(p, 500, after)).To(BeEmpty())
		}
		Expect(fail(p, 500, time.Hour)).To(ConsistOf(webhook.FieldDisabled))
		Expect(state.DisabledReason).To(Equal(webhook.TooManyFailures))
		Expect(state.Cutoff).To(BeEquivalentTo(7))
	})

	It("is disabled by a 410 only with onGone", func() {
		Expect(fail(endpoint.Policy{}, 410, 0)).To(BeEmpty())
		Expect(fail(endpoint.Policy{OnGone: true}, 410, 0)).To(ConsistOf(webhook.FieldDisabled))
		Expect(state.DisabledReason).To(Equal(webhook.ReceiverGone))
	})

	It("starts afresh for an object made again under the name, and ignores the old one's late deletion", func() {
		deleted := view
		deleted.Deleted = true
		state.Observe(&deleted, 7)
		Expect(state.Refusal()).To(Equal(webhook.MessageDeleted))
		state.Observe(&webhook.EndpointLifecycle{UID: "b"}, 8)
		state.Observe(&deleted, 9)
		Expect(state.Refusal()).To(BeEmpty())
		Expect(state.Cutoff).To(BeEquivalentTo(7))
	})

	It("counts, disables and reactivates as a small model does, however stale the views", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			threshold := rapid.IntRange(0, 6).Draw(t, "threshold")
			policy := endpoint.Policy{AfterFailures: threshold, WarnAfter: (threshold*6 + 9) / 10}
			var state webhook.EndpointState
			views := []webhook.EndpointLifecycle{view}
			state.Observe(&view, 0)

			current, count, active := view, 0, true
			var head, cutoff int64
			var inFlight []time.Time
			disable := func() []string {
				active, cutoff = false, head
				return []string{webhook.FieldDisabled}
			}
			t.Repeat(map[string]func(*rapid.T){
				"begin": func(*rapid.T) {
					if head++; active {
						inFlight = append(inFlight, current.Activation, current.Activation)
					}
				},
				"end": func(t *rapid.T) {
					if len(inFlight) == 0 {
						return
					}
					begun, status := inFlight[0], rapid.SampledFrom([]int{200, 500, 500, 500, 0}).Draw(t, "status")
					inFlight = inFlight[1:]
					var want []string
					if counts := active && begun.Equal(current.Activation); counts && status == 200 {
						if threshold > 0 && count*10 >= threshold*6 {
							want = append(want, webhook.FieldHealthy)
						}
						count = 0
					} else if counts {
						if count++; threshold > 0 && count*10 >= threshold*6 && (count-1)*10 < threshold*6 {
							want = append(want, webhook.FieldDegraded)
						}
						if count == threshold {
							want = append(want, disable()...)
						}
					}
					g.Expect(state.Count(webhook.Attempt{StartedAt: start, ResponseStatus: status}, begun, &policy, head)).To(Equal(want))
				},
				"disable by hand": func(*rapid.T) {
					current.DisabledAt, current.DisabledReason = start, webhook.Manual
					views = append(views, current)
					var want []string
					if active {
						want = disable()
					}
					g.Expect(state.Observe(&current, head)).To(Equal(want))
				},
				"reactivate": func(*rapid.T) {
					if active {
						return
					}
					current = webhook.EndpointLifecycle{UID: view.UID, Activation: current.Activation.Add(time.Microsecond)}
					views, count, active = append(views, current), 0, true
					g.Expect(state.Observe(&current, head)).To(ConsistOf(webhook.FieldReactivated))
				},
				"see a stale view": func(t *rapid.T) {
					stale := rapid.SampledFrom(views).Draw(t, "view")
					g.Expect(state.Observe(&stale, head)).To(BeEmpty())
				},
				"": func(*rapid.T) {
					g.Expect(state.FailureCount).To(Equal(count))
					sends := state.Refusal() == ""
					g.Expect(sends).To(Equal(active))
					g.Expect(state.Cutoff).To(Equal(cutoff))
				},
			})
		})
	})
})
