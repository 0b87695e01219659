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

var _ = Describe("rotate-secret", func() {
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

var _ = Describe("key", func() {
	const event = `{"field": "a", "payload": 1}`
	type apiKey struct {
		Name, Tenant, Key string
		Scopes            []string
	}

	It("creates a key that works, lists it without its value, and revokes it", func() {
		Expect(admin.run("key", "list").stderr).To(say("no keys"))
		output := admin.succeeds("key", "create", "shop", "--scopes", "publish")
		Expect(output).To(MatchRegexp(`^sk_live_\w{26}\n$`))
		key := strings.TrimSpace(output)
		Eventually(rest).WithArguments(key, http.MethodPost, "/events", event).Should(Equal(http.StatusAccepted))
		Expect(rest(key, http.MethodGet, "/events", "")).To(Equal(http.StatusForbidden))
		Expect(admin.fails("key", "create", "shop")).To(say("already exists"))

		Expect(admin.succeeds("key", "list")).To(say(`^NAME SCOPES TENANT AGE LAST USED shop publish - \w+ `))
		Eventually(admin.succeeds).WithArguments("key", "list").Should(say(`\w+ ago$`))
		Expect(admin.succeeds("key", "list", "-A")).To(say(namespace + " shop publish"))
		Expect(decode[struct{ Items []apiKey }](admin.succeeds("key", "list", "-o", "json")).Items).
			To(Equal([]apiKey{{Name: "shop", Scopes: []string{"publish"}}}))

		admin.succeeds("key", "create", "unused")
		Expect(admin.succeeds("key", "list")).To(say(`unused .* never$`))

		Expect(admin.fails("key", "revoke", key)).To(say("not the key itself"))
		Expect(admin.succeeds("key", "revoke", "shop")).To(say("Revoked the key shop"))
		Eventually(rest).WithArguments(key, http.MethodPost, "/events", event).Should(Equal(http.StatusUnauthorized))
	})

	It("creates a tenant's key under a generated name", func() {
		key := decode[apiKey](admin.succeeds("key", "create", "--tenant", "acme\u202e", "-o", "yaml"))
		Expect(key).To(And(HaveField("Name", HavePrefix("api-key-")), HaveField("Scopes", ConsistOf("read", "manage"))))
		Eventually(rest).WithArguments(key.Key, http.MethodGet, "/events", "").Should(Equal(http.StatusOK))
		Expect(rest(key.Key, http.MethodPost, "/events", event)).To(Equal(http.StatusForbidden))
		Expect(admin.succeeds("key", "list")).To(say(`read,manage acme\\u202e`))
	})

	It("revokes nothing but keys", func() {
		createSigningSecret("mine")
		admin.succeeds("key", "create", "shop")
		Expect(admin.fails("key", "revoke", "mine", "absent", "shop")).
			To(say(`"mine" is not an API key`, `"absent" not found`, "Revoked the key shop"))
		Expect(admin.kubectl("get", "secrets", "-o", "name")).To(Equal("secret/mine\n"))
	})
})
