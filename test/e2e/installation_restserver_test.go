package e2e_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

func frontDoorSpecs() {
	It("answers a load balancer without a key", func() {
		Expect(request("GET", urls[0]+"/", "").Status).To(Equal(200))
		Expect(request("HEAD", urls[0]+"/", "").Status).To(Equal(200))
		Expect(request("GET", urls[0]+"/absent", "")).To(beRefusal(404))
	})

	It("takes a ServiceAccount's token for its own namespace, with the scopes that RBAC gives", func() {
		token := func(name string, flags ...string) *account {
			return &account{system.Account{Key: strings.TrimSpace(shop.kubectl(append([]string{"create", "token", name}, flags...)...))}}
		}
		must(shop.tryKubectl(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: app}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: app}
rules:
  - {apiGroups: [history.entrega.dev], resources: [webhookevents], verbs: [create]}
  - {apiGroups: [entrega.dev], resources: [webhookendpoints], verbs: [create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: app}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: app}
subjects: [{kind: ServiceAccount, name: app, namespace: `+shop.Namespace+`}]
`, "create", "-f", "-"))
		app := token("app", "--audience=entrega")
		Expect(token("app").call("POST", "/events", eventOfSize(1))).To(beRefusal(401))
		forged := &account{system.Account{Key: app.Key[:len(app.Key)-8] + "AAAAAAAA"}}
		Expect(forged.call("POST", "/events", eventOfSize(1))).To(beRefusal(401))

		published := app.publish("e", "1")
		Expect(get[event](shop, "/events/"+published.ID).Field).To(Equal("e"))
		Expect(app.call("GET", "/events", "")).To(beRefusal(403, "read", "list on webhookevents"))
		Expect(app.call("POST", "/webhook-endpoints", `{}`)).To(beRefusal(403, "manage"))
	})

	It("serves REST over TLS, and takes a renewed certificate", func() {
		dir := GinkgoT().TempDir()
		renew := func() *http.Client {
			certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
			Expect(err).NotTo(HaveOccurred())
			Expect(os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600)).To(Succeed())
			Expect(os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600)).To(Succeed())
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(certificate)
			return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
		}
		first, address := renew(), strings.Replace(urls[0], "http:", "https:", 1)
		restartWith(nil, "--api-cert-dir="+dir)
		resp, err := first.Head(address)
		Expect(err).NotTo(HaveOccurred())
		defer resp.Body.Close()
		Expect(resp).To(HaveHTTPStatus(200))
		Eventually(renew().Head).WithArguments(address).Should(HaveHTTPStatus(200))
	})

	It("shows since when an endpoint has failed, and keeps that while it is disabled", func() {
		crm, ops := newReceiver(500), newReceiver(200)
		shop.endpoint("ops", ops.URL, "events: [entrega.endpoint.disabled]")
		id := shop.endpoint("crm", crm.URL, noRetries, "events: [e]", "autoDisable: {afterFailures: 2}")
		type failing struct{ FailingSince time.Time }
		Expect(shop.call("GET", "/webhook-endpoints/"+id, "").Body).To(ContainSubstring(`"failingSince":null`))
		shop.deliver("e", "1")
		since := get[failing](shop, "/webhook-endpoints/"+id).FailingSince
		Expect(since).NotTo(BeZero())
		shop.deliver("e", "2")
		Expect(get[[]failing](shop, "/webhook-endpoints")).To(ConsistOf(failing{since}, failing{}))
		Eventually(ops.got).Should(HaveLen(1))
		var notice failing
		Expect(json.Unmarshal([]byte(ops.last().Body), &notice)).To(Succeed())
		Expect(notice.FailingSince).To(Equal(since.Truncate(time.Second)))
	})

	It("names a broken filter in a test and in the delivery that waits", func() {
		crm := newReceiver(200)
		id := shop.endpoint("crm", crm.URL, "filter: amount > 1")
		waiting := shop.publish("e", "2").DeliveryIDs[0]
		cause := And(ContainSubstring("filter does not compile"), ContainSubstring("amount"))
		Expect(shop.delivery(waiting)).To(And(HaveField("Status", "pending"), HaveField("Error", cause)))
		Expect(shop.deliveries("")).To(ConsistOf(HaveField("Error", cause)))
		Expect(shop.call("POST", "/webhook-endpoints/"+id+"/test", "")).To(And(beRefusal(409), HaveField("Body", cause)))
		shop.patch("crm", "filter: payload > 1")
		Expect(shop.finished(waiting)).To(And(HaveField("Status", "succeeded"), HaveField("Error", "")))
	})

	It("reads since as a database or a shell prints it", func() {
		shop.publish("e", "1")
		for _, since := range []string{url.QueryEscape("2020-07-27 14:02:11.482+00"), "2020-07-27+14:02:11+%2B0200", "2020-07-27T14:02:11+02"} {
			Expect(get[[]event](shop, "/events?since="+since)).To(HaveLen(1))
		}
	})

	It("decodes a CloudEvent's headers, and gives one without data the payload null", func() {
		binary := func(id, tenant, data string) event {
			return shop.post(data, "Ce-Specversion", "1.0", "Ce-Source", "/s", "Ce-Type", "a%20b", "Ce-Id", id, "Ce-Tenant", tenant)
		}
		structured := func(id string) event {
			return shop.post(`{"specversion":"1.0","source":"/s","type":"a b","tenant":"José","id":"`+id+`"}`, "Content-Type", "application/cloudevents+json")
		}
		Expect(binary("1", "Jos%C3%A9", "1")).To(And(HaveField("Tenant", "José"), HaveField("Field", "a b")))
		Expect(binary("2", "100%", "1").Tenant).To(Equal("100%"))
		empty := binary("%C3%A9", "Jos%C3%A9", "")
		Expect(structured("%C3%A9").ID).To(Equal(empty.ID))
		for _, id := range []string{empty.ID, structured("3").ID} {
			Expect(shop.call("GET", "/events/"+id, "").Body).To(ContainSubstring(`"payload":null`))
		}
	})

	It("trims what cannot be seen around a pasted URL, and names it inside one", func() {
		create := func(url string) reply { return shop.call("POST", "/webhook-endpoints", `{"url":"`+url+`"}`) }
		Expect(open[endpoint](create(unusedURL+`/a\u200b\u00a0`), 201).Data.URL).To(Equal(unusedURL + "/a"))
		Expect(open[endpoint](create(`\ufeff\u202a`+unusedURL+`\u202c`), 201).Data.URL).To(Equal(unusedURL))
		Expect(create(unusedURL + `/a\u00adb`)).To(beRefusal(422, "url", "U+00AD"))
	})
}
