package faults_test

import (
	"slices"

	. "github.com/onsi/gomega"
)

var _ = define("the database restarting, cleanly and after a crash", func(t *trial) {
	t.startLoad(gentle)
	for _, end := range []func() error{t.database.Stop, t.database.Crash} {
		Expect(end()).To(Succeed())
		// A restart ends every replica's session.
		t.interruptions++
		t.awaitRefusal()
		Expect(t.database.Start(t.ctx)).To(Succeed())
		t.proceed()
	}
	t.audit()
}, failover)

var _ = define("the database cut off for longer than a lease", func(t *trial) {
	t.startLoad(gentle)
	slow := t.receivers[0]
	hold(theLoad, slow)
	t.proceed()
	t.link.cut()
	t.interruptions++
	t.awaitRefusal()
	Eventually(slow.held.Load).WithTimeout(takeover).Should(BeZero(), "a replica that cannot renew its lease should cancel its requests")
	release(slow)
	for _, dispatcher := range t.Dispatchers {
		Expect(dispatcher.Ready(t.ctx)).To(Succeed(), "readiness should not depend on the database")
	}

	t.link.mend()
	defer t.link.sweep()
	t.proceed()
	t.audit()
}, postgres)

var _ = define("a burst beyond what the database can commit", func(t *trial) {
	t.startLoad(gentle)
	earlierLosses := t.leaseLosses()
	// No machine is fast enough to take this burst through so slow a link.
	t.link.slow.Store(true)
	t.load.burst(128, 96<<10)
	t.awaitRefusal()
	t.link.slow.Store(false)
	t.proceed()
	t.load.halt()
	t.awaitNothingPending()
	// The burst can stall a small machine for longer than a lease. Only that excuses a repeat, and it is logged late.
	if slices.ContainsFunc(t.receivers, func(r *receiver) bool { return r.repeats() > 0 }) {
		Eventually(t.leaseLosses).Should(BeNumerically(">", earlierLosses), "no request should be repeated while the leases last")
		t.interruptions += t.leaseLosses() - earlierLosses
	}
	t.audit()
}, postgres)

var _ = define("a burst beyond what the receivers can take", func(t *trial) {
	t.startLoad(gentle)
	hold(theLoad, t.receivers...)
	t.load.burst(600, 8<<10)
	t.load.halt()
	release(t.receivers...)
	t.audit()
	for _, r := range t.receivers {
		Expect(r.mostAtOnce()).To(Equal(r.slots()))
	}
}, sqlite)
