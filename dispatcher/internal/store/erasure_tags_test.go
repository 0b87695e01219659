package store_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const personalTag = "ines@example.org"

func (r *replica) publishTagged(tenant, payload string, tags ...string) {
	GinkgoHelper()
	r.publish(webhook.Publication{Field: "e", Tenant: tenant, Payload: []byte(payload), Tags: tags})
}

// finishErasures runs what the store has recorded, as a replica that resumes it does.
func (r *replica) finishErasures() {
	GinkgoHelper()
	unfinished, err := r.Eraser.UnfinishedErasures(ctx)
	Expect(unfinished, err).NotTo(BeEmpty())
	for i := range unfinished {
		Expect(r.Eraser.RunErasure(ctx, &unfinished[i])).To(Succeed())
	}
	Expect(r.count("erasures")).To(BeZero())
}

func (r *replica) beginTagErasure(tenant, tag string) {
	GinkgoHelper()
	waiting, leave := context.WithCancel(ctx)
	DeferCleanup(leave)
	Expect(r.Eraser.BeginTagErasure(waiting, webhook.Scope{Namespace: "shop", Tenant: tenant}, tag)).Error().NotTo(HaveOccurred())
}

var _ = backends.Describe("The erasure of a tag", func(empty func() string) {
	fill := func(r *replica) {
		r.publishTagged("acme", "1", "order:1", personalTag)
		r.publishTagged("globex", "2", "order:1")
		r.publishTagged("acme", "3", personalTag+".uk")
		Expect(r.IndexAll(ctx, "shop")).To(Succeed())
		r.publishTagged("", "4", personalTag)
		r.publishTagged("initech", "5", "order:1")
		r.publishTagged("acme", "6")
		Expect(r.Publisher.Publish(ctx, "other", []webhook.Publication{{Field: "e", Payload: []byte("7"), Tags: []string{personalTag}}})).To(HaveLen(1))
	}

	DescribeTable("takes the events that have it then, and no others", func(resumed bool) {
		address := empty()
		r := open(address)
		fill(r)
		r.beginTagErasure("", personalTag)
		r.beginTagErasure("globex", "order:1")
		r.publishTagged("acme", "8", personalTag)
		if resumed {
			Expect(r.close()).To(Succeed())
			r = open(address)
		}
		r.finishErasures()
		Expect(r.payloadsIn("shop")).To(ConsistOf("3", "5", "6", "8"))
		Expect(r.payloadsIn("other")).To(HaveLen(1))
	}, Entry("by the index, while its caller waits", false), Entry("by its digest, after a restart", true))

	It("is repeated in a restored store from a ledger that does not hold the tag", func() {
		live := open(backends.SQLite())
		fill(live)
		target := storetest.Open(empty())
		Expect(store.Copy(ctx, live.db, target, func(string, int64, int64) {})).To(Succeed())
		restored := over(target)
		live.beginTagErasure("", personalTag)
		live.beginTagErasure("globex", "order:1")
		pages := live.offer()
		Expect(fmt.Sprint(pages)).NotTo(Or(ContainSubstring("ines"), ContainSubstring("order")))

		restored.clock.Step(time.Second)
		restored.publishTagged("acme", "8", personalTag)
		Expect(restored.repeat(pages)).To(Equal(2))
		Expect(restored.payloadsIn("shop")).To(ConsistOf("3", "5", "6", "8"))
		Expect(restored.repeat(pages)).To(BeZero())
		Expect(restored.offer()).To(Equal(pages))
		restored.retain(start.Add(time.Hour))
		Expect(restored.offer()[0]).To(BeEmpty())
	})
})

var _ = It("leaves an erased tag in no file of a SQLite store", func() {
	path := backends.SQLite()
	r := open(path)
	inFiles := func() (all []byte) {
		names, err := filepath.Glob(path + "*")
		Expect(names, err).NotTo(BeEmpty())
		for _, name := range names {
			if filepath.Ext(name) != ".reserve" {
				content, err := os.ReadFile(name)
				Expect(err).NotTo(HaveOccurred())
				all = append(all, content...)
			}
		}
		return all
	}
	for i := range 40 {
		r.publishTagged("acme", "1", []string{personalTag, "kept@example.org"}[i%2])
	}
	r.beginTagErasure("", personalTag)
	r.finishErasures()
	Expect(string(inFiles())).To(And(ContainSubstring("kept@example.org"), Not(ContainSubstring(personalTag))))
})
