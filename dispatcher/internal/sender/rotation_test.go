package sender_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/signature"
)

func hexHMAC(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// signedBy reports whether the header with Entrega's prefix, which holds one signature, was signed with a secret.
func signedBy(req *http.Request, key string) bool {
	return req.Header.Get("X-Joinotify-Signature-256") == "sha256="+hexHMAC(key, req.Header.Get("X-Joinotify-Timestamp")+"."+string(job.Payload))
}

func layoutsOf(presets ...string) *signature.Set {
	GinkgoHelper()
	var specs []signature.Spec
	for _, preset := range presets {
		specs = append(specs, signature.Spec{Preset: preset})
	}
	set, err := signature.Compile(specs)
	Expect(err).NotTo(HaveOccurred())
	return set
}

var _ = Describe("A rotation's overlap", func() {
	old := generatedSecret("the previous secret, of 32 bytes")
	var f *fixture
	BeforeEach(func() { f = newFixture() })
	rotated := func(r *receiver) *webhook.Endpoint {
		return changed(endpointAt(r.URL), func(ep *webhook.Endpoint) {
			ep.Credentials.Previous, ep.Credentials.PreviousUntil = old, f.clock.Now().Add(time.Hour)
		})
	}
	// bySecret answers with one handler for the old secret's signature, and with another for any other.
	bySecret := func(withOld, otherwise http.HandlerFunc) *receiver {
		return newReceiver(func(w http.ResponseWriter, req *http.Request) {
			if signedBy(req, old) {
				withOld(w, req)
			} else {
				otherwise(w, req)
			}
		})
	}

	DescribeTable("reaches a receiver that checks one signature, before and after it takes the new secret", func(refusal int) {
		var held atomic.Pointer[string]
		held.Store(&old)
		r := newReceiver(func(w http.ResponseWriter, req *http.Request) {
			if key := *held.Load(); !signedBy(req, key) || req.Header.Get("X-Hub-Signature-256") != "sha256="+hexHMAC(key, string(job.Payload)) {
				w.WriteHeader(refusal)
			}
		})
		ep := rotated(r)
		ep.Credentials.Signatures = layoutsOf("github", "stripe")
		requestsAfter := func(attempts int) int {
			for range attempts {
				Expect(f.send(ep)).To(And(beDelivered(), HaveField("Number", job.Attempt)))
			}
			return len(r.requests())
		}
		Expect(requestsAfter(1)).To(Equal(2))
		first, second := r.requests()[0].Header.Clone(), r.requests()[1].Header.Clone()
		for _, name := range []string{"X-Joinotify-Signature-256", "X-Hub-Signature-256"} {
			first.Del(name)
			second.Del(name)
		}
		Expect(second).To(Equal(first), "the headers that hold both signatures do not change")
		Expect(requestsAfter(3)).To(Equal(5))
		held.Store(&secret)
		Expect(requestsAfter(3)).To(Equal(9))
	}, Entry(nil, 400), Entry(nil, 401), Entry(nil, 403))

	It("ends on time, even for a receiver that last accepted the previous secret", func() {
		r := bySecret(accept, reply(401, ""))
		ep := rotated(r)
		Expect(f.send(ep)).To(beDelivered())
		f.clock.Step(time.Hour)
		Expect(f.send(ep)).To(And(HaveField("ResponseStatus", 401), HaveField("Sent.PreviousSecret", false)))
		Expect(r.requests()).To(HaveLen(3))
	})

	It("sends once after any other status, outside a rotation, and with Ed25519", func() {
		for _, status := range []int{404, 422, 429, 500} {
			r := newReceiver(reply(status, ""))
			Expect(f.send(rotated(r)).ResponseStatus).To(Equal(status))
			Expect(r.requests()).To(HaveLen(1))
		}
		r := newReceiver(reply(401, ""))
		f.send(endpointAt(r.URL))
		f.send(changed(rotated(r), func(ep *webhook.Endpoint) {
			ep.Credentials = endpoint.Credentials{Ed25519: true, Secret: endpoint.NewSecret("Ed25519"), Previous: endpoint.NewSecret("Ed25519")}
		}))
		Expect(r.requests()).To(HaveLen(2))
	})

	It("keeps the refusal that says more, and changes the first secret only after a success", func() {
		Expect(f.send(rotated(bySecret(reply(401, "bad signature"), reply(400, "no such order"))))).To(
			And(HaveField("ResponseBody", "no such order"), HaveField("Sent.PreviousSecret", false)))
		Expect(f.send(rotated(bySecret(reply(400, "no such order"), reply(403, "bad signature"))))).To(
			And(HaveField("ResponseBody", "no such order"), HaveField("Sent.PreviousSecret", true)))

		r := bySecret(reply(500, ""), reply(400, "no such order"))
		ep := rotated(r)
		f.send(ep)
		f.send(ep)
		Expect(signedBy(r.requests()[2].Request, secret)).To(BeTrue())
	})

	It("has one timeout for both requests", func() {
		r := bySecret(hang, func(w http.ResponseWriter, _ *http.Request) {
			f.clock.Step(timeout / 2)
			w.WriteHeader(http.StatusUnauthorized)
		})
		done := f.begin(rotated(r))
		Eventually(r.requests).Should(HaveLen(2))
		f.clock.Step(timeout / 2)
		Eventually(done).Should(Receive(And(HaveField("TimedOut", true), HaveField("ResponseStatus", 0), HaveField("Duration", timeout))))
	})
})
