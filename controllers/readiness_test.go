package controllers_test

import (
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

// longList makes pages of Secrets one object long, and holds those after the first until release is closed.
type longList struct {
	next    http.RoundTripper
	release chan struct{}
	held    *atomic.Bool
	// broken makes every request for them fail.
	broken *atomic.Bool
}

func (l longList) RoundTrip(req *http.Request) (*http.Response, error) {
	query := req.URL.Query()
	if !strings.HasSuffix(req.URL.Path, "/secrets") || !query.Has("limit") {
		return l.next.RoundTrip(req)
	}
	if l.broken.Load() {
		return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody, Request: req}, nil
	}
	if query.Has("continue") {
		l.held.Store(true)
		select {
		case <-l.release:
		case <-req.Context().Done():
		}
	}
	query.Set("limit", "1")
	req = req.Clone(req.Context())
	req.URL.RawQuery = query.Encode()
	return l.next.RoundTrip(req)
}

var _ = Describe("an operator whose list of Secrets is long", func() {
	var list longList
	BeforeEach(func() {
		list = longList{release: make(chan struct{}), held: &atomic.Bool{}, broken: &atomic.Bool{}}
		for _, name := range []string{"a", "b"} {
			create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{endpoint.UseLabel: endpoint.UseEndpoint}}})
		}
	})
	start := func(options controllers.Options) (readiness func() (*http.Response, error)) {
		address, err := proc.FreeAddress()
		Expect(err).NotTo(HaveOccurred())
		identity := operator
		identity.Config, options.HealthProbeBindAddress = rest.CopyConfig(operator.Config), address
		identity.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return longList{next, list.release, list.held, list.broken}
		})
		startOperatorAs(identity, options)
		return func() (*http.Response, error) { return http.Get("http://" + address + "/readyz") }
	}

	It("is ready and answers for the history API once the list goes well, and makes no pass until it is whole", func() {
		port, err := proc.FreePort()
		Expect(err).NotTo(HaveOccurred())
		dispatchers, err := proc.FreeAddress()
		Expect(err).NotTo(HaveOccurred())
		Expect(plane.RegisterHistory(ctx, port)).Error().NotTo(HaveOccurred())
		DeferCleanup(func() {
			kubectl("delete", "apiservice", "v1.history.entrega.dev")
			kubectl("delete", "secret", "entrega-history-cert", "-n", home, "--ignore-not-found")
		})
		create(newEndpoint(entregav1.WebhookEndpointSpec{}))
		list.broken.Store(true)
		readiness := start(controllers.Options{HistoryCertSecret: "entrega-history-cert", HistoryBindAddress: proc.Address(port), HistoryDispatchersAddress: dispatchers})
		Expect(plane.WaitHistory(ctx)).To(Succeed())
		Eventually(readiness).Should(HaveHTTPStatus(http.StatusInternalServerError))

		list.broken.Store(false)
		Eventually(list.held.Load).Should(BeTrue())
		Eventually(readiness).Should(HaveHTTPStatus(http.StatusOK))
		Expect(crm().Status.ID).To(BeEmpty())
		close(list.release)
		Eventually(crm).Should(beReady())
	})

	It("keeps a rollout waiting for the whole list while another operator leads", func() {
		startOperator(controllers.Options{LeaderElect: true})
		createReady()
		readiness := start(controllers.Options{LeaderElect: true})
		Eventually(list.held.Load).Should(BeTrue())
		Expect(readiness()).To(HaveHTTPStatus(http.StatusInternalServerError))
		close(list.release)
		Eventually(readiness).Should(HaveHTTPStatus(http.StatusOK))
	})
})
