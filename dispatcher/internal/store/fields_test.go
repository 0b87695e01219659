package store_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/ledger"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("The records of fields", func(empty func() string) {
	var r *replica
	BeforeEach(func() { r = open(empty()) })
	key := func(field string) history.FieldKey { return history.FieldKey{Namespace: "shop", Field: field} }
	read := func() *history.FieldSnapshot {
		GinkgoHelper()
		snapshot, err := r.FieldRecords.Read(ctx, nil)
		Expect(err).NotTo(HaveOccurred())
		return snapshot
	}
	save := func(record history.FieldRecord) {
		GinkgoHelper()
		Expect(r.FieldRecords.Save(ctx, "shop", []history.FieldRecord{record})).To(Succeed())
	}
	said := func(internal bool, uid string, age time.Duration, generation int64) history.FieldRecord {
		return history.FieldRecord{FieldKey: key("risk"), Internal: internal, TypeUID: uid, TypeCreatedAt: start.Add(-age), TypeGeneration: generation}
	}

	It("let any type make a field internal, and only a later one make it public", func() {
		for _, step := range []struct {
			record history.FieldRecord
			wins   bool
		}{
			{said(true, "a", time.Hour, 2), true},
			{said(false, "a", time.Hour, 1), false},
			{said(false, "older", 2*time.Hour, 9), false},
			{said(false, "a", time.Hour, 3), true},
			{history.FieldRecord{FieldKey: key("risk"), Internal: true}, false},
			{said(true, "older", 2*time.Hour, 1), true},
			{said(false, "newer", 0, 1), true},
		} {
			before := read()
			save(step.record)
			want := before.Records[key("risk")]
			if step.wins {
				want = step.record
			}
			Expect(r.FieldRecords.Read(ctx, before)).To(HaveField("Records", HaveKeyWithValue(key("risk"), want)))
		}
		latest := read()
		Expect(r.FieldRecords.Read(ctx, latest)).To(BeIdenticalTo(latest))
	})

	It("are made from a history without any, for each field whose latest event is internal", func() {
		publish := func(n int, field, tenant string, internal bool, tags ...string) {
			r.publishMany(n, webhook.Publication{Field: field, Tenant: tenant, Payload: []byte("1"), Internal: internal, Tags: tags})
		}
		publish(1, "early", "acme", true, "one tag")
		publish(1, "reopened", "acme", true)
		publish(2100, "team", "", false)
		publish(1, "reopened", "acme", false)
		publish(1, "late", "", true)
		Expect(r.FieldRecords.History(ctx, key("reopened"))).To(Equal(history.WasShown))
		Expect(r.FieldRecords.History(ctx, key("team"))).To(Equal(history.NoEvidence))
		Expect(read().Scanned).To(BeFalse())

		Expect(r.FieldRecords.Scan(ctx, func(time.Duration) {})).To(Succeed())
		Expect(read()).To(And(HaveField("Scanned", true), HaveField("Records", ConsistOf(
			history.FieldRecord{FieldKey: key("early"), Internal: true}, history.FieldRecord{FieldKey: key("late"), Internal: true}))))
	})

	It("go aside with the history of a namespace that is made again, and come back with it", func() {
		bind := func(uid string) {
			Expect(r.Namespaces.Bind(ctx, "shop", ledger.Evidence{UID: uid})).Error().NotTo(HaveOccurred())
		}
		bind("first")
		save(said(true, "a", 0, 1))
		before := read()
		bind("second")
		Expect(r.FieldRecords.Read(ctx, before)).To(HaveField("Records", Not(HaveKey(key("risk")))))
		bind("first")
		Expect(read().Records).To(HaveKeyWithValue(key("risk"), HaveField("Internal", true)))
	})
})
