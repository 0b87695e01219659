package admission_test

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var _ = Describe("A page of events", func() {
	const events = 300
	var st *store.Store
	var reader *history.Service
	ctx := context.Background()
	BeforeEach(func() {
		st = store.New(storetest.Open((&storetest.Backends{}).SQLite()), admission.Clock())
		DeferCleanup(st.Close)
		Expect(st.Start(ctx, store.Hooks{})).To(Succeed())
		reader = &history.Service{Records: st.History, Trail: trail.Trail{Store: st.Trail}, Clock: admission.Clock(), MaxPayloadBytes: 1 << 20}
		batch := make([]webhook.Publication, events)
		for i := range batch {
			batch[i] = webhook.Publication{Field: strconv.Itoa(i), Payload: []byte(`"` + strings.Repeat("x", 10_000) + `"`)}
		}
		must(st.Publisher.Publish(ctx, "shop", batch))
	})
	feed := history.EventQuery{Ascending: true, Limit: 1000}

	DescribeTable("ends early, and its cursor misses and repeats nothing", func(interrupt func() error) {
		var fields []string
		pages := 0
		for q, more := feed, true; more; pages++ {
			r, parts := admission.Begin("shop"), 0
			end := must(reader.Events(ctx, r, q, func(part []webhook.Event) error {
				if parts++; parts == 2 {
					if err := interrupt(); err != nil {
						return err
					}
				}
				for _, e := range part {
					Expect(e.Field).To(Equal(strconv.Itoa(len(fields))))
					fields = append(fields, e.Field)
				}
				return nil
			}))
			r.End()
			q.Cursor, more = end.NextCursor, end.HasMore
		}
		Expect(fields).To(HaveLen(events))
		Expect(pages).To(BeNumerically(">", 1))
		Expect(admission.MemoryUsed()).To(BeZero())
	},
		Entry("when its reader is slow", func() error { admission.Clock().Step(admission.MaxPageTime); return nil }),
		Entry("when a part is not taken", func() error { return errors.New("no room") }),
	)

	It("fits 240 slow readers into one caller's share", func() {
		done := errors.New("the reader has gone")
		var read func(readers int)
		read = func(readers int) {
			r := admission.Impatient("shop")
			defer r.End()
			must(r.Memory.ReadBody(ctx, admission.Body{}))
			Expect(reader.Events(ctx, r, feed, func([]webhook.Event) error {
				if readers < 240 {
					read(readers + 1)
				}
				return done
			})).Error().To(MatchError(done))
		}
		read(1)
	})

	It("has room for the largest payload, which stays charged while its handler keeps copies", func() {
		must(st.Publisher.Publish(ctx, "large", []webhook.Publication{{Field: "e", Payload: bytes.Repeat([]byte("1"), 16<<20)}}))
		r := admission.Impatient("large")
		Expect(r.Memory.Keep(ctx, 1)).To(Succeed())
		must(r.Memory.ReadBody(ctx, admission.Body{}))
		must(reader.Events(ctx, r, feed, func(part []webhook.Event) error { return r.Memory.Keep(ctx, 3*history.EventBytes(&part[0])) }))
		Expect(admission.MemoryUsed()).To(Equal(admission.MaxChargeBytes))
		r.End()
		Expect(admission.MemoryUsed()).To(BeZero())
	})

	It("is only ever of the caller's own namespace", func() {
		q := history.EventQuery{Scope: webhook.Scope{Namespace: "shop"}, Limit: 1}
		found := map[string]int{}
		for _, namespace := range []string{"other", ""} {
			must(reader.Events(ctx, admission.Begin(namespace), q, func(part []webhook.Event) error { found[namespace] += len(part); return nil }))
		}
		Expect(found).To(Equal(map[string]int{"": 1}))
	})
})
