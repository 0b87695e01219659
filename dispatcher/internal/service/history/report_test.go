package history

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// unfinishedCount is a store whose count of missed events has stopped before it found one.
type unfinishedCount struct {
	Copier

	err error
}

func (c unfinishedCount) Missed(context.Context, *webhook.Endpoint, int) (queue.Missed, error) {
	return queue.Missed{HasMore: c.err == nil}, c.err
}

var _ = DescribeTable("A report has its last day, and says that missed events are not counted", func(err error) {
	crm := addEndpoint("", "crm")
	publish("", crm)
	svc.Copier = unfinishedCount{st.Copier, err}
	report := must(svc.Report(ctx, as(""), endpoints.ByID(crm.ID)))
	Expect(report.Backlog).To(BeEquivalentTo(1))
	Expect(report.Hours).To(HaveLen(reportHours))
	Expect(report.Missed).To(Equal(&historyv1.MissedEvents{HasMore: true}))
},
	Entry("while an upgrade converts older history", webhook.Errorf(webhook.Unavailable, "still being converted")),
	Entry("when their count runs out of time", nil))
