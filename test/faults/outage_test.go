package faults_test

import (
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Two established receivers go down. One comes back, and the other stays down until it is disabled.
var _ = define("a receiver's outage, with kills and a handover in the middle of it", func(t *trial) {
	returning := t.addUnreliable("returning", time.Minute, 5*time.Minute, 30*time.Minute, 2*time.Hour, 6*time.Hour)
	dead := t.addUnreliable("dead", 2*time.Second)
	holder, peer := t.Dispatchers[0], t.Dispatchers[len(t.Dispatchers)-1]
	if peer != holder {
		Expect(peer.Stop()).To(Succeed())
	}
	t.load.publish(30)
	t.awaitNothingPending()

	// The 20th refusal comes after all that were in flight at the 10th.
	dead.holdAt.Store(20)
	returning.down.Store(true)
	dead.down.Store(true)
	t.load.start(gentle)
	Eventually(t.current).WithArguments(returning.receiver).Should(HaveField("Status.SlowedSince", Not(BeNil())))
	hold(theLoad, returning.receiver)
	slowed := map[*unreliable]slowState{returning: t.slowStateOf(returning), dead: t.slowStateOf(dead)}
	for u, state := range slowed {
		Expect(state.uncounted).To(And(BeNumerically(">=", 0), BeNumerically("<", u.slots())), "only attempts in flight go uncounted")
		u.forgetPeak()
	}
	// resume answers the held requests, and returns when each receiver holds a later one and nothing has been forgotten.
	resume := func() {
		GinkgoHelper()
		returning.resumeFor(2)
		dead.resumeFor(6)
	}
	expectStillSlowed := func() {
		GinkgoHelper()
		for u, before := range slowed {
			Expect(t.slowStateOf(u)).To(Equal(before), "the slowing down of %s should survive, with an exact counter", u.endpoint.Name)
		}
	}

	By("killing the replica that has both attempts in flight")
	if peer != holder {
		startAgain(peer)
	}
	t.kill(holder)
	resume()
	if peer == holder {
		startAgain(holder)
	}
	expectStillSlowed()

	By("handing both endpoints over")
	if peer != holder {
		startAgain(holder)
	}
	Expect(peer.Signal(syscall.SIGTERM)).To(Succeed())
	// The answers come while it is shutting down. On a busy machine it may begin a further request first, and cut that off.
	time.Sleep(300 * time.Millisecond)
	t.interruptions++
	resume()
	Eventually(peer.Done()).Should(BeClosed())
	Expect(peer.Wait()).To(Succeed())
	if peer == holder {
		startAgain(peer)
	}
	expectStillSlowed()
	Expect(returning.mostAtOnce()).To(Equal(1))

	By("killing a replica as the receiver comes back")
	returning.down.Store(false)
	t.kill(holder)
	release(returning.receiver, dead.receiver)
	startAgain(holder)
	if peer != holder {
		startAgain(peer)
	}
	Eventually(t.current).WithArguments(returning.receiver).Should(And(
		HaveField("Status.SlowedSince", BeNil()), HaveField("Status.FailureCount", BeZero()), HaveField("Status.Active", true),
	))
	Eventually(t.current).WithArguments(dead.receiver).Should(And(
		HaveField("Status.Active", false), HaveField("Status.FailureCount", int32(threshold)), HaveField("Status.SlowedSince", BeNil()),
	))
	t.load.halt()
	Expect(t.failedAttempts(dead.receiver)).To(Equal(threshold + slowed[dead].uncounted))
	Expect(dead.mostAtOnce()).To(Equal(1))

	By("sending the retries now, and what the disabled endpoint has missed")
	Expect(call[struct{}](t.ctx, t.rest, returning.request(http.MethodPost, "/retry", ""))).Error().To(Succeed())
	t.awaitNothingPending()
	Expect(t.missedBy(returning)).To(BeZero())
	t.recoverMissed(dead)
	t.audit()
	for _, r := range t.receivers {
		Expect(r.acceptedEvents()).To(Equal(len(t.load.acknowledged())), "every event should reach %s", r.endpoint.Name)
	}
}, sqlite, postgres)

// unreliable is a receiver that can go down, and can hold one of the requests that it then refuses.
type unreliable struct {
	*receiver

	down             atomic.Bool
	refusals, holdAt atomic.Int64
}

// addUnreliable makes an endpoint that slows down and is disabled by the default rules.
func (t *trial) addUnreliable(name string, intervals ...time.Duration) *unreliable {
	GinkgoHelper()
	u := &unreliable{}
	u.receiver = t.addEndpoint(name, u.judge, func(spec *entregav1.WebhookEndpointSpec) {
		spec.AutoDisable, spec.Retry.Intervals = nil, nil
		for _, interval := range intervals {
			spec.Retry.Intervals = append(spec.Retry.Intervals, metav1.Duration{Duration: interval})
		}
	})
	return u
}

func (u *unreliable) judge(arrival) bool {
	if !u.down.Load() {
		return true
	}
	if u.refusals.Add(1) == u.holdAt.Load() {
		u.answers.shut()
	}
	return false
}

// resumeFor answers the request that is held, and holds the nth from now.
func (u *unreliable) resumeFor(n int64) {
	u.holdAt.Store(u.refusals.Load() + n)
	u.answers.open()
}

func (u *unreliable) request(method, path, body string) restRequest {
	return restRequest{method: method, path: "/webhook-endpoints/" + u.endpoint.Status.ID + path, body: body}
}

// slowState is what must stay the same for as long as an outage lasts.
type slowState struct {
	since string
	// uncounted is how many failed attempts are on record but not in the counter.
	uncounted int
}

// slowStateOf waits until the receiver holds a request, and the earlier ones are on record.
func (t *trial) slowStateOf(u *unreliable) slowState {
	GinkgoHelper()
	var failures int
	Eventually(func(g Gomega) {
		g.Expect(u.refusals.Load()).To(BeNumerically(">=", u.holdAt.Load()))
		g.Expect(u.held.Load()).To(BeEquivalentTo(1))
		failures = t.failedAttempts(u.receiver)
		// An attempt that a kill has cut off waits for its turn like any other.
		g.Expect(u.refusedAttempts() - 1 - failures).To(And(BeNumerically(">=", 0), BeNumerically("<=", t.interruptions)))
	}).Should(Succeed(), "%s should get one request at a time", u.endpoint.Name)

	shown, err := call[struct {
		FailureCount int
		SlowedSince  string
	}](t.ctx, t.rest, u.request(http.MethodGet, "", ""))
	Expect(shown.Data.SlowedSince, err).NotTo(BeEmpty())
	Eventually(t.current).WithArguments(u.receiver).Should(HaveField("Status.FailureCount", int32(shown.Data.FailureCount)))
	return slowState{shown.Data.SlowedSince, failures - shown.Data.FailureCount}
}

func (t *trial) failedAttempts(r *receiver) (failures int) {
	GinkgoHelper()
	deliveries, err := list[delivery](t.ctx, t.rest, "/webhook-endpoints/deliveries?limit=1000&endpointId="+r.endpoint.Status.ID)
	Expect(err).NotTo(HaveOccurred())
	for _, d := range deliveries {
		failures += d.Attempt
		if d.Status == "succeeded" {
			failures--
		}
	}
	return failures
}

type missed struct {
	Count  int
	Oldest string
}

func (t *trial) missedBy(u *unreliable) missed {
	GinkgoHelper()
	answer, err := call[missed](t.ctx, t.rest, u.request(http.MethodGet, "/missed", ""))
	Expect(err).NotTo(HaveOccurred())
	return answer.Data
}

// recoverMissed brings a disabled receiver back, and expects the counts of its recovery to be those that it saw.
func (t *trial) recoverMissed(u *unreliable) {
	GinkgoHelper()
	lacking := len(t.load.acknowledged()) - u.acceptedEvents()
	Expect(t.missedBy(u).Count).To(Equal(lacking))

	u.down.Store(false)
	Expect(t.Client.Patch(t.ctx, u.endpoint.DeepCopy(), mergePatch(`{"spec":{"active":true}}`))).To(Succeed())
	t.awaitReactivation(u.receiver)
	recovery, err := call[struct {
		ID      string
		Created int
	}](t.ctx, t.rest, u.request(http.MethodPost, "/recover", "{}"))
	Expect(recovery.Data.Created, err).To(Equal(lacking))
	t.recovered += lacking

	type result struct{ Created, Pending, Succeeded, Failed int }
	Eventually(func() (result, error) {
		answer, err := call[result](t.ctx, t.rest, u.request(http.MethodGet, "/recoveries/"+recovery.Data.ID, ""))
		return answer.Data, err
	}).Should(Equal(result{Created: lacking, Succeeded: lacking}))
	Expect(t.missedBy(u)).To(BeZero())
}

// refusedAttempts counts each once, however often a crash repeated it.
func (r *receiver) refusedAttempts() int {
	refused := map[attempt]bool{}
	for _, a := range r.arrivals() {
		if !a.accepted {
			refused[a.attempt] = true
		}
	}
	return len(refused)
}

func (r *receiver) acceptedEvents() int {
	var numbers []int
	for _, a := range r.arrivals() {
		if a.accepted {
			numbers = append(numbers, a.number)
		}
	}
	slices.Sort(numbers)
	return len(slices.Compact(numbers))
}
