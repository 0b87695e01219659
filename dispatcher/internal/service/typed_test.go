package service

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// unreadableEvents is a store whose events cannot be listed.
type unreadableEvents struct {
	store.History

	err error
}

func (u unreadableEvents) Events(context.Context, store.EventQuery) (store.Page[webhook.Event], error) {
	return store.Page[webhook.Event]{}, u.err
}

var _ = Describe("A field whose type cannot be listed", func() {
	It("is not internal if only the history of the earlier format could say so", func() {
		svc.store = unreadableEvents{err: store.ErrConverting}
		Expect(svc.wasInternal(ctx, "shop", "order.paid")).To(BeFalse())
	})

	It("is not guessed at while the store is down", func() {
		down := webhook.Errorf(webhook.Unavailable, "down")
		svc.store = unreadableEvents{err: down}
		Expect(svc.wasInternal(ctx, "shop", "order.paid")).Error().To(MatchError(down))
	})
})
