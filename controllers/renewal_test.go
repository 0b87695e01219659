package controllers

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// userCount is a cache in which every Secret has that many users.
type userCount struct {
	client.Reader

	n int
}

func (u userCount) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	users := list.(*entregav1.WebhookEndpointList)
	for i := range u.n {
		users.Items = append(users.Items, entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}})
	}
	return nil
}

func secretAt(version string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "shared", ResourceVersion: version, ManagedFields: []metav1.ManagedFieldsEntry{{}}}}
}

var _ = DescribeTable("The pass that follows a Secret's renewal and then an endpoint's creation", func(users int, next string) {
	queue := priorityqueue.New[reconcile.Request]("")
	DeferCleanup(queue.ShutDown)
	secretHandler(userCount{n: users}).Update(context.Background(), event.UpdateEvent{ObjectOld: secretAt("1"), ObjectNew: secretAt("2")}, queue)
	queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: "new"}})
	Eventually(queue.Len).Should(Equal(users + 1))
	request, _ := queue.Get()
	Expect(request.Name).To(Equal(next))
},
	Entry("is the new endpoint's if thousands use the Secret", 2000, "new"),
	Entry("is the user's if one does", 1, "0"),
)

var _ = It("takes from the cache what a relist shows unchanged", func() {
	store := toolscache.NewStore(toolscache.MetaNamespaceKeyFunc)
	cached := cachedOrTrimmed(store, secretAt("1"))
	Expect(store.Add(cached)).To(Succeed())
	Expect(cachedOrTrimmed(store, secretAt("1"))).To(BeIdenticalTo(cached))
	Expect(cachedOrTrimmed(store, secretAt("2"))).To(And(HaveField("ResourceVersion", "2"), HaveField("ManagedFields", BeNil())))
})
