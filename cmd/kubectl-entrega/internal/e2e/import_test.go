package e2e_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

func namedFile(name string, lines ...string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), name)
	Expect(os.WriteFile(path, []byte(strings.Join(lines, "\r\n")), 0o644)).To(Succeed())
	return path
}

func endpoints() []entregav1.WebhookEndpoint {
	GinkgoHelper()
	var all entregav1.WebhookEndpointList
	Expect(sys.Client.List(ctx, &all, client.InNamespace(namespace))).To(Succeed())
	return all.Items
}

func endpointAt(url string) entregav1.WebhookEndpoint {
	GinkgoHelper()
	var found entregav1.WebhookEndpoint
	Expect(endpoints()).To(ContainElement(HaveField("Spec.URL", url), &found))
	return found
}

// Nothing is ever published to the tenants of these specs, so their URLs are never called.
var _ = Describe("import", Label("transfer"), func() {
	const held = "a secret that the customer holds"

	It("creates endpoints that sign with the secret given, once however often it runs", func() {
		crm := &receiver{status: http.StatusOK}
		server := httptest.NewServer(crm)
		DeferCleanup(server.Close)
		customers := namedFile("customers.csv", "\uFEFFOur customers;;;", "", "Tenant;URL;Events;Secret;External ID;Name;Headers",
			";"+server.URL+";order.paid, order.refunded;"+held+";007;São João;X-Api-Key: k1", "acme;https://acme.example/in;;;;;")

		Expect(admin.succeeds("import", customers, "--generate-secrets", "--dry-run")).To(Equal("Would create 2 endpoints (dry run).\n"))
		Expect(endpoints()).To(BeEmpty())
		screen, code := admin.inTerminal("import", customers, "--generate-secrets")
		Expect(code).To(BeZero(), screen)
		Expect(screen).To(say("Checking █+ 100% 2 of 2", "Writing █+ 100% 2 of 2", "Created 2 endpoints", "line 4 has no tenant", "line 5 has none"))
		Expect(admin.succeeds("import", customers)).To(Equal("Created 0 endpoints; 2 are there already.\n"))
		Expect(endpoints()).To(HaveLen(2))
		Expect(endpointAt(server.URL).Spec).To(And(
			HaveField("ExternalID", "007"), HaveField("DisplayName", "São João"), HaveField("Events", ConsistOf("order.paid", "order.refunded"))))

		tail := admin.tail()
		admin.succeeds("publish", "order.paid", "-d", "{}", "--wait")
		Eventually(tail).Should(gbytes.Say("São João +order.paid"))
		got, mac := crm.received()[0], hmac.New(sha256.New, []byte(held))
		fmt.Fprintf(mac, "%s.%s", got.Header.Get("X-Joinotify-Timestamp"), got.Body)
		Expect(got.Header.Get("X-Joinotify-Signature-256")).To(Equal(fmt.Sprintf("sha256=%x", mac.Sum(nil))))
		Expect(got.Header.Get("X-Api-Key")).To(Equal("k1"))

		By("letting the customer move an endpoint that has no externalId")
		key, acme := must(sys.NewKey(ctx, namespace, system.KeyOptions{Tenant: "acme"})), endpointAt("https://acme.example/in")
		Expect(rest(key, http.MethodPatch, "/webhook-endpoints/"+acme.Status.ID, `{"url": "https://acme.example/moved"}`)).To(Equal(http.StatusOK))
		Expect(admin.succeeds("import", customers, "--generate-secrets")).To(say("line 5: "+acme.Status.ID+" differs in url", "Created 0 endpoints", "Left alone 1"))
		Expect(endpoints()).To(And(HaveLen(2), ContainElement(HaveField("Spec.URL", "https://acme.example/moved"))))
	})

	It("names the line of every fault, and writes nothing", func() {
		rows := []string{
			`{"tenant": "acme", "url": "https://acme.example"}`,
			`{"tenant": "acme", "url": "ftp://acme.example"}`,
			`{"tenant": "acme", "url": "https://acme.example/3", "secret": "whsec_hunter2"}`,
			`{"tenant": "acme", "url": "https://acme.example/4", "events": ["a*b"]}`,
			`{"tenant": "acme", "url": "https://acme.example/5", "headers": {"Host": "hunter2"}}`,
			`{"tenant": "acme"}`,
		}
		r := admin.pipe(strings.Join(rows, "\n"), "import", "-", "--generate-secrets")
		Expect(r.code).To(Equal(1))
		Expect(r.stderr).To(And(Not(say("hunter2|line 1:")), say(
			`^error: standard input: line 2: url: .* line 3: secret: .* line 4: events.* line 5: headers.* line 6: url: is missing .* 5 faults, so nothing was written`)))
		Expect(endpoints()).To(BeEmpty())

		legacy := namedFile("legacy.csv", "url,name", "https://acme.example,Caf\xe9")
		Expect(admin.fails("import", legacy)).To(say("line 2: the text is not UTF-8", "--encoding windows-1252"))
		admin.succeeds("import", legacy, "--encoding", "windows-1252")
		Expect(endpoints()).To(ConsistOf(HaveField("Spec.DisplayName", "Café")))
	})

	It("changes an endpoint only with --update", func() {
		const header = "tenant,externalId,url,secret,headers"
		admin.succeeds("import", namedFile("old.csv", header, "acme,1,https://acme.example/old,"+held+",A: 1"))
		changed := namedFile("new.csv", header, "acme,1,https://new.acme.example,"+held+" now,A: 2")
		Expect(admin.succeeds("import", changed)).To(say("differs in headers, secret, url", "--update"))
		Expect(admin.succeeds("import", changed, "--update", "--dry-run")).To(say("Would create 0 endpoints, update 1"))
		Expect(admin.fails("import", "--update", namedFile("bad.csv", header, "acme,1,https://acme.example/bad,whsec_?,"))).To(say("line 2: secret:", "nothing was written"))
		Expect(admin.succeeds("export", "--secrets")).To(ContainSubstring("https://acme.example/old,*,1,," + held + `,"{""A"":""1""}"`))

		Expect(admin.succeeds("import", changed, "--update")).To(say("Created 0 endpoints, updated 1"))
		Expect(admin.succeeds("export", "--secrets")).To(ContainSubstring("https://new.acme.example,*,1,," + held + ` now,"{""A"":""2""}"`))
	})
})

var _ = It("exports what import reads, with secrets only on request", Label("transfer"), func() {
	admin.succeeds("import", "--generate-secrets", namedFile("in.jsonl",
		`{"tenant": "007", "url": "https://a.example", "name": "=1+1", "events": ["a b", "c"], "secret": "-a secret with a dash", "headers": {"A": "b"}}`,
		`{"tenant": "globex", "url": "https://b.example", "externalId": "123456789012345678"}`))
	plain := admin.run("export")
	Expect(plain.stdout).To(Equal("tenant,url,events,externalId,name\n" +
		`'007,https://a.example,"[""a b"",""c""]",,'=1+1` + "\nglobex,https://b.example,*,'123456789012345678,\n"))
	Expect(plain.stderr).To(Equal("Exported 2 endpoints, without secrets and headers; --secrets adds them.\n"))
	Expect(admin.succeeds("export", "--tenant", "globex", "-o", "json")).
		To(MatchJSON(`{"tenant": "globex", "url": "https://b.example", "events": ["*"], "externalId": "123456789012345678"}`))

	saved, other := namedFile("out.csv"), newNamespace("other")
	admin.succeeds("export", saved, "--secrets")
	Expect(must(os.Stat(saved)).Mode().Perm()).To(BeEquivalentTo(0o600))
	admin.succeeds("import", saved, "-n", other)
	Expect(admin.succeeds("export", "--secrets", "-o", "json", "-n", other)).To(And(
		Equal(admin.succeeds("export", "--secrets", "-o", "json")), say(`"secret":"-a secret with a dash"`, `"headers":{"A":"b"}`, `"secret":"whsec_`)))

	newEndpoint("crm", paused)
	Expect(admin.run("export").stderr).To(say("no column for the other settings of 1 endpoint"))
})

var _ = It("copies a private key as one, and endpoints that only their secrets tell apart", Label("transfer"), func() {
	key, other := must(sys.NewKey(ctx, namespace, system.KeyOptions{})), newNamespace("other")
	for _, keyType := range []string{"HMAC", "Ed25519"} {
		Expect(rest(key, http.MethodPost, "/webhook-endpoints", `{"url": "https://a.example", "signingKeyType": "`+keyType+`"}`)).To(Equal(http.StatusCreated))
	}
	admin.succeeds("import", namedFile("all.csv", admin.succeeds("export", "--secrets")), "-n", other)
	Expect(strings.Fields(must(admin.kubectl("get", "whe", "-n", other, "-o=jsonpath={..signingKeyType}")))).To(ContainElement("Ed25519"))
	Expect(strings.Fields(must(admin.kubectl("get", "whe", "-n", other, "-o=name")))).To(HaveLen(2))
})
