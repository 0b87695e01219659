package kubecache_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/internal/kubecache"
)

// backdated returns a continue token for the same place in a list at etcd's first revision.
func backdated(token string) string {
	text, err := base64.RawURLEncoding.DecodeString(token)
	Expect(err).NotTo(HaveOccurred())
	var fields map[string]any
	Expect(json.Unmarshal(text, &fields)).To(Succeed())
	fields["rv"] = 1
	text, err = json.Marshal(fields)
	Expect(err).NotTo(HaveOccurred())
	return base64.RawURLEncoding.EncodeToString(text)
}

var _ = Describe("A list in pages", Ordered, ContinueOnFailure, func() {
	const objects, perPage = 5, 2
	var (
		ctx    = context.Background()
		source *toolscache.ListWatch
	)
	BeforeAll(func() {
		namespace, err := plane.NewNamespace(ctx, "paged")
		Expect(err).NotTo(HaveOccurred())
		var secret *corev1.Secret
		for i := range objects {
			secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: fmt.Sprint("s", i), Annotations: map[string]string{"example.com/copy": "large", "entrega.dev/own": "kept"},
			}}
			Expect(plane.Client.Create(ctx, secret)).To(Succeed())
		}
		reply, err := http.Post(plane.EtcdURL()+"/v3/kv/compaction", "application/json", strings.NewReader(`{"revision":`+secret.ResourceVersion+`}`))
		Expect(err).NotTo(HaveOccurred())
		defer reply.Body.Close()
		Expect(reply).To(HaveHTTPStatus(http.StatusOK))
		// The API server would answer from its own snapshots of earlier revisions.
		Expect(plane.StopAPIServer()).To(Succeed())
		Expect(plane.StartAPIServer()).To(Succeed())

		c, err := client.NewWithWatch(plane.Config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		source = kubecache.Lists(c, &corev1.SecretList{}, namespace, "")
	})

	DescribeTable("is cached whole and trimmed, and is never asked for in one piece", func(expiries int) {
		var expired atomic.Int32
		smallPages := &toolscache.ListWatch{
			WatchFuncWithContext: source.WatchWithContext,
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				defer GinkgoRecover()
				Expect(options.Limit).To(BeNumerically(">", 0))
				options.Limit = perPage
				if options.Continue != "" && int(expired.Load()) < expiries {
					options.Continue = backdated(options.Continue)
				}
				page, err := source.ListWithContext(ctx, options)
				if apierrors.IsResourceExpired(err) {
					expired.Add(1)
				}
				return page, err
			},
		}
		keep := func(item runtime.Object) runtime.Object { kubecache.TrimSecret(item.(*corev1.Secret)); return item }
		informer := toolscache.NewSharedIndexInformer(kubecache.Paged(smallPages, keep), &corev1.Secret{}, 0, nil)
		running, stop := context.WithCancel(ctx)
		var loop sync.WaitGroup
		loop.Go(func() { informer.RunWithContext(running) })
		DeferCleanup(func() { stop(); loop.Wait() })

		Eventually(informer.HasSynced).Should(BeTrue())
		Expect(informer.GetStore().List()).To(And(HaveLen(objects), HaveEach(And(
			HaveField("ManagedFields", BeEmpty()), HaveField("Annotations", Equal(map[string]string{"example.com/copy": "", "entrega.dev/own": "kept"})),
		))))
		Expect(expired.Load()).To(BeEquivalentTo(expiries))
	},
		Entry("when all goes well", 0),
		Entry("when a continue token expires", 1),
		Entry("when that of the next try expires too", 2),
	)
})
