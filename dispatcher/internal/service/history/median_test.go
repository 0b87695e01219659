package history

import (
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("A report's median", func() {
	var (
		crm     *directory.Entry
		sending *store.Store
		grants  chan queue.Grant
	)
	BeforeEach(func() {
		crm, grants = addEndpoint("", "crm"), make(chan queue.Grant, 8)
		sending = store.New(storetest.Open((&storetest.Backends{}).SQLite()), clk)
		DeferCleanup(sending.Close)
		Expect(sending.Start(ctx, store.Hooks{Grant: func(g queue.Grant) {
			if len(g.Jobs) > 0 {
				grants <- g
			}
		}})).To(Succeed())
		svc.Records, svc.Meter = sending.History, sending.Meter
	})

	deliver := func(count int, took time.Duration) {
		GinkgoHelper()
		p := webhook.Publication{Field: "order.paid", Payload: []byte("1"), Targets: []webhook.Target{crm.PostponedTarget()}}
		must(sending.Publisher.Publish(ctx, "shop", slices.Repeat([]webhook.Publication{p}, count)))
		var grant queue.Grant
		Eventually(grants).WithTimeout(time.Minute).Should(Receive(&grant))
		Expect(grant.Jobs).To(HaveLen(count))
		var recording sync.WaitGroup
		for i := range grant.Jobs {
			recording.Go(func() {
				defer GinkgoRecover()
				Expect(sending.Queue.Record(ctx, &queue.Outcome{
					Lease: grant.Lease, Endpoint: &crm.Endpoint, Activation: crm.Activation, Job: grant.Jobs[i],
					Attempt: webhook.Attempt{Number: 1, StartedAt: clk.Now(), Duration: took, ResponseStatus: 200},
				})).To(Succeed())
			})
		}
		recording.Wait()
	}
	median := func() int64 {
		GinkgoHelper()
		Expect(sending.Meter.RollUp(ctx)).To(Succeed())
		return must(svc.Report(ctx, as(""), endpoints.ByID(crm.ID))).Hours[reportHours-1].MedianLatencyMs
	}

	It("is of all of a busy hour, and not only of its latest deliveries", func() {
		deliver(reportSample, 1550*time.Millisecond)
		deliver(reportSample*3/4, 20*time.Millisecond)
		Expect(median()).To(BeNumerically("~", 1550, 155))
	})

	It("is the lower of two in the middle, as in REST", func() {
		deliver(1, 100*time.Millisecond)
		deliver(1, 2*time.Second)
		Expect(median()).To(BeEquivalentTo(100))
	})
})
