package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// secrets returns the namespace's Secrets with one entrega.dev/use.
func (a *account) secrets(use string) []corev1.Secret {
	GinkgoHelper()
	var list corev1.SecretList
	Expect(sys.Client.List(ctx, &list, client.InNamespace(a.Namespace), client.MatchingLabels{"entrega.dev/use": use})).To(Succeed())
	return list.Items
}

// deleteNamespace does what the namespace controller would.
func (a *account) deleteNamespace() {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.Namespace}}
	Expect(sys.Client.Delete(ctx, namespace)).To(Succeed())
	Expect(sys.DeleteEndpoints(ctx, a.Namespace)).To(Succeed())
	Expect(sys.Client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(a.Namespace))).To(Succeed())
	Expect(sys.Client.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)).To(Succeed())
	namespace.Spec.Finalizers = nil
	Expect(sys.Client.SubResource("finalize").Update(ctx, namespace)).To(Succeed())
}

// makeNamespace makes the namespace again, with copies of some Secrets.
func (a *account) makeNamespace(secrets ...corev1.Secret) {
	GinkgoHelper()
	Expect(sys.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.Namespace}})).To(Succeed())
	a.restoreSecrets(secrets...)
}

func (a *account) restoreSecrets(secrets ...corev1.Secret) {
	GinkgoHelper()
	for _, secret := range secrets {
		secret.ObjectMeta = metav1.ObjectMeta{Namespace: a.Namespace, Name: secret.Name, Labels: secret.Labels}
		Expect(sys.Client.Create(ctx, &secret)).To(Succeed())
	}
}

func (a *account) eventIDs() []string {
	GinkgoHelper()
	return ids(get[[]event](a, "/events"), eventID)
}

// whileStopped runs fn while no dispatcher does.
func whileStopped(fn func()) {
	GinkgoHelper()
	for _, d := range sys.Dispatchers {
		Expect(d.Stop()).To(Succeed())
	}
	fn()
	for _, d := range sys.Dispatchers {
		Expect(d.Start(ctx)).To(Succeed())
	}
	Expect(sys.WaitHistory(ctx)).To(Succeed())
}

func (a *account) expectStatusOnEachReplica(status int) {
	GinkgoHelper()
	Eventually(a.onEachReplica).WithArguments("/events").WithPolling(slowly).Should(HaveEach(HaveField("Status", status)))
}

var _ = Describe("A namespace that is made again", Label("tenancy"), onBothPrograms, func() {
	var (
		crm     *receiver
		old     event
		visitor *account
	)
	BeforeEach(func() {
		crm = newReceiver(200)
		shop.endpoint("crm", crm.URL, "paused: true")
		old, visitor = shop.publish("e", `"old"`), shop.token("acme", "").bearer()
		visitor.expectStatusOnEachReplica(200)
	})
	ledger := func() []corev1.Secret {
		GinkgoHelper()
		Eventually(shop.secrets).WithArguments("ledger").ShouldNot(BeEmpty())
		return shop.secrets("ledger")
	}
	newKey := func() { shop = shop.withKey(system.KeyOptions{}) }

	It("starts empty, and is joined to its old history by hand", func() {
		shop.deleteNamespace()
		shop.makeNamespace()
		newKey()
		Expect(shop.eventIDs()).To(BeEmpty())
		visitor.expectStatusOnEachReplica(401)
		Expect(shop.call("GET", "/events/"+old.ID, "")).To(beRefusal(404))
		Expect(shop.tenantIDs("")).To(BeEmpty())
		Expect(shop.kubectl("get", "deliveries", "-A", "-o", "name")).NotTo(ContainSubstring(old.DeliveryIDs[0]))
		id := shop.endpoint("crm", crm.URL)
		fresh := shop.deliver("e", `"new"`)
		Expect(ids(shop.deliveries("endpointId="+id), deliveryID)).To(ConsistOf(fresh.ID))
		Eventually(shop.trail).WithArguments("").ShouldNot(BeEmpty())
		Expect(shop.trail("")).NotTo(ContainElement(HaveField("Action", BeElementOf("endpoint.deleted", "token.created"))))

		Expect(entrega("store", "adopt", "--database", sys.Database, "--namespace", shop.Namespace)).To(ContainSubstring("has its old history"))
		Expect(shop.eventIDs()).To(Equal([]string{fresh.EventID, old.ID}))
		visitor.expectStatusOnEachReplica(200)
		Expect(shop.deliver("e", `"joined"`).Status).To(Equal("succeeded"))
		Expect(entrega("store", "adopt", "--database", sys.Database, "--namespace", shop.Namespace)).Error().To(MatchError(ContainSubstring("is set aside")))
	})

	It("is sent nothing of the old one's, until its ledger is restored", func() {
		backup := ledger()
		whileStopped(func() {
			shop.deleteNamespace()
			shop.makeNamespace()
		})
		Expect(shop.kubectl("get", "deliveries", "-o", "name")).To(BeEmpty())
		newKey()
		shop.endpoint("crm", crm.URL)
		Expect(shop.deliver("e", `"new"`).Status).To(Equal("succeeded"))
		Expect(crm.bodies()).To(ConsistOf(`"new"`))

		shop.restoreSecrets(backup...)
		Eventually(crm.bodies).Should(ConsistOf(`"new"`, `"old"`))
		Expect(shop.eventIDs()).To(HaveLen(2))
		visitor.expectStatusOnEachReplica(200)
	})

	It("is the same one if it is restored with its Secrets, and outlives a loss of its ledger", func() {
		backup := append(ledger(), shop.secrets("api-key")...)
		whileStopped(func() {
			shop.deleteNamespace()
			shop.makeNamespace(backup...)
		})
		Expect(shop.eventIDs()).To(ConsistOf(old.ID))
		shop.endpoint("crm", crm.URL)
		Eventually(crm.bodies).Should(ConsistOf(`"old"`))

		loseLedger := func() { shop.kubectl("delete", "secret", "--wait=false", "-l", "entrega.dev/use=ledger") }
		for _, lose := range []func(){loseLedger, func() { whileStopped(loseLedger) }} {
			lose()
			Expect(shop.eventIDs()).To(ConsistOf(old.ID))
			Expect(ledger()).To(ConsistOf(HaveField("Data", backup[0].Data)))
			visitor.expectStatusOnEachReplica(200)
		}
	})
})
