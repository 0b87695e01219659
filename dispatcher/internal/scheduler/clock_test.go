package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// settableClock is a machine's clock. Setting it changes the time that it shows, and leaves timers running.
type settableClock struct {
	clock.RealClock

	offset atomic.Int64
}

func (c *settableClock) setOff(by time.Duration) { c.offset.Store(int64(by)) }
func (c *settableClock) Now() time.Time {
	return time.Now().Round(0).Add(time.Duration(c.offset.Load()))
}

// Since is never negative, as on a machine.
func (c *settableClock) Since(t time.Time) time.Duration { return max(c.Now().Sub(t), 0) }

var _ = backends.Describe("A retry", func(empty func() string) {
	const wrong = 402 * 24 * time.Hour

	DescribeTable("is not delayed by a clock that", func(atFailure, afterwards time.Duration, restart bool) {
		clk := &settableClock{}
		w := newWorld(empty(), clk)
		var changed atomic.Bool
		w.add("crm", func(context.Context, webhook.Job) int {
			if changed.Load() {
				return 200
			}
			return 500
		}, func(ep *webhook.Endpoint) {
			ep.Policy.AfterFailures, ep.Policy.Intervals = 0, nil
			for range 100 {
				ep.Policy.Intervals = append(ep.Policy.Intervals, time.Second)
			}
		})
		r := w.start(16)
		clk.setOff(atFailure)
		w.publish(r, "crm", 1)
		Eventually(r.deliveries).WithArguments(webhook.Pending).Should(ConsistOf(HaveField("Last.Number", BeNumerically(">", 0))))
		if restart {
			r.stop()
		}
		clk.setOff(afterwards)
		changed.Store(true)
		if restart {
			r = w.start(16)
		}
		Eventually(r.deliveries).WithArguments(webhook.Succeeded).Should(HaveLen(1))
	},
		Entry("was ahead at the failure", wrong, time.Duration(0), false),
		Entry("was ahead until a restart", wrong, time.Duration(0), true),
		Entry("has been set back since", time.Duration(0), -wrong, false),
	)
})
