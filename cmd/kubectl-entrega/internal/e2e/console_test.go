package e2e_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

type response struct {
	Status int
	Header http.Header
	Body   string
}

func responseOf(resp *http.Response, err error) response {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	defer resp.Body.Close()
	return response{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func browse(token, method, url, body string) response {
	GinkgoHelper()
	req := must(http.NewRequestWithContext(ctx, method, url, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+token)
	return responseOf(http.DefaultClient.Do(req))
}

// console returns the command, and the two parts of the link that it prints.
func (u user) console(args ...string) (session *gexec.Session, base, token string) {
	GinkgoHelper()
	session = u.start(append([]string{"console"}, args...)...)
	Eventually(session).Should(gbytes.Say(`/portal/#token=\S+\n`))
	base, token, _ = strings.Cut(strings.TrimSpace(string(session.Out.Contents())), "/portal/#token=")
	return session, base, token
}

// clientWith acts for a user who may use the console and the relay, and has these rules through a group.
func clientWith(name string, rules ...rbacv1.PolicyRule) cluster.Client {
	GinkgoHelper()
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{"history.entrega.dev"}, Resources: []string{"consoletokens", "restrequests"}, Verbs: []string{"create"}})
	Expect(sys.Client.Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: rules})).To(Succeed())
	Expect(admin.kubectl("create", "rolebinding", name, "--role", name, "--group", name)).To(say("created"))
	identity := must(sys.User(name, name))
	Eventually(identity.Kubectl).WithArguments(ctx, "auth", "can-i", "create", "consoletokens.history.entrega.dev", "-n", namespace).Should(HavePrefix("yes"))
	return must(cluster.New(identity.Config, namespace))
}

func relay(c cluster.Client, token, method, path, body string) response {
	GinkgoHelper()
	return responseOf(c.REST().Relay(must(http.NewRequestWithContext(ctx, method, path, strings.NewReader(body))), token))
}

var _ = Describe("console", Label("console"), func() {
	It("forwards the page and its calls, and gives the browser the link in a private file", func() {
		dir := GinkgoT().TempDir()
		browser, seen := filepath.Join(dir, "browser"), filepath.Join(dir, "seen")
		Expect(os.WriteFile(browser, []byte("#!/bin/sh\nf=${1#file://}\n{ echo \"$*\"; ls -l \"$f\"; cat \"$f\"; } >"+seen+"\n"), 0o700)).To(Succeed())
		GinkgoT().Setenv("BROWSER", browser)
		session, base, token := admin.console()
		Expect(base).To(HavePrefix("http://127.0.0.1:"))
		Eventually(os.ReadFile).WithArguments(seen).Should(MatchRegexp(`^file://\S+/console.html\n-rw------- .*\n.*url=` + base + "/portal/#token=" + token))

		page, direct := browse("", http.MethodGet, base+"/portal/", ""), browse("", http.MethodGet, sys.URL+"/portal/", "")
		Expect(page.Status).To(Equal(http.StatusOK))
		Expect(page.Body).To(Equal(direct.Body))
		Expect(page.Header["Content-Security-Policy"]).To(And(Not(BeEmpty()), Equal(direct.Header["Content-Security-Policy"])))

		me := decode[struct {
			Scopes    []string
			ExpiresAt time.Time
		}](strings.TrimSuffix(strings.TrimPrefix(browse(token, http.MethodGet, base+"/me", "").Body, `{"data":`), "}\n"))
		Expect(me.Scopes).To(ContainElements("read", "manage"))
		Expect(me.ExpiresAt).To(BeTemporally("~", time.Now().Add(time.Hour), 5*time.Minute))
		Expect(browse(token, http.MethodPatch, base+"/tenants/a%2Fb", `{"name": "Slash"}`).Body).To(ContainSubstring(`"id":"a/b"`))
		Expect(browse(token, http.MethodGet, base+"/events?limit=x", "").Body).To(ContainSubstring("limit"))

		Expect(browse("", http.MethodGet, base+"/events", "").Status).To(Equal(http.StatusUnauthorized))
		Expect(browse(must(sys.NewKey(ctx, namespace, system.KeyOptions{})), http.MethodGet, base+"/events", "").Status).To(Equal(http.StatusUnauthorized))
		interrupt(session)
		Expect(strings.Fields(strings.TrimPrefix(string(must(os.ReadFile(seen))), "file://"))[0]).NotTo(BeAnExistingFile())
	})

	It("uses the public address if it answers", func() {
		addDispatcherFlag("--public-url=" + sys.URL)
		issued := decode[historyv1.ConsoleTokenStatus](admin.succeeds("console", "--no-open", "-o", "json"))
		Expect(issued.PortalURL).To(Equal(sys.URL + "/portal/#token=" + issued.Token))
		Expect(rest(issued.Token, http.MethodGet, "/overview", "")).To(Equal(http.StatusOK))
		_, base, _ := admin.console("--no-open", "--forward")
		Expect(base).NotTo(Equal(sys.URL))
	})

	It("allows no more than RBAC does, with a token or without", func() {
		const endpoint = `{"url": "https://acme.example", "tenant": "acme"}`
		reader := clientWith("reader", rbacv1.PolicyRule{APIGroups: []string{"history.entrega.dev"}, Resources: []string{"webhookevents"}, Verbs: []string{"list"}},
			rbacv1.PolicyRule{APIGroups: []string{"entrega.dev"}, Resources: []string{"webhookendpoints"}, Verbs: []string{"create", "update"}})
		issued := must(reader.History().ConsoleToken(ctx))
		Expect(issued.Scopes).To(ConsistOf("read"))
		Expect(rest(issued.Token, http.MethodPost, "/webhook-endpoints", endpoint)).To(Equal(http.StatusForbidden))
		for _, token := range []string{"", issued.Token} {
			Expect(relay(reader, token, http.MethodGet, "/events", "").Status).To(Equal(http.StatusOK))
			Expect(relay(reader, token, http.MethodPost, "/webhook-endpoints", endpoint).Status).To(Equal(http.StatusForbidden))
			Expect(relay(reader, token, http.MethodPost, "/events", `{"field": "a", "payload": 1}`).Status).To(Equal(http.StatusForbidden))
		}

		By("keeping a token from borrowing the rights of the user who relays it")
		root := must(cluster.New(sys.Config, namespace))
		Expect(relay(root, issued.Token, http.MethodPost, "/webhook-endpoints", endpoint).Status).To(Equal(http.StatusForbidden))
		Expect(relay(root, "expired", http.MethodGet, "/events", "").Status).To(Equal(http.StatusUnauthorized))

		By("keeping both to their namespace")
		other := newNamespace("other")
		Expect(relay(root.In(other), issued.Token, http.MethodGet, "/events", "").Status).To(Equal(http.StatusUnauthorized))
		Expect(reader.In(other).History().ConsoleToken(ctx)).Error().To(MatchError(ContainSubstring("permission denied")))
		Expect(reader.In(other).REST().KeyUses(ctx)).Error().To(MatchError(ContainSubstring("permission denied")))

		nobody := clientWith("nobody")
		Expect(nobody.History().ConsoleToken(ctx)).Error().To(MatchError(ContainSubstring("list on webhookevents")))
		Expect(relay(nobody, "", http.MethodGet, "/events", "").Status).To(Equal(http.StatusForbidden))
		Expect(endpoints()).To(BeEmpty())
	})
})
