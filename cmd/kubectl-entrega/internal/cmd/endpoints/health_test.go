package endpoints

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

var _ = Describe("An endpoint's status", func() {
	var (
		obj    *entregav1.WebhookEndpoint
		report *historyv1.EndpointReportStatus
	)
	at := func(offset time.Duration) *metav1.Time { return new(metav1.NewTime(now.Add(offset))) }
	shown := func() string { return printed(func(c *statusCommand) { c.printHealth(assess(obj, report, nil)) }) }
	BeforeEach(func() {
		obj, report = &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "crm"}}, &historyv1.EndpointReportStatus{}
		obj.Status.Active, obj.Status.Conditions = true, []metav1.Condition{{Type: entregav1.ConditionReady, Status: metav1.ConditionTrue}}
	})

	Context("while it is slowed", func() {
		BeforeEach(func() {
			obj.Status.FailureCount, obj.Status.SlowedSince, obj.Status.NextAttemptAt = 22, at(-5*time.Minute), at(42*time.Second)
			report.Backlog, report.OldestPendingAt = 1200, at(-5*time.Minute)
			report.Failures = []historyv1.FailureGroup{{Cause: "DNS", Count: 22, LastAt: *at(-time.Minute)}}
		})

		It("says when it is tried next, what waits, and why", func() {
			Expect(shown()).To(MatchRegexp(`State Slowed, after 22 .* Slowed since 5m ago; the next attempt is in 42s Backlog 1,200 deliveries.*` +
				`The host name does not resolve. Entrega has slowed down.* kubectl entrega test crm$`))
		})

		It("names no time that has passed", func() {
			obj.Status.NextAttemptAt = at(-time.Minute)
			Expect(shown()).To(ContainSubstring("the next attempt is as soon as a delivery is due"))
		})

		It("promises no attempt to a suspended tenant", func() {
			report.TenantSuspended = true
			Expect(shown()).To(MatchRegexp(`State Suspended.* no attempt is made for now .* lift the suspension`))
		})
	})

	It("is Failing while its filter fails, and stops blaming the filter once that has ended", func() {
		obj.Status.ExpressionFailure = &entregav1.ExpressionFailure{Expression: "filter", Since: *at(-time.Hour), Error: "no such key: total"}
		report.Failures = []historyv1.FailureGroup{{Cause: "filter", Count: 7, LastAt: *at(-time.Minute)}}
		Expect(shown()).To(MatchRegexp(`State Failing Not sent since 60m ago: no such key: total .* spec.filter fails.* kubectl edit whe crm kubectl entrega recover crm`))
		obj.Status.ExpressionFailure = nil
		Expect(shown()).To(And(ContainSubstring("State Healthy"), Not(ContainSubstring("spec.filter fails"))))
	})
})
