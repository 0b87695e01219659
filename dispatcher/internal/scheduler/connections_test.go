package scheduler

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("A lane on a busy replica", func(c connections, queued int, stalled time.Duration, delay time.Duration) {
	Expect(c.delay(queued, stalled)).To(Equal(delay))
},
	Entry("opens its first connection at once", connections{}, 1, time.Duration(0), time.Duration(0)),
	Entry("uses one that is free", connections{open: 2, inUse: 1}, 1, time.Duration(0), time.Duration(0)),
	Entry("opens none for a short queue", connections{open: 2, inUse: 2, answerTime: time.Millisecond}, 8, 25*time.Millisecond, 100*time.Millisecond),
	Entry("opens one when each has five waiting", connections{open: 2, inUse: 2, answerTime: time.Millisecond}, 10, time.Duration(0), time.Duration(0)),
	Entry("opens one sooner for a slow receiver", connections{open: 2, inUse: 2, answerTime: time.Second}, 1, time.Duration(0), time.Duration(0)),
	Entry("opens one behind a request that hangs", connections{open: 1, inUse: 1, answerTime: time.Millisecond}, 1, time.Second, time.Duration(0)),
)
