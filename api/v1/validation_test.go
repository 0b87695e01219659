package v1_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// create sends a spec as YAML, so that it can hold what the Go types cannot, and reads it back as Go.
func create(ctx context.Context, specYAML string) (*entregav1.WebhookEndpoint, error) {
	spec := map[string]any{"url": "https://example.com/hooks"}
	Expect(yaml.Unmarshal([]byte(specYAML), &spec)).To(Succeed())
	raw := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	raw.SetGroupVersionKind(entregav1.GroupVersion.WithKind("WebhookEndpoint"))
	raw.SetNamespace("default")
	raw.SetGenerateName("crm-")
	if err := plane.Client.Create(ctx, raw, client.FieldValidation("Strict")); err != nil {
		return nil, err
	}
	obj := &entregav1.WebhookEndpoint{}
	Expect(plane.Client.Get(ctx, client.ObjectKeyFromObject(raw), obj)).To(Succeed())
	return obj, nil
}

func mustCreate(ctx context.Context, specYAML string) *entregav1.WebhookEndpoint {
	GinkgoHelper()
	obj, err := create(ctx, specYAML)
	Expect(err).NotTo(HaveOccurred())
	return obj
}

func merge(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}

func manyHeaders(n int) string {
	var text strings.Builder
	text.WriteString("headers:\n")
	for i := range n {
		fmt.Fprintf(&text, "  X-%d: v\n", i)
	}
	return text.String()
}

var _ = DescribeTable("a bad spec is rejected",
	func(ctx SpecContext, spec, field, message string) {
		_, err := create(ctx, spec)
		Expect(err).To(MatchError(And(ContainSubstring("spec."+field), ContainSubstring(message))))
	},
	EntryDescription("%.60[1]q"),
	Entry(nil, `url: null`, "url", "Required value"),
	Entry(nil, `url: example.com/hooks`, "url", "must be an http or https URL with a host"),
	Entry(nil, `url: ftp://example.com`, "url", "must be an http or https URL with a host"),
	Entry(nil, `url: "https://:443/hooks"`, "url", "must be an http or https URL with a host"),
	Entry(nil, `url: "https://example.com/hooks "`, "url", "must not contain spaces"),
	Entry(nil, `url: https://me:pw@example.com`, "url", "headersSecretName"),
	Entry(nil, `url: https://example.com:65536/`, "url", "port from 1 to 65535"),
	Entry(nil, `url: https://example.com/`+strings.Repeat("a", 2048), "url", "Too long"),
	Entry(nil, `events: []`, "events", "at least one event"),
	Entry(nil, `events: [ok, "order*"]`, "events[1]", "an exact event name, 'prefix.*' or '*'"),
	Entry(nil, `events: ["*.created"]`, "events[0]", "an exact event name"),
	Entry(nil, `events: [""]`, "events[0]", "an exact event name"),
	Entry(nil, `events: ["a\r\nb"]`, "events[0]", "an exact event name"),
	Entry(nil, `displayName: `+strings.Repeat("é", 201), "displayName", "Too long"),
	Entry(nil, `events: ["order.created "]`, "events[0]", "white space"),
	Entry(nil, `tenant: "acme\u00a0"`, "tenant", "white space"),
	Entry(nil, `tenant: ""`, "tenant", "must not be empty"),
	Entry(nil, `tenant: "acme\n"`, "tenant", "control characters"),
	Entry(nil, `tenant: `+strings.Repeat("é", 201), "tenant", "Too long"),
	Entry(nil, `signingSecretName: other/name`, "signingSecretName", "name of a Secret in the same namespace"),
	Entry(nil, `headersSecretName: Upper`, "headersSecretName", "name of a Secret"),
	Entry(nil, `tls: {secretName: ""}`, "tls.secretName", "name of a Secret"),
	Entry(nil, `tls: {}`, "tls.secretName", "Required value"),
	Entry(nil, `filter: `+strings.Repeat("a", 4097), "filter", "Too long"),
	Entry(nil, `headers: {"X Team": a}`, "headers", "a header name must be"),
	Entry(nil, `headers: {X-Team: "a\r\nb: c"}`, "headers", "must not contain line breaks"),
	Entry(nil, `headers: {x-JOINOTIFY-delivery: a}`, "headers", "reserved header"),
	Entry(nil, `headers: {Webhook-Id: a}`, "headers", "reserved header"),
	Entry(nil, `headers: {Transfer-Encoding: a}`, "headers", "reserved header"),
	Entry(nil, manyHeaders(33), "headers", "at most 32"),
	Entry(nil, `oauth2: {secretName: s}`, "oauth2.tokenURL", "Required value"),
	Entry(nil, `oauth2: {tokenURL: /token, secretName: s}`, "oauth2.tokenURL", "http or https URL"),
	Entry(nil, `oauth2: {tokenURL: "https://example.com/a b", secretName: s}`, "oauth2.tokenURL", "must not contain spaces"),
	Entry(nil, `oauth2: {tokenURL: "https://example.com:0", secretName: s}`, "oauth2.tokenURL", "port from 1 to 65535"),
	Entry(nil, `oauth2: {tokenURL: "https://a:b@example.com", secretName: s}`, "oauth2.tokenURL", "clientID and clientSecret"),
	Entry(nil, `oauth2: {tokenURL: "https://example.com", secretName: S}`, "oauth2.secretName", "name of a Secret"),
	Entry(nil, `oauth2: {tokenURL: "https://example.com", secretName: s, scopes: [a b]}`, "oauth2.scopes[0]", "list each scope separately"),
	Entry(nil, `oauth2: {params: {"a b": c}, tokenURL: "https://example.com", secretName: s}`, "oauth2.params", "a parameter's name must be"),
	Entry(nil, `oauth2: {params: {scope: c}, tokenURL: "https://example.com", secretName: s}`, "oauth2.params", "use scopes"),
	Entry(nil, `oauth2: {params: {a: `+strings.Repeat("a", 2049)+`}, tokenURL: "https://example.com", secretName: s}`, "oauth2.params", "at most 2048"),
	Entry(nil, `timeOut: 1s`, "timeOut", "unknown field"),
)

var _ = Describe("the numbers' bounds, in a spec and in a defaults file alike", func() {
	load := func(text string) error {
		path := filepath.Join(GinkgoT().TempDir(), "defaults.yaml")
		Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		_, err := endpoint.LoadDefaults(path)
		return err
	}

	DescribeTable("refuse",
		func(ctx SpecContext, spec, field, message string) {
			_, err := create(ctx, spec)
			Expect(err).To(MatchError(And(ContainSubstring("spec."+field), ContainSubstring(message))))
			Expect(load(spec)).To(MatchError(ContainSubstring(field)))
		},
		EntryDescription("%.60[1]q"),
		Entry(nil, `timeout: 2d`, "timeout", "must be a duration from 10ms to 5m"),
		Entry(nil, `timeout: 9ms`, "timeout", "from 10ms to 5m"),
		Entry(nil, `timeout: 5m1ms`, "timeout", "from 10ms to 5m"),
		Entry(nil, `timeout: 99999999999999h`, "timeout", "from 10ms to 5m"),
		Entry(nil, `timeout: ""`, "timeout", "from 10ms to 5m"),
		Entry(nil, `timeout: 20`, "timeout", "must be of type string"),
		Entry(nil, `retry: {intervals: [1s, -1s]}`, "retry.intervals[1]", "from 10ms to 720h"),
		Entry(nil, `retry: {intervals: [721h]}`, "retry.intervals[0]", "from 10ms to 720h"),
		Entry(nil, `retry: {intervals: [null]}`, "retry.intervals[0]", "must be of type string"),
		Entry(nil, `retry: {intervals: [`+strings.Repeat("1s,", 101)+`]}`, "retry.intervals", "at most 100"),
		Entry(nil, `retry: {jitterPercent: -1}`, "retry.jitterPercent", "greater than or equal to 0"),
		Entry(nil, `retry: {jitterPercent: 101}`, "retry.jitterPercent", "less than or equal to 100"),
		Entry(nil, `autoDisable: {afterFailures: -1}`, "autoDisable.afterFailures", "greater than or equal to 0"),
		Entry(nil, `autoDisable: {afterFailures: 1000000001}`, "autoDisable.afterFailures", "less than or equal to"),
		Entry(nil, `autoDisable: {minDuration: 1d}`, "autoDisable.minDuration", "from 0s to 720h"),
		Entry(nil, `autoDisable: {minDuration: 721h}`, "autoDisable.minDuration", "from 0s to 720h"),
		Entry(nil, `maxConcurrency: 0`, "maxConcurrency", "greater than or equal to 1"),
		Entry(nil, `maxConcurrency: 10001`, "maxConcurrency", "less than or equal to 10000"),
		Entry(nil, `rateLimit: {}`, "rateLimit.perSecond", "Required value"),
		Entry(nil, `rateLimit: {perSecond: 0}`, "rateLimit.perSecond", "greater than or equal to 1"),
		Entry(nil, `rateLimit: {perSecond: 1000001}`, "rateLimit.perSecond", "less than or equal to"),
		Entry(nil, `rateLimit: {perSecond: 0.5}`, "rateLimit.perSecond", "must be of type integer"),
	)

	DescribeTable("accept",
		func(ctx SpecContext, spec string) {
			Expect(plane.Client.Update(ctx, mustCreate(ctx, spec))).To(Succeed(), "Go's spelling of the same values")
			Expect(load(spec)).To(Succeed())
		},
		Entry("the least", `{timeout: 10ms, retry: {intervals: [10ms], jitterPercent: 0}, maxConcurrency: 1,
  autoDisable: {afterFailures: 0, minDuration: 0s}, rateLimit: {perSecond: 1}}`),
		Entry("the most", `{timeout: 5m, retry: {intervals: [720h], jitterPercent: 100}, maxConcurrency: 10000,
  autoDisable: {afterFailures: 1000000000, minDuration: 720h}, rateLimit: {perSecond: 1000000}}`),
		Entry("fractions and sums", `retry: {intervals: [1.5s, 1h30m]}`),
	)
})

var _ = DescribeTable("an unusual spec is accepted",
	func(ctx SpecContext, spec string) { mustCreate(ctx, spec) },
	EntryDescription("%.60[1]q"),
	Entry(nil, `url: "HTTP://[::1]:8080/a@b?to=me@example.com"`),
	Entry(nil, `events: [messages, "order.*", "*", "pedido.criação", "com.example/a b"]`),
	Entry(nil, `tenant: `+strings.Repeat("é", 200)),
	Entry(nil, `headers: {User-Agent: shop, X_Team: "", Webhook-Source: shop}`),
	Entry(nil, manyHeaders(32)),
)

var _ = Describe("a stored endpoint", func() {
	DescribeTable("keeps its tenant",
		func(ctx SpecContext, spec, tenant string) {
			err := plane.Client.Patch(ctx, mustCreate(ctx, spec), merge(`{"spec":{"tenant":`+tenant+`}}`))
			Expect(err).To(MatchError(ContainSubstring("tenant is immutable")))
		},
		Entry("changed", `tenant: acme`, `"other"`),
		Entry("removed", `tenant: acme`, `null`),
		Entry("added", `{}`, `"acme"`),
	)

	DescribeTable("refuses a status that Go could not read, which would stop every watch",
		func(ctx SpecContext, status, field string) {
			err := plane.Client.Status().Patch(ctx, mustCreate(ctx, `{}`), merge(`{"status":`+status+`}`))
			Expect(err).To(MatchError(And(ContainSubstring("is invalid"), ContainSubstring(field))))
		},
		EntryDescription("%[1]s"),
		Entry(nil, `{"activatedAt":"2026-07-01T09:00:00Z"}`, "activatedAt"),
		Entry(nil, `{"disabledAt":"2026-07-01t09:00:00z"}`, "disabledAt"),
		Entry(nil, `{"disabledAt":"2026-13-01T09:00:00Z"}`, "disabledAt"),
		Entry(nil, `{"lastFailure":{"at":"yesterday"}}`, "lastFailure.at"),
		Entry(nil, `{"failureCount":2147483648}`, "failureCount"),
	)

	It("has active, events and the counter, but no stored numbers", func(ctx SpecContext) {
		obj := mustCreate(ctx, `{}`)
		Expect(obj.Spec).To(Equal(entregav1.WebhookEndpointSpec{URL: obj.Spec.URL, Events: []string{"*"}, Active: new(true)}))
		Expect(plane.Kubectl(ctx, "get", "whe", obj.Name, "-n", "default", "-o", "jsonpath={.status}")).
			To(MatchJSON(`{"active":true,"failureCount":0}`))
	})

	It("tells no retries from the default retries across a Go round trip", func(ctx SpecContext) {
		for spec, want := range map[string][]metav1.Duration{
			`retry: {intervals: []}`:    {},
			`retry: {jitterPercent: 5}`: nil,
			`retry: {intervals: [60s]}`: {{Duration: time.Minute}},
		} {
			obj := mustCreate(ctx, spec).DeepCopy()
			Expect(plane.Client.Update(ctx, obj)).To(Succeed())
			var stored entregav1.WebhookEndpoint
			Expect(plane.Client.Get(ctx, client.ObjectKeyFromObject(obj), &stored)).To(Succeed())
			Expect(stored.Spec.Retry.Intervals).To(Equal(want), spec)
		}
	})

	It("is described by kubectl explain", func(ctx SpecContext) {
		Eventually(func() (string, error) {
			return plane.Kubectl(ctx, "explain", "whe.spec.retry.intervals")
		}, time.Minute).Should(ContainSubstring("gaps between attempts"))
	})
})
