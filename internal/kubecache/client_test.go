package kubecache_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// cutOff ends each list of endpoints after its last item, as a broken connection might.
type cutOff struct{ next http.RoundTripper }

func (c cutOff) RoundTrip(req *http.Request) (*http.Response, error) {
	reply, err := c.next.RoundTrip(req)
	if err != nil || !strings.HasSuffix(req.URL.Path, "/webhookendpoints") {
		return reply, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	part, _, _ := strings.Cut(string(text), `],"kind":"WebhookEndpointList"`)
	cut := *reply
	cut.Body = io.NopCloser(strings.NewReader(part))
	return &cut, err
}

var _ = Describe("The client's list of endpoints", Ordered, ContinueOnFailure, func() {
	var (
		ctx       = context.Background()
		namespace string
	)
	list := func(config *rest.Config, opts ...client.ListOption) (*entregav1.WebhookEndpointList, error) {
		c, err := kubecache.NewClient(config, client.Options{Scheme: plane.Client.Scheme(), Mapper: plane.Client.RESTMapper()})
		Expect(err).NotTo(HaveOccurred())
		got := &entregav1.WebhookEndpointList{}
		return got, c.List(ctx, got, opts...)
	}
	BeforeAll(func() {
		var err error
		namespace, err = plane.NewNamespace(ctx, "listed")
		Expect(err).NotTo(HaveOccurred())
		for name, spec := range map[string]string{
			"plain": `{}`,
			"empty": `{"retry":{"intervals":[]},"signatures":[],"autoDisable":{},"active":false}`,
			"rich": `{"displayName":"Pedidos <\"é\"> \u2028 😀","tenant":"acme","events":["order.*"],"metadata":{"Key":"a","key":"b"},"timeout":"1500ms",
				"retry":{"intervals":["1m","2h"],"jitterPercent":0},"headers":{"X-A":"b"},"filter":"payload.n > 1","batch":{"maxWait":"2s"}}`,
		} {
			obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"name": name}}}
			Expect(json.Unmarshal([]byte(spec), &obj.Spec)).To(Succeed())
			obj.Spec.URL = "https://crm.example.com/?a=1&b=2"
			Expect(plane.Client.Create(ctx, obj)).To(Succeed())
			obj.Status.ActivatedAt, obj.Status.LastFailure = new(metav1.NewMicroTime(time.Unix(2e9, 1000))), &entregav1.Failure{At: metav1.Unix(2e9, 0)}
			Expect(plane.Client.Status().Update(ctx, obj)).To(Succeed())
		}
	})

	It("has what the usual client's has", func() {
		for _, opts := range [][]client.ListOption{{}, {client.InNamespace(namespace), client.Limit(2)}, {client.MatchingLabels{"name": "rich"}}} {
			var want entregav1.WebhookEndpointList
			Expect(plane.Client.List(ctx, &want, opts...)).To(Succeed())
			got, err := list(plane.Config, opts...)
			Expect(err).NotTo(HaveOccurred())
			Expect(got.Items).To(And(Not(BeEmpty()), Equal(want.Items)))
			gotMore, wantMore := got.Continue != "", want.Continue != ""
			Expect(gotMore).To(Equal(wantMore))
		}
		Expect(list(plane.Config, client.InNamespace("default"))).To(HaveField("Items", BeEmpty()))
	})

	It("fails with the API server's reason", func() {
		nobody := rest.CopyConfig(plane.Config)
		nobody.Impersonate.UserName = "nobody"
		_, err := list(nobody)
		Expect(err).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	})

	It("fails if it is cut off", func() {
		broken := rest.CopyConfig(plane.Config)
		broken.Wrap(func(next http.RoundTripper) http.RoundTripper { return cutOff{next} })
		_, err := list(broken)
		Expect(err).To(MatchError(io.ErrUnexpectedEOF))
	})
})
