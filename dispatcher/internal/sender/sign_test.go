package sender_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.opentelemetry.io/otel/propagation"

	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// verify checks the Standard Webhooks signature as a receiver would.
func (r request) verify(secret string) error {
	GinkgoHelper()
	verifier, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	if strings.HasPrefix(secret, "whsec_") {
		verifier, err = standardwebhooks.NewWebhook(secret)
	}
	Expect(err).NotTo(HaveOccurred())
	return verifier.Verify(r.body, r.Header)
}

// signature is the value that X-Joinotify-Signature-256 must have.
func (r request) signature(secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%s.%s", r.Header.Get("X-Joinotify-Timestamp"), r.body)
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

var _ = Describe("A request", func() {
	const previousHeader = "X-Joinotify-Signature-256-Previous"
	var (
		f  *fixture
		r  *receiver
		ep *webhook.Endpoint
	)
	BeforeEach(func() {
		f, r = newFixture(), newReceiver(accept)
		ep = endpointAt(r.URL)
	})

	It("is a POST with the documented headers and no others", func() {
		made := f.send(ep)
		Expect(made).To(Equal(webhook.Attempt{Number: 3, StartedAt: f.clock.Now(), ResponseStatus: http.StatusOK, Sent: webhook.Sent{Shape: made.Sent.Shape}}))
		got, now := r.last(), strconv.FormatInt(f.clock.Now().Unix(), 10)
		Expect(got.Method).To(Equal(http.MethodPost))
		Expect(got.RequestURI).To(Equal(hiddenPath))
		Expect(got.verify(secret)).To(Succeed())
		Expect(got.Header).To(Equal(http.Header{
			"Accept":                    {"*/*"},
			"Content-Type":              {"application/json"},
			"Content-Length":            {strconv.Itoa(len(job.Payload))},
			"User-Agent":                {"Entrega/test"},
			"X-Joinotify-Delivery":      {job.DeliveryID},
			"X-Joinotify-Timestamp":     {now},
			"X-Joinotify-Signature-256": {got.signature(secret)},
			"X-Joinotify-Event":         {"order.paid"},
			"X-Joinotify-Attempt":       {"3"},
			"Webhook-Id":                {job.EventID},
			"Webhook-Timestamp":         {now},
			"Webhook-Signature":         {got.Header.Get("Webhook-Signature")},
		}))
	})

	DescribeTable("carries the payload byte for byte", func(payload string) {
		next := job
		next.Payload = []byte(payload)
		Expect(f.sendJob(ep, next)).To(beDelivered())
		Expect(string(r.last().body)).To(Equal(payload))
		Expect(r.last().verify(secret)).To(Succeed())
	},
		Entry("a number beyond float64", `{"n":9007199254740993}`),
		Entry("an escaped NUL", `{"s":"\u0000"}`),
		Entry("line ends and other scripts", "{\r\n\t\"s\": \"ação 配達\"}"),
		Entry("1 MiB", `"`+strings.Repeat("x", 1<<20-2)+`"`),
	)

	DescribeTable("has both signatures", func(key string) {
		ep.Credentials.Secret = key
		Expect(f.send(ep)).To(beDelivered())
		Expect(r.last().verify(key)).To(Succeed())
		Expect(r.last().verify("another secret")).NotTo(Succeed())
		Expect(r.last().Header.Get("X-Joinotify-Signature-256")).To(Equal(r.last().signature(key)))
	},
		Entry("with the whsec_ prefix", secret),
		Entry("without it", "a secret of the user's own"),
		Entry("without it, though it reads as base64", strings.TrimPrefix(secret, "whsec_")),
	)

	It("is signed afresh for each attempt", func() {
		Expect(f.send(ep)).To(beDelivered())
		f.clock.Step(time.Minute)
		Expect(f.send(ep)).To(beDelivered())
		Expect(r.last().Header.Get("Webhook-Timestamp")).To(Equal(strconv.FormatInt(f.clock.Now().Unix(), 10)))
		Expect(r.last().verify(secret)).To(Succeed())
	})

	It("is signed with both secrets until a rotation's overlap ends", func() {
		Expect(f.send(ep)).To(beDelivered())
		fresh := generatedSecret("the secret after the rotation...")
		ep = changed(ep, func(ep *webhook.Endpoint) {
			ep.Credentials = endpoint.Credentials{Secret: fresh, Previous: secret, PreviousUntil: f.clock.Now().Add(time.Minute)}
		})
		Expect(f.send(ep)).To(beDelivered())
		during := r.last()
		Expect(during.verify(fresh)).To(Succeed())
		Expect(during.verify(secret)).To(Succeed())
		Expect(during.Header.Get("X-Joinotify-Signature-256")).To(Equal(during.signature(fresh)))
		Expect(during.Header.Get(previousHeader)).To(Equal(during.signature(secret)))

		f.clock.Step(time.Minute)
		Expect(f.send(ep)).To(beDelivered())
		Expect(r.last().verify(fresh)).To(Succeed())
		Expect(r.last().verify(secret)).NotTo(Succeed())
		Expect(r.last().Header).NotTo(HaveKey(previousHeader))
	})

	It("is signed with a user's previous secret for as long as it is there", func() {
		ep.Credentials.Previous = "the old secret"
		Expect(f.send(ep)).To(beDelivered())
		Expect(r.last().verify("the old secret")).To(Succeed())
		Expect(r.last().verify(secret)).To(Succeed())
	})

	It("has the endpoint's extra headers, which cannot replace Entrega's", func() {
		ep.Credentials.Headers = http.Header{
			"Authorization": {"Basic abc"}, "X-Region": {"eu"},
			"Content-Type": {"text/plain"}, "Webhook-Id": {"other"}, "X-Joinotify-Event": {"other"}, previousHeader: {"other"},
		}
		Expect(f.send(ep)).To(beDelivered())
		Expect(r.last().Header).To(And(
			HaveKeyWithValue("Authorization", []string{"Basic abc"}),
			HaveKeyWithValue("X-Region", []string{"eu"}),
			HaveKeyWithValue("Content-Type", []string{"application/json"}),
			HaveKeyWithValue("Webhook-Id", []string{job.EventID}),
			HaveKeyWithValue("X-Joinotify-Event", []string{job.Field}),
			Not(HaveKey(previousHeader)),
		))
	})

	It("continues the caller's trace", func() {
		const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
		ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": parent})
		Expect(f.Send(ctx, ep, job)).To(beDelivered())
		Expect(r.last().Header.Get("Traceparent")).To(Equal(parent))
	})

	DescribeTable("takes another header prefix", func(prefix string) {
		f = newFixture(func(opts *sender.Options) { opts.HeaderPrefix = prefix })
		Expect(f.send(ep)).To(beDelivered())
		for _, suffix := range []string{"Delivery", "Timestamp", "Signature-256", "Event", "Attempt"} {
			Expect(r.last().Header).To(HaveKey("X-Acme-" + suffix))
		}
		Expect(r.last().Header).NotTo(HaveKey(ContainSubstring("Joinotify")))
		Expect(r.last().verify(secret)).To(Succeed())
	}, Entry(nil, "X-Acme"), Entry(nil, "x-acme-"))

	DescribeTable("cannot have the header prefix", func(prefix string) {
		Expect(sender.New(sender.Options{HeaderPrefix: prefix})).Error().To(MatchError(ContainSubstring("cannot begin the headers' names")))
	}, Entry("that is empty", ""), Entry(nil, "X Acme"), Entry(nil, "X-Acme:"), Entry(nil, "Webhook-"))
})
