package faults_test

import (
	"syscall"
	"time"

	. "github.com/onsi/gomega"
)

var _ = define("SIGKILL at random moments", func(t *trial) {
	t.startLoad(0)
	for range 5 {
		victim := t.Dispatchers[t.random.IntN(len(t.Dispatchers))]
		t.kill(victim)
		// A peer would otherwise take thousands of events while the victim starts.
		t.load.windDown()
		startAgain(victim)
		t.load.halt()
		t.load.start(0)
		t.proceed()
	}
	t.audit()
}, sqlite, postgres)

var _ = define("SIGKILL during a request, which is sent again with the same id", func(t *trial) {
	r := t.addEndpoint("slow", always)
	hold(func() { t.load.publish(1) }, r)
	t.kill(t.Dispatchers[0])
	release(r)
	startAgain(t.Dispatchers[0])
	t.audit()

	sent := attempt{t.load.acknowledged()[1].DeliveryIDs[0], 1}
	arrivals := r.arrivals()
	Expect(arrivals).To(HaveLen(2))
	Expect([]attempt{arrivals[0].attempt, arrivals[1].attempt}).To(HaveEach(sent))
}, sqlite)

var _ = define("a replica frozen past its lease, then resumed", func(t *trial) {
	t.startLoad(gentle)
	frozen, peer := t.corner(theLoad, t.receivers...)
	t.proceed()
	t.rest.unready.Store(frozen)
	Expect(frozen.Signal(syscall.SIGSTOP)).To(Succeed())
	t.interruptions++
	end := time.Now()
	// The answers wait in its sockets, so it wakes up with outcomes that it may no longer record.
	release(t.receivers...)
	awaitTakeover(end, t.receivers...)

	Expect(frozen.Signal(syscall.SIGCONT)).To(Succeed())
	t.rest.unready.Store(nil)
	t.proceed()
	// Only the resumed replica is left to do the work.
	Expect(peer.Stop()).To(Succeed())
	t.awaitDeliveries(t.receivers...)
	startAgain(peer)
	t.audit()
}, postgres)

var _ = define("a rolling restart, which repeats nothing", func(t *trial) {
	t.startLoad(gentle)
	for range 2 {
		for _, dispatcher := range t.Dispatchers {
			hold(theLoad, t.receivers...)
			Expect(dispatcher.Signal(syscall.SIGTERM)).To(Succeed())
			// Slow answers come while the dispatcher is already shutting down.
			time.Sleep(300 * time.Millisecond)
			release(t.receivers...)
			Eventually(dispatcher.Done()).Should(BeClosed())
			Expect(dispatcher.Wait()).To(Succeed())
			startAgain(dispatcher)
			t.awaitDeliveries(t.receivers...)
		}
	}
	t.audit()
}, sqlite, postgres)
