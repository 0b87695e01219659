package e2e_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// diagnosed is the part of an endpoint's reply that tells of its health.
type diagnosed struct {
	ID, Health                 string
	Active, TenantSuspended    bool
	FailureCount               int
	SlowedSince, NextAttemptAt *time.Time
	ExpressionFailure          struct{ Error string }
	Diagnosis                  struct{ Code, FailureCode, Cause, NextStep string }
}

func (a *account) diagnosed(id string) diagnosed { return get[diagnosed](a, endpointsPath+"/"+id) }

// expectOnly checks that the overview and the lists by health have the endpoint under the given healths, and no other.
func (a *account) expectOnly(id string, healths ...string) {
	GinkgoHelper()
	counts := map[string]int{"total": 1, "healthy": 0, "failing": 0, "paused": 0, "disabled": 0, "notReady": 0}
	for _, health := range healths {
		counts[health] = 1
	}
	Expect(get[traffic](a, "/overview").Endpoints).To(Equal(counts))
	for _, health := range []string{"healthy", "failing", "paused", "disabled"} {
		Expect(get[[]diagnosed](a, endpointsPath+"?health="+health)).To(And(HaveLen(counts[health]), Or(BeEmpty(), HaveEach(HaveField("ID", id)))), health)
	}
}

func beReadyFor(reason string) types.GomegaMatcher {
	return HaveField("Conditions", ContainElement(And(HaveField("Type", "Ready"), HaveField("Status", BeEquivalentTo("True")), HaveField("Reason", reason))))
}

var _ = Describe("An endpoint's health", Label("endpoints"), onBothDatabases, func() {
	var (
		shop *account
		crm  *receiver
	)
	BeforeEach(func() { shop, crm = newAccount(), newReceiver(200) })

	DescribeTable("is failing while an expression fails, until a delivery succeeds or the expression changes", func(expression, broken, mended string) {
		id := shop.endpoint("crm", crm.URL, broken, "autoDisable: {afterFailures: 2}")
		fail := func() {
			for range 3 {
				Expect(shop.deliver("e", "{}").Status).To(Equal("failed"))
			}
			Expect(shop.diagnosed(id)).To(And(
				HaveField("Health", "failing"), HaveField("Active", true), HaveField("FailureCount", 0), HaveField("Diagnosis.Code", expression+"_error"),
				HaveField("Diagnosis.Cause", ContainSubstring("no such key: total")), HaveField("ExpressionFailure.Error", ContainSubstring("no such key: total"))))
			shop.expectOnly(id, "failing")
			Expect(get[traffic](shop, "/overview").FailingEndpoints).To(ConsistOf(HaveField("ID", id)))
			Eventually(shop.status).WithArguments("crm").Should(And(
				beReadyFor("ExpressionError"), HaveField("FailureCount", BeZero()), HaveField("ExpressionFailure.Expression", expression)))
		}
		expectHealthy := func() {
			GinkgoHelper()
			Expect(shop.diagnosed(id)).To(And(HaveField("Health", "healthy"), HaveField("Diagnosis", BeZero()), HaveField("ExpressionFailure", BeZero())))
			shop.expectOnly(id, "healthy")
			Eventually(shop.status).WithArguments("crm").Should(And(beReadyFor("Ready"), HaveField("ExpressionFailure", BeNil())))
		}

		fail()
		Expect(shop.deliver("e", `{"total":5}`).Status).To(Equal("succeeded"))
		expectHealthy()
		fail()
		shop.patch("crm", "maxConcurrency: 3")
		Expect(shop.diagnosed(id).Health).To(Equal("failing"))
		shop.patch("crm", mended)
		expectHealthy()
	},
		Entry("a filter", "filter", "filter: payload.total > 1", "filter: has(payload.total)"),
		Entry("a transform", "transform", "transform: {body: payload.total}", "transform: null"),
	)

	It("is paused while its tenant is suspended", func() {
		id := shop.endpoint("crm", crm.URL, "tenant: acme")
		suspend := func(suspended bool) {
			Expect(shop.call("PATCH", "/tenants/acme", fmt.Sprintf(`{"suspended":%t}`, suspended)).Status).To(Equal(200))
		}
		suspend(true)
		for _, caller := range []*account{shop, shop.withKey(system.KeyOptions{Tenant: "acme"})} {
			Expect(caller.diagnosed(id)).To(And(HaveField("Health", "paused"), HaveField("TenantSuspended", true), HaveField("Diagnosis.Code", "suspended")))
			caller.expectOnly(id, "paused")
		}
		report := "{apiVersion: history.entrega.dev/v1, kind: EndpointReport, metadata: {name: crm}, spec: {endpoint: crm}}"
		Eventually(shop.tryKubectl).WithArguments(report, "create", "-f-", "--validate=false", "-o=jsonpath={.status.tenantSuspended}").Should(Equal("true"))
		suspend(false)
		shop.expectOnly(id, "healthy")
	})

	It("tells of slowing down and of its cause, until a success or a disable", func() {
		id := shop.endpoint("crm", crm.URL)
		shop.publishMany("e", 20)
		shop.drain()
		slow := func() {
			crm.answer(503)
			shop.publishMany("e", 100)
			Eventually(shop.diagnosed).WithArguments(id).Should(And(
				HaveField("Health", "failing"), HaveField("SlowedSince", Not(BeNil())), HaveField("NextAttemptAt", Not(BeNil())),
				HaveField("Diagnosis.Code", "slowed"), HaveField("Diagnosis.FailureCode", "receiver_error"), HaveField("Diagnosis.Cause", ContainSubstring("HTTP 503"))))
			shop.expectOnly(id, "failing")
			Eventually(shop.status).WithArguments("crm").Should(And(beReadyFor("Slowed"), HaveField("SlowedSince", Not(BeNil())), HaveField("NextAttemptAt", Not(BeNil()))))
		}
		notSlowed := And(HaveField("SlowedSince", BeNil()), HaveField("NextAttemptAt", BeNil()))

		slow()
		By("a pause, during which there is no next attempt")
		shop.patch("crm", "paused: true")
		waits := And(HaveField("SlowedSince", Not(BeNil())), HaveField("NextAttemptAt", BeNil()))
		Expect(shop.diagnosed(id)).To(And(waits, HaveField("Diagnosis.Code", "receiver_error")))
		shop.expectOnly(id, "failing", "paused")
		Eventually(shop.status).WithArguments("crm").Should(waits)

		By("a success")
		crm.answer(200)
		shop.patch("crm", "paused: false")
		Eventually(shop.diagnosed).WithArguments(id).Should(And(notSlowed, HaveField("Health", "healthy")))
		Eventually(shop.status).WithArguments("crm").Should(And(notSlowed, beReadyFor("Ready")))

		By("a disable, and a reactivation")
		Eventually(shop.deliveries).WithArguments("status=pending").Should(Or(BeEmpty(), HaveEach(HaveField("Attempt", BeNumerically(">", 0)))))
		slow()
		shop.patch("crm", "active: false")
		Eventually(shop.diagnosed).WithArguments(id).Should(And(notSlowed, HaveField("Health", "disabled")))
		Eventually(shop.status).WithArguments("crm").Should(And(notSlowed, HaveField("Active", false)))
		shop.patch("crm", "active: true")
		Eventually(shop.status).WithArguments("crm").Should(And(notSlowed, beReadyFor("Ready")))
		Eventually(shop.diagnosed).WithArguments(id).Should(And(notSlowed, HaveField("Health", "healthy")))
	})
})
