package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

func file(content string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "my payload.json")
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

var _ = Describe("publish", Label("history"), func() {
	It("sends the payload as written, from a flag, a file and standard input", func() {
		crm := newEndpoint("crm")
		const exact = `{"b": 1.0, "a": "<é\u00e9>", "n": 12345678901234567890}`
		Expect(admin.succeeds("publish", "order.created", "-d", exact, "--wait")).
			To(say(`^Published evt_\w{26} to 1 endpoint\. ✓ whd_\w{26} crm: HTTP 200 in `))
		admin.succeeds("publish", "order.created", "-f", file("\uFEFF{\r\n  \"from\": \"Notepad\"\r\n}\r\n"), "--wait")
		Expect(admin.pipe("[1]\n", "publish", "order.created", "--wait").code).To(BeZero())
		Expect(admin.pipe("null", "publish", "order.created", "-f", "-", "--wait").code).To(BeZero())

		Expect(crm.bodies()).To(Equal([]string{exact, "{\r\n  \"from\": \"Notepad\"\r\n}", "[1]", "null"}))
		Expect(crm.received()[0].Header.Get("X-Joinotify-Event")).To(Equal("order.created"))
	})

	DescribeTable("refuses a file and names the cause", func(content, cause string) {
		Expect(admin.fails("publish", "order.created", "-f", file(content))).To(say(cause))
		Expect(admin.kubectl("get", "webhookevents", "-o", "name")).To(BeEmpty())
	},
		Entry("Latin-1", "{\n \"name\": \"Jos\xe9\"}", `not UTF-8: it has the byte 0xE9 \(line 2, column 14\)`),
		Entry("UTF-16", "\xff\xfe{\x00}\x00", "is UTF-16"),
		Entry("UTF-16 without a mark", "{\x00}\x00", "is UTF-16"),
		Entry("only a line break", "\r\n", "is empty"),
		Entry("a trailing comma", "{\"a\": 1,\n}", `not JSON: .*line \d`),
		Entry("cut short", `{"a": [1`, "not JSON: unexpected end"),
		Entry("JSON Lines", "{}\n{}\n", "not JSON: .*after top-level value"),
		Entry("over the dispatcher's limit", `"`+strings.Repeat("x", 1<<20)+`"`, "payload"),
		Entry("over the API server's limit", `"`+strings.Repeat("x", 3<<20)+`"`, "too large"),
	)

	It("does not wait for a terminal to type a payload", func() {
		screen, code := admin.inTerminal("publish", "order.created")
		Expect(code).To(Equal(1))
		Expect(screen).To(say("there is no payload"))
	})

	It("publishes to a tenant, once for an idempotency key", func() {
		newEndpoint("acme", paused, func(obj *entregav1.WebhookEndpoint) { obj.Spec.Tenant = "acme" })
		Expect(admin.succeeds("publish", "order.created", "-d", "0", "--wait")).To(say("No endpoint matched"))

		args := []string{"publish", "order.created", "--tenant", "acme", "--idempotency-key", "k", "-o", "yaml", "-d"}
		first := decode[publication](admin.succeeds(append(args, "1")...))
		Expect(decode[publication](admin.succeeds(append(args, "1")...)).ID).To(Equal(first.ID))
		Expect(admin.fails(append(args, "2")...)).To(say("(?i)idempotency"))
		Expect(decode[historyv1.DeliveryList](must(admin.kubectl("get", "deliveries", "-o", "json"))).Items).
			To(ConsistOf(And(HaveField("Name", first.DeliveryIDs[0]), HaveField("Spec.Tenant", "acme"))))
	})

	It("shows each outcome under --wait, and fails unless all succeed", func() {
		newEndpoint("good")
		newEndpoint("bad", retryAfter(10*time.Millisecond)).answer(http.StatusInternalServerError, hostileBody)
		newEndpoint("later", retryAfter(time.Hour)).answer(http.StatusServiceUnavailable, "")
		Expect(admin.fails("publish", "order.created", "-d", "{}", "--wait")).To(say(
			`✓ \w+ good: HTTP 200`,
			`✗ \w+ bad: HTTP 500 in \S+ on attempt 2 boom\\x1b\[2J`,
			`✗ \w+ later: HTTP 503 in \S+ retry in \d+m`,
			"2 of 3 deliveries did not succeed",
		))
		Expect(admin.succeeds("publish", "order.created", "-d", "{}")).To(say(`to 3 endpoints\.$`))
	})

	It("stops waiting at the timeout", func() {
		newEndpoint("crm", paused)
		Expect(admin.fails("publish", "order.created", "-d", "{}", "--wait", "--timeout", "100ms")).
			To(say("crm: still waiting", "kubectl entrega status crm"))
	})
})
