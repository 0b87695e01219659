package controllers

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/crowd"
)

func userOf(secret, name, version string) *entregav1.WebhookEndpoint {
	return &entregav1.WebhookEndpoint{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, ResourceVersion: version},
		Spec:       entregav1.WebhookEndpointSpec{SigningSecretName: secret, HeadersSecretName: secret},
	}
}

func inShop(name string) client.ObjectKey { return client.ObjectKey{Namespace: "shop", Name: name} }

var _ = DescribeTable("The pass that follows a Secret's renewal and then an endpoint's creation", func(users int, next string) {
	c := newObjectCache(nil, logr.Discard())
	all := c.watched[metav1.NamespaceAll]
	for i := range users {
		Expect(all.endpoints.Add(userOf("shared", fmt.Sprint(i), "1"))).To(Succeed())
	}
	queue := priorityqueue.New[reconcile.Request]("")
	DeferCleanup(queue.ShutDown)
	c.queue.Store(new(requestQueue(queue)))

	Expect(all.secrets.Update(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shared"}})).To(Succeed())
	Expect(all.endpoints.Add(userOf("own", "new", "1"))).To(Succeed())
	Eventually(queue.Len).Should(Equal(users + 1))
	request, _ := queue.Get()
	Expect(request.Name).To(Equal(next))
},
	Entry("is the new endpoint's if thousands use the Secret", 2000, "new"),
	Entry("is the user's if one does", 1, "0"),
)

var _ = Describe("The operator's cache", func() {
	It("keeps what a relist shows unchanged, and tells of the rest", func() {
		var changed []string
		s := newStore(func(key client.ObjectKey) { changed = append(changed, key.Name) })
		list := func(objects ...client.Object) {
			var items []any
			for _, obj := range objects {
				p, err := s.cachedOrPacked(obj)
				Expect(err).NotTo(HaveOccurred())
				items = append(items, p)
			}
			changed = nil
			Expect(s.Replace(items, "")).To(Succeed())
		}
		list(userOf("a", "same", "1"), userOf("a", "moved", "1"), userOf("c", "gone", "1"))
		same := s.get(inShop("same"))
		list(userOf("a", "same", "1"), userOf("b", "moved", "2"), userOf("b", "new", "2"))

		Expect(changed).To(ConsistOf("moved", "gone", "new"))
		Expect(s.get(inShop("same"))).To(BeIdenticalTo(same))
		Expect(s.get(inShop("gone"))).To(BeNil())
		Expect(s.users["shop"]).To(Equal(map[string][]string{"a": {"same"}, "b": {"moved", "new"}}))
	})

	It("gives back an endpoint as it was, with the difference between an empty list and none", func() {
		c, obj := newObjectCache([]string{"shop"}, logr.Discard()), crowd.Endpoint("shop", 1)
		obj.Spec.Signatures, obj.Spec.Retry = []entregav1.Signature{}, &entregav1.Retry{Intervals: []metav1.Duration{}, JitterPercent: new(int32(0))}
		obj.Spec.Timeout, obj.Spec.Filter = &metav1.Duration{Duration: 1500 * time.Millisecond}, `payload.a < 1 && payload.b == "é"`
		Expect(c.watched["shop"].endpoints.Add(obj.DeepCopy())).To(Succeed())

		got := userOf("left over", "", "")
		Expect(c.Get(context.Background(), inShop("other"), got)).To(MatchError(errNotListed))
		c.watched["shop"].endpoints.listed.Store(true)
		c.watched["shop"].secrets.listed.Store(true)
		Expect(c.Get(context.Background(), inShop(obj.Name), got)).To(Succeed())
		obj.TypeMeta, obj.ManagedFields = metav1.TypeMeta{}, nil
		Expect(got).To(BeComparableTo(obj))
		Expect(c.Get(context.Background(), inShop("other"), got)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})
})
