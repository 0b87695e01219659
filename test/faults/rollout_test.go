package faults_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var _ = define("a rollout with a mistyped database host, which is not ready until the store has opened", func(t *trial) {
	t.startLoad(gentle)
	closed, err := proc.FreeAddress()
	Expect(err).NotTo(HaveOccurred())
	replica := t.Dispatchers[t.random.IntN(2)]
	undo := relaunch(replica, "--database="+withHost(t.Database, closed))
	Eventually(replica.LatestLogs).Should(ContainSubstring("connection refused"), "its log should name the cause")
	t.expectAliveAndUnready(replica)
	t.proceed()
	t.awaitDeliveries(t.receivers...)

	opened, err := newLink(closed, t.database.Address())
	Expect(err).NotTo(HaveOccurred())
	defer func() { Expect(opened.close()).To(Succeed()) }()
	Expect(replica.WaitReady(t.ctx)).To(Succeed())
	t.proceed()
	t.audit()
	undo()
}, failover)

// expectAliveAndUnready watches for longer than the readiness probe's period.
func (t *trial) expectAliveAndUnready(p *system.Program) {
	GinkgoHelper()
	Consistently(func(g Gomega) {
		g.Expect(p.Alive(t.ctx)).To(Succeed(), "%s should be alive", p.Name)
		g.Expect(p.Ready(t.ctx)).NotTo(Succeed(), "%s should not be ready", p.Name)
	}).WithTimeout(2500 * time.Millisecond).WithPolling(100 * time.Millisecond).Should(Succeed())
}
