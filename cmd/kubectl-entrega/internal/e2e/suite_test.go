// Package e2e_test runs "kubectl entrega" through the real kubectl, against the real programs.
package e2e_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/programs"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

func TestPlugin(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "kubectl entrega")
}

var (
	ctx = context.Background()
	sys *system.System

	// namespace is new for each spec, and is the default of admin's kubeconfig.
	namespace string
	admin     user
)

var _ = BeforeSuite(func() {
	Expect(programs.Built("kubectl-entrega")).To(BeARegularFile())
	var err error
	sys, err = system.StartPrograms(ctx, system.Options{OperatorArgs: []string{"--leader-elect=false"}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sys.Stop)
	Expect(sys.StartControllerManager(ctx)).To(Succeed())
})

var _ = BeforeEach(func() {
	namespace = must(sys.NewNamespace(ctx, "shop"))
	DeferCleanup(sys.DeleteEndpoints, ctx, namespace)
	admin = user{must(sys.WriteKubeconfig(sys.Config, namespace))}
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		GinkgoWriter.Print(sys.Logs())
	}
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
