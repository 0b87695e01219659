package store_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("A backlog whose positions lie close together", func(empty func() string) {
	It("is recovered and loaded without the deliveries between them", func() {
		r, crm, other := open(empty()), newEndpoint("crm"), newEndpoint("other")
		r.disable(crm)
		r.disable(other)
		events := make([]webhook.Publication, 60)
		for i := range events {
			events[i] = event("a", []*webhook.Endpoint{crm, crm, crm, crm, other}[i%5])
		}
		Expect(r.Publisher.Publish(ctx, "shop", events)).To(HaveLen(60))
		r.reactivate(crm)
		r.reactivate(other)
		Expect(r.Copier.Recover(ctx, queue.Recovery{Endpoint: other, Limit: 100})).To(HaveField("Created", 12))
		Expect(r.Copier.Recover(ctx, queue.Recovery{Endpoint: crm, Limit: 100, IncludeSucceeded: true})).To(HaveField("Created", 48))
		Expect(r.grant(crm)).To(And(HaveField("Backlog", true), HaveField("OnlyRecovered", true)))

		tickets, err := r.Queue.Waiting(ctx, crm.ID, queue.Recovered, 0, 100)
		Expect(tickets, err).To(HaveLen(48))
		var asked, loaded []int64
		for i, ticket := range tickets {
			if i%4 != 1 {
				asked = append(asked, ticket.Position)
			}
		}
		jobs, err := r.Queue.Jobs(ctx, asked)
		Expect(err).NotTo(HaveOccurred())
		for _, job := range jobs {
			loaded = append(loaded, job.Position)
		}
		Expect(slices.Sorted(slices.Values(loaded))).To(Equal(asked))

		failed := r.list(history.DeliveryQuery{EndpointID: crm.ID, Status: webhook.Failed})
		Expect(r.Copier.Redeliver(ctx, shop, failed[0].ID, crm.EndpointLifecycle)).Error().NotTo(HaveOccurred())
		Expect(r.grant(crm)).To(And(HaveField("Backlog", true), HaveField("OnlyRecovered", false)))
	})
})
