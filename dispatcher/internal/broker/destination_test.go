package broker_test

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

const signingSecret = "whsec_dGhlIGN1cnJlbnQgc2VjcmV0LCBvZiAzMiBieXRlcy4="

func newSender(changes ...func(*sender.Options)) *sender.Sender {
	opts := sender.Options{
		Egress:       egress.Options{Guard: egress.Guard{AllowCIDRs: loopback, AllowForTenants: true, AllowSchemes: brokerurl.Schemes(brokerurl.Destination)}},
		HeaderPrefix: "X-Joinotify", Clock: clock.RealClock{},
	}
	for _, change := range changes {
		change(&opts)
	}
	s := must(sender.New(opts))
	DeferCleanup(s.Close)
	return s
}

func endpointAt(q *brokertest.Queue, url string) *webhook.Endpoint {
	return &webhook.Endpoint{
		EndpointLifecycle: webhook.EndpointLifecycle{ID: "whe_" + rand.Text()}, Tenant: "acme", URL: url, Policy: endpoint.Policy{Timeout: time.Minute},
		Credentials: endpoint.Credentials{Secret: signingSecret, Login: q.Login},
	}
}

func endpointOf(q *brokertest.Queue) *webhook.Endpoint {
	return endpointAt(q, q.URL(brokerurl.Destination, ""))
}

func newJob() webhook.Job {
	now := time.Now()
	return webhook.Job{
		DeliveryID: webhook.NewID(webhook.DeliveryPrefix, now), EventID: webhook.NewID(webhook.EventPrefix, now), Field: "order.paid", Tenant: "acme",
		Payload: []byte(`{"z":9007199254740993,  "a":"é&<"}`), Attempt: 1, CreatedAt: time.Date(2026, 7, 27, 23, 30, 0, 0, time.FixedZone("", -3*3600)),
	}
}

// send also holds every error to leave out the URL's path and the login.
func send(s *sender.Sender, ep *webhook.Endpoint, job webhook.Job) webhook.Attempt {
	GinkgoHelper()
	a := s.Send(ctx, ep, job)
	Expect(a.Error).NotTo(Or(ContainSubstring("hidden"), ContainSubstring(ep.Credentials.Login.Secret)))
	Expect(a.ResponseStatus).To(BeZero())
	return a
}

func beAcknowledged() OmegaMatcher {
	return And(HaveField("Error", ""), Satisfy(webhook.Attempt.Succeeded))
}

func failAs(cause string, words ...string) OmegaMatcher {
	return And(Not(Satisfy(webhook.Attempt.Succeeded)), HaveField("Error", ContainSubstring(strings.Join(words, ""))),
		WithTransform(func(a webhook.Attempt) string { return webhook.Cause(a.Error, 0) }, Equal(cause)))
}

var _ = DescribeTableSubtree("A destination", func(kind brokerurl.Kind) {
	It("gets the payload byte for byte, with signatures that verify", func() {
		q, job := newQueue(kind, ""), newJob()
		Expect(send(newSender(), endpointOf(q), job)).To(beAcknowledged())
		messages := must(q.Messages(ctx))
		Expect(messages).To(HaveLen(1))
		m, header := messages[0], http.Header{}
		for name, value := range m.Headers {
			header.Set(name, value)
		}
		Expect(m.Body).To(Equal(string(job.Payload)))
		Expect(must(standardwebhooks.NewWebhook(signingSecret)).Verify([]byte(m.Body), header)).To(Succeed())
		Expect(m.Headers).To(And(HaveKeyWithValue("webhook-id", job.EventID), HaveKeyWithValue("x-joinotify-event", "order.paid"),
			HaveKeyWithValue("content-type", "application/json"), Not(HaveKey("accept"))))
		Expect(m).To(map[brokerurl.Kind]OmegaMatcher{
			brokerurl.Kafka: HaveField("Key", "acme"),
			brokerurl.NATS:  HaveField("ID", job.DeliveryID),
			brokerurl.AMQP:  And(HaveField("Key", "order.paid"), HaveField("Headers", HaveKeyWithValue("delivery-mode", "2"))),
			brokerurl.SQS:   HaveField("Key", ""),
			brokerurl.S3:    HaveField("Key", "web hooks/2026/07/28/"+job.DeliveryID+".json"),
		}[kind])
	})

	It("takes many at once", func() {
		q, s := newQueue(kind, ""), newSender()
		ep := endpointOf(q)
		var sending sync.WaitGroup
		for range 40 {
			sending.Go(func() {
				defer GinkgoRecover()
				Expect(send(s, ep, newJob())).To(beAcknowledged())
			})
		}
		sending.Wait()
		Expect(q.Messages(ctx)).To(HaveLen(40))
	})

	It("is verified over TLS", func() {
		q, url := securedQueue(kind, brokerurl.Destination)
		s, ep := newSender(), endpointAt(q, url)
		Expect(send(s, ep, newJob())).To(failAs("TLS", "unknown authority"))
		trusting := *ep
		trusting.Credentials.TLS = authority
		Expect(send(s, &trusting, newJob())).To(beAcknowledged())
		Expect(q.Messages(ctx)).To(HaveLen(1))
	})

	It("names a wrong password, and a server that is down", func() {
		q, s := newQueue(kind, ""), newSender()
		ep := endpointOf(q)
		ep.Credentials.Login.Secret = "not the password"
		Expect(send(s, ep, newJob())).To(failAs("broker login"))
		Expect(send(s, endpointAt(q, q.URL(brokerurl.Destination, must(proc.FreeAddress()))), newJob())).To(failAs("connection", "connection refused"))
		Expect(q.Messages(ctx)).To(BeEmpty())
	})

	// SeaweedFS makes a bucket for whoever may.
	if kind != brokerurl.S3 {
		It("names a destination that does not exist", func() {
			Expect(send(newSender(), endpointOf(newQueue(kind, "").Missing()), newJob())).To(failAs("not found"))
		})
	}

	It("gives up at the endpoint's timeout when the server falls silent", func() {
		q, clk, reached := newQueue(kind, ""), clocktesting.NewFakeClock(time.Now()), make(chan struct{}, 100)
		silent := listen("127.0.0.1", func(conn net.Conn) {
			reached <- struct{}{}
			_, _ = io.Copy(io.Discard, conn)
		})
		s, done := newSender(func(opts *sender.Options) { opts.Clock = clk }), make(chan webhook.Attempt, 1)
		go func() { done <- s.Send(ctx, endpointAt(q, q.URL(brokerurl.Destination, silent)), newJob()) }()
		Eventually(reached).Should(Receive())
		clk.Step(time.Minute)
		Eventually(done).Should(Receive(And(HaveField("TimedOut", true), HaveField("Error", HavePrefix("timeout: no ")))))
	})

	It("does not take another kind of server's answer for an acknowledgement", func() {
		q := newQueue(kind, "")
		web := listen("127.0.0.1", func(conn net.Conn) {
			_ = conn.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
			_, _ = io.Copy(io.Discard, conn)
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}")
		})
		Expect(send(newSender(), endpointAt(q, q.URL(brokerurl.Destination, web)), newJob())).To(HaveField("Error", Not(BeEmpty())))
	})

	It("passes the egress guard: its scheme, its address, and both for a tenant", func() {
		var connections atomic.Int32
		q, counted := newQueue(kind, ""), listen("127.0.0.1", func(net.Conn) { connections.Add(1) })
		plain := q.URL(brokerurl.Destination, counted)
		secure := strings.NewReplacer("kafka:", "kafka+tls:", "nats:", "nats+tls:", "amqp:", "amqps:", "+http:", ":").Replace(plain)
		for _, url := range []string{plain, secure, strings.Replace(plain, "127.0.0.1", "localhost", 1)} {
			for flag, narrow := range map[string]func(*egress.Guard){
				"--allow-scheme":      func(g *egress.Guard) { g.AllowSchemes = nil },
				"--allow-cidr":        func(g *egress.Guard) { g.AllowCIDRs = nil },
				"--allow-for-tenants": func(g *egress.Guard) { g.AllowForTenants = false },
			} {
				s := newSender(func(opts *sender.Options) { narrow(&opts.Egress.Guard) })
				if flag == "--allow-for-tenants" && strings.Contains(url, "localhost") {
					// The name may have an IPv6 address too, which needs a range as well.
					flag = ""
				}
				Expect(send(s, endpointAt(q, url), newJob())).To(failAs("egress guard", flag), url)
			}
		}
		Expect(connections.Load()).To(BeZero())
	})

	It("goes through the egress proxy", func() {
		var tunnels atomic.Int32
		q := newQueue(kind, "")
		proxy := listen("127.0.0.1", func(conn net.Conn) {
			if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil && req.Host == q.Address {
				tunnels.Add(1)
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
				splice(conn, req.Host)
			}
		})
		s := newSender(func(opts *sender.Options) { opts.Egress.Proxy = &url.URL{Scheme: "http", Host: proxy} })
		Expect(send(s, endpointOf(q), newJob())).To(beAcknowledged())
		Expect(tunnels.Load()).NotTo(BeZero())
	})
}, Entry("on Kafka", brokerurl.Kafka), Entry("on NATS", brokerurl.NATS), Entry("on RabbitMQ", brokerurl.AMQP), Entry("on SQS", brokerurl.SQS), Entry("on S3", brokerurl.S3))

var _ = Describe("A destination", func() {
	It("on Kafka cannot lead past the guard with an address that it advertises", func() {
		var connections atomic.Int32
		q := ownQueue(brokerurl.Kafka, brokertest.Options{Advertised: listen("127.0.0.2", func(net.Conn) { connections.Add(1) })})
		s := newSender(func(opts *sender.Options) {
			opts.Egress.Guard.AllowCIDRs = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
		})
		Expect(send(s, endpointOf(q), newJob())).To(failAs("egress guard", "127.0.0.2 is not a public address"))
		Expect(connections.Load()).To(BeZero())
	})

	DescribeTable("costs no attempt for a restart between two", func(kind brokerurl.Kind) {
		q, s := ownQueue(kind, brokertest.Options{}), newSender()
		ep := endpointOf(q)
		Expect(send(s, ep, newJob())).To(beAcknowledged())
		Expect(q.Stop()).To(Succeed())
		Expect(q.Start(ctx)).To(Succeed())
		Expect(send(s, ep, newJob())).To(beAcknowledged())
		Expect(q.Messages(ctx)).To(HaveLen(2))
	}, Entry("on Kafka", brokerurl.Kafka), Entry("on NATS", brokerurl.NATS))

	DescribeTable("drops the repeat of a delivery", func(kind brokerurl.Kind, suffix string, more OmegaMatcher) {
		q, s, job := newQueue(kind, suffix), newSender(), newJob()
		for job.Attempt = 1; job.Attempt <= 2; job.Attempt++ {
			Expect(send(s, endpointOf(q), job)).To(beAcknowledged())
		}
		Expect(q.Messages(ctx)).To(ConsistOf(more))
	},
		Entry("on NATS", brokerurl.NATS, "", HaveField("Headers", HaveKeyWithValue("x-joinotify-attempt", "1"))),
		Entry("on a FIFO queue", brokerurl.SQS, ".fifo", HaveField("Key", "acme")),
		Entry("on S3", brokerurl.S3, "", HaveField("Headers", HaveKeyWithValue("x-joinotify-attempt", "2"))))

	DescribeTable("names a message that is too large", func(kind brokerurl.Kind, words string) {
		job := newJob()
		noise := make([]byte, 3<<19)
		must(rand.Read(noise))
		job.Payload = fmt.Appendf(nil, `"%x"`, noise)
		Expect(send(newSender(), endpointOf(newQueue(kind, "")), job)).To(failAs("broker", words))
	}, Entry("on Kafka", brokerurl.Kafka, "MESSAGE_TOO_LARGE"), Entry("on NATS", brokerurl.NATS, "max_payload"), Entry("on SQS", brokerurl.SQS, "status 400"))

	It("on Kafka takes a payload that is within the topic's limit once compressed", func() {
		job := newJob()
		job.Payload = fmt.Appendf(nil, "%q", strings.Repeat("x", 1<<20))
		Expect(send(newSender(), endpointOf(newQueue(brokerurl.Kafka, "")), job)).To(beAcknowledged())
	})

	It("on RabbitMQ fails a message that no queue takes, and no other beside it", func() {
		q, s := newQueue(brokerurl.AMQP, ""), newSender()
		ep := endpointOf(q)
		var sending sync.WaitGroup
		for i := range 20 {
			sending.Go(func() {
				defer GinkgoRecover()
				job, outcome := newJob(), beAcknowledged()
				if i%2 == 0 {
					job.Field, outcome = brokertest.UnroutedField, failAs("not found", "no queue is bound")
				}
				Expect(send(s, ep, job)).To(outcome)
			})
		}
		sending.Wait()
		Expect(q.Messages(ctx)).To(HaveLen(10))
	})

	It("on NATS cannot make the dispatcher allocate what it announces", func() {
		server := listen("127.0.0.1", func(conn net.Conn) {
			_, _ = io.WriteString(conn, "INFO {\"headers\":true,\"max_payload\":1000000,\"proto\":1}\r\n")
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				if lines.Text() == "PING" {
					_, _ = io.WriteString(conn, "PONG\r\n")
				} else if strings.HasPrefix(lines.Text(), "HPUB") {
					_, _ = io.WriteString(conn, "MSG a 1 900000000000000000\r\nx")
				}
			}
		})
		q := newQueue(brokerurl.NATS, "")
		s, ep := newSender(), endpointAt(q, q.URL(brokerurl.Destination, server))
		// The request's failure races with the client's report of the cause.
		for range 200 {
			Expect(send(s, ep, newJob())).To(failAs("connection", "too large"))
		}
	})
})
