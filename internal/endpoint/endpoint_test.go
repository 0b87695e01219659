package endpoint_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func TestEndpoint(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Endpoint")
}

var _ = Describe("names", func() {
	It("keeps the id's derivation, on which stored history depends", func() {
		Expect(endpoint.ID("shop", "acme", "crm")).To(Equal("whe_41VF869KB3K661RGNA8E5GXW2Z"))
		Expect(endpoint.ID("shop", "a", "bc")).NotTo(Equal(endpoint.ID("shop", "ab", "c")))
	})

	It("gives long names and other tenants valid Secret names of their own", func() {
		seen := map[string]bool{}
		for _, name := range []string{"crm", strings.Repeat("a", 253), strings.Repeat("a", 252), strings.Repeat("a.", 126) + "a"} {
			for _, tenant := range []string{"", "acme"} {
				obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: entregav1.WebhookEndpointSpec{Tenant: tenant}}
				Expect(validation.IsDNS1123Subdomain(endpoint.GeneratedSecretName(obj))).To(BeEmpty())
				seen[endpoint.GeneratedSecretName(obj)] = true
			}
		}
		Expect(seen).To(HaveLen(8))
	})
})

var _ = DescribeTable("the lifecycle",
	func(spec, status, disabledAt bool, mark, want string) {
		at := time.Date(2026, 7, 1, 11, 0, 0, 0, time.FixedZone("CEST", 2*3600))
		obj := &entregav1.WebhookEndpoint{}
		obj.Annotations = map[string]string{endpoint.DisabledActivationAnnotation: mark}
		obj.Spec.Active, obj.Status.Active, obj.Status.ActivatedAt = &spec, status, new(metav1.NewMicroTime(at))
		if disabledAt {
			obj.Status.DisabledAt = new(metav1.NewTime(at))
		}
		Expect(endpoint.Held(obj)).To(Equal(want == "held"))
		Expect(endpoint.Disabled(obj)).To(Equal(want == "disabled" || want == "requested"))
		Expect(endpoint.ReactivationRequested(obj)).To(Equal(want == "requested"))
	},
	Entry("new", true, true, false, "", "active"),
	Entry("marked for an earlier activation", true, true, false, "2026-06-01T09:00:00.000000Z", "active"),
	Entry("spec.active just set to false", false, true, false, "", "held"),
	Entry("status.active just set to false", true, false, false, "", "held"),
	Entry("reported by the dispatcher", true, false, true, "", "disabled"),
	Entry("marked, with the status still to come", false, true, false, "2026-07-01T09:00:00.000000Z", "disabled"),
	Entry("spec.active true again", true, false, true, "2026-07-01T09:00:00.000000Z", "requested"),
	Entry("status.active true beside disabledAt", false, true, true, "", "requested"),
)

var _ = Describe("the policy", func() {
	load := func(text string) (endpoint.Defaults, error) {
		path := filepath.Join(GinkgoT().TempDir(), "defaults.yaml")
		Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		return endpoint.LoadDefaults(path)
	}
	const file = "timeout: 5s\nretry:\n  intervals: [1s]\n  jitterPercent: 10\n  honorRetryAfter: true\n" +
		"autoDisable:\n  afterFailures: 7\n  minDuration: 1h\n  onGone: true\n  slowDown: false\nmaxConcurrency: 4\nrateLimit:\n  perSecond: 9\n"

	It("has the built-in numbers", func() {
		Expect(endpoint.Defaults{}.Policy(&entregav1.WebhookEndpointSpec{})).To(Equal(endpoint.Policy{
			Timeout:       20 * time.Second,
			Intervals:     []time.Duration{60 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour},
			AfterFailures: 50, WarnAfter: 30, MaxConcurrency: 32, SlowDown: true,
		}))
	})

	It("lays a spec over the defaults field by field, zeros included", func() {
		defaults, err := load(file)
		Expect(err).NotTo(HaveOccurred())
		want := endpoint.Policy{
			Timeout: 5 * time.Second, Intervals: []time.Duration{time.Second}, JitterPercent: 10, HonorRetryAfter: true,
			AfterFailures: 7, WarnAfter: 5, MinDuration: time.Hour, OnGone: true, MaxConcurrency: 4, RatePerSecond: 9,
		}
		Expect(defaults.Policy(&entregav1.WebhookEndpointSpec{})).To(Equal(want))

		want.Intervals, want.HonorRetryAfter, want.AfterFailures, want.WarnAfter, want.MinDuration = []time.Duration{}, false, 0, 0, 0
		Expect(defaults.Policy(&entregav1.WebhookEndpointSpec{
			Retry:       &entregav1.Retry{Intervals: []metav1.Duration{}, HonorRetryAfter: new(false)},
			AutoDisable: &entregav1.AutoDisable{AfterFailures: new(int32(0)), MinDuration: &metav1.Duration{}},
		})).To(Equal(want))
	})

	It("reads a file as people save it", func() {
		want, err := load(file)
		Expect(err).NotTo(HaveOccurred())
		Expect(load("\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n"))).To(Equal(want))
		Expect(load("# Ours\n---\n" + file + "---\n")).To(Equal(want))
		Expect(load("# Nothing yet\n")).To(BeZero())
	})

	DescribeTable("refuses a bad file",
		func(text, message string) {
			_, err := load(text)
			Expect(err).To(MatchError(And(ContainSubstring("defaults.yaml"), ContainSubstring(message))))
		},
		EntryDescription("%[1]q"),
		Entry(nil, "retry: {interval: [1s]}", `unknown field "retry.interval"`),
		Entry(nil, "paused: 1", `unknown field "paused"; the file takes timeout, retry, autoDisable, maxConcurrency, rateLimit and signatures, written`),
		Entry(nil, "Timeout: 1s", `unknown field "Timeout"`),
		Entry(nil, "timeout: 1s\ntimeout: 2s", `"timeout" already set`),
		Entry(nil, "timeout: 1s\n---\nmaxConcurrency: 2", "one YAML document"),
		Entry(nil, "timeout: 20", "timeout: unexpected number"),
		Entry(nil, "maxConcurrency: many", "maxConcurrency: must be a whole number"),
		Entry(nil, `autoDisable: {afterFailures: "5"}`, "autoDisable.afterFailures: must be a whole number within its limits, without quotes"),
		Entry(nil, `rateLimit: {perSecond: 0.5}`, "rateLimit.perSecond: must be a whole number"),
		Entry(nil, `retry: {honorRetryAfter: "true"}`, "retry.honorRetryAfter: must be true or false, without quotes"),
		Entry(nil, `rateLimit: 5`, "rateLimit: must be a mapping of fields"),
		Entry(nil, "timeout=20s", "must be a mapping"),
	)
})
