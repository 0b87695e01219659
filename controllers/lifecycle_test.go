package controllers_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// autoDisable reports as the dispatcher does at the threshold.
func autoDisable() {
	patchStatus(`{"active":false,"failureCount":50,"failingSince":"2026-07-27T13:00:00Z","disabledAt":"2026-07-27T14:02:11Z","disabledReason":"TooManyFailures"}`)
}

func bySpec()   { patch(`{"spec":{"active":true}}`) }
func byStatus() { patchStatus(`{"active":true}`) }

func beDisabled(reason entregav1.DisabledReason) types.GomegaMatcher {
	return And(
		beUnready("Inactive", "Set spec.active to true"),
		HaveField("Spec.Active", HaveValue(BeFalse())),
		HaveField("Status.Active", false),
		HaveField("Status.DisabledAt", Not(BeNil())),
		HaveField("Status.DisabledReason", reason),
	)
}

func beReactivatedSince(last *metav1.MicroTime) types.GomegaMatcher {
	return And(
		beReady(),
		haveCondition("Degraded", "False", "BelowThreshold", ""),
		HaveField("Spec.Active", HaveValue(BeTrue())),
		HaveField("Status.Active", true),
		HaveField("Status.FailureCount", BeZero()),
		HaveField("Status.FailingSince", BeNil()),
		HaveField("Status.DisabledAt", BeNil()),
		HaveField("Status.DisabledReason", BeEmpty()),
		HaveField("Status.ActivatedAt.Time", BeTemporally(">", last.Time)),
	)
}

func tempFile(text string) string {
	path := filepath.Join(GinkgoT().TempDir(), "file.yaml")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

var _ = Describe("an endpoint's lifecycle", func() {
	var stop func()
	BeforeEach(func() { stop = startOperator(controllers.Options{}) })

	It("starts active and ready, and kubectl shows the host but not the path", func() {
		create(newEndpoint(entregav1.WebhookEndpointSpec{Tenant: "acme"}))
		kubectl("wait", "-n", namespace, "whe/crm", "--for=condition=Ready", "--timeout=60s")
		Expect(crm().Status).To(And(
			HaveField("ID", endpoint.ID(namespace, "acme", "crm")),
			HaveField("ActivatedAt.Time", BeTemporally("==", clock.Now())),
		))
		Expect(strings.Fields(kubectl("get", "whe", "-n", namespace))).To(HaveExactElements(
			"NAME", "HOST", "ACTIVE", "FAILURES", "READY", "AGE", "TENANT", "DISPLAY-NAME",
			"crm", "crm.example.com:8443", "true", "0", "True", Not(BeEmpty()), "acme"))
		Expect(events()).To(BeEmpty())
	})

	It("is Degraded at 30 and not at 29, with one Event for each run of failures", func() {
		createReady()
		for _, step := range []struct {
			count  string
			status metav1.ConditionStatus
			events int
		}{{"29", "False", 0}, {"30", "True", 1}, {"49", "True", 1}, {"0", "False", 1}, {"31", "True", 2}} {
			patchStatus(`{"failureCount":` + step.count + `}`)
			settle()
			Expect(crm()).To(beReady())
			Expect(crm().Status.Conditions).To(ContainElement(And(HaveField("Type", "Degraded"), HaveField("Status", step.status))), step.count)
			Expect(events()).To(HaveLen(step.events))
		}
	})

	DescribeTable("reactivates every time, even as the clock steps back",
		func(reactivate func()) {
			createReady()
			for range 3 {
				autoDisable()
				Eventually(crm).Should(beDisabled(entregav1.DisabledTooManyFailures))
				disabled := crm().Status
				Expect(disabled.FailureCount).To(BeEquivalentTo(50))
				Expect(disabled.FailingSince).NotTo(BeNil())
				Expect(disabled.DisabledAt.UTC().Format(time.RFC3339)).To(Equal("2026-07-27T14:02:11Z"))

				clock.SetTime(clock.Now().Add(-time.Minute))
				reactivate()
				Eventually(crm).Should(beReactivatedSince(disabled.ActivatedAt))
			}
			settle()
			Expect(events()).To(ConsistOf(slices.Repeat([]string{"Degraded", "Disabled", "Reactivated"}, 3)))
		},
		Entry("by the spec", bySpec),
		Entry("by the status", byStatus),
	)

	DescribeTable("is disabled by hand",
		func(disable, reactivate func()) {
			createReady()
			first := crm().Status.ActivatedAt
			disable()
			Eventually(crm).Should(beDisabled(entregav1.DisabledManual))
			reactivate()
			Eventually(crm).Should(beReactivatedSince(first))
			settle()
			Expect(events()).To(ConsistOf("Disabled", "Reactivated"))
		},
		Entry("in the spec", func() { patch(`{"spec":{"active":false}}`) }, byStatus),
		Entry("in the status", func() { patchStatus(`{"active":false}`) }, bySpec),
	)

	It("ends up active however quickly status.active is set back", func() {
		createReady()
		for delay := range 20 {
			patchStatus(`{"active":false}`)
			time.Sleep(time.Duration(delay) * time.Millisecond) // Sweeps across the operator's writes.
			byStatus()
			settle()
			Expect(crm()).To(beReady())
		}
	})

	DescribeTable("stays disabled when a manifest without active is applied again",
		func(flag string) {
			file := tempFile("apiVersion: entrega.dev/v1\nkind: WebhookEndpoint\nmetadata: {name: crm}\nspec: {url: 'https://example.com'}\n")
			kubectl("apply", flag, "-n", namespace, "-f", file)
			Eventually(crm).Should(beReady())
			autoDisable()
			Eventually(crm).Should(beDisabled(entregav1.DisabledTooManyFailures))
			before := crm()
			kubectl("apply", flag, "-n", namespace, "-f", file)
			Expect(crm()).To(And(HaveField("Generation", before.Generation), HaveField("Annotations", before.Annotations)))
		},
		Entry("client-side", "--server-side=false"),
		Entry("server-side", "--server-side=true"),
	)

	It("stays disabled when the object is replaced, which drops the mark", func() {
		createReady()
		autoDisable()
		Eventually(crm).Should(beDisabled(entregav1.DisabledTooManyFailures))
		patch(`{"metadata":{"annotations":null},"spec":{"active":null}}`)
		settle()
		Expect(crm()).To(beDisabled(entregav1.DisabledTooManyFailures))
		Expect(events()).To(ConsistOf("Degraded", "Disabled"))
	})

	It("completes a disable that came while the operator was down, and repeats no Event on a restart", func() {
		createReady()
		stop()
		autoDisable()
		stop = startOperator(controllers.Options{})
		Eventually(crm).Should(beDisabled(entregav1.DisabledTooManyFailures))
		settle()
		stop()
		startOperator(controllers.Options{})
		settle()
		Expect(events()).To(ConsistOf("Degraded", "Disabled"))
	})

	It("honours a reactivation that came before it had seen the disable", func() {
		createReady()
		first := crm().Status.ActivatedAt
		stop()
		autoDisable()
		byStatus()
		startOperator(controllers.Options{})
		Eventually(crm).Should(beReactivatedSince(first))
	})

	It("keeps a restored endpoint's id, and keeps it disabled", func() {
		createReady()
		autoDisable()
		Eventually(crm).Should(beDisabled(entregav1.DisabledTooManyFailures))
		backup := crm()
		Expect(backup.Finalizers).To(BeEmpty())
		Expect(plane.Client.Delete(ctx, backup)).To(Succeed())

		restored := newEndpoint(backup.Spec)
		restored.Annotations = backup.Annotations
		create(restored)
		Eventually(crm).Should(beDisabled(entregav1.DisabledManual))
		Expect(crm().Status.ID).To(Equal(backup.Status.ID))
		bySpec()
		Eventually(crm).Should(beReactivatedSince(backup.Status.ActivatedAt))
	})
})
