package kubecache_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv"
)

var plane *testenv.ControlPlane

func TestKubecache(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Kubecache")
}

var _ = BeforeSuite(func() {
	var err error
	plane, err = testenv.Start(entregav1.AddToScheme)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
})
