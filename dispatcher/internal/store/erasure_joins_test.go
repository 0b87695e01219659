package store_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/erasure"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("An erasure whose history changes hands", func(empty func() string) {
	var r *replica
	BeforeEach(func() {
		r = open(empty())
		r.bind("uid-1")
	})
	unfinished := func() erasure.Erasure {
		GinkgoHelper()
		all, err := r.Eraser.UnfinishedErasures(ctx)
		Expect(all, err).To(HaveLen(1))
		return all[0]
	}
	finish := func() {
		GinkgoHelper()
		e := unfinished()
		Expect(r.Eraser.RunErasure(ctx, &e)).To(Succeed())
		Expect(r.Eraser.FinishErasure(ctx, &e)).To(Succeed())
	}

	It("does not count as run while the history is set aside", func() {
		r.publishTagged("acme", "1")
		Expect(r.Eraser.BeginErasure(ctx, acmeOfShop)).To(Succeed())
		stale := unfinished()
		r.bind("uid-2")
		Expect(r.Eraser.RunErasure(ctx, &stale)).To(refusal(webhook.Unavailable))
		Expect(r.Namespaces.Adopt(ctx, "shop")).To(Succeed())
		finish()
		Expect(r.payloadsIn("shop")).To(BeEmpty())
	})

	It("takes no later event by a position from before a join", func() {
		r.bind("uid-2")
		r.publishTagged("acme", "1", personalTag)
		r.beginTagErasure("", personalTag)
		stale := unfinished()
		r.publishTagged("acme", "2", personalTag)
		Expect(r.Namespaces.Adopt(ctx, "shop")).To(Succeed())
		Expect(r.Eraser.RunErasure(ctx, &stale)).To(refusal(webhook.Unavailable))
		r.finishErasures()
		Expect(r.payloadsIn("shop")).To(ConsistOf("2"))
	})

	It("does not count an event as erased at its position from before a join", func() {
		r.bind("uid-2")
		stale, err := r.Eraser.BeginEventErasure(ctx, "shop", r.publish(event("e")).EventID)
		Expect(err).NotTo(HaveOccurred())
		Expect(r.Namespaces.Adopt(ctx, "shop")).To(Succeed())
		Expect(r.Eraser.RunErasure(ctx, stale)).To(refusal(webhook.Unavailable))
		r.finishErasures()
	})

	It("is not replaced in a join by a finished one of the same tenant", func() {
		r.publishTagged("acme", "1")
		r.bind("uid-2")
		Expect(r.Eraser.BeginErasure(ctx, acmeOfShop)).To(Succeed())
		finish()
		aside, err := r.Namespaces.SetAside(ctx, "shop")
		Expect(aside, err).To(HaveLen(1))
		Expect(r.Eraser.BeginErasure(ctx, webhook.Scope{Namespace: aside[0], Tenant: "acme"})).To(Succeed())
		Expect(r.Namespaces.Adopt(ctx, "shop")).To(Succeed())
		finish()
		Expect(r.payloadsIn("shop")).To(BeEmpty())
	})
})
