package testenv_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

func TestTestenv(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "testenv")
}

var _ = It("says how to get the control plane's programs when they are missing", func() {
	GinkgoT().Setenv("KUBEBUILDER_ASSETS", GinkgoT().TempDir())
	Expect(testenv.Start()).Error().To(MatchError(ContainSubstring(`run "hack/tool.sh kubernetes"`)))
})

var _ = Describe("a control plane", Ordered, func() {
	var cluster *testenv.ControlPlane

	BeforeAll(func() {
		var err error
		cluster, err = testenv.Start()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Stop)
	})

	It("holds users to RBAC", func(ctx context.Context) {
		user, err := cluster.User("reader", "readers")
		Expect(err).NotTo(HaveOccurred())
		Expect(user.Kubectl(ctx, "get", "secrets")).Error().To(MatchError(ContainSubstring(`User "reader" cannot list`)))
	})

	It("keeps a ServiceAccount's token valid across a restart", func(ctx context.Context) {
		Expect(cluster.Kubectl(ctx, "create", "serviceaccount", "robot")).Error().NotTo(HaveOccurred())
		robot, err := cluster.ServiceAccount(ctx, "default", "robot")
		Expect(err).NotTo(HaveOccurred())

		Expect(cluster.StopAPIServer()).To(Succeed())
		Expect(robot.Kubectl(ctx, "auth", "whoami")).Error().To(MatchError(ContainSubstring("refused")))
		Expect(cluster.StartAPIServer()).To(Succeed())
		Expect(robot.Kubectl(ctx, "auth", "whoami")).To(ContainSubstring("system:serviceaccount:default:robot"))
	})

	It("runs the controller manager", func(ctx context.Context) {
		Expect(cluster.StartControllerManager(ctx)).To(Succeed())
		Expect(cluster.Kubectl(ctx, "get", "clusterrole", "view", "-o", "yaml")).To(ContainSubstring("configmaps"))
	})

	It("proxies the history API to a local port, with the caller's name", func(ctx context.Context) {
		port, err := proc.FreePort()
		Expect(err).NotTo(HaveOccurred())
		certDir, err := cluster.RegisterHistory(ctx, port)
		Expect(err).NotTo(HaveOccurred())

		mux := http.NewServeMux()
		mux.HandleFunc("/apis/history.entrega.dev/v1", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"history.entrega.dev/v1",
				"resources":[{"name":"deliveries","kind":"Delivery","verbs":["get"]}]}`)
		})
		mux.HandleFunc("/apis/history.entrega.dev/v1/deliveries/caller", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, r.Header.Get("X-Remote-User"))
		})
		server := &http.Server{
			Addr: proc.Address(port), Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(GinkgoWriter, "", 0),
		}
		DeferCleanup(server.Close)
		go func() {
			_ = server.ListenAndServeTLS(filepath.Join(certDir, "tls.crt"), filepath.Join(certDir, "tls.key"))
		}()

		Expect(cluster.WaitHistory(ctx)).To(Succeed())
		Expect(cluster.Kubectl(ctx, "get", "--raw", "/apis/history.entrega.dev/v1/deliveries/caller")).To(Equal("admin"))
	})
})
