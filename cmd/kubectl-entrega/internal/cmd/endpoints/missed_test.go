package endpoints

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

var _ = It("claims neither some nor no missed events while they are not counted", func() {
	obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "crm"}}
	obj.Status.Active, obj.Status.Conditions = true, []metav1.Condition{{Type: entregav1.ConditionReady, Status: metav1.ConditionTrue}}
	report := &historyv1.EndpointReportStatus{Missed: &historyv1.MissedEvents{HasMore: true}}
	shown := func() string { return printed(func(c *statusCommand) { c.printHealth(assess(obj, report, nil)) }) }
	Expect(shown()).To(And(ContainSubstring("Missed could not be counted"), Not(ContainSubstring("has missed events"))))
	Expect(missedCell(report)).To(Equal("?"))

	obj.Spec.Active, obj.Status.Active = new(false), false
	Expect(shown()).To(And(ContainSubstring("kubectl entrega recover crm"), Not(ContainSubstring("0001-01-01"))))
})
