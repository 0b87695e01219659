package webhook_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
	"pgregory.net/rapid"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/signature"
)

const (
	defaultSpan                      = 8*time.Hour + 36*time.Minute
	settings    webhook.SettingsHash = 7
)

func defaults() endpoint.Policy { return endpoint.Defaults{}.Policy(&entregav1.WebhookEndpointSpec{}) }

func established() (state webhook.EndpointState) {
	state.Observe(&webhook.EndpointLifecycle{UID: "a", Activation: start}, 0)
	for range webhook.EstablishedAfter {
		state.Count(webhook.Attempt{ResponseStatus: 200}, start, &endpoint.Policy{}, 0)
	}
	return state
}

// prober always has a delivery due, and tries it as soon as the rule allows.
type prober struct {
	webhook.EndpointState

	policy endpoint.Policy
	clock  *clocktesting.FakeClock
}

func newProber() *prober {
	return &prober{EndpointState: established(), policy: defaults(), clock: clocktesting.NewFakeClock(start)}
}

func (p *prober) gap() time.Duration {
	if !p.IsSlowed(&p.policy) {
		return 0
	}
	return max(p.GapEnd(settings, p.clock.Now()).Sub(p.clock.Now()), 0)
}

func (p *prober) attempt(status int, took time.Duration) []string {
	p.clock.Step(p.gap())
	a := webhook.Attempt{StartedAt: p.clock.Now(), Duration: took, ResponseStatus: status}
	if p.IsSlowed(&p.policy) {
		a.Probe = settings
	}
	p.clock.Step(took)
	return p.Count(a, p.Activation, &p.policy, 0)
}

func (p *prober) fail(times int) {
	for range times {
		p.attempt(503, 0)
	}
}

// failUntilDisabled returns how long the failures lasted, and the longest gap.
func (p *prober) failUntilDisabled() (lasted, longest time.Duration) {
	for i := 0; p.Refusal() == "" && i < 10_000; i++ {
		longest = max(longest, p.gap())
		p.fail(1)
	}
	return p.DisabledAt.Sub(p.FailingSince), longest
}

var _ = Describe("Slowing down", func() {
	var p *prober
	BeforeEach(func() { p = newProber() })

	It("begins with the tenth failure and a gap of 250 ms, and ends with any success", func() {
		p.fail(9)
		Expect(p.SlowedSince).To(BeZero())
		p.fail(1)
		Expect(p.Slowdown).To(And(HaveField("SlowedSince", start), HaveField("NextAttemptAt", start.Add(250*time.Millisecond))))
		p.Count(webhook.Attempt{StartedAt: start, ResponseStatus: 204}, start, &p.policy, 0)
		Expect(p.Slowdown).To(Equal(webhook.Slowdown{Successes: 20}))
	})

	It("does not count what was in flight, but obeys its 410", func() {
		p.policy.OnGone = true
		p.fail(10)
		before := p.EndpointState
		Expect(p.Count(webhook.Attempt{StartedAt: start, Duration: time.Second, ResponseStatus: 500}, start, &p.policy, 0)).To(BeEmpty())
		Expect(p.EndpointState).To(Equal(before))
		p.Count(webhook.Attempt{StartedAt: start, ResponseStatus: 410}, start, &p.policy, 0)
		Expect(p.EndpointState).To(And(HaveField("DisabledReason", webhook.ReceiverGone), HaveField("SlowedSince", BeZero())))
	})

	It("leaves an endpoint with 19 successes to be disabled at once", func() {
		p.Successes = 19
		p.fail(50)
		Expect(p.DisabledAt).To(Equal(start))
	})

	It("keeps the successes through a reactivation and a restore, but not through a deletion", func() {
		p.fail(10)
		p.Observe(&webhook.EndpointLifecycle{UID: "a", Activation: start.Add(time.Hour)}, 0)
		Expect(p.Slowdown).To(Equal(webhook.Slowdown{Successes: 20}))
		p.Observe(&webhook.EndpointLifecycle{UID: "restored", Activation: start.Add(2 * time.Hour)}, 0)
		Expect(p.Slowdown).To(Equal(webhook.Slowdown{Successes: 20}))
		p.Observe(&webhook.EndpointLifecycle{UID: "restored", Deleted: true}, 0)
		p.Observe(&webhook.EndpointLifecycle{UID: "new"}, 0)
		Expect(p.Slowdown).To(BeZero())
	})

	DescribeTable("meets a threshold", func(threshold, failures int, least, most, longestGap time.Duration) {
		p.policy.AfterFailures = threshold
		lasted, longest := p.failUntilDisabled()
		Expect(p.FailureCount).To(Equal(failures))
		Expect(lasted).To(And(BeNumerically(">=", least), BeNumerically("<=", most)))
		Expect(longest).To(BeNumerically("<=", longestGap))
	},
		Entry("of 3 at once", 3, 3, time.Duration(0), time.Duration(0), time.Duration(0)),
		Entry("of 10 at once", 10, 10, time.Duration(0), time.Duration(0), time.Duration(0)),
		Entry("of 11 only after the retry intervals, and with no single long gap", 11, 50, defaultSpan, defaultSpan+time.Second, 30*time.Minute),
		Entry("of 20 with steeper gaps", 20, 20, defaultSpan, defaultSpan+time.Second, 7*time.Hour),
		Entry("of 50", 50, 50, defaultSpan, defaultSpan+time.Second, 30*time.Minute),
		Entry("of 1,000 with the gaps of 50", 1000, 1000, defaultSpan, 20*24*time.Hour, 30*time.Minute),
	)

	It("goes on at the longest gap without a threshold", func() {
		p.policy.AfterFailures = 0
		p.fail(500)
		Expect(p.Refusal()).To(BeEmpty())
		Expect(p.gap()).To(BeNumerically("~", 28*time.Minute, time.Minute))
	})

	It("goes on at the longest gap until minDuration", func() {
		p.policy.MinDuration = 72 * time.Hour
		lasted, longest := p.failUntilDisabled()
		Expect(lasted).To(And(BeNumerically(">=", 72*time.Hour), BeNumerically("<", 72*time.Hour+30*time.Minute)))
		Expect(longest).To(BeNumerically("<=", 30*time.Minute))
	})

	DescribeTable("is as short as the retry intervals", func(intervals []time.Duration, span time.Duration) {
		p.policy.Intervals = intervals
		lasted, _ := p.failUntilDisabled()
		Expect(p.FailureCount).To(Equal(50))
		Expect(lasted).To(And(BeNumerically(">=", span), BeNumerically("<", span+time.Millisecond)))
	},
		Entry("of a test", []time.Duration{10 * time.Millisecond, 10 * time.Millisecond}, 20*time.Millisecond),
		Entry("when there are none", []time.Duration{}, time.Duration(0)),
	)

	It("does not disable sooner for a threshold that is lowered in mid-outage, unless that is 10 or less", func() {
		p.fail(30)
		lowest := *p
		p.policy.AfterFailures = 20
		lasted, longest := p.failUntilDisabled()
		Expect(lasted).To(BeNumerically(">=", defaultSpan))
		Expect(longest).To(BeNumerically("<=", 30*time.Minute))
		lowest.policy.AfterFailures = 10
		Expect(lowest.attempt(503, 0)).To(ContainElement(webhook.FieldDisabled))
	})

	It("stops when it is turned off, and begins with a short gap when it is turned on", func() {
		p.fail(30)
		p.policy.SlowDown = false
		Expect(p.gap()).To(BeZero())
		p.fail(1)
		Expect(p.EndpointState).To(And(HaveField("FailureCount", 31), HaveField("SlowedSince", BeZero())))
		p.policy.SlowDown = true
		p.fail(1)
		Expect(p.gap()).To(Equal(250 * time.Millisecond))
	})

	It("allows one attempt a second, and no earlier disable, to somebody who ends every gap", func() {
		p.fail(20)
		began := p.clock.Now()
		for range 100 {
			p.EndGap(p.clock.Now())
			p.fail(1)
		}
		Expect(p.clock.Since(began)).To(Equal(100 * time.Second))
		Expect(p.Refusal()).To(BeEmpty())
		Expect(p.gap()).To(BeNumerically("<=", p.clock.Since(start)/2))
	})

	It("shortens the gap after a probe that was in flight when the gap was ended", func() {
		p.fail(40)
		p.clock.Step(p.gap())
		probe := webhook.Attempt{StartedAt: p.clock.Now(), Duration: 20 * time.Second, Error: "timeout", Probe: settings}
		p.EndGap(p.clock.Now().Add(time.Second))
		p.Count(probe, start, &p.policy, 0)
		Expect(p.NextAttemptAt).To(Equal(probe.EndedAt().Add(time.Second)))
	})

	DescribeTable("neither disables early nor waits long when the clock jumps", func(after int, jump time.Duration) {
		p.fail(after)
		p.clock.SetTime(p.clock.Now().Add(jump))
		_, longest := p.failUntilDisabled()
		Expect(longest).To(BeNumerically("<=", 30*time.Minute))
		Expect(p.FailureCount).To(BeNumerically("~", 51, 1))
		Expect(p.clock.Since(start) - jump).To(BeNumerically("~", defaultSpan, time.Hour))
	},
		Entry("ahead", 40, 400*24*time.Hour), Entry("back", 40, -400*24*time.Hour), Entry("back before it begins", 5, -400*24*time.Hour),
	)

	It("does not wait for the time that a wrong clock showed when a gap was ended", func() {
		p.fail(20)
		p.EndGap(p.clock.Now().Add(400 * 24 * time.Hour))
		Expect(p.gap()).To(BeZero())
	})

	DescribeTable("hashes what may mend an endpoint", func(edit func(*webhook.Endpoint), same bool) {
		build := func() *webhook.Endpoint {
			return &webhook.Endpoint{URL: "https://a.example", Policy: defaults(), Credentials: endpoint.Credentials{
				Headers: http.Header{"A": {"1"}, "B": {"2"}}, OAuth2: &endpoint.OAuth2{ClientSecret: "old"},
			}}
		}
		changed := build()
		edit(changed)
		matcher := Equal(webhook.SettingsOf(build()))
		if !same {
			matcher = Not(matcher)
		}
		Expect(webhook.SettingsOf(changed)).To(matcher)
	},
		Entry("the URL", func(ep *webhook.Endpoint) { ep.URL += "/v2" }, false),
		Entry("the signing secret", func(ep *webhook.Endpoint) { ep.Credentials.Secret = "new" }, false),
		Entry("a header", func(ep *webhook.Endpoint) { ep.Credentials.Headers.Set("B", "3") }, false),
		Entry("OAuth2", func(ep *webhook.Endpoint) { ep.Credentials.OAuth2.ClientSecret = "new" }, false),
		Entry("a certificate", func(ep *webhook.Endpoint) { ep.Credentials.TLS.CA = "new" }, false),
		Entry("a broker's login", func(ep *webhook.Endpoint) { ep.Credentials.Login.Secret = "new" }, false),
		Entry("the signatures", func(ep *webhook.Endpoint) {
			ep.Credentials.Signatures = &signature.Set{Specs: []signature.Spec{{Preset: "github"}}}
		}, false),
		Entry("the intervals", func(ep *webhook.Endpoint) { ep.Policy.Intervals = nil }, false),
		Entry("but not its events", func(ep *webhook.Endpoint) { ep.Events = []string{"a"} }, true),
	)

	It("disables by the threshold's own failure, and never before the retry intervals have passed", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, p := NewWithT(t), newProber()
			var span time.Duration
			p.policy.AfterFailures, p.policy.Intervals = rapid.IntRange(11, 120).Draw(t, "threshold"), nil
			for _, millis := range rapid.SliceOfN(rapid.Int64Range(10, 720*3_600_000), 0, 8).Draw(t, "intervals") {
				p.policy.Intervals = append(p.policy.Intervals, time.Duration(millis)*time.Millisecond)
				span += time.Duration(millis) * time.Millisecond
			}
			disturbed := rapid.Bool().Draw(t, "disturbed")
			for p.Refusal() == "" {
				if disturbed && p.FailureCount < 200 && rapid.Bool().Draw(t, "ends the gap") {
					p.EndGap(p.clock.Now())
				}
				p.attempt(503, time.Duration(rapid.Int64Range(0, 20e9).Draw(t, "took")))
				g.Expect(p.IsSlowed(&p.policy)).To(Equal(p.FailureCount >= 10 && p.Refusal() == ""))
				if p.FailureCount == 10 {
					g.Expect(p.gap()).To(BeNumerically("<=", 11*time.Second))
				}
			}
			g.Expect(p.DisabledAt.Sub(p.FailingSince)).To(BeNumerically(">=", span))
			g.Expect(p.FailureCount).To(BeNumerically(">=", p.policy.AfterFailures))
			if !disturbed && (p.policy.AfterFailures >= 22 || span <= 10*time.Second) {
				g.Expect(p.FailureCount).To(Equal(p.policy.AfterFailures))
			}
		})
	})

	It("never waits longer by default than 30 minutes, or than a second or half of the outage so far", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, p := NewWithT(t), newProber()
			for range 150 {
				switch rapid.IntRange(0, 40).Draw(t, "step") {
				case 20:
					p.attempt(200, 0)
				case 21, 22, 23:
					p.EndGap(p.clock.Now())
				case 24, 25:
					p.clock.Step(time.Duration(rapid.Int64Range(0, int64(time.Hour)).Draw(t, "nothing due for")))
				default:
					p.attempt(503, time.Duration(rapid.Int64Range(0, 20e9).Draw(t, "took")))
				}
				g.Expect(p.gap()).To(BeNumerically("<=", min(30*time.Minute, max(time.Second, p.clock.Since(p.FailingSince)/2))))
			}
		})
	})
})
