package faults_test

import (
	"syscall"

	. "github.com/onsi/gomega"
)

var _ = define("SIGTERM while a receiver hangs, accepting until it exits", func(t *trial) {
	t.startLoad(gentle)
	stopping, hanging := t.Dispatchers[0], t.receivers[0]
	hold(theLoad, hanging)
	Expect(stopping.Signal(syscall.SIGTERM)).To(Succeed())
	Eventually(stopping.LatestLogs).Should(ContainSubstring("Shutting down"))
	t.proceed()
	Expect(stopping.Running()).To(BeTrue(), "it should wait for the hanging request")

	release(hanging)
	Eventually(stopping.Done()).Should(BeClosed())
	Expect(stopping.Wait()).To(Succeed())
	startAgain(stopping)
	t.audit()
}, sqlite)
