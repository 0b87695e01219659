package faults_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
)

var _ = define("its connections reaching a standby that lags, and then the primary", func(t *trial) {
	standby := t.newStandby()
	defer func() { Expect(standby.Close()).To(Succeed()) }()
	t.startLoad(gentle)
	Expect(standby.CatchUp(t.ctx)).To(Succeed())
	Expect(standby.PauseReplay(t.ctx)).To(Succeed())
	t.proceed()

	t.link.leadTo(standby.Address())
	t.link.reset()
	t.interruptions++
	time.Sleep(5 * time.Second)
	// Nothing ends the connections that were made meanwhile, and the standby stays behind.
	t.link.leadTo(t.database.Address())
	t.proceed()
	t.audit()
	Eventually(standby.Clients).WithArguments(t.ctx).Should(BeZero(), "only the primary should be used")
}, failover)

var _ = define("the promotion of a standby that lacks the last commits", func(t *trial) {
	standby := t.newStandby()
	// By the end this is the old primary.
	spare := standby.Server
	defer func() { Expect(spare.Close()).To(Succeed()) }()
	// Only the lost events fail, so a later delivery that takes the outcome of one shows it.
	unlessLost := func(a arrival) bool { return a.number != lostNumber }
	t.addEndpoint("one", unlessLost, noRetries)
	t.addEndpoint("two", unlessLost, noRetries)
	t.load.publish(10)
	t.awaitNothingPending()

	t.feed.pausedFor(func() {
		Expect(standby.CatchUp(t.ctx)).To(Succeed())
		Expect(standby.StopStreaming(t.ctx)).To(Succeed())
		// Some lost deliveries have ended, and some are still in flight when their positions are free again.
		t.publishLost(10)
		t.awaitNothingPending()
		hold(func() { t.publishLost(4) }, t.receivers...)

		Expect(t.database.Crash()).To(Succeed())
		t.interruptions++
		Expect(standby.Promote(t.ctx)).To(Succeed())
		spare, t.database = t.database, standby.Server
		t.link.leadTo(t.database.Address())
	})
	t.load.publish(30)
	release(t.receivers...)
	t.load.publish(10)
	t.audit()
}, failover)

func (t *trial) newStandby() *pgtest.Standby {
	GinkgoHelper()
	standby, err := t.database.NewStandby(t.ctx)
	Expect(err).NotTo(HaveOccurred())
	return standby
}

// publishLost publishes events that the audit does not expect to find.
func (t *trial) publishLost(count int) {
	GinkgoHelper()
	request := restRequest{method: http.MethodPost, path: "/events", body: `{"field":"tick","payload":` + payload(lostNumber, 0) + `}`}
	for range count {
		Expect(call[receipt](t.ctx, t.rest, request)).Error().NotTo(HaveOccurred())
	}
}
