package e2e_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

func hmacSHA256(secret, content string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(content))
	return mac.Sum(nil)
}

// signedWithTime reports whether a header is "t=…,v1=…" over the time, a separator and the body.
func signedWithTime(header, separator, body, secret string) bool {
	at, _, _ := strings.Cut(strings.TrimPrefix(header, "t="), ",")
	return header == fmt.Sprintf("t=%s,v1=%x", at, hmacSHA256(secret, at+separator+body))
}

// newVerifier is a receiver that answers 401 to what it cannot verify.
func newVerifier(verifies func(arrival) bool) *receiver {
	r := newReceiver(200)
	r.handle(func(w http.ResponseWriter, a arrival) {
		if !verifies(a) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	return r
}

// useDefaults gives both programs a defaults file, and lets tenants reach loopback, until the spec ends.
func useDefaults(content string) {
	GinkgoHelper()
	flag, operator := "--endpoint-defaults="+writeFile("defaults.yaml", content), sys.Operator
	restart := func(p *system.Program, args []string) {
		Expect(p.Stop()).To(Succeed())
		p.Args = args
		Expect(p.Start(ctx)).To(Succeed())
	}
	DeferCleanup(restart, operator, operator.Args)
	restart(operator, append(slices.Clone(operator.Args), flag))
	restartWith(nil, flag, "--allow-for-tenants")
}

// oldSender is a section of the page, with one customer whose endpoint is ep_1.
type oldSender struct {
	title, tenant string
	// verifies is the customer's receiver.
	verifies func(arrival) bool
	// prepare puts that endpoint in the old system, beside some that must not move. It returns the section's variables.
	prepare func(g *guide, url string) []string
	// events is what the endpoint subscribes to.
	events []string
}

const heldSecret = "held-by-the-customer-0123"

var oldSenders = []oldSender{
	{
		title: "From your own sender", tenant: "1042", events: []string{"order.paid", "order.refunded"},
		verifies: func(a arrival) bool { return signedWithTime(a.Header.Get("Acme-Signature"), ".", a.Body, heldSecret) },
		prepare: func(g *guide, url string) []string {
			g.shell(`psql "$OLD_DATABASE" -c "$SQL"`, "OLD_DATABASE="+newPostgresDatabase(), "SQL="+fmt.Sprintf(`
				CREATE TABLE webhook_subscriptions (id text, customer_id int, url text, events text[], secret text, enabled bool);
				INSERT INTO webhook_subscriptions VALUES ('ep_1', 1042, '%s', '{order.paid,order.refunded}', '%s', true), ('ep_2', 1042, '%[1]s/off', NULL, '%[2]s', false)`,
				url, heldSecret))
			return nil
		},
	},
	{
		title: "From Svix", tenant: "acme", events: []string{"order.paid"},
		verifies: func(a arrival) bool {
			content := a.Header.Get("Svix-Id") + "." + a.Header.Get("Svix-Timestamp") + "." + a.Body
			return a.Header.Get("X-Team") == "7" && a.Header.Get("Svix-Signature") == "v1,"+base64.StdEncoding.EncodeToString(hmacSHA256(heldSecret, content))
		},
		prepare: func(_ *guide, url string) []string {
			return svixWith(map[string]string{"ep_1": fmt.Sprintf(`"url": %q, "eventTypes": ["order.paid"], "channels": null`, url), "ep_2": `"disabled": true`}, nil)
		},
	},
	{
		title: "From Convoy", tenant: "globex", events: []string{"order.paid", "order.refunded"},
		verifies: func(a arrival) bool {
			return a.Header.Get("X-Team") == "7" && signedWithTime(a.Header.Get("X-Convoy-Signature"), ",", a.Body, heldSecret)
		},
		prepare: func(_ *guide, url string) []string {
			settings := fmt.Sprintf(`"url": %q, "authentication": {"type": "api_key", "api_key": {"header_name": "X-Team", "header_value": "7"}}`, url)
			return convoyWith(map[string]string{"ep_0": `"status": "inactive"`, "ep_1": settings, "ep_2": settings}, []convoySubscription{
				{endpoint: "ep_1", event: "order.refunded"}, {endpoint: "ep_0", event: "*"}, {endpoint: "ep_1", event: "order.paid"},
			})
		},
	},
	{
		title: "From Outpost", tenant: "initech", events: []string{"order.paid"},
		verifies: func(a arrival) bool {
			_, err := time.Parse(time.RFC3339, a.Header.Get("X-Outpost-Timestamp"))
			return err == nil && a.Header.Get("X-Outpost-Topic") != "" && a.Header.Get("X-Team") == "7" && a.Header.Get("X-Outpost-Region") == "eu" &&
				a.Header.Get("X-Outpost-Signature") == fmt.Sprintf("v0=%x", hmacSHA256(heldSecret, a.Body))
		},
		prepare: func(g *guide, url string) []string {
			return outpostWith(g, map[string]string{
				"ep_1": fmt.Sprintf(`"config": {"url": %q, "custom_headers": "{\"x-team\": \"7\"}"}, "delivery_metadata": {"region": "eu"}, "filter": {}`, url),
				"ep_2": `"disabled_at": "2026-01-01T00:00:00Z"`,
			})
		},
	},
}

var _ = Describe("Move from another sender", Label("guides"), onSQLitePrograms, func() {
	It("runs as written, and each sender's customer verifies what comes", func() {
		g := openGuide("moving.md")
		// One file with every section's signature saves restarts. Each receiver looks only at its own.
		defaults := "signatures:\n"
		for _, sender := range oldSenders {
			defaults += strings.TrimPrefix(g.blocks["yaml"][sender.title], "signatures:\n")
		}
		useDefaults(defaults)
		g.run(savingSection)

		for _, sender := range oldSenders {
			By(sender.title)
			customer := newVerifier(sender.verifies)
			g.run(sender.title, sender.prepare(g, customer.URL)...)
			Expect(words(g.run("Import", "TENANT="+sender.tenant, "EXTERNAL_ID=ep_1"))).
				To(MatchRegexp(`^Would create 1 endpoint \(dry run\). Created 1 endpoint. ✓ \S+ HTTP 200`))
			Expect(get[[]endpoint](shop, "/webhook-endpoints?tenant="+sender.tenant)).To(ConsistOf(HaveField("Events", Equal(sender.events))))

			Expect(words(g.run("Switch", "KEY="+shop.Key))).To(MatchRegexp(`^Created 0 endpoints, updated 0; 1 is there already.* Healthy`))
			Eventually(shop.deliveries).WithArguments("tenant=" + sender.tenant).Should(ConsistOf(HaveField("Status", "succeeded")))
			Expect(customer.last().Body).To(Equal(`{"id": 81723}`))
		}
	})
})
