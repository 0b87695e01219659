package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/entrega-dev/entrega/controllers"
	"github.com/entrega-dev/entrega/internal/testenv/crowd"
)

// cleanPasses counts the passes over endpoints that this process has made without an error or a conflict.
func cleanPasses() int {
	families, err := metrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			labels := metric.GetLabel()
			if family.GetName() == "controller_runtime_reconcile_total" && labels[0].GetValue() == "webhookendpoint" && labels[1].GetValue() == "success" {
				return int(metric.GetCounter().GetValue())
			}
		}
	}
	return 0
}

// The API server has none of these objects, so a pass that wrote anything would not be clean.
var _ = It("keeps an idle endpoint with its Secret in little memory, also while it lists them", func() {
	before, many := cleanPasses(), crowd.New(namespace)
	identity := operator
	identity.Config = rest.CopyConfig(operator.Config)
	identity.Config.Wrap(many.Wrap)
	startOperatorAs(identity, controllers.Options{})
	Eventually(cleanPasses).WithTimeout(5 * time.Minute).Should(BeNumerically(">=", before+crowd.Size))

	idle, listing := many.BytesEach(), many.BytesEachWhileListing()
	AddReportEntry("bytes for each endpoint, idle and listing", []int{idle, listing})
	Expect(idle).To(BeNumerically("<", 1900))
	Expect(listing).To(BeNumerically("<", 3800))
})
