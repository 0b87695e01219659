package kube

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/sleep"
)

const stallingActivation = "2026-07-01T09:00:00.000000Z"

// stallingClock stands for a costly endpoint. Building the entry of one with the operator's mark of a disable reads
// the clock, which waits once after each call of stall.
type stallingClock struct {
	clock.RealClock

	next atomic.Pointer[func()]
}

func (c *stallingClock) Now() time.Time {
	if wait := c.next.Swap(nil); wait != nil {
		(*wait)()
	}
	return time.Now()
}

func (c *stallingClock) stall() (stalled chan struct{}, release func()) {
	stalled, released := make(chan struct{}), make(chan struct{})
	c.next.Store(new(func() { close(stalled); <-released }))
	release = sync.OnceFunc(func() { close(released) })
	ginkgo.DeferCleanup(release)
	return stalled, release
}

var endpointUse = map[string]string{endpoint.UseLabel: endpoint.UseEndpoint}

func endpointSecret(namespace, name string, entries map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: endpointUse}, Data: entries}
}

var _ = ginkgo.Describe("A Secret that many endpoints share", func() {
	var (
		clk     *stallingClock
		changes atomic.Int32
		r       *View
	)
	ginkgo.BeforeEach(func() {
		var err error
		clk = &stallingClock{}
		r, err = New(Options{Config: &rest.Config{Host: "http://127.0.0.1:1"}, Store: unopened(), OnChange: func(string) { changes.Add(1) }, Clock: clk})
		Expect(err).NotTo(HaveOccurred())
	})
	user := func(name, secret string) *entregav1.WebhookEndpoint {
		obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		obj.Spec.SigningSecretName, obj.Spec.Events = secret, []string{"*"}
		obj.Status.Active, obj.Status.ActivatedAt = true, new(metav1.NewMicroTime(time.Date(2026, 7, 1, 9, 0, 0, 0, time.UTC)))
		return obj
	}
	stalling := func(name, secret string) *entregav1.WebhookEndpoint {
		obj := user(name, secret)
		obj.Annotations = map[string]string{endpoint.DisabledActivationAnnotation: stallingActivation}
		return obj
	}
	renew := func(name, value string) {
		r.Cache.PutSecret(endpointSecret("shop", name, map[string][]byte{"secret": []byte(value)}))
	}
	inBackground := func(fn func()) chan struct{} {
		done := make(chan struct{})
		go func() { defer close(done); fn() }()
		return done
	}

	ginkgo.It("keeps no publish and no other endpoint waiting while it is renewed", func() {
		r.Cache.PutEndpoint(stalling("slow", "shared"))
		stalled, release := clk.stall()
		renewed := inBackground(func() { renew("shared", "new") })
		Eventually(stalled).Should(BeClosed())
		Eventually(inBackground(func() {
			r.Cache.PutEndpoint(user("other", "shared"))
			r.Directory.Subscribers("shop", "", "order.created")
		})).WithTimeout(20 * time.Second).Should(BeClosed())
		release()
		Eventually(renewed).Should(BeClosed())
		Expect(r.Directory.Subscribers("shop", "", "order.created")).To(And(HaveLen(2), HaveEach(HaveField("Credentials.Secret", "new"))))
	})

	ginkgo.It("reaches an endpoint that was being built during the renewal", func() {
		renew("shared", "old")
		stalled, release := clk.stall()
		built := inBackground(func() { r.Cache.PutEndpoint(stalling("slow", "shared")) })
		Eventually(stalled).Should(BeClosed())
		Eventually(inBackground(func() { renew("shared", "new") })).WithTimeout(20 * time.Second).Should(BeClosed())
		release()
		Eventually(built).Should(BeClosed())
		Expect(r.Cache.ByName("shop", "slow").Credentials.Secret).To(Equal("new"))
	})

	ginkgo.It("is parsed and held once", func() {
		const users = 200
		for i := range users {
			obj := user(fmt.Sprint(i), "shared")
			obj.Spec.TLS = &entregav1.TLS{SecretName: "shared"}
			r.Cache.PutEndpoint(obj)
		}
		bundle := bytes.Repeat(selfSigned(), 20)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r.Cache.PutSecret(endpointSecret("shop", "shared", map[string][]byte{"secret": []byte("s"), "ca.crt": bundle}))
		runtime.ReadMemStats(&after)
		Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", users*len(bundle)/2))
		Expect(r.Directory.OfTenant("shop", "")).To(And(HaveLen(users), HaveEach(HaveField("Credentials.TLS.CA", string(bundle)))))
	})

	ginkgo.It("rebuilds nothing when it is written again with the same content", func() {
		r.Cache.PutEndpoint(user("crm", "shared"))
		renew("shared", "same")
		before := changes.Load()
		renew("shared", "same")
		Expect(changes.Load()).To(Equal(before))
	})

	ginkgo.It("leaves every entry and index right, however renewals and changes of endpoints interleave", func() {
		const names, steps = 8, 300
		secrets, values := []string{"a", "b"}, make([]string, 2)
		var writers sync.WaitGroup
		for i, name := range secrets {
			writers.Go(func() {
				for step := range steps {
					values[i] = fmt.Sprint(name, step)
					renew(name, values[i])
				}
			})
		}
		latest, random := map[string]*entregav1.WebhookEndpoint{}, rand.New(rand.NewPCG(uint64(ginkgo.GinkgoRandomSeed()), 0))
		for range steps {
			name := fmt.Sprint(random.IntN(names))
			if random.IntN(5) == 0 {
				delete(latest, name)
				r.Cache.RemoveEndpoint(client.ObjectKey{Namespace: "shop", Name: name}, false)
				continue
			}
			obj := user(name, secrets[random.IntN(2)])
			obj.Spec.Tenant, obj.Spec.Events = []string{"", "acme"}[random.IntN(2)], []string{"x", "y", "z"}[random.IntN(3):]
			obj.UID = types.UID(fmt.Sprint(name, obj.Spec.Tenant, random.IntN(2)))
			latest[name] = obj
			r.Cache.PutEndpoint(obj)
		}
		writers.Wait()

		Expect(r.Directory.Select(func(*directory.Entry) bool { return true })).To(HaveLen(len(latest)))
		Expect(slices.Concat(r.Directory.OfTenant("shop", ""), r.Directory.OfTenant("shop", "acme"))).To(HaveLen(len(latest)))
		for name, obj := range latest {
			e := r.Cache.ByName("shop", name)
			Expect(e.Object()).To(And(HaveField("UID", obj.UID), HaveField("Spec", obj.Spec)))
			Expect(e.Credentials.Secret).To(Equal(values[slices.Index(secrets, obj.Spec.SigningSecretName)]))
		}
		for _, tenant := range []string{"", "acme"} {
			for _, field := range []string{"x", "y", "z"} {
				want := r.Directory.Select(func(e *directory.Entry) bool { return e.Tenant == tenant && e.Subscribes(field) })
				slices.SortFunc(want, func(a, b *directory.Entry) int { return cmp.Compare(a.Name, b.Name) })
				Expect(slices.Equal(r.Directory.Subscribers("shop", tenant, field), want)).To(BeTrue())
			}
		}
		for name := range latest {
			r.Cache.RemoveEndpoint(client.ObjectKey{Namespace: "shop", Name: name}, false)
		}
		Expect(r.Directory).To(Equal(directory.New(nil)))
		cache := reflect.ValueOf(r.Cache).Elem()
		Expect(cache.FieldByName("byName").Len()).To(BeZero())
		for _, slot := range cache.FieldByName("secrets").FieldByName("slots").MapIndex(reflect.ValueOf("shop")).Seq2() {
			Expect(slot.FieldByName("users").Len()).To(BeZero())
		}
	})
})

// expiringPages makes a client's pages two objects long, and lets the first continue token of each kind expire.
func expiringPages(next http.RoundTripper) http.RoundTripper {
	var expired sync.Map
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		query := req.URL.Query()
		if query.Has("continue") {
			if _, again := expired.LoadOrStore(req.URL.Path, true); !again {
				return &http.Response{
					StatusCode: http.StatusGone, Header: http.Header{"Content-Type": {"application/json"}}, Request: req,
					Body: io.NopCloser(strings.NewReader(`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}`)),
				}, nil
			}
		}
		if query.Has("limit") {
			query.Set("limit", "2")
			req = req.Clone(req.Context())
			req.URL.RawQuery = query.Encode()
		}
		return next.RoundTrip(req)
	})
}

var _ = ginkgo.Describe("The watches of endpoints and Secrets", func() {
	var (
		ctx       = context.Background()
		clk       *stallingClock
		namespace string
	)
	ginkgo.BeforeEach(func() {
		var err error
		namespace, err = plane.NewNamespace(ctx, "shop")
		Expect(err).NotTo(HaveOccurred())
		clk = &stallingClock{}
	})
	start := func(wrap transport.WrapperFunc) *View {
		config := rest.CopyConfig(plane.Config)
		config.Wrap(wrap)
		r, err := New(Options{Config: config, Namespaces: []string{namespace}, Store: unopened(), OnChange: func(string) {}, Clock: clk, Logger: ginkgo.GinkgoLogr})
		Expect(err).NotTo(HaveOccurred())
		running, stop := context.WithCancel(ctx)
		var loop sync.WaitGroup
		loop.Go(func() { r.Watch(running) })
		ginkgo.DeferCleanup(func() { stop(); loop.Wait() })
		Eventually(r.Namespaces.Synced()).Should(BeClosed())
		return r
	}
	create := func(name, tenant string) *entregav1.WebhookEndpoint {
		obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Annotations: map[string]string{endpoint.DisabledActivationAnnotation: stallingActivation},
		}}
		obj.Spec.URL, obj.Spec.Tenant, obj.Spec.SigningSecretName = "https://receiver.invalid", tenant, name
		Expect(plane.Client.Create(ctx, obj)).To(Succeed())
		return obj
	}
	createSecret := func(name string) {
		secret := endpointSecret(namespace, name, map[string][]byte{"secret": []byte("s")})
		Expect(plane.Client.Create(ctx, secret.DeepCopy())).To(Succeed())
	}

	ginkgo.It("start a list again when its continue token expires", func() {
		const count = 5
		token := func(i int) string { return fmt.Sprintf("%032d", i) }
		for i := range count {
			create(fmt.Sprint("e", i), "")
			key := endpointSecret(namespace, fmt.Sprint("key", i), map[string][]byte{"key": []byte(token(i))})
			key.Labels = map[string]string{endpoint.UseLabel: endpoint.UseAPIKey}
			Expect(plane.Client.Create(ctx, key)).To(Succeed())
		}
		r := start(expiringPages)
		Expect(r.Directory.Subscribers(namespace, "", "order.created")).To(HaveLen(count))
		for i := range count {
			Expect(r.Keys.Authenticate(token(i))).NotTo(BeNil())
		}
	})

	ginkgo.It("keep what a relist shows unchanged, and apply the rest", func() {
		create("same", "")
		createSecret("same")
		create("secretless", "")
		gone := create("gone", "")
		watches := &breakableWatches{}
		r := start(watches.wrap)
		before := r.Cache.ByName(namespace, "same")
		Expect(before.Credentials.Secret).To(Equal("s"))

		watches.opening.Lock()
		watches.expire()
		createSecret("secretless")
		Expect(plane.Client.Delete(ctx, gone)).To(Succeed())
		watches.opening.Unlock()
		Eventually(r.Cache.ByName).WithArguments(namespace, "gone").Should(BeNil())
		Eventually(r.Cache.ByName).WithArguments(namespace, "secretless").Should(HaveField("Credentials.Secret", "s"))
		Expect(slices.Contains(r.Directory.OfTenant(namespace, ""), &before.Entry)).To(BeTrue())
	})

	ginkgo.It("let other tenants pass a costly endpoint, and keep its own tenant's changes in order", func() {
		slow := create("slow", "heavy")
		r := start(nil)
		stalled, release := clk.stall()
		activate := client.RawPatch(types.MergePatchType, []byte(`{"status":{"activatedAt":"`+stallingActivation+`"}}`))
		Expect(plane.Client.Status().Patch(ctx, slow, activate)).To(Succeed())
		Eventually(stalled).Should(BeClosed())
		create("later", "heavy")
		create("bystander", "small")
		shown := make(chan bool, 1)
		go func() {
			for r.Cache.ByName(namespace, "bystander") == nil && sleep.For(ctx, 10*time.Millisecond) {
				continue
			}
			shown <- r.Cache.ByName(namespace, "later") != nil
		}()
		Eventually(shown).WithTimeout(20 * time.Second).Should(Receive(BeFalse()))
		release()
		Eventually(r.Cache.ByName).WithArguments(namespace, "later").ShouldNot(BeNil())
	})
})
