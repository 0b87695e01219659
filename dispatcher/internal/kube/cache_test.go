package kube

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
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
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = ginkgo.Describe("The cache", func() {
	var (
		activated = time.Date(2026, 7, 1, 9, 0, 0, 0, time.UTC)
		clk       *clocktesting.FakeClock
		r         *View
	)
	ginkgo.BeforeEach(func() {
		var err error
		clk = clocktesting.NewFakeClock(activated.Add(time.Hour))
		r, err = New(Options{Config: &rest.Config{Host: "http://127.0.0.1:1"}, Store: unopened(), OnChange: func(string) {}, Clock: clk})
		Expect(err).NotTo(HaveOccurred())
	})
	put := func(namespace, name string, spec entregav1.WebhookEndpointSpec) *watch.Endpoint {
		obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec}
		if spec.Events == nil {
			obj.Spec.Events = []string{"*"}
		}
		obj.Status.Active, obj.Status.ActivatedAt = true, new(metav1.NewMicroTime(activated))
		r.Cache.PutEndpoint(obj)
		return r.Cache.ByName(namespace, name)
	}
	publish := func(payload []byte) []webhook.Target {
		router := r.Directory.Router("shop")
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
			var want []*directory.Entry
			for i := range patterns {
				if e := r.Cache.ByName("shop", fmt.Sprint(4+i)); e.Subscribes(field) {
					want = append(want, &e.Entry)
				}
			}
			Expect(r.Directory.Subscribers("shop", "", field)).To(HaveExactElements(want), field)
		}
	})

	ginkgo.It("keeps tenants and troubled endpoints indexed through changes", func() {
		random := rand.New(rand.NewPCG(uint64(ginkgo.GinkgoRandomSeed()), 0))
		for range 300 {
			name, tenant := fmt.Sprint(random.IntN(12)), []string{"", "a", "b"}[random.IntN(3)]
			if random.IntN(4) == 0 {
				r.Cache.RemoveEndpoint(client.ObjectKey{Namespace: "shop", Name: name}, false)
			} else {
				put("shop", name, entregav1.WebhookEndpointSpec{Tenant: tenant, Paused: random.IntN(2) == 0})
			}
			want := r.Directory.Select(func(e *directory.Entry) bool { return e.Tenant == tenant })
			slices.SortFunc(want, func(a, b *directory.Entry) int { return cmp.Compare(a.Arrival, b.Arrival) })
			Expect(slices.Equal(r.Directory.OfTenant("shop", tenant), want)).To(BeTrue())
			troubled, total := r.Directory.Troubled("shop")
			Expect(total).To(Equal(len(r.Directory.Select(func(*directory.Entry) bool { return true }))))
			Expect(troubled).To(HaveLen(len(r.Directory.Select(func(e *directory.Entry) bool { return e.Health() != endpoint.HealthHealthy }))))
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
		router, payload := r.Directory.Router("shop"), []byte("["+strings.Repeat("1,", 499)+"1]")
		Expect(router.Targets("", "order.created", payload)).To(BeEmpty())
		for range 60 {
			router.Targets("", "order.created", payload)
		}
		Expect(router.Targets("", "order.created", payload)).To(ConsistOf(HaveField("FilterPending", true)))
		Expect(publish(payload)).To(BeEmpty())
	})

	ginkgo.It("judges 300 simple filters at once for a whole batch", func() {
		for i := range 300 {
			put("shop", fmt.Sprint(i), entregav1.WebhookEndpointSpec{Filter: fmt.Sprint("payload.shop == ", i)})
		}
		router := r.Directory.Router("shop")
		for range 500 {
			Expect(router.Targets("", "order.created", []byte(`{"shop": 7}`))).To(HaveExactElements(HaveField("FilterPending", false)))
		}
	})

	ginkgo.It("keeps one program for endpoints with the same filter", func() {
		spec := entregav1.WebhookEndpointSpec{Filter: "payload.n == 1"}
		Expect(put("shop", "a", spec).Filter).To(BeIdenticalTo(put("other", "b", spec).Filter))
	})

	ginkgo.It("dates a disable by when it shows, not by the activation", func() {
		obj := put("shop", "crm", entregav1.WebhookEndpointSpec{}).Object().DeepCopy()
		obj.Spec.Active, obj.Annotations = new(false), map[string]string{endpoint.DisabledActivationAnnotation: endpoint.Activation(obj)}
		patched := clk.Now()
		for range 2 {
			r.Cache.PutEndpoint(obj.DeepCopy())
			Expect(r.Cache.ByName("shop", "crm").DisabledAt).To(BeTemporally("==", patched))
			clk.Step(time.Minute)
		}
	})

	ginkgo.It("keeps an endpoint within the allocator's size of 704 bytes, of which 8 are its header", func() {
		Expect(int(reflect.TypeFor[watch.Endpoint]().Size())).To(BeNumerically("<=", 696))
	})

	ginkgo.It("carries oauth2.params and tls.systemRoots", func() {
		r.Cache.PutSecret(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "all", Labels: endpointUse},
			Data:       map[string][]byte{"secret": []byte("s"), "clientID": []byte("id"), "clientSecret": []byte("s"), "ca.crt": selfSigned()},
		})
		e := put("shop", "crm", entregav1.WebhookEndpointSpec{
			SigningSecretName: "all", TLS: &entregav1.TLS{SecretName: "all", SystemRoots: true},
			OAuth2: &entregav1.OAuth2{SecretName: "all", Params: map[string]string{"audience": "erp"}},
		})
		Expect(e.Credentials).To(And(HaveField("TLS.SystemRoots", true), HaveField("OAuth2.Params", HaveKeyWithValue("audience", "erp"))))
	})

})

func selfSigned() []byte {
	certificate, _, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	return certificate
}
