package e2e_test

import (
	"net/http"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = Describe("key", Label("keys"), func() {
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
		Expect(admin.kubectl("get", "secrets", "-l", "entrega.dev/use!=ledger", "-o", "name")).To(Equal("secret/mine\n"))
	})
})

var _ = It("shows the last use of more keys than one page of REST holds", Label("keys"), func() {
	keys := make([]string, 101)
	for i := range keys {
		keys[i] = "sk_live_0123456789_" + namespace + "_" + strconv.Itoa(i)
		Expect(sys.Client.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: "key-" + strconv.Itoa(i), Labels: map[string]string{endpoint.UseLabel: endpoint.UseAPIKey},
			},
			StringData: map[string]string{"key": keys[i]},
		})).To(Succeed())
	}
	for _, key := range keys {
		Eventually(func() int { return rest(key, http.MethodGet, "/me", "") }).Should(Equal(http.StatusOK))
	}
	Eventually(func() string { return admin.succeeds("key", "list") }).Should(And(say("key-100", `\w+ ago$`), Not(say("never"))))
})
