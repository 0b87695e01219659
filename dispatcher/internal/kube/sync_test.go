package kube

import (
	"context"
	"io"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/testenv"
)

func TestKube(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	ginkgo.RunSpecs(t, "Kube")
}

var plane *testenv.ControlPlane

var _ = ginkgo.BeforeSuite(func() {
	var err error
	plane, err = testenv.Start(entregav1.AddToScheme)
	Expect(err).NotTo(HaveOccurred())
	ginkgo.DeferCleanup(plane.Stop)
})

// unopened stands in for the store in specs that never use it.
func unopened() *store.Store { return &store.Store{} }

var _ = ginkgo.Describe("The store and the cluster", ginkgo.Ordered, ginkgo.ContinueOnFailure, func() {
	var (
		ctx = context.Background()
		clk = clocktesting.NewFakeClock(time.Now())
		st  *store.Store
		r   *View
	)
	ginkgo.BeforeAll(func() {
		var err error
		st = store.New(storetest.Open(filepath.Join(ginkgo.GinkgoT().TempDir(), "entrega.db")), clk)
		ginkgo.DeferCleanup(st.Close)
		r, err = New(Options{Config: plane.Config, Store: st, ForgetTokens: func() {}, OnChange: func(string) {}, Clock: clk, Logger: ginkgo.GinkgoLogr})
		Expect(err).NotTo(HaveOccurred())
		Expect(st.Start(ctx, store.Hooks{Grant: func(queue.Grant) {}, Changed: func(s webhook.EndpointState) { r.Reporter.Consider(&s) }})).To(Succeed())
		running, stop := context.WithCancel(ctx)
		var loop sync.WaitGroup
		loop.Go(func() { r.Watch(running) })
		loop.Go(func() { r.Reconcile(running) })
		ginkgo.DeferCleanup(func() { stop(); loop.Wait() })
		Eventually(r.Namespaces.Synced()).Should(BeClosed())
	})
	state := func(id string) (webhook.EndpointState, error) {
		s, _, err := st.Endpoints.EndpointState(ctx, id)
		return s, err
	}
	patchStatus := func(obj *entregav1.WebhookEndpoint, status string) {
		ginkgo.GinkgoHelper()
		Expect(plane.Client.Status().Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`)))).To(Succeed())
	}
	create := func(name string) *entregav1.WebhookEndpoint {
		ginkgo.GinkgoHelper()
		obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
		obj.Spec.URL = "https://receiver.invalid"
		Expect(plane.Client.Create(ctx, obj)).To(Succeed())
		patchStatus(obj, `{"activatedAt":"2026-07-01T09:00:00.000000Z"}`)
		Eventually(state).WithArguments(endpoint.IDOf(obj)).Should(HaveField("Activation", BeTemporally("==", obj.Status.ActivatedAt.Time)))
		return obj
	}

	ginkgo.It("heals a counter that was edited by hand", func() {
		obj := create("edited")
		patchStatus(obj, `{"failureCount":7}`)
		Eventually(func() (int32, error) {
			err := plane.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
			return obj.Status.FailureCount, err
		}).Should(BeZero())
	})

	ginkgo.It("lets a live read take the store back to an earlier activation, as after a restore of the cluster", func() {
		obj := create("restored")
		patchStatus(obj, `{"activatedAt":"2026-06-01T09:00:00.000000Z"}`)
		Eventually(state).WithArguments(endpoint.IDOf(obj)).Should(HaveField("Activation", BeTemporally("==", obj.Status.ActivatedAt.Time)))
	})

	ginkgo.It("gives an endpoint whose deletion nobody saw an hour to come back", func() {
		lost := webhook.EndpointLifecycle{ID: endpoint.ID("default", "", "lost"), Namespace: "default", Name: "lost", UID: "uid", Activation: clk.Now().Truncate(time.Microsecond)}
		Expect(st.Endpoints.Observe(ctx, lost)).Error().NotTo(HaveOccurred())
		for _, step := range []time.Duration{0, time.Hour - time.Second} {
			clk.Step(step)
			Expect(r.syncer.Compare(ctx)).To(Succeed())
			Expect(r.syncer.Sync(ctx, lost.ID)).To(Succeed())
			Expect(state(lost.ID)).To(HaveField("Deleted", false))
		}
		clk.Step(time.Second)
		Expect(r.syncer.Compare(ctx)).To(Succeed())
		Eventually(state).WithArguments(lost.ID).Should(HaveField("CutoffError", webhook.MessageDeleted))
	})

	// another runs a second view, with a store of its own, as a ServiceAccount.
	another := func(account string, served []string, wrap transport.WrapperFunc) (*View, *store.Store) {
		Expect(plane.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: account}})).To(Succeed())
		identity, err := plane.ServiceAccount(ctx, "default", account)
		Expect(err).NotTo(HaveOccurred())
		config := rest.CopyConfig(identity.Config)
		config.Wrap(wrap)
		st := store.New(storetest.Open(filepath.Join(ginkgo.GinkgoT().TempDir(), "entrega.db")), clk)
		ginkgo.DeferCleanup(st.Close)
		Expect(st.Start(ctx, store.Hooks{Grant: func(queue.Grant) {}})).To(Succeed())
		r, err := New(Options{Config: config, Namespaces: served, Store: st, ForgetTokens: func() {}, OnChange: func(string) {}, Clock: clk, Logger: ginkgo.GinkgoLogr})
		Expect(err).NotTo(HaveOccurred())
		running, stop := context.WithCancel(ctx)
		var loop sync.WaitGroup
		loop.Go(func() { r.Watch(running) })
		loop.Go(func() { r.Reconcile(running) })
		ginkgo.DeferCleanup(func() { stop(); loop.Wait() })
		return r, st
	}
	allow := func(account, namespace string) {
		ginkgo.GinkgoHelper()
		Expect(plane.Kubectl(ctx, "create", "rolebinding", account, "-n", namespace, "--clusterrole=cluster-admin", "--serviceaccount=default:"+account)).
			Error().NotTo(HaveOccurred())
	}

	ginkgo.It("refuses only a namespace that it may not list, and only for as long as that lasts", func() {
		const b = "kube-public"
		watches := &breakableWatches{}
		allow("partial", "default")
		r, st := another("partial", []string{"default", b}, watches.wrap)
		Eventually(r.Namespaces.Synced()).Should(BeClosed())
		Expect(r.Namespaces.Serves("default")).To(BeTrue())
		Expect(r.Namespaces.Serves(b)).To(BeFalse())

		unseen := webhook.EndpointLifecycle{ID: endpoint.ID(b, "", "unseen"), Namespace: b, Name: "unseen", UID: "uid"}
		Expect(st.Endpoints.Observe(ctx, unseen)).Error().NotTo(HaveOccurred())
		for range 2 {
			Expect(r.syncer.Compare(ctx)).To(Succeed())
			clk.Step(2 * time.Hour)
			Expect(r.syncer.Sync(ctx, unseen.ID)).To(Succeed())
		}
		Expect(st.Endpoints.EndpointStatesByID(ctx, []string{unseen.ID})).To(HaveKeyWithValue(unseen.ID, HaveField("Deleted", false)))

		allow("partial", b)
		Eventually(r.Namespaces.Serves).WithArguments(b).Should(BeTrue())

		Expect(plane.Kubectl(ctx, "delete", "rolebinding", "partial", "-n", "default")).Error().NotTo(HaveOccurred())
		Eventually(func() bool {
			watches.expire()
			return r.Namespaces.Serves("default")
		}).Should(BeFalse())
		Expect(r.Namespaces.Serves(b)).To(BeTrue())
	})

	ginkgo.It("does not take an endpoint that a new list lacks, or shows as another object, for deleted", func() {
		watches := &breakableWatches{}
		allow("relisting", "default")
		r, st := another("relisting", []string{"default"}, watches.wrap)
		absent, replaced := create("absent"), create("replaced")
		stored := func(obj *entregav1.WebhookEndpoint) (webhook.EndpointState, error) {
			state, _, err := st.Endpoints.EndpointState(ctx, endpoint.IDOf(obj))
			return state, err
		}
		for _, obj := range []*entregav1.WebhookEndpoint{absent, replaced} {
			Eventually(stored).WithArguments(obj).Should(HaveField("Activation", Not(BeZero())))
		}

		watches.opening.Lock()
		watches.expire()
		Expect(plane.Client.Delete(ctx, absent)).To(Succeed())
		Expect(plane.Client.Delete(ctx, replaced)).To(Succeed())
		replaced = create("replaced")
		watches.opening.Unlock()

		Eventually(r.Cache.ByName).WithArguments("default", "absent").Should(BeNil())
		Eventually(stored).WithArguments(replaced).Should(HaveField("UID", string(replaced.UID)))
		Expect(r.syncer.Sync(ctx, endpoint.IDOf(absent))).To(Succeed())
		Expect(stored(absent)).To(HaveField("Deleted", false))
		Expect(stored(replaced)).To(HaveField("CutoffError", ""))
	})
})

// breakableWatches ends a client's watches as a restore of etcd does: none can resume, so each needs a new list.
type breakableWatches struct {
	// opening holds back every request while it is locked.
	opening sync.RWMutex
	// listed has the paths whose list no watch has followed yet.
	listed sync.Map
	mu     sync.Mutex
	open   []io.Closer
}

func (b *breakableWatches) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		b.opening.RLock()
		defer b.opening.RUnlock()
		if !req.URL.Query().Has("watch") {
			b.listed.Store(req.URL.Path, true)
			return next.RoundTrip(req)
		}
		if _, listed := b.listed.LoadAndDelete(req.URL.Path); !listed && !req.URL.Query().Has("sendInitialEvents") {
			return &http.Response{StatusCode: http.StatusGone, Body: http.NoBody, Request: req}, nil
		}
		response, err := next.RoundTrip(req)
		if err == nil {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.open = append(b.open, response.Body)
		}
		return response, err
	})
}

func (b *breakableWatches) expire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, body := range b.open {
		_ = body.Close()
	}
	b.open = nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
