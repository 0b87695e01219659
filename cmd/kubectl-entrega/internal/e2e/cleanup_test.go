package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

var _ = Describe("With kube-controller-manager running", Label("endpoints"), func() {
	It("deleting an endpoint removes its generated Secret, and not the user's own", func() {
		createSigningSecret("mine")
		newEndpoint("own", func(obj *entregav1.WebhookEndpoint) { obj.Spec.SigningSecretName = "mine" })
		generated := newEndpoint("crm").endpoint.Status.SigningSecretName
		Expect(secret(generated)).To(HaveField("Data", HaveKey("secret")))

		Expect(admin.kubectl("delete", "whe", "own", "crm")).To(say("deleted"))
		Eventually(admin.kubectl).WithArguments("get", "secrets", "-l", "entrega.dev/use!=ledger", "-o", "name").Should(Equal("secret/mine\n"))
	})

	It("deleting a namespace that has history finishes", func() {
		newEndpoint("crm")
		id := deliver("{}")
		Expect(admin.kubectl("get", "deliveries", "-o", "name")).To(say(id))

		Expect(admin.kubectl("delete", "namespace", namespace, "--wait=false")).To(say("deleted"))
		Eventually(func() error {
			return sys.Client.Get(ctx, client.ObjectKey{Name: namespace}, &corev1.Namespace{})
		}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
})
