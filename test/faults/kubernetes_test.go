package faults_test

import (
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

var _ = define("kube-apiserver going down for longer than the operator's Lease", func(t *trial) {
	t.startLoad(gentle)
	Expect(t.StopAPIServer()).To(Succeed())
	Eventually(t.Operator.Done()).Should(BeClosed(), "an operator that cannot renew its Lease should exit")
	t.proceed()
	t.awaitDeliveries(t.receivers...)
	t.load.halt()
	Expect(t.StartAPIServer()).To(Succeed())
	t.audit()
	t.expectOperatorAtWork()
	t.forgetBackoff()
}, sqlite)

var _ = define("the operator being killed", func(t *trial) {
	t.startLoad(gentle)
	t.Operator.Kill()
	t.proceed()
	t.awaitDeliveries(t.receivers...)
	t.audit()
	startAgain(t.Operator)
	t.expectOperatorAtWork()
}, sqlite)

var _ = It("restarts an operator that lost its Lease, and not its successor, which a fault has killed", func() {
	operator := &proc.Process{
		Name: "operator", Path: "sh", Args: []string{"-c", "echo leader election lost; exit 1"},
		LogFile: filepath.Join(GinkgoT().TempDir(), "log"),
	}
	Expect(operator.Launch()).To(Succeed())
	<-operator.Done()
	Expect(deposed(operator)).To(BeTrue())

	operator.Args = []string{"-c", "exec sleep 600"}
	Expect(operator.Launch()).To(Succeed())
	operator.Kill()
	Expect(deposed(operator)).To(BeFalse())
})

// expectOperatorAtWork changes an endpoint and waits for the operator to notice.
func (t *trial) expectOperatorAtWork() {
	r := t.receivers[0]
	endpoint := r.endpoint.DeepCopy()
	Expect(t.Client.Patch(t.ctx, endpoint, mergePatch(`{"spec":{"displayName":"Renamed"}}`))).To(Succeed())
	Eventually(t.current).WithArguments(r).Should(HaveField("Status.ObservedGeneration", endpoint.Generation))
}
