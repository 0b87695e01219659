package e2e_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
)

// tail returns once the plugin has its cursors.
func (u user) tail(args ...string) *gexec.Session {
	GinkgoHelper()
	session := u.start(append([]string{"tail"}, args...)...)
	Eventually(session.Err).Should(gbytes.Say("Following attempts"))
	return session
}

// interrupt ends a tail as Ctrl-C does, and returns all of its standard output.
func interrupt(session *gexec.Session) string {
	GinkgoHelper()
	Eventually(session.Interrupt()).Should(gexec.Exit(0))
	output := string(session.Out.Contents())
	expectHarmless(output)
	return output
}

var _ = Describe("tail", Label("history"), func() {
	It("follows the attempts made from now on, of a namespace or of one endpoint", func() {
		newEndpoint("crm")
		newEndpoint("billing").answer(http.StatusInternalServerError, hostileBody)
		admin.fails("publish", "earlier", "-d", "{}", "--wait")

		all, one, failures := admin.tail(), admin.tail("crm"), admin.tail("--failures", "-o", "json")
		admin.fails("publish", "order.\u202ecreated", "-d", "{}", "--wait")
		Eventually(func() string { return string(all.Out.Contents()) }).Should(say(
			`\d\d:\d\d:\d\d ✓ 200 \S+ 1 crm order\.\\u202ecreated`, `✗ 500 \S+ 1 billing \S+ whd_\w{26} boom\\x1b`))
		Eventually(one).Should(gbytes.Say("✓ 200"))
		Eventually(failures).Should(gbytes.Say("\n}\n"))

		output := interrupt(all)
		expectNarrow(output)
		Expect(output).NotTo(say("earlier"))
		Expect(interrupt(one)).NotTo(say("billing"))
		Expect(decode[historyv1.ReportedAttempt](interrupt(failures))).
			To(And(HaveField("Endpoint", "billing"), HaveField("Attempt.ResponseBody", hostileBody)))
	})

	It("follows every namespace", func() {
		newEndpoint("crm")
		session := admin.tail("-A")
		deliver("{}")
		Eventually(session).Should(gbytes.Say(namespace + "/crm +order.created"))
		expectNarrow(interrupt(session))
	})
})
