package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = Describe("an endpoint that REST has made", func() {
	createAsREST := func() {
		obj := newEndpoint(entregav1.WebhookEndpointSpec{})
		obj.Annotations = map[string]string{endpoint.ExpectedSecretAnnotation: endpoint.GeneratedSecretName(obj)}
		Expect(plane.Client.Create(ctx, obj, client.FieldOwner(endpoint.DispatcherManager))).To(Succeed())
	}
	staysLost := func() {
		GinkgoHelper()
		settle()
		Expect(crm()).To(beUnready("SecretLost", ""))
		Expect(signingSecret().Data).To(BeEmpty())
	}

	It("gets its Secret with no write but that of its status, and keeps a lost one lost", func() {
		startOperator(controllers.Options{})
		createAsREST()
		Eventually(crm).Should(beReady())
		Expect(crm().ManagedFields).To(ConsistOf(HaveField("Manager", endpoint.DispatcherManager), HaveField("Subresource", "status")))
		Expect(plane.Client.Delete(ctx, signingSecret())).To(Succeed())
		Eventually(crm).Should(beUnready("SecretLost", ""))
		staysLost()
	})

	It("gets its Secret once what stood in the way is gone", func() {
		obstacle := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: endpoint.GeneratedSecretName(newEndpoint(entregav1.WebhookEndpointSpec{})),
		}}
		create(obstacle)
		startOperator(controllers.Options{})
		createAsREST()
		Eventually(crm).Should(beUnready("SecretNotGenerated", ""))
		Expect(plane.Client.Delete(ctx, obstacle)).To(Succeed())
		Eventually(crm).Should(beReady())
	})

	DescribeTable("waits for its Secret when it is restored first, without its status", func(finish func(backup *entregav1.WebhookEndpoint)) {
		stop := startOperator(controllers.Options{})
		createAsREST()
		Eventually(crm).Should(beReady())
		backup, secret := crm(), signingSecret()
		stop()
		Expect(plane.Client.Delete(ctx, backup)).To(Succeed())
		Expect(plane.Client.Delete(ctx, secret)).To(Succeed())

		restored := newEndpoint(backup.Spec)
		restored.Annotations = backup.Annotations
		create(restored)
		finish(backup)
		startOperator(controllers.Options{})
		staysLost()

		create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: secret.Name, Labels: secret.Labels}, Data: secret.Data})
		Eventually(crm).Should(beReady())
		Expect(signingSecret().Data).To(Equal(secret.Data))
	},
		Entry("by a tool that manages its fields", func(*entregav1.WebhookEndpoint) {}),
		Entry("by a tool that puts the managed fields back", func(backup *entregav1.WebhookEndpoint) {
			obj := crm()
			obj.ManagedFields = backup.ManagedFields
			Expect(plane.Client.Patch(ctx, obj, client.MergeFrom(crm()))).To(Succeed())
			Expect(crm().ManagedFields).To(ContainElement(HaveField("Manager", endpoint.DispatcherManager)))
		}),
		Entry("and REST changes it before the operator has seen it", func(*entregav1.WebhookEndpoint) {
			obj := crm()
			obj.Spec.DisplayName = "renamed"
			Expect(plane.Client.Update(ctx, obj, client.FieldOwner(endpoint.DispatcherManager))).To(Succeed())
		}),
	)

	It("can be copied under another name, which is a new endpoint", func() {
		startOperator(controllers.Options{})
		copied := newEndpoint(entregav1.WebhookEndpointSpec{})
		copied.Annotations = map[string]string{endpoint.ExpectedSecretAnnotation: "rest-original-signing-0123456789"}
		create(copied)
		Eventually(crm).Should(beReady())
		Expect(crm().Annotations).To(HaveKeyWithValue(endpoint.GeneratedSecretAnnotation, signingSecret().Name))
	})
})
