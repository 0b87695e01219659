package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
)

// hostileBody would clear the screen, set the window's title and reverse the text after it.
const hostileBody = "boom\x1b[2J\x1b]0;owned\a\u009b31m\u202egnp.exe\r\nsecond line"

type request struct {
	Header http.Header
	Body   string
}

// receiver is the server behind an endpoint.
type receiver struct {
	endpoint *entregav1.WebhookEndpoint

	mu       sync.Mutex
	status   int
	body     string
	requests []request
}

type option func(*entregav1.WebhookEndpoint)

func disableAfter(failures int32) option {
	return func(obj *entregav1.WebhookEndpoint) {
		obj.Spec.AutoDisable = &entregav1.AutoDisable{AfterFailures: &failures}
	}
}

func retryAfter(gap time.Duration) option {
	return func(obj *entregav1.WebhookEndpoint) { obj.Spec.Retry.Intervals = []metav1.Duration{{Duration: gap}} }
}

func paused(obj *entregav1.WebhookEndpoint) { obj.Spec.Paused = true }

// newEndpoint makes an endpoint without retries, whose receiver answers 200.
func newEndpoint(name string, options ...option) *receiver {
	GinkgoHelper()
	r := &receiver{status: http.StatusOK}
	server := httptest.NewServer(r)
	DeferCleanup(server.Close)
	r.endpoint = &entregav1.WebhookEndpoint{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       entregav1.WebhookEndpointSpec{URL: server.URL + "/secret-path", Retry: &entregav1.Retry{Intervals: []metav1.Duration{}}},
	}
	for _, apply := range options {
		apply(r.endpoint)
	}
	Expect(sys.CreateEndpoint(ctx, r.endpoint)).To(Succeed())
	// The operator can be ahead of the dispatcher, which must know the endpoint before an event can match it.
	Eventually(must(cluster.New(sys.Config, r.endpoint.Namespace)).History().Report).WithArguments(ctx, name).ShouldNot(BeNil())
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, request{req.Header, string(body)})
	w.WriteHeader(r.status)
	_, _ = io.WriteString(w, r.body)
}

func (r *receiver) answer(status int, body string) *receiver {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status, r.body = status, body
	return r
}

func (r *receiver) received() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

func (r *receiver) bodies() (bodies []string) {
	for _, req := range r.received() {
		bodies = append(bodies, req.Body)
	}
	return bodies
}

// current returns the endpoint as it stands.
func (r *receiver) current() *entregav1.WebhookEndpoint {
	GinkgoHelper()
	obj := &entregav1.WebhookEndpoint{}
	Expect(sys.Client.Get(ctx, client.ObjectKeyFromObject(r.endpoint), obj)).To(Succeed())
	return obj
}

func (r *receiver) awaitDisabled() {
	GinkgoHelper()
	Eventually(r.current).Should(HaveField("Status.DisabledAt", Not(BeNil())))
}

type publication struct {
	ID          string
	DeliveryIDs []string
	Deliveries  []historyv1.Delivery
}

// deliver publishes to the namespace's only endpoint, waits for the outcome, and returns the delivery's id.
func deliver(payload string) string {
	GinkgoHelper()
	p := decode[publication](admin.run("publish", "order.created", "-d", payload, "--wait", "-o", "json").stdout)
	Expect(p.Deliveries).To(ConsistOf(HaveField("Status.Phase", Not(Equal(historyv1.DeliveryPending)))))
	return p.DeliveryIDs[0]
}
