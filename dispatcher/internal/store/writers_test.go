package store_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// heldCommits counts the transactions in flight. While held is set, each waits before its commit, with its connection and its locks.
type heldCommits struct {
	store.Database

	held           atomic.Pointer[chan struct{}]
	inFlight, most atomic.Int64
}

func (h *heldCommits) Write(ctx context.Context, fn func(database.Tx) error) error {
	now := h.inFlight.Add(1)
	defer h.inFlight.Add(-1)
	for most := h.most.Load(); now > most && !h.most.CompareAndSwap(most, now); {
		most = h.most.Load()
	}
	return h.Database.Write(ctx, func(tx database.Tx) error {
		err := fn(tx)
		if held := h.held.Load(); held != nil {
			<-*held
		}
		return err
	})
}

var _ = Describe("The writers of eight namespaces", func() {
	const namespaces = 8
	var db *heldCommits
	var s *store.Store
	var mu sync.Mutex
	var granted map[string][]int64

	publish := func(i int) error {
		ep := newEndpoint(fmt.Sprint("crm", i%namespaces))
		ep.Namespace = fmt.Sprint("shop", i%namespaces)
		_, err := s.Publisher.Publish(ctx, ep.Namespace, []webhook.Publication{event("messages", ep)})
		return err
	}
	startOn := func(address string) {
		db, granted = &heldCommits{Database: storetest.Open(address)}, map[string][]int64{}
		s = store.New(db, clock.RealClock{})
		DeferCleanup(s.Close)
		Expect(s.Start(ctx, store.Hooks{Grant: func(g queue.Grant) {
			mu.Lock()
			defer mu.Unlock()
			for _, job := range g.Jobs {
				granted[g.State.Namespace] = append(granted[g.State.Namespace], job.Position)
			}
		}})).To(Succeed())
	}
	// crowd publishes from eight clients for each namespace, and checks that each namespace's grants came once and in order.
	crowd := func() {
		GinkgoHelper()
		together(8*namespaces, func(i int) {
			for range 10 {
				Expect(publish(i)).To(Succeed())
			}
		})
		Eventually(func(g Gomega) {
			mu.Lock()
			defer mu.Unlock()
			g.Expect(granted).To(And(HaveLen(namespaces), HaveEach(And(HaveLen(80), Satisfy(slices.IsSorted[[]int64])))))
		}).Should(Succeed())
	}

	It("have four transactions in flight on PostgreSQL, beside which the session is renewed", func() {
		startOn(backends.Postgres())
		for i := range namespaces {
			Expect(publish(i)).To(Succeed())
		}
		held := make(chan struct{})
		db.held.Store(&held)
		var publishers sync.WaitGroup
		defer publishers.Wait()
		defer close(held)
		for i := range namespaces {
			// A publish may give up while its commit is held.
			publishers.Go(func() { _ = publish(i) })
		}
		Eventually(db.inFlight.Load).Should(BeEquivalentTo(4))
		s.Queue.Cluster().Advertise(7)
		Eventually(s.Queue.Peers).WithArguments(ctx).Should(ConsistOf(HaveField("Busy", 7)))
		Expect(db.most.Load()).To(BeEquivalentTo(4))
	})

	It("grant each namespace's deliveries in order on PostgreSQL", func() {
		startOn(backends.Postgres())
		crowd()
	})

	It("are one writer on SQLite", func() {
		startOn(backends.SQLite())
		crowd()
		Expect(db.most.Load()).To(BeEquivalentTo(1))
	})
})
