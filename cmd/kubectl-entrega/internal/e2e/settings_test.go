package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var _ = Describe("A namespace's controls", Label("transfer"), func() {
	It("imports and exports locks", func() {
		const header = "tenant,url,locked"
		admin.succeeds("import", namedFile("old.csv", header, "acme,https://acme.example,Signatures; filter"))
		exported := admin.succeeds("export")
		Expect(exported).To(Equal("tenant,url,events,externalId,name,locked\nacme,https://acme.example,*,,,signatures filter\n"))
		Expect(admin.pipe(exported, "import", "-").stdout).To(say("1 is there already"))
		Expect(admin.succeeds("export", "--format=jsonl")).To(ContainSubstring(`"locked":["signatures","filter"]`))

		Expect(admin.fails("import", "--update", namedFile("bad.csv", header, "acme,https://acme.example,url"))).To(say("line 2: locked"))
		admin.succeeds("import", "--update", namedFile("new.jsonl", `{"tenant":"acme","url":"https://acme.example","locked":["transform"]}`))
		Expect(endpointAt("https://acme.example").Spec.Locked).To(ConsistOf("transform"))
	})

	It("counts an imported URL as verified, and verifies another", func() {
		dispatcher := sys.Dispatchers[0]
		restart := func(args []string) {
			Expect(dispatcher.Stop()).To(Succeed())
			dispatcher.Args = args
			Expect(dispatcher.Start(ctx)).To(Succeed())
			Expect(sys.WaitHistory(ctx)).To(Succeed())
		}
		DeferCleanup(restart, dispatcher.Args)
		restart(append(slices.Clone(dispatcher.Args), "--allow-for-tenants"))
		var answers atomic.Bool
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			requests.Add(1)
			text, _ := httputil.DumpRequest(req, answers.Load())
			_, _ = w.Write(text)
		}))
		DeferCleanup(server.Close)
		must(admin.kubectl("apply", "-f", namedFile("settings.yaml", "{apiVersion: entrega.dev/v1, kind: WebhookSettings, metadata: {name: default}, spec: {verifyURLs: true, retention: 1h}}")))
		// With a retention, it is ready only once the dispatcher has seen it too.
		must(admin.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "whs/default"))
		admin.succeeds("import", namedFile("old.csv", "tenant,url,externalId", "acme,"+server.URL+",crm"))
		Expect(admin.succeeds("verify", "crm")).To(say("needs no verification"))
		Expect(requests.Load()).To(BeZero())

		key := must(sys.NewKey(ctx, namespace, system.KeyOptions{Tenant: "acme"}))
		Expect(rest(key, http.MethodPatch, "/webhook-endpoints/"+endpointAt(server.URL).Status.ID, `{"url":"`+server.URL+`/moved"}`)).To(Equal(http.StatusOK))
		Eventually(admin.run).WithArguments("status", "crm").Should(WithTransform(func(r result) string { return r.stdout }, say("not verified", "kubectl entrega verify ")))
		refused := admin.run("verify", "crm")
		Expect(refused.code).To(Equal(1))
		Expect(refused.stdout).To(say("the challenge is not in"))
		answers.Store(true)
		Expect(admin.succeeds("verify", "crm")).To(say("crm is verified"))
	})
})
