package ingest

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

var _ = DescribeTable("A backlog that is counted each minute", func(counts []int64, stalled bool) {
	clock := clocktesting.NewFakeClock(time.Now())
	detector := stallDetector{clock: clock}
	for _, count := range counts {
		detector.observe(count)
		clock.Step(time.Minute)
	}
	Expect(detector.stalled).To(Equal(stalled))
},
	Entry("is stalled after standing for 5 minutes", []int64{3, 3, 3, 3, 3, 3}, true),
	Entry("is stalled after growing for 5 minutes", []int64{1, 2, 3, 4, 5, 6}, true),
	Entry("is not stalled after 4 minutes", []int64{3, 3, 3, 3, 3}, false),
	Entry("does not count the time for which it was empty", []int64{0, 0, 3, 3, 3, 3, 3}, false),
	Entry("is not stalled once it falls", []int64{3, 3, 3, 3, 3, 3, 2}, false),
	Entry("is not stalled while it is empty", make([]int64, 7), false),
	Entry("is not stalled once it is unknown", []int64{3, 3, 3, 3, 3, 3, broker.UnknownBacklog, broker.UnknownBacklog}, false),
)
