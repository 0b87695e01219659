package store_test

import (
	"strconv"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("Changes that are audited at once", func(empty func() string) {
	const count = 40
	namespaces := []string{"shop", "bank"}
	// changeAll has REST record the second generation of many endpoints, whose first the watch has yet to record.
	changeAll := func(r *replica) []error {
		errs := make([]error, count)
		var all sync.WaitGroup
		for i := range count {
			uid := strconv.Itoa(i)
			before, after := observation(uid, 1, "kubectl-"+uid), observation(uid, 2, "rest")
			line := webhook.AuditLine{Actor: "key-" + uid, Action: webhook.EndpointUpdated, Tenant: "acme"}
			all.Go(func() { errs[i] = r.Trail.AuditChange(ctx, namespaces[i%2], line, &before, after.Revision) })
		}
		all.Wait()
		return errs
	}

	It("each get their lines once, in their own namespace", func() {
		r := open(empty())
		Expect(changeAll(r)).To(HaveEach(Succeed()))
		for first, namespace := range namespaces {
			var want []any
			for i := first; i < count; i += 2 {
				want = append(want, HavePrefix("kubectl-%d endpoint.created", i), "key-"+strconv.Itoa(i)+" endpoint.updated")
			}
			Expect(r.trail(audit.Query{Scope: webhook.Scope{Namespace: namespace}})).To(ConsistOf(want...))
		}
		Expect(r.sees(observation("0", 2, "rest"), observation("2", 2, "rest"))).To(BeEmpty())
	})

	It("all hear of a failure", func() {
		r := open(empty())
		Expect(r.close()).To(Succeed())
		Expect(changeAll(r)).To(HaveEach(HaveOccurred()))
	})
})
