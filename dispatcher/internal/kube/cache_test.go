package registry

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = ginkgo.Describe("The cache", func() {
	var (
		activated = time.Date(2026, 7, 1, 9, 0, 0, 0, time.UTC)
		clk       *clocktesting.FakeClock
		r         *Registry
	)
	ginkgo.BeforeEach(func() {
		var err error
		clk = clocktesting.NewFakeClock(activated.Add(time.Hour))
		r, err = New(Options{Config: &rest.Config{Host: "http://127.0.0.1:1"}, OnChange: func(string) {}, Clock: clk})
		Expect(err).NotTo(HaveOccurred())
	})
	put := func(namespace, name string, spec entregav1.WebhookEndpointSpec) *Entry {
		obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec}
		if spec.Events == nil {
			obj.Spec.Events = []string{"*"}
		}
		obj.Status.Active, obj.Status.ActivatedAt = true, new(metav1.NewMicroTime(activated))
		r.putEndpoint(obj)
		return r.ByName(namespace, name)
	}
	publish := func(payload []byte) []webhook.Target {
		router := r.Router("shop")
		return router.Targets("", "order.created", payload)
	}
	allocated := func(fn func()) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		fn()
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}

	ginkgo.It("finds each subscriber once, by name, as Subscribes does", func() {
		patterns := [][]string{{"order.*", "order.paid", "*"}, {"order.paid", "order.paid"}, {"*"}, {"order.paid.*"}, {"order."}, {"entrega.*"}}
		for range 2 {
			for i, events := range patterns {
				put("shop", fmt.Sprint(9-i), entregav1.WebhookEndpointSpec{Events: events})
			}
		}
		for _, field := range []string{"order.paid", "order.paid.late", "order.", "order", "*", "order.*", webhook.FieldDisabled} {
			var want []*Entry
			for i := range patterns {
				if e := r.ByName("shop", fmt.Sprint(4+i)); e.Subscribes(field) {
					want = append(want, e)
				}
			}
			Expect(r.Subscribers("shop", "", field)).To(HaveExactElements(want), field)
		}
	})

	ginkgo.It("keeps tenants and troubled endpoints indexed through changes", func() {
		random := rand.New(rand.NewPCG(uint64(ginkgo.GinkgoRandomSeed()), 0))
		for range 300 {
			name, tenant := fmt.Sprint(random.IntN(12)), []string{"", "a", "b"}[random.IntN(3)]
			if random.IntN(4) == 0 {
				r.removeEndpoint(client.ObjectKey{Namespace: "shop", Name: name}, false)
			} else {
				put("shop", name, entregav1.WebhookEndpointSpec{Tenant: tenant, Paused: random.IntN(2) == 0})
			}
			want := r.Select(func(e *Entry) bool { return e.Tenant == tenant })
			slices.SortFunc(want, compareArrivals)
			Expect(slices.Equal(r.OfTenant("shop", tenant), want)).To(BeTrue())
			troubled, total := r.Troubled("shop")
			Expect(total).To(Equal(len(r.byID)))
			Expect(troubled).To(HaveLen(len(r.Select(func(e *Entry) bool { return e.Health() != Healthy }))))
		}
	})

	ginkgo.It("allocates only the result for an event with one subscriber", func() {
		put("shop", "crm", entregav1.WebhookEndpointSpec{})
		payload := []byte(`{}`)
		Expect(testing.AllocsPerRun(100, func() { publish(payload) })).To(BeEquivalentTo(1))
	})

	ginkgo.It("decodes a payload once for 50 filters", func() {
		for i := range 50 {
			put("shop", fmt.Sprint(i), entregav1.WebhookEndpointSpec{Filter: fmt.Sprint("payload.n == ", i)})
		}
		payload := []byte(`{"n": 7, "text": "` + strings.Repeat("a", 1<<20) + `"}`)
		Expect(allocated(func() {
			Expect(publish(payload)).To(ConsistOf(HaveField("Endpoint.Name", "7")))
		})).To(BeNumerically("<", 20<<20))
	})

	ginkgo.It("leaves to the lanes the filters that one publish has no time for", func() {
		for i := range 60 {
			put("shop", fmt.Sprint(i), entregav1.WebhookEndpointSpec{Filter: "payload.exists(n, n < 0)"})
		}
		payload := []byte("[" + strings.Repeat("1,", 499) + "1]")
		targets := publish(payload)
		Expect(targets).To(HaveEach(HaveField("FilterPending", true)))
		Expect(len(targets)).To(BeNumerically("<", 60))
	})

	ginkgo.It("gives the events of a batch one budget for their filters", func() {
		put("shop", "crm", entregav1.WebhookEndpointSpec{Filter: "payload.exists(n, n < 0)"})
		router, payload := r.Router("shop"), []byte("["+strings.Repeat("1,", 499)+"1]")
		Expect(router.Targets("", "order.created", payload)).To(BeEmpty())
		for range 60 {
			router.Targets("", "order.created", payload)
		}
		Expect(router.Targets("", "order.created", payload)).To(ConsistOf(HaveField("FilterPending", true)))
		Expect(publish(payload)).To(BeEmpty())
	})

	ginkgo.It("makes a postponed filter wait for memory if its payload is large", func() {
		gone, cancel := context.WithCancel(context.Background())
		cancel()
		release, err := r.ReserveDecoding(gone, fair.Owner{}, decodingBytes)
		Expect(err).NotTo(HaveOccurred())
		Expect(r.ReserveDecoding(gone, fair.Owner{}, smallPayload)).NotTo(BeNil())
		Expect(r.ReserveDecoding(gone, fair.Owner{}, smallPayload+1)).Error().To(MatchError(context.Canceled))
		release()
		Expect(r.decoding.Used()).To(BeZero())
	})

	ginkgo.It("judges 300 simple filters at once for a whole batch", func() {
		for i := range 300 {
			put("shop", fmt.Sprint(i), entregav1.WebhookEndpointSpec{Filter: fmt.Sprint("payload.shop == ", i)})
		}
		router := r.Router("shop")
		for range 500 {
			Expect(router.Targets("", "order.created", []byte(`{"shop": 7}`))).To(HaveExactElements(HaveField("FilterPending", false)))
		}
	})

	ginkgo.It("keeps one program for endpoints with the same filter", func() {
		spec := entregav1.WebhookEndpointSpec{Filter: "payload.n == 1"}
		Expect(put("shop", "a", spec).Filter).To(BeIdenticalTo(put("other", "b", spec).Filter))
	})

	ginkgo.It("dates a disable by when it shows, not by the activation", func() {
		obj := put("shop", "crm", entregav1.WebhookEndpointSpec{}).Object.DeepCopy()
		obj.Spec.Active, obj.Annotations = new(false), map[string]string{endpoint.DisabledActivationAnnotation: endpoint.Activation(obj)}
		patched := clk.Now()
		for range 2 {
			r.putEndpoint(obj.DeepCopy())
			Expect(r.ByName("shop", "crm").DisabledAt).To(BeTemporally("==", patched))
			clk.Step(time.Minute)
		}
	})

	ginkgo.It("carries oauth2.params and tls.systemRoots", func() {
		r.putSecret(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "all", Labels: endpointUse},
			Data:       map[string][]byte{"secret": []byte("s"), "clientID": []byte("id"), "clientSecret": []byte("s"), "ca.crt": selfSigned()},
		})
		e := put("shop", "crm", entregav1.WebhookEndpointSpec{
			SigningSecretName: "all", TLS: &entregav1.TLS{SecretName: "all", SystemRoots: true},
			OAuth2: &entregav1.OAuth2{SecretName: "all", Params: map[string]string{"audience": "erp"}},
		})
		Expect(e.Credentials).To(And(HaveField("TLS.SystemRoots", true), HaveField("OAuth2.Params", HaveKeyWithValue("audience", "erp"))))
	})

	ginkgo.It("reports failingSince while disabled, and drops it after a success", func() {
		e := put("shop", "crm", entregav1.WebhookEndpointSpec{})
		state := webhook.EndpointState{EndpointLifecycle: e.EndpointLifecycle, FailureCount: 50, FailingSince: activated.Add(1500 * time.Millisecond)}
		state.DisabledAt = clk.Now()
		status, _ := reported(e, &state)
		Expect(status.FailingSince.Time).To(BeTemporally("==", activated.Add(time.Second)))

		e.Object.Status.FailingSince = status.FailingSince
		status, differs := reported(e, &webhook.EndpointState{EndpointLifecycle: e.EndpointLifecycle})
		Expect(differs).To(BeTrue())
		Expect(status.FailingSince).To(BeNil())
	})

	ginkgo.DescribeTable("reports a bystander next, however many endpoints have failed before it",
		func(namespace, tenant string, disabled bool) {
			fail := func(e *Entry, disabled bool) string {
				state := webhook.EndpointState{EndpointLifecycle: e.EndpointLifecycle, FailureCount: 1}
				if disabled {
					state.DisabledAt = clk.Now()
				}
				r.Changed(state)
				return e.ID
			}
			for i := range 2000 {
				fail(put("shop", fmt.Sprint(i), entregav1.WebhookEndpointSpec{Tenant: "heavy"}), false)
			}
			bystander := fail(put(namespace, "crm", entregav1.WebhookEndpointSpec{Tenant: tenant}), disabled)
			queue := r.reporter.counters
			if disabled {
				queue = r.reporter.disables
			}
			var next []string
			for range min(2, queue.Len()) {
				id, _ := queue.Get()
				next = append(next, id)
			}
			Expect(next).To(ContainElement(bystander))
		},
		ginkgo.Entry("in another namespace", "other", "heavy", false),
		ginkgo.Entry("of another tenant", "shop", "small", false),
		ginkgo.Entry("that is disabled", "shop", "heavy", true),
	)
})

func selfSigned() []byte {
	certificate, _, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	return certificate
}
