package faults_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

const threshold = 50

var _ = define("the operator being down at the 50th failure", func(t *trial) {
	t.approachThreshold()
	Expect(t.Operator.Stop()).To(Succeed())
	release(t.receivers...)
	t.awaitNothingPending()
	t.load.publish(5)
	t.audit()
	startAgain(t.Operator)
	t.expectDisabledThenReactivate()
}, sqlite, postgres)

var _ = define("the dispatcher dying as the 50th failure is answered", func(t *trial) {
	t.approachThreshold()
	release(t.receivers...)
	// The moments around the commit and the report.
	time.Sleep(time.Duration(3000+t.random.IntN(5000)) * time.Microsecond)
	t.kill(t.Dispatchers[0])
	startAgain(t.Dispatchers[0])
	t.expectDisabledThenReactivate()
}, sqlite)

var _ = define("the dispatcher dying with the 50th failure stored but not reported", func(t *trial) {
	t.approachThreshold()
	Expect(t.StopAPIServer()).To(Succeed())
	release(t.receivers...)
	t.awaitNothingPending()
	t.Dispatchers[0].Kill()
	Expect(t.StartAPIServer()).To(Succeed())
	startAgain(t.Dispatchers[0])
	t.expectDisabledThenReactivate()
	t.forgetBackoff()
}, sqlite)

// approachThreshold leaves two endpoints, one for each way of reactivating, with their 50th failure
// held in flight and more deliveries waiting behind it.
func (t *trial) approachThreshold() {
	GinkgoHelper()
	for _, name := range []string{"by-spec", "by-status"} {
		t.addEndpoint(name, never, noRetries, concurrency(1), func(spec *entregav1.WebhookEndpointSpec) { spec.AutoDisable = nil })
	}
	t.load.publish(threshold - 1)
	t.awaitNothingPending()
	hold(func() { t.load.publish(10) }, t.receivers...)
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}

func (t *trial) expectDisabledThenReactivate() {
	GinkgoHelper()
	t.audit()
	for _, r := range t.receivers {
		Eventually(t.current).WithArguments(r).Should(And(
			HaveField("Spec.Active", HaveValue(BeFalse())), HaveField("Status.Active", false),
			HaveField("Status.FailureCount", int32(threshold)), HaveField("Status.DisabledAt", Not(BeNil())),
			HaveField("Status.DisabledReason", entregav1.DisabledTooManyFailures),
		))
		Expect(len(r.arrivals())-r.repeats()).To(Equal(threshold), "sending should stop at the threshold")
	}

	Expect(t.Client.Patch(t.ctx, t.receivers[0].endpoint.DeepCopy(), mergePatch(`{"spec":{"active":true}}`))).To(Succeed())
	Expect(t.Client.Status().Patch(t.ctx, t.receivers[1].endpoint.DeepCopy(), mergePatch(`{"status":{"active":true}}`))).To(Succeed())
	expectActive := func(failures int) {
		GinkgoHelper()
		for _, r := range t.receivers {
			Eventually(t.current).WithArguments(r).Should(And(
				HaveField("Spec.Active", HaveValue(BeTrue())), HaveField("Status.Active", true),
				HaveField("Status.FailureCount", int32(failures)), HaveField("Status.DisabledAt", BeNil()),
			))
			Expect(len(r.arrivals())-r.repeats()).To(Equal(threshold+failures), "nothing old should be resent")
		}
	}
	expectActive(0)
	for _, r := range t.receivers {
		t.awaitReactivation(r)
	}
	t.load.publish(1)
	expectActive(1)
}

// awaitReactivation asks every replica, because an event that reaches one before its watch has shown the change still fails at once.
func (t *trial) awaitReactivation(r *receiver) {
	GinkgoHelper()
	for _, replica := range t.Dispatchers {
		Eventually(func() (string, error) {
			_, body, err := t.rest.try(t.ctx, replica, get("/webhook-endpoints/"+r.endpoint.Status.ID))
			return string(body), err
		}).Should(ContainSubstring(`"active":true`), "%s should come to know of the reactivation", replica.Name)
	}
}
