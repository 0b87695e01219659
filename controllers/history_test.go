package controllers_test

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/controllers"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

var _ = It("keeps namespaces deletable while no dispatcher runs, and passes the history API on to one that does", func() {
	port, err := proc.FreePort()
	Expect(err).NotTo(HaveOccurred())
	dispatchers, err := proc.FreeAddress()
	Expect(err).NotTo(HaveOccurred())
	Expect(plane.RegisterHistory(ctx, port)).Error().NotTo(HaveOccurred())
	DeferCleanup(func() {
		kubectl("delete", "apiservice", "v1.history.entrega.dev")
		kubectl("delete", "secret", "entrega-history-cert", "-n", home)
	})
	// The namespace controller finishes no deletion while this call fails.
	discover := func() error {
		_, err := discovery.NewDiscoveryClientForConfigOrDie(plane.Config).ServerPreferredNamespacedResources()
		return err
	}
	Eventually(discover).Should(MatchError(ContainSubstring("history.entrega.dev")))

	startOperator(controllers.Options{
		HistoryCertSecret: "entrega-history-cert", HistoryBindAddress: proc.Address(port), HistoryDispatchersAddress: dispatchers,
	})
	Expect(plane.WaitHistory(ctx)).To(Succeed())
	Expect(discover()).To(Succeed())
	deliveries := func() (string, error) {
		return plane.Kubectl(ctx, "get", "--raw", "/apis/history.entrega.dev/v1/namespaces/shop/deliveries")
	}
	Expect(deliveries()).Error().To(MatchError(ContainSubstring("no Entrega dispatcher is ready")))

	secret := &corev1.Secret{}
	Expect(plane.Client.Get(ctx, client.ObjectKey{Namespace: home, Name: "entrega-history-cert"}, secret)).To(Succeed())
	certificate, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
	Expect(err).NotTo(HaveOccurred())
	listener, err := net.Listen("tcp", dispatchers)
	Expect(err).NotTo(HaveOccurred())
	dispatcher := &httptest.Server{
		Listener: listener,
		TLS:      &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAnyClientCert},
		Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte("from a dispatcher"))
		})},
	}
	dispatcher.StartTLS()
	DeferCleanup(dispatcher.Close)
	Expect(deliveries()).To(ContainSubstring("from a dispatcher"))
})
