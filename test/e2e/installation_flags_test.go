package e2e_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func writeFile(name, content string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), name)
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

// newProxy is an HTTP proxy that tunnels to loopback only, and reports each target.
func newProxy() (string, <-chan string) {
	targets := make(chan string, 100)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		targets <- req.Method + " " + req.Host
		if req.Method != http.MethodConnect || !strings.HasPrefix(req.Host, "127.0.0.1:") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		upstream, err := net.Dial("tcp", req.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer upstream.Close()
		defer GinkgoRecover()
		conn, _, err := http.NewResponseController(w).Hijack()
		Expect(err).NotTo(HaveOccurred())
		defer conn.Close()
		must(io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"))
		go func() { _, _ = io.Copy(upstream, conn) }()
		_, _ = io.Copy(conn, upstream)
	}))
	DeferCleanup(proxy.Close)
	return proxy.URL, targets
}

var _ = Describe("Flags for sending", Label("installation"), onSQLitePrograms, func() {
	It("keeps the guard's exceptions from tenants, and names the flag that would allow it", func() {
		restartWith(nil, "--allow-for-tenants=false")
		crm := newReceiver(200)
		shop.endpoint("acme", crm.URL, "tenant: acme", noRetries)
		d := shop.finished(shop.post(`{"field":"e","payload":1,"tenant":"acme"}`).DeliveryIDs[0])
		Expect(d).To(And(HaveField("Status", "failed"), HaveField("Attempt", 1), HaveField("Error", ContainSubstring("--allow-for-tenants"))))
		Expect(shop.call("POST", "/webhook-endpoints", `{"url":"`+crm.URL+`","tenant":"acme"}`)).To(beRefusal(422, "--allow-for-tenants"))
		Expect(crm.got()).To(BeEmpty())
	})

	It("applies the prefix, the payload limit, the defaults, the proxy and the exception for tenants", func() {
		proxy, targets := newProxy()
		restartWith(nil, "--header-prefix=X-Acme", "--max-payload-bytes=10", "--allow-for-tenants", "--egress-proxy="+proxy,
			"--endpoint-defaults="+writeFile("defaults.yaml", "retry:\r\n  intervals: [10ms]\r\n"))
		crm := newReceiver(500)
		shop.endpoint("acme", strings.Replace(crm.URL, "127.0.0.1", "localhost", 1), "tenant: acme")
		d := shop.finished(shop.post(`{"field":"e","payload":1234567890,"tenant":"acme"}`).DeliveryIDs[0])
		Expect(d).To(And(HaveField("Attempt", 2), HaveField("ResponseStatus", 500)))
		Expect(crm.last()).To(And(haveHeader("X-Acme-Delivery", d.ID), HaveField("Header", Not(HaveKey("X-Joinotify-Delivery")))))
		Eventually(targets).Should(Receive(Equal("CONNECT " + crm.Listener.Addr().String())))
		Expect(shop.call("POST", "/events", `{"field":"e","payload":12345678901}`)).To(beRefusal(413, "--max-payload-bytes"))
	})
})

var _ = Describe("Flags for what is stored", Label("installation"), onBothPrograms, func() {
	It("publishes, sends and shows a payload of 16 MiB", func() {
		restartWith(nil, "--max-payload-bytes=16777216")
		crm, payload := newReceiver(200), `"`+strings.Repeat("x", 16<<20-2)+`"`
		shop.endpoint("crm", crm.URL)
		published := shop.publish("e", payload)
		Expect(shop.finished(published.DeliveryIDs[0]).ResponseStatus).To(BeEquivalentTo(200))
		for _, path := range []string{"/events/" + published.ID, "/events"} {
			Expect(len(shop.call("GET", path, "").Body)).To(BeNumerically(">", len(payload)), path)
		}
		Expect(shop.kubectl("get", "webhookevents")).To(ContainSubstring(" 16777216 "))
		Expect(shop.kubectl("get", "webhookevent", published.ID)).To(ContainSubstring(" 16777216 "))
	})

	It("expires what has waited a whole retention period, then removes it, and says so to a reader left behind", func() {
		shop.endpoint("crm", newReceiver(200).URL, "paused: true")
		cursor := open[[]event](shop.call("GET", "/events?order=asc", ""), 200).NextCursor
		restartWith(nil, "--retention=2s")
		Expect(shop.deliver("e", "1")).To(And(HaveField("Status", "failed"), HaveField("Error", "Delivery expired.")))
		Eventually(get[[]event]).WithArguments(shop, "/events").Should(BeEmpty())
		Expect(shop.deliveries("")).To(BeEmpty())
		Expect(shop.call("GET", "/events?order=asc&cursor="+cursor, "")).To(beRefusal(410, "retention"))
	})

	It("serves only the namespaces that it is given", func() {
		outsider := newAccount()
		restartWith(nil, "--namespaces="+shop.Namespace)
		shop.publish("e", "1")
		Expect(outsider.call("GET", "/events", "")).To(beRefusal(401))
		Expect(outsider.tryKubectl(`{"spec":{"field":"e","payload":"1"}}`, "create", "-f", "-", "--raw",
			historyPath+"/namespaces/"+outsider.Namespace+"/webhookevents")).Error().To(MatchError(ContainSubstring("--namespaces")))
	})
})
