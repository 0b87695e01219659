package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("What requests were made from", func(empty func() string) {
	var r *replica
	var acme *webhook.Endpoint
	BeforeEach(func() {
		r, acme = open(empty()), newEndpoint("acme")
		acme.Tenant, acme.URL = "acme", "https://acme.example.com/hook"
	})
	shapeOf := func(body string) *webhook.Shape {
		return &webhook.Shape{HeaderPrefix: "X-Acme", Transform: &entregav1.Transform{Body: body}, Digest: body}
	}
	shaped := func(id string, number, status int, body string) *queue.Outcome {
		o := r.outcome(acme, id, number, status)
		o.Attempt.Sent.Shape = shapeOf(body)
		return o
	}
	record := func(o *queue.Outcome) {
		GinkgoHelper()
		Expect(r.Queue.Record(ctx, o)).To(Succeed())
	}
	recordBatch := func(id string, members ...*queue.Outcome) {
		GinkgoHelper()
		batch, outcomes := &webhook.Batch{ID: id}, []queue.Outcome{}
		for _, m := range members {
			batch.Members, outcomes = append(batch.Members, m.Job.Position), append(outcomes, *m)
		}
		Expect(r.Queue.RecordBatch(ctx, batch, outcomes)).To(Succeed())
	}
	pastIn := func(scope webhook.Scope, id string, number int) (webhook.PastAttempt, error) {
		return r.History.PastAttempt(ctx, history.PastAttemptQuery{Scope: scope, DeliveryID: id, Number: number, Reserve: func(int) error { return nil }})
	}
	past := func(id string, number int) (webhook.PastAttempt, error) { return pastIn(shop, id, number) }
	sum := func(sql string) (n int) {
		GinkgoHelper()
		Expect(r.db.Reader(database.ForUsers).Run(ctx, database.Statement{SQL: sql, Each: func(row database.Scanner) error { return row.Scan(&n) }})).To(Succeed())
		return n
	}

	It("keeps each set of settings once, until retention or erasure takes it", func() {
		first := r.deliver(acme)
		record(shaped(first, 1, 500, "old"))
		record(shaped(first, 2, 200, "new"))
		r.clock.Step(time.Hour)
		var last string
		for range 25 {
			last = r.deliver(acme)
			record(shaped(last, 1, 200, "new"))
		}
		Expect(past(first, 1)).To(HaveField("Sent.Shape.Transform.Body", "old"))
		Expect(past(first, 0)).To(And(HaveField("Number", 2), HaveField("URL", acme.URL), HaveField("Sent.Shape.Transform.Body", "new")))
		Expect(r.count("urls")).To(Equal(2))
		Expect(sum(`SELECT sum(length(details)) FROM results`)).To(BeZero())

		r.retain(start.Add(time.Minute))
		Expect(r.count(`urls WHERE shape LIKE '%old%'`)).To(BeZero())
		Expect(past(last, 0)).To(HaveField("Sent.Shape.Transform.Body", "new"))
		Expect(r.EraseTenant(ctx, "shop", "acme")).To(Equal(25))
		Expect(r.count("urls")).To(BeZero())
	})

	It("says that an attempt which was stored without its settings is not on record", func() {
		id := r.deliver(acme)
		r.answer(acme, id, 500)
		record(shaped(id, 2, 200, "new"))
		_, err := past(id, 1)
		Expect(err).To(And(refusal(webhook.Conflict), MatchError(ContainSubstring("not on record"))))
		Expect(past(id, 2)).To(HaveField("Jobs", ConsistOf(HaveField("DeliveryID", id))))
	})

	It("reads no payload that there is no room for", func() {
		id := r.deliver(acme)
		record(shaped(id, 1, 200, "new"))
		_, err := r.History.PastAttempt(ctx, history.PastAttemptQuery{Scope: shop, DeliveryID: id, Reserve: func(bytes int) error { return fmt.Errorf("%d bytes", bytes) }})
		Expect(errors.Unwrap(err)).To(MatchError("2 bytes"))
	})

	It("finds the members of each batch that a delivery has been in, and shows a tenant none with an internal event", func() {
		hidden := event("ledger", acme)
		hidden.Internal = true
		a, b, c := r.deliver(acme), r.deliver(acme), r.publish(hidden).DeliveryIDs[0]
		recordBatch("first", shaped(a, 1, 500, ""), shaped(b, 1, 500, ""))
		r.clock.Step(time.Minute)
		recordBatch("second", shaped(b, 2, 200, ""), shaped(c, 1, 200, ""))
		beBatch := func(id string, attempt int, first, second string) OmegaMatcher {
			return And(HaveField("Sent.Batch.ID", id), HaveField("Sent.Batch.Attempt", attempt),
				HaveField("Jobs", HaveExactElements(HaveField("DeliveryID", first), HaveField("DeliveryID", second))))
		}
		Expect(past(c, 1)).To(beBatch("second", 2, b, c))
		tenant := webhook.Scope{Namespace: "shop", Tenant: "acme"}
		Expect(pastIn(tenant, b, 1)).To(beBatch("first", 1, a, b))
		_, err := pastIn(tenant, b, 2)
		Expect(err).To(refusal(webhook.Conflict))
	})

	It("stores a request id that is a UUID in 19 bytes, and gives any headers back unchanged", func() {
		o := shaped(r.deliver(acme), 1, 200, "")
		o.Attempt.ResponseHeaders = o.Attempt.ResponseHeaders.With("x-request-id", "0b8f6c1e-52d7-4a57-9d0e-3f1c2b7a6e90")
		record(o)
		Expect(sum(`SELECT sum(length(details)) FROM results`)).To(Equal(19))

		random := rand.New(rand.NewPCG(1, 2))
		parts := []string{"0b8f6c1e", "-52d7", "-", "3f1c2b7a6e90", "0B", "a", ": ", "é", "0b8f6c1e-52d7-4a57-9d0e-3f1c2b7a6e90"}
		o = shaped(r.deliver(acme), 1, 500, "")
		for range 200 {
			var value strings.Builder
			for range random.IntN(4) {
				value.WriteString(parts[random.IntN(len(parts))])
			}
			o.Attempt.ResponseHeaders = o.Attempt.ResponseHeaders.With([]string{"date", "cf-ray", "x-other"}[random.IntN(3)], value.String())
		}
		record(o)
		_, attempts, err := r.History.Delivery(ctx, shop, o.Job.DeliveryID)
		Expect(attempts, err).To(ConsistOf(HaveField("ResponseHeaders", o.Attempt.ResponseHeaders)))
	})
})
