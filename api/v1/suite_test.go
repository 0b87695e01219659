package v1_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv"
)

var plane *testenv.ControlPlane

func TestAPI(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "WebhookEndpoint API")
}

var _ = BeforeSuite(func() {
	var err error
	plane, err = testenv.Start(entregav1.AddToScheme)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
})
