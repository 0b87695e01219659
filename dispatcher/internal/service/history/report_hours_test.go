package history

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	historystore "github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// countedLists is a store that counts its lists of deliveries.
type countedLists struct {
	Records

	lists *int
}

func (c countedLists) Deliveries(ctx context.Context, q historystore.DeliveryQuery) (store.Page[webhook.Delivery], error) {
	*c.lists++
	return c.Records.Deliveries(ctx, q)
}

var _ = DescribeTable("A report puts each delivery in its hour", func(latest, wantLists int) {
	crm := addEndpoint("", "crm")
	fail := func(n int) {
		target := crm.PostponedTarget()
		target.Error = "the filter failed"
		p := webhook.Publication{Field: "order.paid", Payload: []byte("1"), Targets: []webhook.Target{target}}
		must(st.Publisher.Publish(ctx, "shop", slices.Repeat([]webhook.Publication{p}, n)))
	}
	// The first is too old by a second, and each of the others is at the very start of an hour.
	fail(1)
	clk.Step(time.Second)
	fail(2)
	clk.Step(time.Hour)
	fail(3)
	clk.Step(22 * time.Hour)
	fail(latest)
	clk.Step(time.Hour)

	var lists int
	svc.Records = countedLists{st.History, &lists}
	var failed []int
	for i, hour := range must(svc.Report(ctx, as(""), endpoints.ByID(crm.ID))).Hours {
		failed = append(failed, int(hour.Failed))
		Expect(hour.Sampled).To(Equal(i == reportHours-1 && latest > reportSample))
	}
	Expect(failed).To(Equal(slices.Concat([]int{2, 3}, make([]int, reportHours-3), []int{min(latest, reportSample)})))
	Expect(lists).To(Equal(wantLists))
},
	Entry("with one list for a quiet day", 4, 1),
	Entry("when the day is more than a sample", reportSample-1, 1+reportHours),
	Entry("when an hour is more than a sample", reportSample+1, 1+reportHours))
