package e2e_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// rest returns the status of a request to the REST API.
func rest(key, method, path, body string) int {
	GinkgoHelper()
	req := must(http.NewRequestWithContext(ctx, method, sys.URL+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	Expect(err).NotTo(HaveOccurred())
	defer resp.Body.Close()
	return resp.StatusCode
}

func secret(name string) (*corev1.Secret, error) {
	obj := &corev1.Secret{}
	return obj, sys.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj)
}

func createSigningSecret(name string) {
	GinkgoHelper()
	Expect(sys.Client.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"entrega.dev/use": "endpoint"}},
		StringData: map[string]string{"secret": "a secret that the user has chosen"},
	})).To(Succeed())
}

var _ = Describe("rotate-secret", Label("endpoints"), func() {
	It("returns once a new secret is stored, every time, and does not print it", func() {
		crm := newEndpoint("crm")
		name := crm.endpoint.Status.SigningSecretName
		for range 2 {
			old := must(secret(name)).Data["secret"]
			Expect(admin.succeeds("rotate-secret", "crm")).To(And(say("Rotated", "kubectl get secret "+name), Not(say("whsec_"))))
			Expect(must(secret(name)).Data).To(And(HaveKeyWithValue("previous", old), HaveKeyWithValue("secret", Not(Equal(old)))))
		}
		Eventually(func(g Gomega) {
			admin.succeeds("test", "crm")
			requests := crm.received()
			last, mac := requests[len(requests)-1], hmac.New(sha256.New, must(secret(name)).Data["secret"])
			fmt.Fprintf(mac, "%s.%s", last.Header.Get("X-Joinotify-Timestamp"), last.Body)
			g.Expect(last.Header.Get("X-Joinotify-Signature-256")).To(Equal(fmt.Sprintf("sha256=%x", mac.Sum(nil))))
		}).Should(Succeed())
	})

	It("explains what to do with a Secret of the user's own", func() {
		createSigningSecret("mine")
		crm := newEndpoint("crm", func(obj *entregav1.WebhookEndpoint) { obj.Spec.SigningSecretName = "mine" })
		Expect(admin.fails("rotate-secret", "crm")).To(say(`your own Secret "mine"`, `"secret" to "previous"`, "kubectl edit secret mine"))
		Expect(crm.current().Annotations).To(BeEmpty())
	})
})

var _ = Describe("A lost signing Secret", Label("endpoints"), func() {
	It("is named by status, and rotate-secret replaces it without promising an overlap", func() {
		name := newEndpoint("crm").endpoint.Status.SigningSecretName
		Expect(sys.Client.Delete(ctx, must(secret(name)))).To(Succeed())
		Eventually(admin.succeeds).WithArguments("status", "crm").
			Should(say("NotReady", "The signing secret is lost", name, "kubectl entrega rotate-secret crm"))
		Expect(admin.succeeds("rotate-secret", "crm")).To(And(say("Rotated", "The old one was lost"), Not(say("24 hours"))))
		Expect(must(secret(name)).Data).To(And(HaveLen(1), HaveKey("secret")))
	})
})
