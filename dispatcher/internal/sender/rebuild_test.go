package sender_test

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.opentelemetry.io/otel/propagation"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/transform"
)

var _ = Describe("A request that is built again", func() {
	old := generatedSecret("the previous secret, of 32 bytes")
	// rebuilt passes the shape through JSON, as the store does.
	rebuilt := func(ep *webhook.Endpoint, a webhook.Attempt, sent webhook.Job, secrets ...string) http.Header {
		GinkgoHelper()
		stored, err := json.Marshal(a.Sent.Shape)
		Expect(err).NotTo(HaveOccurred())
		a.URL, a.Sent.Shape = ep.URL, nil
		Expect(json.Unmarshal(stored, &a.Sent.Shape)).To(Succeed())
		request, err := sender.Rebuild(&webhook.PastAttempt{Attempt: a, EndpointID: ep.ID}, sent, secrets)
		Expect(err).NotTo(HaveOccurred())
		header := http.Header{}
		for name, value := range request.Headers {
			header.Add(name, value)
		}
		return header
	}

	It("has the headers that the receiver got, with its trace and the secret of the second try", func() {
		f := newFixture(func(opts *sender.Options) { opts.HeaderPrefix = "X-Acme" })
		r := newReceiver(func(w http.ResponseWriter, req *http.Request) {
			if req.Header.Get("X-Hub-Signature-256") != "sha256="+hexHMAC(old, string(job.Payload)) {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		ep := endpointAt(r.URL)
		ep.Credentials = endpoint.Credentials{
			Secret: secret, Previous: old, PreviousUntil: f.clock.Now().Add(time.Hour), Signatures: layoutsOf("github", "svix", "stripe"),
		}
		const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
		traced := job
		traced.Trace = parent + " shop=7"
		a := f.Send(propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": parent, "tracestate": "shop=7"}), ep, traced)
		Expect(r.last().Header).To(HaveKey("Tracestate"))
		Expect(rebuilt(ep, a, traced, secret, old)).To(Equal(r.last().Header))

		withoutOld := rebuilt(ep, a, traced, "the next secret", secret)
		Expect(withoutOld.Get("X-Hub-Signature-256")).To(Equal("[hidden]"))
		Expect(withoutOld.Get("Webhook-Signature")).To(MatchRegexp(`^v1,\S{44} \[hidden\]$`))
		withoutAny := rebuilt(ep, a, traced, "the next secret")
		for _, name := range []string{"Webhook-Signature", "Stripe-Signature", "Svix-Signature", "X-Acme-Signature-256", "X-Acme-Signature-256-Previous"} {
			Expect(withoutAny.Values(name)).To(Equal([]string{"[hidden]"}), name)
		}

		f.clock.Step(time.Hour)
		Expect(rebuilt(ep, f.send(ep), job, secret, old)).To(Equal(r.last().Header))
	})

	It("has the signatures of an Ed25519 key", func() {
		r := newReceiver(accept)
		ep := endpointAt(r.URL)
		ep.Credentials = endpoint.Credentials{Ed25519: true, Secret: endpoint.NewSecret(entregav1.SigningKeyEd25519)}
		a := newFixture().send(ep)
		Expect(rebuilt(ep, a, job, ep.Credentials.Secret)).To(Equal(r.last().Header))
		Expect(rebuilt(ep, a, job, secret).Get("Webhook-Signature")).To(Equal("[hidden]"))
	})

	It("comes from stored settings that hold no credential", func() {
		r := newReceiver(accept)
		ep := endpointAt(r.URL)
		ep.ID, ep.Credentials.Headers, ep.Credentials.Signatures = "whe_1", http.Header{"X-Shop": {"shop-key"}}, layoutsOf("slack")
		var err error
		ep.Transform, err = transform.Compile(&entregav1.Transform{
			Headers: map[string]string{"authorization": `"Bearer in-a-transform"`, "X-Api-Key": "null", "X-Field": "field"},
		}, false)
		Expect(err).NotTo(HaveOccurred())
		sent, _, err := job.Transformed(ep.Transform, 1000)
		Expect(err).NotTo(HaveOccurred())
		a := newFixture().sendJob(ep, sent)
		Expect(json.Marshal(a.Sent.Shape)).To(MatchJSON(`{"headerPrefix": "X-Joinotify", "userAgent": "Entrega/test",
			"transform": {"headers": {"X-Field": "field"}}, "transformCredentials": ["Authorization", "X-Api-Key"], "credentials": ["X-Shop"],
			"signatures": [{"preset": "slack"}], "secretMark": "66ac26"}`))

		want := r.last().Header
		want["Authorization"], want["X-Shop"] = []string{"[hidden]"}, []string{"[hidden]"}
		Expect(rebuilt(ep, a, sent, secret)).To(Equal(want))
	})
})
