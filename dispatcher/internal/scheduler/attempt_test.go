package scheduler

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("The rest after a postponed filter",
	func(took, rest time.Duration) { Expect(pauseAfterFilter(took)).To(Equal(rest)) },
	Entry("keeps a costly one to a tenth of a core", 100*time.Millisecond, 900*time.Millisecond),
	Entry("does not multiply a stall of the machine", 10*time.Second, 2*time.Second),
)
