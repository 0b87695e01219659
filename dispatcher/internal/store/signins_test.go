package store_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = backends.Describe("Sign-ins", func(empty func() string) {
	var r *replica
	ana := &webhook.User{Name: "sso:ana", Groups: []string{"sso:on call", `sso:"é"`}, DisplayName: "Ana O'Brien"}
	BeforeEach(func() { r = open(empty()) })
	issue := func(id string) (string, error) {
		return r.SignIns.IssueTicket(ctx, id, ana, r.clock.Now().Add(webhook.SignInLife))
	}
	beRefused := WithTransform(webhook.KindOf, Equal(webhook.Unauthorized))

	It("have one ticket each, which is spent once", func() {
		ticket, err := issue("first")
		Expect(err).NotTo(HaveOccurred())
		Expect(issue("first")).Error().To(beRefused)
		Expect(r.SignIns.TicketUser(ctx, ticket)).To(Equal(ana))
		Expect(r.SignIns.TicketUser(ctx, "first")).Error().To(beRefused)
		Expect(r.SignIns.SpendTicket(ctx, ticket)).To(Succeed())
		Expect(r.SignIns.SpendTicket(ctx, ticket)).To(beRefused)
		Expect(r.SignIns.TicketUser(ctx, ticket)).Error().To(beRefused)
		Expect(issue("first")).Error().To(beRefused)
	})

	It("expire, and are remembered for as long again", func() {
		prune := func() error {
			return r.Retention.Prune(ctx, func(age time.Duration) time.Time { return r.clock.Now().Add(-age) }, func(time.Duration) {})
		}
		ticket, err := issue("first")
		Expect(err).NotTo(HaveOccurred())
		r.clock.Step(webhook.SignInLife + time.Second)
		Expect(r.SignIns.TicketUser(ctx, ticket)).Error().To(beRefused)
		Expect(r.SignIns.SpendTicket(ctx, ticket)).To(beRefused)
		Expect(prune()).To(Succeed())
		Expect(issue("first")).Error().To(beRefused)
		r.clock.Step(webhook.SignInLife)
		Expect(prune()).To(Succeed())
		Expect(issue("first")).NotTo(BeEmpty())
	})

	It("lead to tokens that keep their user", func() {
		token := webhook.Token{ID: "tok_1", Scope: shop, Name: ana.Name, User: ana, ExpiresAt: r.clock.Now().Add(time.Hour)}
		text, err := r.Tenancy.CreateToken(ctx, &token)
		Expect(err).NotTo(HaveOccurred())
		Expect(r.tokenOf(text)).To(HaveField("User", ana))
		Expect(r.SignIns.KnownNamespaces(ctx)).To(Equal([]string{"shop"}))
	})
})

// overlappingWrites notes whether two transactions were ever open at once.
type overlappingWrites struct {
	store.Database

	open atomic.Int64
	seen atomic.Bool
}

func (d *overlappingWrites) Write(ctx context.Context, fn func(database.Tx) error) error {
	if d.open.Add(1) > 1 {
		d.seen.Store(true)
	}
	defer d.open.Add(-1)
	return d.Database.Write(ctx, fn)
}

var _ = It("Sign-ins take one of a stalled PostgreSQL's writing connections, and give up by themselves", func() {
	address := backends.Postgres()
	db := &overlappingWrites{Database: storetest.Open(address)}
	DeferCleanup(db.Close)
	signIns := store.New(db, clock.RealClock{}).SignIns
	blocker, err := pgx.Connect(ctx, address)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() error { return blocker.Close(ctx) })
	Expect(blocker.Exec(ctx, `BEGIN; LOCK TABLE sign_ins`)).Error().NotTo(HaveOccurred())

	const writes = 20
	ended := make(chan error, writes+1)
	for i := range writes {
		go func() {
			_, err := signIns.IssueTicket(ctx, strconv.Itoa(i), &webhook.User{Name: "ana"}, time.Now())
			ended <- err
		}()
	}
	go func() {
		_, err := signIns.TicketUser(ctx, "guess")
		ended <- err
	}()
	for range writes + 1 {
		Eventually(ended).Should(Receive(WithTransform(webhook.KindOf, Equal(webhook.Unavailable))))
	}
	Expect(db.seen.Load()).To(BeFalse())
})
