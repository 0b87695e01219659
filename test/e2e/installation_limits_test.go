package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

func dialREST(head string) net.Conn {
	GinkgoHelper()
	conn := must(net.Dial("tcp", strings.TrimPrefix(urls[0], "http://")))
	DeferCleanup(conn.Close)
	Expect(conn.SetDeadline(time.Now().Add(2 * time.Minute))).To(Succeed())
	must(io.WriteString(conn, head))
	return conn
}

func replyOf(conn net.Conn) reply {
	GinkgoHelper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	Expect(err).NotTo(HaveOccurred())
	defer resp.Body.Close()
	return reply{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func statusOf(conn net.Conn) int { return replyOf(conn).Status }

var _ = Describe("Limits", Label("installation"), onSQLitePrograms, func() {
	head := func(path string, length int) string {
		return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", path, shop.Key, length)
	}

	It("refuses a body that is too large before it is sent", func() {
		Expect(statusOf(dialREST(head("/events/batch", 8<<20+1)))).To(Equal(413))
		Expect(statusOf(dialREST(head("/events", 2<<20)))).To(Equal(413))
	})

	It("reads chunked bodies of any size up to the limit", func() {
		for size, status := range map[int]int{10: 202, 64 << 10: 202, 1 << 19: 202, 1<<20 + 64<<10: 413} {
			body := `{"field":"e","payload":"` + strings.Repeat("x", size) + `"}`
			chunked := strings.Replace(head("/events", 0), "Content-Length: 0", "Transfer-Encoding: chunked", 1)
			Expect(statusOf(dialREST(fmt.Sprintf("%s%x\r\n%s\r\n0\r\n\r\n", chunked, len(body), body)))).To(Equal(status))
		}
		Expect(get[[]event](shop, "/events")).To(HaveLen(3))
	})

	It("keeps one owner's test requests from blocking a tenant's", func() {
		stuck := newReceiver(0)
		release := stuck.hold(200)
		test := func(id string) reply { return shop.call("POST", "/webhook-endpoints/"+id+"/test", "") }
		crm, other := shop.endpoint("crm", stuck.URL), shop.endpoint("acme", unusedURL, "tenant: acme")
		var tests sync.WaitGroup
		defer tests.Wait()
		defer release()
		for range 8 {
			tests.Go(func() { defer GinkgoRecover(); test(crm) })
		}
		Eventually(stuck.got).Should(HaveLen(8))
		Expect(test(crm)).To(beRefusal(503, "test requests"))
		Expect(test(other).Status).To(Equal(200))
	})

	// The deadlines run while the rest of the spec waits for the operator's absence.
	It("drops slow clients, and leaves no endpoint or rotation half made while the operator is down", func() {
		slowHeader, slowBody := dialREST("POST /events HTTP/1.1\r\n"), dialREST(head("/events", 100)+"{")
		id := shop.endpoint("crm", unusedURL)
		secret := shop.signingSecret("crm")
		Expect(sys.Operator.Stop()).To(Succeed())
		var callers sync.WaitGroup
		for path, body := range map[string]string{"": `{"url":"` + unusedURL + `"}`, "/" + id + "/rotate-secret": ""} {
			callers.Go(func() {
				defer GinkgoRecover()
				Expect(shop.call("POST", "/webhook-endpoints"+path, body)).To(And(beRefusal(503, "operator"), HaveField("Header", HaveKey("Retry-After"))))
			})
		}
		callers.Wait()
		Expect(sys.Operator.Start(ctx)).To(Succeed())
		shop.patch("crm", "paused: true")
		Expect(shop.kubectl("get", "whe", "-o=name")).To(Equal("webhookendpoint.entrega.dev/crm\n"))
		Expect(shop.signingSecret("crm")).To(Equal(secret))

		By("giving a tenant 100 endpoints, however many race for the last")
		statuses := make([]int, 104)
		for worker := range 8 {
			callers.Go(func() {
				defer GinkgoRecover()
				for i := worker; i < len(statuses); i += 8 {
					statuses[i] = shop.call("POST", "/webhook-endpoints", `{"url":"`+unusedURL+`","tenant":"acme"}`).Status
				}
			})
		}
		callers.Wait()
		Expect(statuses).To(HaveEach(BeElementOf(201, 422)))
		Eventually(get[[]endpoint]).WithArguments(shop, "/webhook-endpoints?tenant=acme&limit=1000").Should(HaveLen(100))

		Expect(io.ReadAll(slowHeader)).Error().NotTo(HaveOccurred())
		Expect(statusOf(slowBody)).To(Equal(400))
	})

	It("refuses a request that would make more than 100,000 deliveries", func() {
		for _, name := range numbers(200) {
			Expect(sys.Client.Create(ctx, &entregav1.WebhookEndpoint{
				ObjectMeta: metav1.ObjectMeta{Namespace: shop.Namespace, Name: name}, Spec: entregav1.WebhookEndpointSpec{URL: unusedURL, Paused: true},
			})).To(Succeed())
		}
		shop.endpoint("last", unusedURL, "paused: true")
		const event = `{"field":"e","payload":1}`
		Expect(shop.call("POST", "/events/batch", `{"events":[`+strings.Repeat(event+",", 499)+event+`]}`)).To(beRefusal(422, "100000 deliveries"))
		Expect(shop.publish("e", "1").DeliveryIDs).To(HaveLen(201))
	})

	It("finishes a request in flight at SIGTERM, and does not repeat it", func() {
		crm := newReceiver(0)
		release := crm.hold(200)
		shop.endpoint("crm", crm.URL)
		id := shop.publish("e", "1").DeliveryIDs[0]
		Eventually(crm.got).Should(HaveLen(1))
		dispatcher, stopped := sys.Dispatchers[0], make(chan error)
		stops := func() int { return strings.Count(dispatcher.Logs(), "Shutting down") }
		before := stops()
		go func() { stopped <- dispatcher.Stop() }()
		Eventually(stops).Should(BeNumerically(">", before))
		release()
		Eventually(stopped).Should(Receive(Succeed()))
		Expect(dispatcher.Start(ctx)).To(Succeed())
		Expect(shop.delivery(id).Status).To(Equal("succeeded"))
		Expect(crm.got()).To(HaveLen(1))
	})
})
