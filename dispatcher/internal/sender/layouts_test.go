package sender_test

import (
	"bufio"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/slack-go/slack"
	stripe "github.com/stripe/stripe-go/v72/webhook"
	svix "github.com/svix/svix-webhooks/go"

	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/signature"
)

func digest(algorithm func() hash.Hash, key, content string) []byte {
	mac := hmac.New(algorithm, []byte(key))
	mac.Write([]byte(content))
	return mac.Sum(nil)
}

func hexSHA256(key, content string) string {
	return hex.EncodeToString(digest(sha256.New, key, content))
}

func among(signatures []string, want string) error {
	if !slices.Contains(signatures, want) {
		return errors.New("no signature matches")
	}
	return nil
}

// verifiers are the vendors' own libraries and, for the last three, their published formats.
var verifiers = map[string]func(r request, secret string) error{
	"stripe": func(r request, secret string) error {
		return stripe.ValidatePayload(r.body, r.Header.Get("Stripe-Signature"), secret)
	},
	"github": func(r request, secret string) error {
		return github.ValidateSignature(r.Header.Get(github.SHA256SignatureHeader), r.body, []byte(secret))
	},
	"slack": func(r request, secret string) error {
		verifier, err := slack.NewSecretsVerifier(r.Header, secret)
		if err == nil {
			_, err = verifier.Write(r.body)
		}
		if err != nil {
			return err
		}
		return verifier.Ensure()
	},
	"svix": func(r request, secret string) error {
		// The library would fall back on Entrega's own headers.
		header := r.Header.Clone()
		header.Del("Webhook-Signature")
		verifier, err := svix.NewWebhook(secret)
		if err != nil {
			return err
		}
		return verifier.Verify(r.body, header)
	},
	"shopify": func(r request, secret string) error {
		return among(r.Header.Values("X-Shopify-Hmac-Sha256"), base64.StdEncoding.EncodeToString(digest(sha256.New, secret, string(r.body))))
	},
	"convoy": func(r request, secret string) error {
		pairs := strings.Split(r.Header.Get("X-Convoy-Signature"), ",")
		return among(pairs[1:], "v1="+hexSHA256(secret, strings.TrimPrefix(pairs[0], "t=")+","+string(r.body)))
	},
	"outpost": func(r request, secret string) error {
		_, list, _ := strings.Cut(r.Header.Get("X-Outpost-Signature"), "v0=")
		return among(strings.Split(list, ","), hexSHA256(secret, string(r.body)))
	},
}

func signedWith(ep *webhook.Endpoint, specs ...signature.Spec) *webhook.Endpoint {
	GinkgoHelper()
	set, err := signature.Compile(specs)
	Expect(err).NotTo(HaveOccurred())
	return changed(ep, func(ep *webhook.Endpoint) { ep.Credentials.Signatures = set })
}

func rotatedTo(ep *webhook.Endpoint, secret string, until time.Time) *webhook.Endpoint {
	return changed(ep, func(ep *webhook.Endpoint) {
		ep.Credentials.Secret, ep.Credentials.Previous, ep.Credentials.PreviousUntil = secret, ep.Credentials.Secret, until
	})
}

var _ = Describe("Signatures that receivers already check", func() {
	var (
		f  *fixture
		r  *receiver
		ep *webhook.Endpoint
	)
	BeforeEach(func() {
		f, r = newFixture(), newReceiver(accept)
		ep = endpointAt(r.URL)
	})
	sent := func(ep *webhook.Endpoint) request {
		GinkgoHelper()
		Expect(f.send(ep)).To(beDelivered())
		return r.last()
	}

	DescribeTable("pass the receiver's own check, before, during and after a rotation",
		func(preset string, overlaps bool) {
			verify, next := verifiers[preset], generatedSecret("the next secret, also of 32 bytes")
			ep = signedWith(ep, signature.Spec{Preset: preset})
			before := sent(ep)
			Expect(verify(before, secret)).To(Succeed())
			Expect(verify(before, next)).NotTo(Succeed())
			Expect(before.verify(secret)).To(Succeed())
			before.body = []byte(`{"z":1,"a":"a&b<c"}`)
			Expect(verify(before, secret)).NotTo(Succeed())

			ep = rotatedTo(ep, next, f.clock.Now().Add(time.Second))
			Expect(verify(sent(ep), next)).To(Succeed())
			Expect(verify(sent(ep), secret) == nil).To(Equal(overlaps))

			f.clock.Step(time.Second)
			Expect(verify(sent(ep), next)).To(Succeed())
			Expect(verify(sent(ep), secret)).NotTo(Succeed())
		},
		EntryDescription("%[1]s"),
		Entry(nil, "stripe", true), Entry(nil, "github", false), Entry(nil, "slack", false), Entry(nil, "svix", true),
		Entry(nil, "shopify", false), Entry(nil, "convoy", true), Entry(nil, "outpost", true),
	)

	It("give the value that Convoy publishes as a test vector", func() {
		f.clock.SetTime(time.Unix(1700000000, 0))
		ep.Credentials.Secret = "convoy-webhook-secret"
		charge := job
		charge.Payload = []byte(`{"event":"charge.success","amount":1000,"currency":"NGN"}`)
		Expect(f.sendJob(signedWith(ep, signature.Spec{Preset: "convoy"}), charge)).To(beDelivered())
		Expect(r.last().Header.Get("X-Convoy-Signature")).To(Equal("t=1700000000,v1=77b8b9269f25a199846a55a2bd25b3fba151c70fdae60bb1dcd87fbbc943c55c"))
	})

	It("use all of a whsec_ secret that is not base64, as Entrega's own do", func() {
		ep.Credentials.Secret = "whsec_not-base64_but-theirs"
		got := sent(signedWith(ep, signature.Spec{Preset: "stripe"}, signature.Spec{Preset: "svix"}))
		Expect(verifiers["stripe"](got, ep.Credentials.Secret)).To(Succeed())
		Expect(verifiers["svix"](got, generatedSecret(ep.Credentials.Secret))).To(Succeed())
		Expect(got.verify(generatedSecret(ep.Credentials.Secret))).To(Succeed())
	})

	It("follow every field of a layout, four at once", func() {
		f.clock.SetTime(time.Date(2026, 7, 27, 11, 2, 11, 0, time.FixedZone("", -3*3600)))
		ep.Credentials.Secret, ep.Credentials.Headers = "an old plain secret", http.Header{"X-Plain": {"replaced"}}
		got := sent(signedWith(rotatedTo(ep, secret, time.Time{}),
			signature.Spec{Header: "x-plain"},
			signature.Spec{Preset: "stripe", Header: "Acme-Signature", Separator: new("")},
			signature.Spec{Header: "X-Old", Algorithm: "hmac-sha1", Key: "base64", Content: "{body}\n{deliveryId}"},
			signature.Spec{
				Header: "Authorization", Algorithm: "hmac-sha512", Encoding: "base64", Content: "{id}|{field}|{timestampRFC3339}|{body}",
				Item: `"{signature}"`, Separator: new("; "), Value: " HMAC {items} at {timestamp} ", Headers: map[string]string{"X-When": "{timestampRFC3339}"},
			}))
		body := string(job.Payload)
		item := func(key string) string {
			return base64.StdEncoding.EncodeToString(digest(sha512.New, key, job.EventID+"|order.paid|2026-07-27T14:02:11Z|"+body))
		}
		for name, want := range map[string]string{
			"X-Plain":        hexSHA256(secret, body),
			"Acme-Signature": "t=1785160931,v1=" + hexSHA256(secret, "1785160931."+body),
			"X-Old":          hex.EncodeToString(digest(sha1.New, "the current secret, of 32 bytes.", body+"\n"+job.DeliveryID)),
			"Authorization":  fmt.Sprintf(`HMAC "%s"; "%s" at 1785160931`, item(secret), item("an old plain secret")),
			"X-When":         "2026-07-27T14:02:11Z",
		} {
			Expect(got.Header).To(HaveKeyWithValue(name, []string{want}))
		}
		Expect(got.Header).NotTo(HaveKey("Stripe-Signature"))
	})

	It("cannot replace or double Entrega's own headers under another prefix", func() {
		f = newFixture(func(opts *sender.Options) { opts.HeaderPrefix = "X-Acme" })
		got := sent(signedWith(ep, signature.Spec{Header: "x-acme-delivery", Headers: map[string]string{"user-agent": "Acme/1"}}))
		Expect(got.Header).To(And(HaveKeyWithValue("X-Acme-Delivery", []string{job.DeliveryID}), HaveKeyWithValue("User-Agent", []string{"Acme/1"})))
	})

	It("keep the case of their names on the wire", func() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		defer listener.Close()
		done := f.begin(signedWith(endpointAt("http://"+listener.Addr().String()), signature.Spec{Preset: "svix"}))
		conn, err := listener.Accept()
		Expect(err).NotTo(HaveOccurred())
		defer conn.Close()
		var wire strings.Builder
		Expect(http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &wire)))).Error().NotTo(HaveOccurred())
		Expect(io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")).Error().NotTo(HaveOccurred())
		Eventually(done).Should(Receive(beDelivered()))
		Expect(wire.String()).To(And(ContainSubstring("\r\nsvix-signature: v1,"), ContainSubstring("\r\nsvix-id: "+job.EventID)))
	})

	It("are replaced by a v1a and a v2a for each live Ed25519 key, with no HMAC", func() {
		old, next := ed25519.NewKeyFromSeed([]byte("a seed of exactly thirty-two b..")), ed25519.NewKeyFromSeed([]byte("another seed, also thirty-two b."))
		verifies := func(r request, key ed25519.PrivateKey) bool {
			content := fmt.Appendf(nil, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), r.body)
			digest := sha256.Sum256(append([]byte(ep.ID+"."), content...))
			items := strings.Split(r.Header.Get("Webhook-Signature"), " ")
			Expect(items).To(HaveEach(MatchRegexp("^v[12]a,")))
			// Ed25519 signs one message with one key in one way only.
			signed := func(version string, message []byte) bool {
				return slices.Contains(items, version+base64.StdEncoding.EncodeToString(ed25519.Sign(key, message)))
			}
			Expect(signed("v2a,", digest[:])).To(Equal(signed("v1a,", content)))
			return signed("v1a,", content)
		}
		ep.Credentials = endpoint.Credentials{Secret: "whsk_" + base64.StdEncoding.EncodeToString(old), Ed25519: true}
		Expect(verifies(sent(ep), old)).To(BeTrue())
		Expect(verifies(sent(ep), next)).To(BeFalse())

		ep = rotatedTo(ep, "whsk_"+base64.StdEncoding.EncodeToString(next.Seed()), f.clock.Now().Add(time.Second))
		large := job
		large.Payload = []byte(`"` + strings.Repeat("a", 100<<10) + `"`)
		Expect(f.sendJob(ep, large)).To(beDelivered())
		Expect(verifies(r.last(), old) && verifies(r.last(), next)).To(BeTrue())
		Expect(r.last().Header).NotTo(HaveKey(HavePrefix("X-Joinotify-Signature")))

		f.clock.Step(time.Second)
		Expect(verifies(sent(ep), old)).To(BeFalse())
		Expect(verifies(sent(ep), next)).To(BeTrue())
	})
})
