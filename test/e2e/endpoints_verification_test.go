package e2e_test

import (
	"fmt"
	"io"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func echo(w http.ResponseWriter, a arrival) { _, _ = io.WriteString(w, a.Body) }

var _ = Describe("Verifying URLs", Label("endpoints"), func() {
	const unverified, healthy = `"code":"unverified"`, `"health":"healthy"`
	create := func(query, url, more string, headers ...string) (path string, made endpoint) {
		GinkgoHelper()
		made = open[endpoint](shop.call("POST", endpointsPath+query, `{"tenant":"acme","url":"`+url+`"`+more+`}`, headers...), 201).Data
		return endpointsPath + "/" + made.ID, made
	}
	read := func(path string) string { return shop.call("GET", path, "").Body }
	// hang makes the receiver echo each request once the returned function is called.
	hang := func(r *receiver) (release func()) {
		release = r.hold(200)
		wait := r.respond
		r.handle(func(w http.ResponseWriter, a arrival) {
			wait(w, a)
			echo(w, a)
		})
		return release
	}

	It("holds deliveries until a new or changed URL has answered its challenge", onBothDatabases, func() {
		shop.settings("verifyURLs: true")
		crm, acme := newReceiver(200), shop.token("acme", "").bearer()
		path, made := create("", crm.URL, `,"transform":{"body":"[payload]"}`, "Idempotency-Key", "one")
		create("", crm.URL, `,"transform":{"body":"[payload]"}`, "Idempotency-Key", "one")
		Eventually(crm.got).ShouldNot(BeEmpty())
		Expect(crm.last().verify(made.Secret)).To(Succeed())
		Expect(crm.last().Header.Get("X-Joinotify-Event")).To(Equal("entrega.endpoint.verification"))
		Eventually(shop.status).WithArguments(made.ObjectName).Should(HaveField("Conditions", ContainElement(HaveField("Reason", "Unverified"))))
		id := shop.post(`{"field":"e","tenant":"acme","payload":1}`).DeliveryIDs[0]
		Expect(acme.call("POST", path+"/test", "")).To(beRefusal(409, "not verified"))
		Consistently(crm.bodies).Should(HaveExactElements(MatchRegexp(`^{"challenge":"\w{26}"}$`)))

		By("taking neither an earlier challenge nor the right one with an error")
		first := crm.last()
		crm.handle(func(w http.ResponseWriter, _ arrival) { echo(w, first) })
		Expect(acme.call("POST", path+"/verify", "").Body).To(And(ContainSubstring(`"verified":false`), ContainSubstring("challenge is not in")))
		crm.handle(func(w http.ResponseWriter, a arrival) {
			w.WriteHeader(http.StatusBadRequest)
			echo(w, a)
		})
		Expect(acme.call("POST", path+"/verify", "").Body).To(ContainSubstring(`"verified":false`))
		Expect(shop.delivery(id)).To(And(HaveField("Status", "pending"), HaveField("Attempt", 0)))

		crm.handle(echo)
		Expect(acme.call("POST", path+"/verify", "").Body).To(ContainSubstring(`"verified":true`))
		Expect(shop.finished(id).Status).To(Equal("succeeded"))
		Eventually(shop.status).WithArguments(made.ObjectName).Should(haveCondition("Ready", "True", ""))
		Expect(acme.call("POST", path+"/verify", "").Body).To(MatchJSON(`{"data":{"verified":true}}`))
		Expect(acme.call("PATCH", path, `{"name":"CRM","url":"`+crm.URL+`"}`).Body).To(ContainSubstring(healthy))

		Expect(acme.call("PATCH", path, `{"url":"`+newReceiver(200).URL+`"}`).Body).To(ContainSubstring(unverified))
		Expect(acme.call("PATCH", path+"?verified=true", `{"url":"`+crm.URL+`"}`)).To(beRefusal(403, "verified"))
		Expect(acme.call("PATCH", path, `{"url":"`+crm.URL+`/other"}`).Status).To(Equal(200))
		Eventually(read).WithArguments(path).Should(ContainSubstring(healthy))
	})

	It("asks nothing of existing, imported and the provider's own endpoints, or while it is off", onHarness, func() {
		crm := newReceiver(200)
		existing, _ := create("", crm.URL, "")
		shop.settings("verifyURLs: true")
		imported, _ := create("?verified=true", crm.URL, "")
		own := endpointsPath + "/" + open[endpoint](shop.call("POST", endpointsPath, `{"url":"`+crm.URL+`"}`), 201).Data.ID
		applied := endpointsPath + "/" + shop.endpoint("crm", crm.URL, "tenant: acme")
		Expect(shop.call("POST", endpointsPath+"?dryRun=true", `{"tenant":"acme","url":"`+crm.URL+`"}`).Body).To(ContainSubstring(unverified))
		Expect(ids([]string{existing, imported, own, applied}, read)).To(HaveEach(ContainSubstring(healthy)))
		Expect(crm.got()).To(BeEmpty())

		waiting, _ := create("", crm.URL, "")
		Expect(read(waiting)).To(ContainSubstring(unverified))
		shop.settings("verifyURLs: false")
		Eventually(read).WithArguments(waiting).Should(ContainSubstring(healthy))
	})

	It("counts a late answer, but only for the URL that gave it, and bounds the challenges", onHarness, func() {
		shop.settings("verifyURLs: true")
		slow, paths := newReceiver(200), make([]string, 8)
		release := hang(slow)
		made := make(chan struct{}, len(paths))
		for i := range paths {
			go func() {
				defer GinkgoRecover()
				paths[i], _ = create("", fmt.Sprint(slow.URL, "/", i), `,"timeout":"5m"`)
				made <- struct{}{}
			}()
		}
		Eventually(made).Should(HaveLen(len(paths)))
		for range paths {
			<-made
		}
		Expect(shop.call("POST", endpointsPath, `{"tenant":"acme","url":"`+slow.URL+`"}`)).To(beRefusal(503, "a tenant may have 8"))
		release()
		Eventually(func() []string { return ids(paths, read) }).Should(HaveEach(ContainSubstring(healthy)))

		release = hang(slow)
		Expect(shop.call("PATCH", paths[0], `{"url":"`+slow.URL+`/again"}`).Body).To(ContainSubstring(unverified))
		Expect(shop.call("PATCH", paths[0], `{"url":"`+newReceiver(200).URL+`"}`).Status).To(Equal(200))
		release()
		Consistently(read).WithArguments(paths[0]).Should(ContainSubstring(unverified))
		Eventually(shop.call).WithArguments("POST", paths[0]+"/verify", "").Should(beRefusal(429, "10 verifications"))
	})

	It("remembers an unverified URL across a restart, and sends no challenge past the egress guard", onSQLitePrograms, func() {
		shop.settings("verifyURLs: true")
		crm, usual := newReceiver(200), sys.Dispatchers[0].Args
		restartWith(nil, "--allow-for-tenants")
		path, _ := create("", crm.URL, "")
		Eventually(crm.got).Should(HaveLen(1))

		By("closing loopback to tenants again")
		crm.handle(echo)
		sys.Dispatchers[0].Args = usual
		restartWith(nil)
		Expect(shop.call("POST", path+"/verify", "").Body).To(And(ContainSubstring(`"verified":false`), ContainSubstring("egress refused")))
		Expect(read(path)).To(ContainSubstring(unverified))
		Expect(crm.got()).To(HaveLen(1))
	})
})
