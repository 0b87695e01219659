package e2e_test

import (
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

type health struct {
	Name, State string
	Report      *historyv1.EndpointReportStatus
}

func status(args ...string) func() string {
	return func() string { return admin.succeeds(append([]string{"status"}, args...)...) }
}

var _ = Describe("status", Label("endpoints"), func() {
	It("follows an endpoint from new to disabled, with the next step each time", func() {
		crm := newEndpoint("crm", disableAfter(4))
		Expect(status("crm")()).To(say("State Healthy Backlog none", "Nothing was sent", "kubectl entrega test crm"))
		deliver("1")
		Expect(status("crm")()).To(say("Success [·█]{24} 100% of 1 delivery", `Latency \S{24} median <?\d`, "Nothing to do"))

		crm.answer(http.StatusNotFound, "no such route")
		deliver("2")
		Eventually(status("crm")).Should(say("State Failing, after 1 failed attempt", "HTTP 404 1 .* no such route", `Check spec\.url`))

		crm.answer(http.StatusNotFound, hostileBody+strings.Repeat("漢", 1000))
		deliver("3")
		deliver("4")
		Eventually(status("crm")).Should(say("State Degraded", "25% of 4 deliveries", `boom\\x1b`))

		last := deliver("5")
		crm.awaitDisabled()
		deliver("6")
		Expect(status("crm", "-n", namespace)()).To(And(Not(say("secret-path")), say(
			"State Disabled .* after 4 failed attempts in a row", "Missed 5 events", `HTTP 404 4 \S+ ago `+last, "inactive 1", `Check spec\.url`,
			"kubectl entrega reactivate crm -n "+namespace, `kubectl entrega recover crm --since \S+Z -n `+namespace,
		)))
		for _, format := range []string{"json", "yaml"} {
			h := decode[health](status("crm", "-o", format)())
			Expect(h.State).To(Equal("Disabled"))
			Expect(h.Report.Failures[0].Example).To(HavePrefix(hostileBody))
		}
	})

	It("tells TLS from a slow handler and from a refusal by the egress guard", func() {
		newEndpoint("tls", func(obj *entregav1.WebhookEndpoint) {
			obj.Spec.URL = "https" + strings.TrimPrefix(obj.Spec.URL, "http")
		})
		slow := newEndpoint("slow", func(obj *entregav1.WebhookEndpoint) {
			obj.Spec.Timeout = &metav1.Duration{Duration: 500 * time.Millisecond}
		})
		slow.mu.Lock()
		defer slow.mu.Unlock()
		// A tenant's endpoint may not use the exception for loopback.
		newEndpoint("guarded", func(obj *entregav1.WebhookEndpoint) { obj.Spec.Tenant = "acme" })
		admin.fails("publish", "order.created", "-d", "{}", "--wait")
		admin.fails("publish", "order.created", "-d", "{}", "--wait", "--tenant", "acme")

		Eventually(status("tls")).Should(say("TLS 1 ", `spec\.tls`))
		Eventually(status("slow")).Should(say("slow handler 1 ", `raise spec\.timeout`))
		Eventually(status("guarded")).Should(say("Tenant acme", "egress guard 1 ", "--allow-for-tenants"))
	})

	It("shows a backlog, and why it waits", func() {
		newEndpoint("held", paused)
		Expect(sys.Client.Create(ctx, &entregav1.WebhookEndpoint{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "unready"},
			Spec:       entregav1.WebhookEndpointSpec{URL: "http://127.0.0.1:1", SigningSecretName: "absent"},
		})).To(Succeed())
		admin.succeeds("publish", "order.created", "-d", "{}")
		Expect(status("held")()).To(say("State Paused Backlog 1 delivery, the oldest from", `'{"spec":{"paused":false}}'`))
		Eventually(func() string { return admin.run("status", "unready").stdout }).Should(say("State NotReady", `"absent"`))
	})

	It("lists endpoints, those in trouble first, in one namespace or in all", func() {
		Expect(admin.run("status")).To(Equal(result{0, "", "No endpoints found in the namespace " + namespace + ".\n"}))
		Expect(status("-o", "json")()).To(MatchJSON(`{"items": []}`))

		labelled := func(obj *entregav1.WebhookEndpoint) { obj.Labels = map[string]string{"spec": namespace} }
		newEndpoint("a-"+strings.Repeat("long", 30), labelled)
		newEndpoint("billing", labelled).answer(http.StatusBadGateway, "")
		other := newNamespace("other")
		newEndpoint("elsewhere", labelled, func(obj *entregav1.WebhookEndpoint) { obj.Namespace = other })
		admin.fails("publish", "order.created", "-d", "{}", "--wait")

		Eventually(status()).Should(say(`^NAME STATE .* MISSED billing Failing 0 0% \S{12} 1 a-long\w+… Healthy 0 100% \S{12} -$`))
		everywhere := admin.run("status", "-A", "-l", "spec="+namespace)
		Expect(everywhere.stdout).To(say("^NAMESPACE NAME", namespace+" billing Failing", other+" elsewhere Healthy 0 - "))
		Expect(everywhere.stderr).To(say("kubectl entrega status billing -n " + namespace))
		Expect(decode[struct{ Items []health }](status("-n", other, "-o", "yaml")()).Items).To(ConsistOf(HaveField("Name", "elsewhere")))
	})
})
