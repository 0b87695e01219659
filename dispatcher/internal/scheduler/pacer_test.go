package scheduler

import (
	"path/filepath"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
)

var _ = It("starts a burst a few requests at a time, and a bystander's ahead of the rest", func() {
	w := newWorld(filepath.Join(GinkgoT().TempDir(), "entrega.db"), clocktesting.NewFakeClock(start))
	r := w.start(2048)
	w.add("crm", always(200), ofTenant("bystander"))
	w.publish(r, "crm", 1)
	r.drain()
	Eventually(func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.pacer.armed {
			return false
		}
		// A pacer that believes its timer is running never ticks, so no request stops counting.
		r.pacer.armed, r.pacer.limit = true, 50
		return true
	}).Should(BeTrue())

	w.publish(r, "0", 1, w.crowd(500, strconv.Itoa, gated(nil)))
	Eventually(w.sentSoFar).Should(BeNumerically(">", 50))
	w.publish(r, "crm", 1)
	Eventually(func() []sent { return w.requests("crm") }).Should(HaveLen(2))
	Expect(w.sentSoFar()).To(BeNumerically("<=", 2+50+r.slots.reserves[unproven].capacity))

	r.pacer.tick()
	Eventually(w.sentSoFar).Should(Equal(502))
})
