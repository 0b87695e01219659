package e2e_test

import (
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A true answer", Label("endpoints"), func() {
	It("is given by a dry run that turns an endpoint off or on", onBothDatabases, func() {
		type state struct {
			Active                 bool
			Health, DisabledReason string
			FailureCount           int
		}
		e := shop.add(withURL(newReceiver(500).URL, `"retry":{"intervals":[]}`, `"autoDisable":{"afterFailures":2}`))
		current := func() state { return get[state](shop, e.path()) }
		expectForetold := func(body string, active bool) {
			GinkgoHelper()
			before := current()
			foretold := open[state](shop.call("PATCH", e.path()+"?dryRun=true", body), 200).Data
			Expect(foretold.Active).To(Equal(active))
			Expect(current()).To(Equal(before))
			Expect(open[state](shop.call("PATCH", e.path(), body), 200).Data).To(Equal(foretold))
		}
		expectForetold(`{"active":false}`, false)
		expectForetold(`{"name":"still off"}`, false)
		expectForetold(`{"active":true}`, true)
		shop.deliver("e", "1")
		expectForetold(`{"active":true}`, true)
		shop.deliver("e", "2")
		expectForetold(`{"active":false}`, false)
		expectForetold(`{"active":true}`, true)
	})

	It("is given to a keyed create or rotation that is repeated after the database was replaced", onSQLitePrograms, func() {
		body := func(header, secret string) string {
			return withURL(unusedURL, `"headers":{"A":"`+header+`"}`, `"secret":"`+secret+`"`)
		}
		const secret = "a-secret-from-before"
		kept, changed, older := shop.add(body("b", secret), keyHeader, "kept"), shop.add(body("b", secret), keyHeader, "changed"), shop.add(body("b", secret), keyHeader, "older")
		Expect(shop.call("PATCH", changed.path(), `{"timeout":"5s","headers":{"A":"new"}}`).Status).To(Equal(200))
		rotated := shop.rotate(changed, "", keyHeader, "one")
		Expect(shop.call("POST", endpointsPath, body("c", secret), keyHeader, "changed")).To(beRefusal(409, "other content"))
		// This is how the latest release leaves an endpoint.
		shop.kubectl("annotate", "whe", older.ObjectName, "entrega.dev/request-spec-")

		restartWith(nil, "--database="+filepath.Join(GinkgoT().TempDir(), "new.db"))
		for key, e := range map[string]described{"kept": kept, "older": older} {
			Expect(shop.add(body("b", secret), keyHeader, key)).To(And(HaveField("ID", e.ID), HaveField("Secret", secret), HaveField("Ready", true)))
			for _, other := range []string{body("c", secret), body("b", "another-good-secret"), withURL(unusedURL+"/other", `"headers":{"A":"b"}`, `"secret":"`+secret+`"`)} {
				Expect(shop.call("POST", endpointsPath, other, keyHeader, key)).To(beRefusal(409, "other content"))
			}
		}
		Expect(shop.add(body("b", secret), keyHeader, "changed").ID).To(Equal(changed.ID))
		Expect(shop.rotate(changed, "", keyHeader, "one")).To(Equal(rotated))
		Expect(shop.call("POST", changed.path()+"/rotate-secret", `{"overlap":"1h"}`, keyHeader, "one")).To(beRefusal(409, "other content"))

		shop.rotate(kept, `{"secret":"another-good-secret"}`, keyHeader, "two")
		Expect(shop.call("POST", kept.path()+"/rotate-secret", `{"secret":"a-third-good-secret"}`, keyHeader, "two")).To(beRefusal(409, "other content"))
	})
})
