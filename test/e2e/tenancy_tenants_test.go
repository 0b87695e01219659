package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

type tenant struct {
	ID, Name                    string
	Suspended, Offboarding      bool
	Endpoints, FailingEndpoints int
}

type removed struct{ Endpoints, Tokens, Events int }

func (a *account) changeTenant(id, body string) tenant {
	GinkgoHelper()
	return open[tenant](a.call("PATCH", "/tenants/"+url.PathEscape(id), body), 200).Data
}

func (a *account) tenantIDs(query string) []string {
	GinkgoHelper()
	return ids(get[[]tenant](a, "/tenants?"+query), func(t tenant) string { return t.ID })
}

// tenantEndpoint makes an endpoint through REST, and waits for every replica to have it.
func (a *account) tenantEndpoint(tenant, url string) endpoint {
	GinkgoHelper()
	e := open[endpoint](a.call("POST", "/webhook-endpoints", fmt.Sprintf(`{"tenant":%q,"url":%q}`, tenant, url)), 201).Data
	Eventually(a.onEachReplica).WithArguments("/webhook-endpoints/" + e.ID).Should(HaveEach(HaveField("Status", 200)))
	return e
}

// offboard asks until it is done, as a client would.
func (a *account) offboard(tenant string) removed {
	GinkgoHelper()
	var r reply
	Eventually(func() int { r = a.call("DELETE", "/tenants/"+tenant, ""); return r.Status }).ShouldNot(Equal(202))
	return open[removed](r, 200).Data
}

var _ = Describe("Tenants", Label("tenancy"), onBothDatabases, func() {
	It("need no creating, and are listed, searched and paged", func() {
		Expect(get[tenant](shop, "/tenants/nobody")).To(Equal(tenant{ID: "nobody"}))
		shop.endpoint("own", unusedURL)
		shop.endpoint("crm", newReceiver(500).URL, "tenant: acme", noRetries)
		shop.endpoint("erp", unusedURL, "tenant: acme", "events: [never]")
		shop.endpoint("globex", unusedURL, "tenant: globex")
		shop.token("hooli", "")
		Expect(shop.changeTenant("br/7 é", `{"name":" São João ","suspended":true}`)).To(Equal(tenant{ID: "br/7 é", Name: "São João", Suspended: true}))
		shop.post(`{"field":"e","payload":1,"tenant":"acme"}`)
		Eventually(get[tenant]).WithArguments(shop, "/tenants/acme").Should(Equal(tenant{ID: "acme", Endpoints: 2, FailingEndpoints: 1}))

		Expect(shop.tenantIDs("")).To(Equal([]string{"acme", "br/7 é", "globex", "hooli"}))
		cursor := open[[]tenant](shop.call("GET", "/tenants?limit=2", ""), 200).NextCursor
		Expect(shop.tenantIDs("cursor=" + cursor)).To(Equal([]string{"globex", "hooli"}))
		Expect(shop.call("GET", "/tenants?cursor="+cursor[:len(cursor)-4], "")).To(beRefusal(400, "cursor"))
		Expect(shop.tenantIDs("q=sao+JOAO")).To(ConsistOf("br/7 é"))
		Expect(shop.tenantIDs("q=LOB")).To(ConsistOf("globex"))
		Expect(shop.tenantIDs("q=%25")).To(BeEmpty())
		Expect(shop.tenantIDs("status=failing")).To(ConsistOf("acme"))
		Expect(shop.tenantIDs("status=suspended")).To(ConsistOf("br/7 é"))

		Expect(shop.call("PATCH", "/tenants/acme", `{"name":7,"suspended":true}`)).To(beRefusal(422, "name: must be a string"))
		Expect(shop.changeTenant("br/7 é", `{"name":null}`)).To(Equal(tenant{ID: "br/7 é", Suspended: true}))
		Expect(get[tenant](shop.token("acme", "").bearer(), "/tenants/acme")).To(And(HaveField("Endpoints", 2), HaveField("Suspended", false)))
	})

	It("can only read while suspended, and then get what has waited", func() {
		crm, other := newReceiver(200), newReceiver(200)
		id := shop.endpoint("crm", crm.URL, "tenant: acme")
		shop.endpoint("other", other.URL, "tenant: globex")
		callers := []*account{shop.token("acme", "").bearer(), shop.withKey(system.KeyOptions{Tenant: "acme"})}
		shop.finished(shop.post(`{"field":"e","payload":0,"tenant":"acme"}`).DeliveryIDs[0])

		shop.changeTenant("acme", `{"suspended":true}`)
		for _, caller := range callers {
			Eventually(caller.onEachReplica).WithArguments("/me").WithPolling(slowly).
				Should(HaveEach(HaveField("Body", ContainSubstring(`"scopes":["read"],"suspended":true`))))
			Expect(caller.call("PATCH", "/webhook-endpoints/"+id, `{"active":false}`)).To(beRefusal(403, "suspended"))
			Expect(get[endpoint](caller, "/webhook-endpoints/"+id).Active).To(BeTrue())
		}
		waiting := shop.post(`{"field":"e","payload":1,"tenant":"acme"}`).DeliveryIDs[0]
		shop.finished(shop.post(`{"field":"e","payload":2,"tenant":"globex"}`).DeliveryIDs[0])
		Consistently(shop.delivery).WithArguments(waiting).Should(And(HaveField("Status", "pending"), HaveField("Attempt", 0)))

		shop.changeTenant("acme", `{"suspended":false}`)
		Expect(shop.finished(waiting)).To(And(HaveField("Status", "succeeded"), HaveField("Attempt", 1)))
		Expect(callers[0].call("POST", "/webhook-endpoints/"+id+"/test", "")).To(HaveField("Status", 200))
	})

	DescribeTable("cannot finish a create whose body was still arriving", func(status int, meanwhile func(token)) {
		t := shop.token("acme", "")
		body, send := io.Pipe()
		req := must(http.NewRequestWithContext(ctx, http.MethodPost, urls[0]+endpointsPath, body))
		// The client sends no byte of the body until the dispatcher, having accepted the token, asks for it.
		req.Header = http.Header{"Authorization": {"Bearer " + t.Token}, "Expect": {"100-continue"}}
		client, answered := http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Minute, DisableKeepAlives: true}}, make(chan int, 1)
		go func() {
			defer close(answered)
			if resp, err := client.Do(req); err == nil {
				answered <- resp.StatusCode
				resp.Body.Close()
			}
		}()
		must(io.WriteString(send, `{"url":`))
		meanwhile(t)
		must(fmt.Fprintf(send, "%q}", unusedURL))
		Expect(send.Close()).To(Succeed())
		Expect(<-answered).To(Equal(status))
		Expect(get[[]described](shop, endpointsPath)).To(BeEmpty())
	},
		Entry("when they were suspended", 403, func(token) { shop.changeTenant("acme", `{"suspended":true}`) }),
		Entry("when their token was revoked", 401, func(t token) { shop.call("DELETE", "/tenants/acme/tokens/"+t.ID, "") }),
	)

	It("are offboarded with all that is about them, and nothing else", func() {
		failing := newReceiver(500)
		shop.endpoint("ops", newReceiver(200).URL, "events: [entrega.delivery.exhausted]")
		kept := shop.endpoint("in-git", failing.URL, "tenant: acme", noRetries)
		gone := shop.tenantEndpoint("acme", newReceiver(200).URL+"/private-path")
		shop.endpoint("globex", failing.URL, "tenant: globex", noRetries)
		t, neighbour := shop.token("acme", ""), shop.token("globex", "")
		shop.post(`{"field":"e","payload":1,"tenant":"acme"}`)
		shop.post(`{"field":"e","payload":2,"tenant":"globex"}`)
		Eventually(get[[]event]).WithArguments(shop, "/events").Should(HaveLen(4))

		Expect(shop.offboard("acme")).To(Equal(removed{Endpoints: 1, Tokens: 1, Events: 2}))
		Expect(get[tenant](shop, "/tenants/acme")).To(And(HaveField("Suspended", true), HaveField("Offboarding", false), HaveField("Endpoints", 1)))
		Expect(shop.call("GET", "/webhook-endpoints/"+gone.ID, "")).To(beRefusal(404))
		Expect(shop.restSecrets()).To(BeEmpty())
		Expect(get[endpoint](shop, "/webhook-endpoints/"+kept).Tenant).To(Equal("acme"))
		Expect(shop.call("GET", "/events", "").Body).To(And(ContainSubstring("globex"), Not(ContainSubstring("acme"))))
		Expect(t.bearer().call("GET", "/me", "")).To(beRefusal(401))
		Expect(get[[]event](neighbour.bearer(), "/events")).To(HaveLen(1))
		Expect(shop.call("GET", "/audit?tenant=acme", "").Body).To(And(
			ContainSubstring("tenant.offboarded"), ContainSubstring("endpoint.deleted"), ContainSubstring(t.ID),
			Not(ContainSubstring("private-path")), Not(ContainSubstring(t.Token))))

		Expect(shop.offboard("acme")).To(BeZero())
		Expect(shop.changeTenant("acme", `{"suspended":false}`).Suspended).To(BeFalse())
	})
})

var _ = Describe("Tenants across a restart", Label("tenancy"), onBothPrograms, func() {
	It("stay suspended, and an offboarding that the cluster has held up finishes by itself", func() {
		restartWith(nil, "--allow-for-tenants")
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL, "tenant: globex")
		t := shop.token("globex", "")
		shop.changeTenant("globex", `{"suspended":true}`)
		Eventually(t.bearer().onEachReplica).WithArguments("/me").WithPolling(slowly).Should(HaveEach(HaveField("Body", ContainSubstring(`"suspended":true`))))
		waiting := shop.post(`{"field":"e","payload":1,"tenant":"globex"}`).DeliveryIDs[0]

		gone := shop.tenantEndpoint("acme", unusedURL)
		shop.post(`{"field":"e","payload":1,"tenant":"acme"}`)
		must(shop.tryKubectl(fmt.Sprintf(refuseDeletes, shop.Namespace), "create", "-f", "-"))
		Eventually(func() error {
			_, err := shop.tryKubectl("", "delete", "whe", "crm", "--dry-run=server")
			return err
		}).Should(MatchError(ContainSubstring("denied")))
		Expect(open[removed](shop.call("DELETE", "/tenants/acme", ""), 202).Data.Endpoints).To(Equal(1))
		Expect(shop.call("PATCH", "/tenants/acme", `{"suspended":false}`)).To(beRefusal(409, "offboarded"))

		for _, d := range sys.Dispatchers {
			Expect(d.Stop()).To(Succeed())
		}
		shop.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", shop.Namespace)
		for _, d := range sys.Dispatchers {
			Expect(d.Start(ctx)).To(Succeed())
		}
		Eventually(get[tenant]).WithArguments(shop, "/tenants/acme").Should(Equal(tenant{ID: "acme", Suspended: true}))
		Expect(shop.call("GET", "/webhook-endpoints/"+gone.ID, "")).To(beRefusal(404))
		shop.post(`{"field":"e","payload":"published since","tenant":"acme"}`)
		Expect(shop.offboard("acme")).To(Equal(removed{Endpoints: 1, Events: 2}))
		Expect(get[[]event](t.bearer(), "/events")).To(HaveLen(1))
		Consistently(crm.got).Should(BeEmpty())
		shop.changeTenant("globex", `{"suspended":false}`)
		Expect(shop.finished(waiting).Status).To(Equal("succeeded"))
	})
})

// refuseDeletes is a policy, named after a namespace, that keeps its endpoints from being deleted.
const refuseDeletes = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [entrega.dev], apiVersions: [v1], operations: [DELETE], resources: [webhookendpoints]}]
  validations: [{expression: "request.namespace != '%[1]s'", reason: Forbidden}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`
