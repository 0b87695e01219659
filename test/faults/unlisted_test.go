package faults_test

import (
	"time"

	. "github.com/onsi/gomega"
)

// rebalancing is long enough for replicas to compare their loads twice.
const rebalancing = 9 * time.Second

var _ = define("a replica that cannot list endpoints, and so takes none", func(t *trial) {
	t.startLoad(gentle)
	stranger, err := t.User("without-a-role")
	Expect(err).NotTo(HaveOccurred())
	replica := t.Dispatchers[t.random.IntN(2)]
	t.rest.unready.Store(replica)
	undo := relaunch(replica, "--kubeconfig="+stranger.Kubeconfig)
	Eventually(replica.LatestLogs).Should(ContainSubstring("forbidden"))

	// Its peer has every busy endpoint, and would gladly hand some over.
	time.Sleep(rebalancing)
	t.awaitDeliveries(t.receivers...)
	t.load.halt()
	t.awaitNothingPending()

	undo()
	t.rest.unready.Store(nil)
	t.audit()
}, failover)
