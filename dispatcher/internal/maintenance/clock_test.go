package maintenance_test

import (
	"time"

	"github.com/jackc/pgx/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/usage"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/clockjump"
)

const (
	wrong     = 402 * day
	retention = 30 * day
)

var crm = &webhook.Endpoint{EndpointLifecycle: webhook.EndpointLifecycle{ID: "whe_crm", Namespace: "shop", Name: "crm", UID: "uid", Activation: start}}

// records counts what retention removes sooner or later.
type records struct{ Events, Waiting, UsageDays, AuditLines, Tokens, KeyUses int }

var oneOfEach = records{1, 1, 1, 1, 1, 1}

// writeOneOfEach returns the hash of its token.
func (d *dispatcher) writeOneOfEach() webhook.TokenHash {
	GinkgoHelper()
	d.deliver()
	now := d.watch.Now()
	Expect(d.Meter.RollUp(ctx)).To(Succeed())
	Expect(d.Trail.Audit(ctx, "shop", webhook.AuditLine{Action: webhook.SecretRead})).To(Succeed())
	Expect(d.Tenancy.NoteUses(ctx, "shop", []tenancy.Use{{KeyName: "app", At: now}})).To(Succeed())
	text, err := d.Tenancy.CreateToken(ctx, &webhook.Token{ID: "tok_1", Scope: shop, CreatedAt: now, ExpiresAt: now.Add(time.Hour)})
	Expect(err).NotTo(HaveOccurred())
	return webhook.HashToken(text)
}

func (d *dispatcher) deliver() {
	GinkgoHelper()
	p := webhook.Publication{Field: "e", Payload: []byte(`{}`), Targets: []webhook.Target{{Endpoint: &crm.EndpointLifecycle}}}
	Expect(d.Publisher.Publish(ctx, "shop", []webhook.Publication{p})).To(HaveLen(1))
}

// afterRetention runs the passes that remove things, and counts what they leave.
func (d *dispatcher) afterRetention(token webhook.TokenHash) records {
	GinkgoHelper()
	Expect(d.keeper.Run(ctx)).To(Succeed())
	Expect(d.retain(retention)).To(Succeed())
	waiting, err := d.History.Deliveries(ctx, history.DeliveryQuery{Scope: shop, Status: webhook.Pending, Limit: 10})
	Expect(err).NotTo(HaveOccurred())
	usage, err := d.Meter.Usage(ctx, usage.Query{Scope: shop, Period: store.Period{Since: start.Add(-day), Until: start.Add(day)}, Interval: usage.Daily, Limit: 10})
	Expect(err).NotTo(HaveOccurred())
	audit, err := d.Trail.AuditLines(ctx, audit.Query{Scope: shop, Limit: 10})
	Expect(err).NotTo(HaveOccurred())
	uses, err := d.Tenancy.KeyUses(ctx, "shop", "", 10)
	Expect(err).NotTo(HaveOccurred())
	left := records{Events: len(d.events()), Waiting: len(waiting.Items), UsageDays: len(usage.Items), AuditLines: len(audit.Items), KeyUses: len(uses)}
	if _, err := d.Tenancy.TokenByHash(ctx, shop, token); err == nil {
		left.Tokens = 1
	}
	return left
}

// fail makes a delivery whose first attempt fails now, and whose retry follows after an hour.
func (d *dispatcher) fail() {
	GinkgoHelper()
	d.deliver()
	Eventually(d.latestGrant).Should(HaveField("Jobs", HaveLen(1)))
	g, now := d.latestGrant(), d.machine.wall.Now()
	Expect(d.Queue.Record(ctx, &queue.Outcome{
		Lease: g.Lease, Endpoint: crm, Activation: crm.Activation, Job: g.Jobs[0],
		Attempt: webhook.Attempt{Number: 1, StartedAt: now, ResponseStatus: 500}, RetryAt: now.Add(time.Hour),
	})).To(Succeed())
}

func (d *dispatcher) release() {
	GinkgoHelper()
	Expect(d.Queue.Release(ctx, d.latestGrant().Lease, crm.EndpointLifecycle, "")).To(Succeed())
}

// retryAfterPass returns when the one retry is due, once the dispatcher has looked for misdated ones.
func (d *dispatcher) retryAfterPass() time.Time {
	GinkgoHelper()
	Expect(d.election.Run(ctx)).To(Succeed())
	Expect(d.redater.Run(ctx)).To(Succeed())
	tickets, err := d.Queue.Waiting(ctx, crm.ID, queue.Retries, 0, 10)
	Expect(tickets, err).To(HaveLen(1))
	return tickets[0].DueAt
}

var _ = backends.Describe("Maintenance", func(empty func() string) {
	var (
		address string
		m       *machine
		d       *dispatcher
	)
	BeforeEach(func() {
		address, m = empty(), newMachine()
		d = startOn(storetest.Open(address), m)
	})
	// restart lets real time pass, or the clock jump, while no dispatcher runs. The next cannot tell which.
	restart := func(gap time.Duration) {
		d.stop()
		m.jump(gap)
		d = startOn(storetest.Open(address), m)
	}

	It("removes each kind of record when its time has really passed", func() {
		token := d.writeOneOfEach()
		m.pass(retention - time.Second)
		Expect(d.afterRetention(token)).To(Equal(records{Events: 1, Waiting: 1, UsageDays: 1, AuditLines: 1, KeyUses: 1}))
		m.pass(2 * time.Second)
		Expect(d.afterRetention(token).Waiting).To(BeZero())
		m.pass(wrong - retention)
		Expect(d.afterRetention(token)).To(BeZero())
	})

	It("removes nothing while the clock is far ahead, and is on time again afterwards", func() {
		token := d.writeOneOfEach()
		m.jump(wrong)
		Expect(d.afterRetention(token)).To(Equal(oneOfEach))
		m.pass(5 * time.Second)
		m.jump(-wrong)
		Expect(d.afterRetention(token)).To(Equal(oneOfEach))
		Expect(d.watch.Cutoff(retention)).To(Equal(m.wall.Now().Add(-retention)))
	})

	DescribeTable("removes nothing when it starts, again and again, under a clock far ahead", func(recorded bool) {
		token := d.writeOneOfEach()
		if recorded {
			Expect(d.keeper.Run(ctx)).To(Succeed())
		}
		restart(wrong)
		for range 3 {
			Expect(d.afterRetention(token)).To(Equal(oneOfEach))
			m.pass(time.Hour)
			restart(time.Second)
		}
	},
		Entry("with a record of the clock", true),
		Entry("on a store from a release that kept none", false),
	)

	It("catches up with a long downtime after a day of running, however often it restarts", func() {
		token := d.writeOneOfEach()
		restart(wrong)
		for range 3 {
			Expect(d.afterRetention(token)).To(Equal(oneOfEach))
			m.pass(clockjump.DoubtAhead/3 - time.Second)
			Expect(d.keeper.Run(ctx)).To(Succeed())
			restart(5 * time.Minute)
		}
		m.pass(time.Minute)
		Expect(d.afterRetention(token)).To(Equal(records{Events: 1}), "a delivery that has just expired can still be seen")
	})

	DescribeTable("keeps what was written while the clock was far behind", func(startsThen bool) {
		Expect(d.keeper.Run(ctx)).To(Succeed())
		if startsThen {
			restart(-wrong)
		} else {
			m.jump(-wrong)
		}
		token := d.writeOneOfEach()
		m.jump(wrong)
		Expect(d.afterRetention(token)).To(Equal(oneOfEach))
		m.pass(2 * day)
		Expect(d.afterRetention(token)).To(And(HaveField("Waiting", 1), HaveField("AuditLines", 1), HaveField("UsageDays", 1)))
	},
		Entry("in a running dispatcher", false),
		Entry("at the start", true),
	)

	It("starts a misdated retry's interval once, and tells the lane", func() {
		m.jump(10 * time.Minute)
		d.fail()
		Expect(d.retryAfterPass()).To(Equal(start.Add(70 * time.Minute)))
		epoch := d.latestGrant().Epoch
		m.jump(-10 * time.Minute)
		for range 3 {
			Expect(d.retryAfterPass()).To(Equal(start.Add(time.Hour)))
			m.pass(time.Second)
		}
		Expect(d.latestGrant().Epoch).To(Equal(epoch + 1))
	})

	It("has an endpoint without a lane leased for its misdated retry", func() {
		m.jump(wrong)
		d.fail()
		d.release()
		m.jump(-wrong)
		Expect(d.retryAfterPass()).To(Equal(start.Add(time.Hour)))
		Expect(d.Queue.Due(ctx, start.Add(time.Hour))).To(HaveLen(1))
	})
})

var _ = Describe("Replicas whose clocks differ", func() {
	var address string
	var right, ahead *dispatcher
	var aheadMachine *machine
	BeforeEach(func() {
		address, aheadMachine = backends.Postgres(), newMachine()
		aheadMachine.jump(wrong)
		right = startOn(storetest.Open(address), newMachine())
		Expect(right.keeper.Run(ctx)).To(Succeed())
		ahead = startOn(storetest.Open(address), aheadMachine)
	})
	elect := func(replicas ...*dispatcher) {
		GinkgoHelper()
		for _, d := range replicas {
			Expect(d.election.Run(ctx)).To(Succeed())
		}
	}

	It("elect one leader, which is not one that is shutting down", func() {
		elect(right, ahead)
		Expect(right.election.Leads()).NotTo(Equal(ahead.election.Leads()))
		for _, pair := range [][2]*dispatcher{{right, ahead}, {ahead, right}} {
			pair[0].Queue.Cluster().Advertise(-1)
			pair[1].Queue.Cluster().Advertise(0)
			Eventually(func() bool {
				elect(right, ahead)
				return pair[1].election.Leads() && !pair[0].election.Leads()
			}).Should(BeTrue())
		}
	})

	It("remove nothing early when the one that has long been ahead comes to lead", func() {
		token := right.writeOneOfEach()
		ahead.Queue.Cluster().Advertise(-1)
		Eventually(func() bool { elect(right, ahead); return right.election.Leads() && !ahead.election.Leads() }).Should(BeTrue())
		for range 4 {
			for _, d := range []*dispatcher{right, ahead} {
				d.machine.pass(clockjump.DoubtAhead / 2)
				Expect(d.keeper.Run(ctx)).To(Succeed())
			}
		}
		right.stop()
		Expect(ahead.afterRetention(token)).To(And(HaveField("Waiting", 1), HaveField("AuditLines", 1), HaveField("UsageDays", 1)))
	})

	It("leave the retries of the one that is ahead alone until it has gone", func() {
		elect(right)
		Expect(right.redater.Run(ctx)).To(Succeed())
		ahead.fail()
		Expect(right.retryAfterPass()).To(Equal(start.Add(wrong + time.Hour)))
		ahead.release()
		Expect(right.retryAfterPass()).To(Equal(start.Add(wrong + time.Hour)))
		ahead.stop()
		Expect(right.retryAfterPass()).To(Equal(start.Add(time.Hour)))
	})

	It("do not wait for a dead replica whose session the server's wrong clock has dated ahead", func() {
		conn, err := pgx.Connect(ctx, address)
		Expect(err).NotTo(HaveOccurred())
		defer conn.Close(ctx)
		Expect(conn.Exec(ctx, `INSERT INTO replicas (id, busy, expires_at) VALUES ('dead', 0, now() + interval '402 days')`)).Error().NotTo(HaveOccurred())
		Expect(right.Queue.Peers(ctx)).To(And(Not(BeEmpty()), Not(ContainElement(HaveField("Session", "dead")))))
	})
})
