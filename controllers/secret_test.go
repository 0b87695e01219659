package controllers_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func signingSecret() *corev1.Secret {
	secret := &corev1.Secret{}
	key := client.ObjectKey{Namespace: namespace, Name: endpoint.SigningSecretName(crm())}
	Expect(client.IgnoreNotFound(plane.Client.Get(ctx, key, secret))).To(Succeed())
	return secret
}

func entry(key string) string { return string(signingSecret().Data[key]) }

func newSecret(name, value string, labelled bool) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, StringData: map[string]string{"secret": value}}
	if labelled {
		secret.Labels = map[string]string{"entrega.dev/use": "endpoint"}
	}
	return secret
}

func rotate(value string) {
	patch(`{"metadata":{"annotations":{"entrega.dev/rotate-secret":"` + value + `"}}}`)
}

var _ = Describe("an endpoint's Secrets", func() {
	const generatedValue = `^whsec_[A-Za-z0-9+/]{43}=$`
	BeforeEach(func() { startOperator(controllers.Options{}) })

	It("are generated, labelled and owned", func() {
		createReady()
		Expect(entry("secret")).To(MatchRegexp(generatedValue))
		Expect(signingSecret().Name).To(Equal(crm().Status.SigningSecretName))
		Expect(signingSecret().Labels).To(HaveKeyWithValue("entrega.dev/use", "endpoint"))
		Expect(metav1.IsControlledBy(signingSecret(), crm())).To(BeTrue())
	})

	It("work, with Events, for the longest name", func() {
		obj := newEndpoint(entregav1.WebhookEndpointSpec{Active: new(false)})
		obj.Name = strings.Repeat("a.", 126) + "a"
		create(obj)
		Eventually(events).Should(ConsistOf("Disabled"))
		Expect(plane.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
		Expect(obj.Status.SigningSecretName).To(Equal(endpoint.GeneratedSecretName(obj)))
	})

	It("are adopted when restored, with no rotation for an old request", func() {
		obj := newEndpoint(entregav1.WebhookEndpointSpec{})
		obj.Annotations = map[string]string{endpoint.RotateAnnotation: "last-year"}
		restored := newSecret(endpoint.GeneratedSecretName(obj), "the-secret-from-the-backup", true)
		restored.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "entrega.dev/v1", Kind: "WebhookEndpoint", Name: "crm", UID: "gone", Controller: new(true)},
		}
		create(restored)
		create(obj)
		settle()
		Expect(crm()).To(beReady())
		Expect(entry("secret")).To(Equal("the-secret-from-the-backup"))
		Expect(signingSecret().OwnerReferences).To(ConsistOf(HaveField("UID", obj.UID)))
		Expect(events()).To(BeEmpty())
	})

	It("never take over an unlabelled Secret, which does not hold up a disable", func() {
		obj := newEndpoint(entregav1.WebhookEndpointSpec{})
		foreign := newSecret(endpoint.GeneratedSecretName(obj), "not-yours", false)
		create(foreign)
		create(obj)
		Eventually(crm).Should(beUnready("SecretNotGenerated", "exists without the label"))
		autoDisable()
		Eventually(crm).Should(beDisabled(entregav1.DisabledTooManyFailures))
		Expect(signingSecret().ResourceVersion).To(Equal(foreign.ResourceVersion))
	})

	It("let the endpoint get ready although a policy refuses the note of them", func() {
		name := metav1.ObjectMeta{Name: namespace}
		rule := admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.OperationAll},
			Rule:       admissionv1.Rule{APIGroups: []string{"entrega.dev"}, APIVersions: []string{"*"}, Resources: []string{"webhookendpoints"}},
		}
		create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
				ResourceRules:     []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule}},
			},
			Validations: []admissionv1.Validation{{Expression: "!has(object.metadata.annotations)", Message: "no annotations"}},
		}})
		create(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: namespace, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}})
		Eventually(func() error {
			annotated := newEndpoint(entregav1.WebhookEndpointSpec{})
			annotated.Annotations = map[string]string{"a": "b"}
			return plane.Client.Create(ctx, annotated, client.DryRunAll)
		}).Should(MatchError(ContainSubstring("no annotations")))
		createReady()
		Expect(crm().Annotations).To(BeEmpty())
	})

	It("rotate once for each new value, and drop the previous secret after 24 h", func() {
		createReady()
		for _, request := range []string{"1", "2"} {
			old := entry("secret")
			rotate(request)
			Eventually(crm).Should(HaveField("Status.LastRotation", request))
			settle()
			Expect(entry("secret")).To(And(MatchRegexp(generatedValue), Not(Equal(old))))
			Expect(entry("previous")).To(Equal(old))
		}
		current := entry("secret")
		rotate("1")
		Eventually(crm).Should(HaveField("Status.LastRotation", "1"))
		patch(`{"metadata":{"annotations":null}}`)

		clock.Step(24*time.Hour - time.Second)
		settle()
		Expect(entry("previous")).NotTo(BeEmpty())
		clock.Step(time.Second)
		Eventually(entry).WithArguments("previous").Should(BeEmpty())
		Expect(entry("secret")).To(Equal(current))
		Expect(events()).To(ConsistOf("SigningSecretRotated", "SigningSecretRotated"))
	})

	It("are followed when they are the user's own, and never written", func() {
		create(newEndpoint(entregav1.WebhookEndpointSpec{SigningSecretName: "own"}))
		Eventually(crm).Should(beUnready("SecretNotFound", `Secret "own" (signingSecretName)`))

		own := newSecret("own", "mine", false)
		create(own)
		settle()
		Expect(crm()).To(beUnready("SecretNotFound", "entrega.dev/use=endpoint"))

		own.Labels = map[string]string{"entrega.dev/use": "endpoint"}
		Expect(plane.Client.Update(ctx, own)).To(Succeed())
		Eventually(crm).Should(beReady())

		rotate("1")
		Eventually(crm).Should(haveCondition("Ready", "True", "Ready", "no effect on your own Secret"))
		Expect(crm().Status.LastRotation).To(BeEmpty())
		Expect(signingSecret().ResourceVersion).To(Equal(own.ResourceVersion))

		own.Labels["entrega.dev/use"] = "api-key"
		Expect(plane.Client.Update(ctx, own)).To(Succeed())
		Eventually(crm).Should(beUnready("SecretNotFound", ""))
	})
})
