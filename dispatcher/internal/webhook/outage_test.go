package webhook_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// outage simulates an established endpoint whose receiver is down from start, with the real rules for retries and the
// counter. Events are numbers, published at a steady rate, so that millions of them cost nothing until they are tried.
type outage struct {
	policy endpoint.Policy
	// every is the time between two events, and length how long the receiver is down.
	every, length time.Duration

	state webhook.EndpointState
	now   time.Time
	// Events from firstUntried up are untried, except for those in triedEarly.
	firstUntried int
	triedEarly   map[int]bool
	retries      []retry
	inFlight     []flight

	requests, exhausted int
	longestGap          time.Duration
}

type retry struct {
	event, attempt int
	due            time.Time
}

type flight struct {
	event   int
	attempt webhook.Attempt
}

// answerTime is long enough for 500 events a second to use all 32 requests.
const answerTime = 100 * time.Millisecond

// run goes on until a request succeeds or the endpoint is disabled.
func (o *outage) run() *outage {
	o.state, o.now, o.triedEarly = established(), start, map[int]bool{}
	for {
		for o.mayStart() && o.startRequest() {
			o.requests++
		}
		o.now = o.nextChange()
		for len(o.inFlight) > 0 && !o.inFlight[0].attempt.EndedAt().After(o.now) {
			o.finishRequest()
			if o.state.FailureCount == 0 || o.state.Refusal() != "" {
				return o
			}
		}
	}
}

func (o *outage) mayStart() bool {
	if o.state.IsSlowed(&o.policy) {
		return len(o.inFlight) == 0 && !o.state.GapEnd(settings, o.now).After(o.now)
	}
	return len(o.inFlight) < o.policy.MaxConcurrency
}

func (o *outage) published() int { return int(o.now.Sub(start)/o.every) + 1 }

// due has the retries that are due, and the oldest and the newest untried event.
func (o *outage) due() []retry {
	due := slices.DeleteFunc(slices.Clone(o.retries), func(r retry) bool { return r.due.After(o.now) })
	for o.triedEarly[o.firstUntried] {
		o.firstUntried++
	}
	newest := o.published() - 1
	for o.triedEarly[newest] {
		newest--
	}
	if newest >= o.firstUntried {
		due = append(due, retry{event: o.firstUntried, attempt: 1}, retry{event: newest, attempt: 1})
	}
	slices.SortFunc(due, func(a, b retry) int { return a.event - b.event })
	return due
}

func (o *outage) startRequest() bool {
	due := o.due()
	if len(due) == 0 {
		return false
	}
	a := webhook.Attempt{StartedAt: o.now, Duration: answerTime, ResponseStatus: 503}
	if o.now.Sub(start) >= o.length {
		a.ResponseStatus = 200
	}
	chosen := due[0]
	if o.state.IsSlowed(&o.policy) {
		a.Probe = settings
		if o.state.ProbesNewest() {
			chosen = due[len(due)-1]
		}
	}
	a.Number, o.triedEarly[chosen.event] = chosen.attempt, true
	o.retries = slices.DeleteFunc(o.retries, func(r retry) bool { return r.event == chosen.event })
	o.inFlight = append(o.inFlight, flight{chosen.event, a})
	return true
}

func (o *outage) finishRequest() {
	f := o.inFlight[0]
	o.inFlight = o.inFlight[1:]
	o.state.Count(f.attempt, start, &o.policy, 0)
	if due := f.attempt.NextRetry(&o.policy, 0); !due.IsZero() {
		o.retries = append(o.retries, retry{f.event, f.attempt.Number + 1, due})
	} else if !f.attempt.Succeeded() {
		o.exhausted++
	}
	if o.state.IsSlowed(&o.policy) {
		o.longestGap = max(o.longestGap, o.state.NextAttemptAt.Sub(o.now))
	}
}

func (o *outage) nextChange() time.Time {
	var times []time.Time
	if len(o.inFlight) > 0 {
		times = append(times, o.inFlight[0].attempt.EndedAt())
	}
	if o.mayStart() {
		times = append(times, start.Add(time.Duration(o.published())*o.every))
		for _, r := range o.retries {
			times = append(times, r.due)
		}
	} else if o.state.NextAttemptAt.After(o.now) {
		times = append(times, o.state.NextAttemptAt)
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// foundAfter is how long after the receiver's return the request that succeeded was started.
func (o *outage) foundAfter() time.Duration { return o.now.Sub(start) - answerTime - o.length }

var _ = Describe("A simulated outage on default settings", func() {
	const forever = 1000 * time.Hour
	for _, every := range []time.Duration{100 * time.Second, time.Second, 2 * time.Millisecond} {
		Context(fmt.Sprintf("at %g events a second", 1/every.Seconds()), func() {
			lasting := func(length time.Duration) *outage {
				return (&outage{policy: defaults(), every: every, length: length}).run()
			}

			DescribeTable("disables nothing and fails no delivery", func(length time.Duration) {
				o := lasting(length)
				Expect(o.state.Refusal()).To(BeEmpty())
				Expect(o.exhausted).To(BeZero())
				// No delivery may be due for as long as the time between two events.
				Expect(o.foundAfter()).To(BeNumerically("<=", max(time.Second, length/2, every)))
				GinkgoWriter.Printf("%d requests; found after %v\n", o.requests, o.foundAfter())
			}, EntryDescription("in %v"),
				Entry(nil, time.Second), Entry(nil, 10*time.Second), Entry(nil, time.Minute), Entry(nil, time.Hour), Entry(nil, 8*time.Hour),
				Entry(nil, 8*time.Hour+7*time.Minute))

			It("disables a dead receiver by its 50th failure, after the retry intervals and at most 82 requests", func() {
				o := lasting(forever)
				Expect(o.state).To(And(HaveField("DisabledReason", webhook.TooManyFailures), HaveField("FailureCount", 50)))
				Expect(o.requests).To(BeNumerically("<=", 82))
				Expect(o.longestGap).To(BeNumerically("<=", 30*time.Minute))
				lasted := o.state.DisabledAt.Sub(o.state.FailingSince)
				Expect(lasted).To(And(BeNumerically(">=", defaultSpan), BeNumerically("<", 9*time.Hour)))
				GinkgoWriter.Printf("%d requests; disabled after %v; longest gap %v\n", o.requests, lasted, o.longestGap)
			})
		})
	}

	DescribeTable("moves a backlog within 3 s of the end of a 10 s outage", func(every time.Duration) {
		Expect((&outage{policy: defaults(), every: every, length: 10 * time.Second}).run().foundAfter()).To(BeNumerically("<=", 3*time.Second))
	}, EntryDescription("with an event every %v"), Entry(nil, time.Second), Entry(nil, 50*time.Millisecond), Entry(nil, 2*time.Millisecond))

	It("is disabled by a blip without slowing down", func() {
		o := &outage{policy: defaults(), every: 2 * time.Millisecond, length: time.Second}
		o.policy.SlowDown = false
		Expect(o.run().state.DisabledReason).To(Equal(webhook.TooManyFailures))
	})
})
