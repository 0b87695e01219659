package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/controllers"
)

var _ = Describe("a rotation's previous secret", func() {
	It("outlasts an operator that starts under a clock far ahead, until that has run for the overlap", func() {
		stop := startOperator(controllers.Options{})
		createReady()
		old := entry("secret")
		rotate("1")
		Eventually(entry).WithArguments("previous").Should(Equal(old))
		stop()

		clock.Step(402 * 24 * time.Hour)
		startOperator(controllers.Options{})
		settle()
		Expect(entry("previous")).To(Equal(old))
		clock.Step(24 * time.Hour)
		settle()
		Eventually(entry).WithArguments("previous").Should(BeEmpty())
	})
})
