package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

func eventOfSize(bytes int) string {
	return `{"field":"e","payload":"` + strings.Repeat("x", bytes) + `"}`
}

func heapMiB() float64 {
	GinkgoHelper()
	match := regexp.MustCompile(`\ngo_memstats_heap_alloc_bytes (\S+)`).FindStringSubmatch(request("GET", sys.Dispatchers[0].MetricsURL, "").Body)
	return must(strconv.ParseFloat(match[1], 64)) / (1 << 20)
}

var _ = Describe("Neighbours at the REST API", Label("tenancy"), onSQLitePrograms, func() {
	It("holds little for slow readers, and still gives each its whole page", func() {
		batch := `{"events":[` + strings.Repeat(eventOfSize(10_000)+",", 399) + eventOfSize(10_000) + `]}`
		for range 2 {
			Expect(shop.call("POST", "/events/batch", batch).Status).To(Equal(202))
		}
		before := heapMiB()
		var last *http.Response
		for range 24 {
			conn := dialREST("GET /events?limit=1000 HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + shop.Key + "\r\n\r\n")
			last = must(http.ReadResponse(bufio.NewReader(conn), nil))
			Expect(last.StatusCode).To(Equal(200))
		}
		Expect(heapMiB()-before).To(BeNumerically("<", 120), "the pages are 190 MiB, and the garbage between collections about 50")
		shop.post(eventOfSize(100_000))
		page := open[[]event](reply{Status: 200, Body: string(must(io.ReadAll(last.Body)))}, 200)
		Expect(page.Data).To(HaveLen(800))
		Expect(page.HasMore).To(BeFalse())
	})

	It("takes other events, even with the same key, while three 8 MiB uploads are half way", func() {
		batch := `{"events":[` + eventOfSize(1) + `]}`
		batch += strings.Repeat(" ", 8<<20-len(batch))
		var uploads []net.Conn
		for range 3 {
			conn := dialREST(fmt.Sprintf("POST /events/batch HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", shop.Key, len(batch)))
			// A refused upload shows in its status, below.
			_, _ = io.WriteString(conn, batch[:3<<20])
			uploads = append(uploads, conn)
		}
		shop.post(eventOfSize(100_000))
		newAccount().post(eventOfSize(1_000_000))
		for _, conn := range uploads {
			must(io.WriteString(conn, batch[3<<20:]))
			Expect(statusOf(conn)).To(Equal(202))
		}
	})

	It("queues or refuses a flood of creates, and leaves nothing of a refused one", func() {
		body := `{"url":"` + unusedURL + `"}`
		create := fmt.Sprintf("POST /webhook-endpoints HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", shop.Key, len(body))
		other, conns := newAccount(), make([]net.Conn, 600)
		for i := range conns {
			conns[i] = dialREST(create)
		}
		for _, conn := range conns {
			must(io.WriteString(conn, body))
		}
		Expect(other.call("POST", "/webhook-endpoints", body).Status).To(Equal(201))
		created := 0
		for _, conn := range conns {
			if answer := replyOf(conn); answer.Status == 201 {
				created++
			} else {
				Expect(answer).To(beRefusal(503, "endpoint changes"))
			}
		}
		Expect(created).To(BeNumerically(">=", 20))
		var left entregav1.WebhookEndpointList
		Expect(sys.Client.List(ctx, &left, client.InNamespace(shop.Namespace))).To(Succeed())
		Expect(left.Items).To(HaveLen(created))
	})

	It("limits a key's rate, admits a batch on credit, and leaves other keys alone", func() {
		limited := &account{system.Account{Namespace: shop.Namespace, Key: "sk_live_limited_" + shop.Key}}
		shop.secret("limited", "api-key", map[string]string{"key": limited.Key, "rateLimit": "0.5\n"})
		batch := `{"events":[` + strings.Repeat(eventOfSize(1)+",", 499) + eventOfSize(1) + `]}`
		Eventually(limited.call).WithArguments("POST", "/events/batch", batch).Should(HaveField("Status", 202))
		refused := limited.call("GET", "/events", "")
		Expect(refused).To(And(beRefusal(429, "rateLimit"), HaveField("Body", ContainSubstring(`"rate_limited"`))))
		Expect(strconv.Atoi(refused.Header.Get("Retry-After"))).To(BeNumerically("~", 900, 100))
		shop.publish("e", "1")
	})
})
