package history

import (
	"context"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// longOutage is a store in which a list of successes with no lower bound runs out of time twice before it has passed the failures.
type longOutage struct {
	Records

	// successes has the times of the deliveries that succeeded at once, newest first.
	successes []time.Time
}

func (l *longOutage) Deliveries(ctx context.Context, q DeliveryQuery) (page store.Page[webhook.Delivery], err error) {
	if q.Status != webhook.Succeeded {
		return l.Records.Deliveries(ctx, q)
	}
	if passed, _ := strconv.Atoi(q.Cursor); passed < 2 && q.Since.IsZero() {
		clk.Step(successSearchTime)
		return store.Page[webhook.Delivery]{HasMore: true, NextCursor: strconv.Itoa(passed + 1)}, nil
	}
	for _, at := range l.successes {
		page.Items = append(page.Items, webhook.Delivery{CreatedAt: at, Last: webhook.Attempt{Number: 1}})
	}
	page.Items = createdIn(page.Items, q.Period)
	return page, nil
}

var _ = Describe("A recovery without since, of an outage that is too long for one search", func() {
	var crm *directory.Entry
	var records *longOutage
	var began time.Time
	fail := func() time.Time {
		clk.Step(time.Second)
		target := crm.PostponedTarget()
		target.Error = "the filter failed"
		must(st.Publisher.Publish(ctx, "shop", []webhook.Publication{{Field: "order.paid", Payload: []byte("1"), Targets: []webhook.Target{target}}}))
		return clk.Now()
	}
	succeed := func() {
		clk.Step(time.Second)
		records.successes = append([]time.Time{clk.Now()}, records.successes...)
	}
	count := func() Recovered {
		return must(svc.Recover(ctx, as(""), endpoints.ByID(crm.ID), Recovery{DryRun: true}))
	}
	goesOn := And(HaveField("HasMore", true), HaveField("Created", 0), HaveField("Since", BeZero()))
	finds := func(events int, since time.Time) OmegaMatcher {
		return And(HaveField("HasMore", false), HaveField("Created", events), HaveField("Since", BeTemporally("==", since)))
	}

	BeforeEach(func() {
		crm, records = addEndpoint("", "crm"), &longOutage{Records: st.History}
		svc.Records = records
		fail()
		succeed()
		began = fail()
		fail()
		Expect(count()).To(goesOn)
	})

	It("goes on where it stopped, while more deliveries fail", func() {
		fail()
		Expect(count()).To(goesOn)
		fail()
		Expect(count()).To(finds(4, began))
		Expect(count()).To(finds(4, began))
	})

	It("takes a later outage that has begun meanwhile", func() {
		succeed()
		later := fail()
		Expect(count()).To(finds(1, later))
	})

	It("starts again after five minutes", func() {
		Expect(count()).To(goesOn)
		clk.Step(successMarkLifetime + time.Second)
		Expect(count()).To(goesOn)
	})
})
