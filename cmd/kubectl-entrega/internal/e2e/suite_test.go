// Package e2e_test runs the real plugin against the real programs. Each spec has a namespace of its own.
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
	namespace = newNamespace("shop")
	admin = user{must(sys.WriteKubeconfig(sys.Config, namespace))}
})

// newNamespace returns a namespace whose endpoints go when the spec ends, so that no other spec's -A sees them.
func newNamespace(prefix string) string {
	GinkgoHelper()
	name := must(sys.NewNamespace(ctx, prefix))
	DeferCleanup(sys.DeleteEndpoints, ctx, name)
	return name
}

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
