package kube

import (
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/testenv/crowd"
)

var _ = ginkgo.DescribeTable("The cache gives back all that the dispatcher reads of an endpoint", func(change func(*entregav1.WebhookEndpoint)) {
	v, err := New(Options{Config: &rest.Config{Host: "http://127.0.0.1:1"}, Store: unopened(), OnChange: func(string) {}, Clock: clock.RealClock{}})
	Expect(err).NotTo(HaveOccurred())
	obj := crowd.Endpoint("shop", 1)
	obj.Annotations = nil
	change(obj)
	v.Cache.PutEndpoint(obj.DeepCopy())
	// A Secret's arrival builds the entry again, from what the cache has kept.
	v.Cache.PutSecret(endpointSecret("shop", endpoint.SigningSecretName(obj), map[string][]byte{endpoint.SecretKey: []byte("s")}))

	obj.TypeMeta, obj.ManagedFields, obj.Status.Conditions, obj.Status.ID, obj.Status.Host = metav1.TypeMeta{}, nil, nil, "", ""
	Expect(v.Cache.ByName("shop", obj.Name).Object()).To(BeComparableTo(obj))
},
	ginkgo.Entry("that is quiet", func(*entregav1.WebhookEndpoint) {}),
	ginkgo.Entry("that is new", func(obj *entregav1.WebhookEndpoint) { obj.Status = entregav1.WebhookEndpointStatus{Active: true} }),
	ginkgo.Entry("that was made in Kubernetes", func(obj *entregav1.WebhookEndpoint) { obj.Labels = nil }),
	ginkgo.Entry("whose change the operator has yet to see", func(obj *entregav1.WebhookEndpoint) { obj.Generation++ }),
	ginkgo.Entry("whose Secret is yet to be generated", func(obj *entregav1.WebhookEndpoint) { obj.Status.SigningSecretName = "" }),
	ginkgo.Entry("that is being deleted", func(obj *entregav1.WebhookEndpoint) { obj.DeletionTimestamp = new(metav1.NewTime(time.Unix(2e9, 0))) }),
	ginkgo.Entry("that has failed", func(obj *entregav1.WebhookEndpoint) { obj.Status.LastFailure = &entregav1.Failure{ResponseStatus: 503} }),
	ginkgo.Entry("that is rotated and disabled", func(obj *entregav1.WebhookEndpoint) {
		obj.Annotations = map[string]string{endpoint.RotateAnnotation: "1", endpoint.DisabledActivationAnnotation: endpoint.Activation(obj)}
	}),
)
