package auth

import (
	"context"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// countingStore stands in for the store, so that reads can be counted. The end-to-end suite uses real ones.
type countingStore struct {
	issued map[string]time.Time
	stored map[webhook.TokenHash]webhook.Token
	reads  int
	err    error
}

func (s *countingStore) TokenExpiry(text string) (time.Time, bool) {
	at, issued := s.issued[text]
	return at, issued
}

func (s *countingStore) TokenByHash(_ context.Context, _ webhook.Scope, hash webhook.TokenHash) (webhook.Token, error) {
	s.reads++
	if token, found := s.stored[hash]; found || s.err != nil {
		return token, s.err
	}
	return webhook.Token{}, webhook.Errorf(webhook.NotFound, "token not found")
}

var _ = Describe("An issued token", func() {
	var (
		clk    *clocktesting.FakeClock
		store  *countingStore
		tokens *Tokens
	)
	issue := func(text, tenant string) {
		token := webhook.Token{
			ID: "tok_1", Scope: webhook.Scope{Namespace: "shop", Tenant: tenant}, Name: "ana", Scopes: []string{"read"},
			ReturnURL: "https://shop.example", ExpiresAt: clk.Now().Add(time.Hour),
		}
		store.issued[text], store.stored[webhook.HashToken(text)] = token.ExpiresAt, token
	}
	try := func(text string) (Principal, error) { return tokens.Authenticate(context.Background(), text) }
	BeforeEach(func() {
		clk = clocktesting.NewFakeClock(time.Now())
		store = &countingStore{issued: map[string]time.Time{}, stored: map[webhook.TokenHash]webhook.Token{}}
		tokens = NewTokens(store, clk)
		issue("good", "acme")
	})

	It("has its scopes, and names itself or its user in the audit trail", func() {
		issue("console", "")
		tenant, user := must(try("good")), must(try("console"))
		Expect(tenant.Scopes()).To(Equal([]string{"read"}))
		Expect([]string{tenant.Actor(), user.Actor()}).To(Equal([]string{"token:tok_1", "user:ana"}))
		Expect(user.IsScopedUser()).To(BeFalse())
	})

	It("is read once a second, and no more once it is revoked", func() {
		for range 100 {
			must(try("good"))
		}
		clear(store.stored)
		clk.Step(time.Second)
		for range 100 {
			Expect(try("good")).Error().To(MatchError(ContainSubstring("revoked")))
			clk.Step(time.Second)
		}
		Expect(store.reads).To(Equal(2))
	})

	It("costs no read if it is forged", func() {
		for i := range 100 {
			Expect(try(fmt.Sprint("etk_", i))).Error().To(MatchError(errTokenUnknown))
		}
		Expect(store.reads).To(BeZero())
	})

	It("ends on time, and then says where to get another", func() {
		clk.Step(time.Hour - time.Millisecond)
		must(try("good"))
		clk.Step(time.Millisecond)
		for range 100 {
			_, err := try("good")
			Expect(err).To(Equal(&ExpiredError{ReturnURL: "https://shop.example"}))
			Expect(webhook.KindOf(err)).To(Equal(webhook.Unauthorized))
		}
		Expect(store.reads).To(Equal(2))
	})

	It("works again when a clock that was ahead has been corrected", func() {
		clk.Step(2 * time.Hour)
		Expect(try("good")).Error().To(MatchError(errTokenExpired))
		clk.Step(-2 * time.Hour)
		must(try("good"))
	})

	It("is neither accepted nor called bad while the store is down", func() {
		must(try("good"))
		store.err = errors.New("down")
		clk.Step(time.Second)
		Expect(try("good")).Error().To(MatchError("down"))
		store.err = nil
		must(try("good"))
	})

	It("may make 100 requests at once, and then 20 a second", func() {
		caller, limiter := must(try("good")), NewLimiter(clk)
		admitted := func() (n int) {
			for limiter.TakeWithBurst(caller.Owner(), caller.RateLimit, caller.Burst, 1, 0) == 0 {
				n++
			}
			return n
		}
		Expect(admitted()).To(Equal(100))
		clk.Step(time.Second)
		Expect(admitted()).To(Equal(20))
	})
})
