package e2e_test

import (
	"fmt"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func (a *account) etag(e described) string {
	GinkgoHelper()
	tag := a.call("GET", e.path(), "").Header.Get("ETag")
	Expect(tag).To(MatchRegexp(`^"[0-9a-f]{32}"$`))
	return tag
}

var _ = Describe("An endpoint's ETag", Label("endpoints"), onHarness, func() {
	It("refuses a patch or a delete that was based on older settings, and nothing else", func() {
		created := shop.call("POST", endpointsPath, withURL(unusedURL, `"headers":{"X-Key":"one"}`))
		e := open[described](created, 201).Data
		first := shop.etag(e)
		Expect(created.Header.Get("ETag")).To(Equal(first))

		won := shop.call("PATCH", e.path(), `{"events":["a"]}`, "If-Match", first)
		Expect(won.Status).To(Equal(200))
		Expect(won.Header.Get("ETag")).To(And(Equal(shop.etag(e)), Not(Equal(first))))
		Expect([]reply{
			shop.call("PATCH", e.path(), `{"events":["b"]}`, "If-Match", first),
			shop.call("PATCH", e.path()+"?dryRun=true", `{"events":["b"]}`, "If-Match", first),
			shop.call("PATCH", e.path(), `{}`, "If-Match", first),
			shop.call("DELETE", e.path(), "", "If-Match", first),
		}).To(HaveEach(beRefusal(412, "If-Match")))
		Expect(shop.call("PATCH", e.path(), `{"events":["b"]}`, "If-Match", "")).To(beRefusal(422, "If-Match: is empty"))
		Expect(get[endpoint](shop, e.path()).Events).To(Equal([]string{"a"}))
		Expect(shop.call("PATCH", e.path()+"?dryRun=true", `{"name":"x"}`).Header).NotTo(HaveKey("Etag"))

		for _, form := range []string{"*", "W/" + shop.etag(e), first + ", " + shop.etag(e), shop.etag(e)[1:33]} {
			Expect(shop.call("PATCH", e.path(), `{"events":["a"]}`, "If-Match", form).Status).To(Equal(200), form)
		}
		shop.amend(e, `{"events":["c"]}`)
		Expect(shop.call("DELETE", e.path(), "", "If-Match", shop.etag(e)).Status).To(Equal(204))
	})

	It("lets exactly one of several racing patches through", func() {
		e := shop.add(withURL(unusedURL))
		tag, statuses := shop.etag(e), make([]int, 6)
		var racers sync.WaitGroup
		for i := range statuses {
			racers.Go(func() {
				defer GinkgoRecover()
				statuses[i] = shop.call("PATCH", e.path(), fmt.Sprintf(`{"name":"n%d","active":true}`, i), "If-Match", tag).Status
			})
		}
		racers.Wait()
		Expect(statuses).To(ConsistOf(200, 412, 412, 412, 412, 412))
	})

	It("outlasts failures and a disable, and changes with each credential", func() {
		crm := newReceiver(500)
		e := shop.add(withURL(crm.URL, `"headers":{"X-Key":"one"}`, `"retry":{"intervals":[]}`, `"autoDisable":{"afterFailures":1}`))
		tag := shop.etag(e)
		shop.deliver("e", "1")
		Eventually(shop.object).WithArguments(e.ObjectName).Should(HaveField("Spec.Active", HaveValue(BeFalse())))
		Expect(shop.call("PATCH", e.path(), `{"active":true}`, "If-Match", tag).Status).To(Equal(200))
		Expect(shop.etag(e)).To(Equal(tag))

		for _, change := range []func(){
			func() { shop.amend(e, `{"headers":{"X-Key":"two"}}`) },
			// The same value again gets another tag, so that no tag confirms a guess.
			func() { shop.amend(e, `{"headers":{"X-Key":"two"}}`) },
			func() { shop.call("POST", e.path()+"/rotate-secret", "") },
			func() {
				shop.secret(shop.object(e.ObjectName).Spec.HeadersSecretName, "endpoint", map[string]string{"X-Key": "three"})
			},
		} {
			before := shop.etag(e)
			change()
			Eventually(shop.etag).WithArguments(e).ShouldNot(Equal(before))
		}
	})
})
