package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The page on transforms and batches", Label("guides"), onSQLitePrograms, func() {
	It("runs as written", func() {
		g, r := openGuide("shaping.md"), newReceiver(200)
		g.run("Send to Slack", "HOOK="+r.URL, "KEY="+shop.Key)
		shop.settle("slack")
		shop.deliver("order.paid", `{"id":7,"note":"<!channel>"}`)
		Expect(r.last().Body).To(MatchJSON(`{"text":"*order.paid*\n• id: 7\n• note: &lt;!channel&gt;"}`))

		g.run("Write your own")
		shop.settle("slack")
		shop.deliver("order.paid", `{"id":7}`)
		Expect(r.last()).To(And(HaveField("Body", `{"text":"Order 7 was paid"}`), HaveField("Header", HaveKeyWithValue("X-Order", []string{"7"}))))

		Expect(g.run("Preview")).To(MatchJSON(
			`{"data":{"matches":true,"body":"{\"field\":\"order.paid\",\"value\":{\"id\": 7}}","contentType":"application/json","headers":{}}}`))

		g.run("Batches")
		shop.settle("analytics")
		shop.publishMany("page.viewed", 100)
		shop.drain()
		Expect(r.last().members()).To(HaveLen(100))
	})
})
