package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/hack/internal/apicall"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

func TestLocal(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "local")
}

var _ = It("refuses a state directory that another run holds", func() {
	state := GinkgoT().TempDir()
	lock, err := claim(state)
	Expect(err).NotTo(HaveOccurred())
	defer lock.Close()
	Expect(claim(state)).Error().To(MatchError(ContainSubstring(`another "make run"`)))
})

var _ = It("refuses an address that is taken", func() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	Expect(freeAddress(listener.Addr().String())).Error().To(MatchError(ContainSubstring("already in use")))
})

var _ = Describe("the tour", Ordered, func() {
	var t *tour
	out := gbytes.NewBuffer()

	BeforeAll(func(ctx SpecContext) {
		address, err := freeAddress("127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		s, err := system.StartPrograms(ctx, (&options{apiAddress: address}).system(""))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(s.Stop)
		receiver, err := startReceiver(s.Client, out)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(receiver.server.Close)
		t = &tour{system: s, receiver: receiver, root: "../..", state: GinkgoT().TempDir()}
	})

	It("gets a verified delivery from the real programs", func(ctx SpecContext) {
		Expect(t.deliverFirstEvent(ctx)).To(Succeed())
		Expect(out).To(gbytes.Say(`204 whd_\w+: signatures verified, order.created {"id":1,"amount":250}`))
	})

	It("has a sample endpoint that its 50th failure disables, as the next steps say", func(ctx SpecContext) {
		receiver := apicall.Caller{URL: t.receiver.url}
		Expect(receiver.Post(ctx, "/fail", nil)).To(Succeed())
		for range 50 {
			Expect(t.api.Post(ctx, "/events", []byte(event))).To(Succeed())
		}
		type endpoint struct {
			DisabledReason string
			FailureCount   int
		}
		Eventually(apicall.Data[[]endpoint], time.Minute).WithArguments(ctx, t.api, http.MethodGet, "/webhook-endpoints", []byte(nil)).
			Should(ConsistOf(endpoint{"TooManyFailures", 50}))
		Expect(receiver.Post(ctx, "/heal", nil)).To(Succeed())
	})

	It("fills the demo, and prints a link to the portal and one to the console", func(ctx SpecContext) {
		Expect(t.fillDemo(ctx)).To(Succeed())
		var steps strings.Builder
		Expect(t.printNextSteps(ctx, &steps)).To(Succeed())
		links := regexp.MustCompile(regexp.QuoteMeta(t.system.URL)+`/portal/#token=(\S+)`).FindAllStringSubmatch(steps.String(), -1)
		Expect(links).To(HaveLen(2))
		type endpoint struct{ Tenant string }
		customer, team := apicall.Caller{URL: t.system.URL, Key: links[0][1]}, apicall.Caller{URL: t.system.URL, Key: links[1][1]}
		Expect(apicall.Data[[]endpoint](ctx, customer, http.MethodGet, "/webhook-endpoints", nil)).To(And(HaveLen(5), HaveEach(endpoint{portalTenant})))
		Expect(apicall.Data[[]endpoint](ctx, team, http.MethodGet, "/webhook-endpoints", nil)).To(ContainElement(endpoint{"globex"}))
		for _, status := range []string{"succeeded", "failed"} {
			Eventually(apicall.Data[[]endpoint], time.Minute).WithArguments(ctx, customer, http.MethodGet, "/webhook-endpoints/deliveries?status="+status, []byte(nil)).
				ShouldNot(BeEmpty())
		}
		type diagnosed struct{ Diagnosis struct{ Code string } }
		Eventually(apicall.Data[[]diagnosed], time.Minute).WithArguments(ctx, customer, http.MethodGet, "/webhook-endpoints", []byte(nil)).
			Should(ContainElement(HaveField("Diagnosis.Code", "slowed")))
	})

	It("has a receiver that checks each signature, and fails on request", func(ctx SpecContext) {
		secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
		meta := metav1.ObjectMeta{Namespace: namespace, Name: "own", Labels: map[string]string{"entrega.dev/use": "endpoint"}}
		Expect(t.system.Client.Create(ctx, &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"secret": secret}})).To(Succeed())
		Expect(t.system.CreateEndpoint(ctx, &entregav1.WebhookEndpoint{
			ObjectMeta: meta,
			Spec:       entregav1.WebhookEndpointSpec{URL: t.receiver.url + "/hooks/own", SigningSecretName: "own"},
		})).To(Succeed())

		post := func(path, spoilt string) int {
			now := time.Now()
			timestamp := strconv.FormatInt(now.Unix(), 10)
			mac := hmac.New(sha256.New, []byte(secret))
			mac.Write([]byte(timestamp + ".{}"))
			signer, err := standardwebhooks.NewWebhook(secret)
			Expect(err).NotTo(HaveOccurred())
			signature, err := signer.Sign("evt_1", now, []byte("{}"))
			Expect(err).NotTo(HaveOccurred())

			req, err := http.NewRequestWithContext(ctx, http.MethodPost, t.receiver.url+path, strings.NewReader("{}"))
			Expect(err).NotTo(HaveOccurred())
			for name, value := range map[string]string{
				"X-Joinotify-Timestamp": timestamp, "X-Joinotify-Signature-256": "sha256=" + hex.EncodeToString(mac.Sum(nil)),
				"webhook-id": "evt_1", "webhook-timestamp": timestamp, "webhook-signature": signature,
			} {
				if name == spoilt {
					value += "0"
				}
				req.Header.Set(name, value)
			}
			resp, err := http.DefaultClient.Do(req)
			Expect(err).NotTo(HaveOccurred())
			defer resp.Body.Close()
			return resp.StatusCode
		}
		Expect(post("/hooks/own", "X-Joinotify-Signature-256")).To(Equal(http.StatusUnauthorized))
		Expect(post("/hooks/own", "webhook-id")).To(Equal(http.StatusUnauthorized))
		Expect(post("/fail", "")).To(Equal(http.StatusOK))
		Expect(post("/hooks/own", "")).To(Equal(http.StatusInternalServerError))
		Expect(post("/heal", "")).To(Equal(http.StatusOK))
		Expect(post("/hooks/own", "")).To(Equal(http.StatusNoContent))
	})
})
