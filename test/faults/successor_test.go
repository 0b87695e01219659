package faults_test

import (
	"syscall"

	. "github.com/onsi/gomega"
)

var _ = define("a successor that starts early, and waits for the lock", func(t *trial) {
	t.startLoad(gentle)
	stopping, hanging := t.Dispatchers[0], t.receivers[0]
	successor, err := t.NewDispatcher()
	Expect(err).NotTo(HaveOccurred())
	Expect(successor.Launch()).To(Succeed())
	Eventually(func(g Gomega) {
		Expect(successor.Running()).To(BeTrue(), "the successor should wait for the lock:\n%s", successor.Tail())
		g.Expect(successor.Alive(t.ctx)).To(Succeed())
	}).Should(Succeed())

	hold(theLoad, hanging)
	Expect(stopping.Signal(syscall.SIGTERM)).To(Succeed())
	t.expectAliveAndUnready(successor)
	Expect(stopping.Running()).To(BeTrue(), "it should wait for the hanging request")

	release(hanging)
	Eventually(stopping.Done()).Should(BeClosed())
	Expect(stopping.Wait()).To(Succeed())
	Expect(successor.WaitReady(t.ctx)).To(Succeed())
	t.rest.successor.Store(successor)
	t.proceed()
	t.awaitDeliveries(t.receivers...)

	Expect(successor.Stop()).To(Succeed())
	t.rest.successor.Store(nil)
	startAgain(stopping)
	t.audit()
}, sqlite)
