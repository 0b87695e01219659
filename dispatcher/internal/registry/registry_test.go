package registry

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpointspec"
	"github.com/entrega-dev/entrega/internal/testenv"
)

func TestRegistry(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	ginkgo.RunSpecs(t, "Registry")
}

var _ = ginkgo.DescribeTable("A key's scopes as people type them", func(scopes string, want ...Permission) {
	key, err := parseKey(&corev1.Secret{Data: map[string][]byte{"scopes": []byte(scopes)}})
	if len(want) == 0 {
		Expect(err).To(MatchError(ContainSubstring("scopes")))
		return
	}
	Expect(key.Grants, err).To(HaveLen(len(want)))
	for _, permission := range want {
		Expect(key.Grants[permission]).To(BeTrue())
	}
},
	ginkgo.Entry(nil, "read\n", Read),
	ginkgo.Entry(nil, "Publish, read", Publish, Read),
	ginkgo.Entry(nil, "\uFEFFread\r\nmanage\r\n", Read, Manage),
	ginkgo.Entry(nil, `["publish","manage"]`, Publish, Manage),
	ginkgo.Entry(nil, "read,write"),
	ginkgo.Entry(nil, " "),
)

var _ = ginkgo.Describe("The store and the cluster", ginkgo.Ordered, func() {
	var (
		ctx   = context.Background()
		clk   = clocktesting.NewFakeClock(time.Now())
		plane *testenv.ControlPlane
		st    *store.Store
		r     *Registry
	)
	ginkgo.BeforeAll(func() {
		var err error
		plane, err = testenv.Start(entregav1.AddToScheme)
		Expect(err).NotTo(HaveOccurred())
		ginkgo.DeferCleanup(plane.Stop)
		st = store.New(storetest.Open(filepath.Join(ginkgo.GinkgoT().TempDir(), "entrega.db")), clk)
		ginkgo.DeferCleanup(st.Close)
		r, err = New(Options{Config: plane.Config, Store: st, OnChange: func(string) {}, Clock: clk, Logger: ginkgo.GinkgoLogr})
		Expect(err).NotTo(HaveOccurred())
		Expect(st.Start(ctx, store.Hooks{Changed: r.Changed})).To(Succeed())
		running, stop := context.WithCancel(ctx)
		var loop sync.WaitGroup
		loop.Go(func() { r.Run(running) })
		ginkgo.DeferCleanup(func() { stop(); loop.Wait() })
		Eventually(r.Synced()).Should(BeClosed())
	})
	state := func(id string) (webhook.EndpointState, error) {
		s, _, err := st.EndpointState(ctx, id)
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
		Eventually(state).WithArguments(endpointspec.IDOf(obj)).Should(HaveField("Activation", BeTemporally("==", obj.Status.ActivatedAt.Time)))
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
		Eventually(state).WithArguments(endpointspec.IDOf(obj)).Should(HaveField("Activation", BeTemporally("==", obj.Status.ActivatedAt.Time)))
	})

	ginkgo.It("gives an endpoint whose deletion nobody saw an hour to come back", func() {
		lost := webhook.View{ID: endpointspec.ID("default", "", "lost"), Namespace: "default", Name: "lost", UID: "uid", Activation: clk.Now().Truncate(time.Microsecond)}
		Expect(st.Observe(ctx, lost)).Error().NotTo(HaveOccurred())
		for _, step := range []time.Duration{0, time.Hour - time.Second} {
			clk.Step(step)
			Expect(r.syncer.compare(ctx)).To(Succeed())
			Expect(r.syncer.sync(ctx, lost.ID)).To(Succeed())
			Expect(state(lost.ID)).To(HaveField("Deleted", false))
		}
		clk.Step(time.Second)
		Expect(r.syncer.compare(ctx)).To(Succeed())
		Eventually(state).WithArguments(lost.ID).Should(HaveField("CutoffError", webhook.MessageDeleted))
	})
})
