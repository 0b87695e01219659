package identity

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/internal/testenv"
)

func TestIdentity(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Identity")
}

// fullQuota refuses to create anything.
type fullQuota struct{ client.Client }

func (fullQuota) Create(context.Context, client.Object, ...client.CreateOption) error {
	return apierrors.NewForbidden(corev1.Resource("secrets"), "", errors.New("exceeded quota"))
}

var _ = Describe("A namespace without a ledger", Ordered, ContinueOnFailure, func() {
	ctx := context.Background()
	var plane *testenv.ControlPlane
	BeforeAll(func() {
		var err error
		plane, err = testenv.Start(entregav1.AddToScheme)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(plane.Stop)
	})
	// start runs a keeper's confirming passes alone, so that no later review can make up for them.
	start := func(api client.Client) (k *Keeper, name string) {
		name, err := plane.NewNamespace(ctx, "shop")
		Expect(err).NotTo(HaveOccurred())
		st := store.New(storetest.Open(filepath.Join(GinkgoT().TempDir(), "entrega.db")), clock.RealClock{})
		DeferCleanup(st.Close)
		Expect(st.Start(ctx, store.Hooks{Grant: func(queue.Grant) {}})).To(Succeed())
		k = New(Options{
			Store: st, Client: api, Logger: GinkgoLogr,
			Serves: func(string) bool { return true }, StoreChanged: func(context.Context) error { return nil }, OnChange: func(string) {},
		})
		running, stop := context.WithCancel(ctx)
		var loop sync.WaitGroup
		loop.Go(func() { k.confirming.run(running, k.logged("Cannot confirm", k.confirm)) })
		DeferCleanup(func() { stop(); loop.Wait() })
		k.Expect(name)
		Eventually(k.Confirm).WithArguments(name).Should(Succeed())
		return k, name
	}

	It("gets one before it is confirmed", func() {
		k, name := start(plane.Client)
		Expect(plane.Client.Get(ctx, client.ObjectKey{Namespace: name, Name: secretName(k.Identity(name), 0)}, &corev1.Secret{})).To(Succeed())
	})

	It("does not pass its history to a namespace of the same name if it cannot get one", func() {
		k, name := start(fullQuota{plane.Client})
		first, key := k.Identity(name), client.ObjectKey{Namespace: name, Name: "api-key"}
		Expect(first).NotTo(BeEmpty())

		By("keeping its identity when one of its Secrets is deleted")
		k.Delete(key)
		Eventually(k.Confirm).WithArguments(name).Should(Succeed())
		Expect(k.Identity(name)).To(Equal(first))

		By("being deleted and made again")
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		Expect(plane.Client.Delete(ctx, namespace)).To(Succeed())
		Expect(plane.Client.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)).To(Succeed())
		namespace.Spec.Finalizers = nil
		Expect(plane.Client.SubResource("finalize").Update(ctx, namespace)).To(Succeed())
		Eventually(func() error {
			return plane.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}).Should(Succeed())
		k.Delete(key)
		Eventually(k.Confirm).WithArguments(name).Should(Succeed())
		Expect(k.Identity(name)).NotTo(BeElementOf(first, ""))
	})
})
