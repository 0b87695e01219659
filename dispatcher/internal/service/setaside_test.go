package service

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/identity"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("A history that is set aside", func() {
	It("is not shown to a Kubernetes user who names it, although a deleted namespace's is", func() {
		svc.confirm = func(string) error { return identity.ErrGone }
		begin("shop").End()
		_, err := svc.Begin(auth.AuthorizedUser("admin", webhook.SetAsideName("shop", 1)))
		Expect(err).To(HaveOccurred())
		Expect(webhook.KindOf(err)).To(Equal(webhook.NotFound))
	})
})
