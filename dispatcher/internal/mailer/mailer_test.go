package mailer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/types"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/mailqueue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/testenv/mailtest"
)

const ana, bo, gil = "ana@acme.example", "bo@acme.example", "gil@globex.example"

func say(words ...string) types.GomegaMatcher {
	var all []types.GomegaMatcher
	for _, text := range words {
		all = append(all, HaveField("Body", ContainSubstring(text)))
	}
	return And(all...)
}

func goTo(contacts ...string) types.GomegaMatcher { return HaveField("To", Equal(contacts)) }

func refuse(command mailtest.Command, argument string, code int, text string) {
	server.Answer(func(c mailtest.Command, a string) error {
		if c == command && (argument == "" || a == argument) {
			return mailtest.Refusal(code, text)
		}
		return nil
	})
}

// hang keeps the server from answering a command until the spec ends. The channel tells when it has been reached.
func hang(command mailtest.Command, argument string) <-chan struct{} {
	reached, over := make(chan struct{}, 10), make(chan struct{})
	DeferCleanup(func() { close(over) })
	server.Answer(func(c mailtest.Command, a string) error {
		if c != command || a != argument {
			return nil
		}
		reached <- struct{}{}
		<-over
		return errors.New("too late")
	})
	return reached
}

// passUntil cuts a pass off once the server hangs.
func (r *replica) passUntil(reached <-chan struct{}, meanwhile func()) {
	GinkgoHelper()
	passing, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := r.mailer.Pass(passing)
		ended <- err
	}()
	Eventually(reached).Should(Receive())
	meanwhile()
	cancel()
	Eventually(ended).Should(Receive(HaveOccurred()))
}

var _ = backends.Describe("Mail", func(empty func() string) {
	var address string
	var r *replica
	var crm *directory.Entry
	BeforeEach(func() {
		address = empty()
		r, crm = open(address), addEndpoint("acme", "CRM")
		r.setContacts("acme", ana, bo)
	})

	It("tells of a degraded endpoint at once, and of all that follows in one mail 15 minutes later", func() {
		r.answer(crm, 503, 200, 503)
		Expect(r.waiting()).To(BeZero())
		r.answer(crm, 503)
		first := r.next()
		Expect(first).To(And(goTo(ana, bo), HaveField("From", "hooks@shop.example"), HaveField("Subject", "The webhook endpoint “CRM” keeps failing")))
		Expect(first.Body).To(Equal(`There is news about the webhook endpoints of “acme”.

“CRM” keeps failing.
  Host: acme.example:8443
  ID: ` + crm.ID + `
  2026-07-27 14:00 UTC: degraded
  Cause: The receiver has an error of its own (HTTP 503).
  Next step: Look in its logs. Then send a test.

Manage your endpoints:
https://shop.example/webhooks

You get this message as a contact for these webhooks, at most once in 15 minutes.
`))
		Expect(first.Header.AddressList("From")).To(HaveExactElements(HaveField("Name", "Loja São João")))
		Expect(first.Header.Date()).To(BeTemporally("==", clk.Now()))

		erp := addEndpoint("acme", "ERP")
		r.answer(crm, 200, 404, 404, 200)
		r.answer(erp, 401, 401, 401)
		Expect(r.after(mailqueue.Interval - time.Second)).To(BeEmpty())
		Expect(r.after(time.Second)).To(HaveExactElements(And(
			HaveField("Subject", "Your webhook endpoints (disabled: 1, healthy again: 1)"),
			say("“ERP” was disabled", "HTTP 401", "turn it back on", "“CRM” is healthy again", "changed 3 times", "HTTP 404"))))
		Expect(r.after(mailqueue.Interval)).To(BeEmpty())
		Expect(r.tally).To(Equal(tally{sent: 4}))
		Expect(r.notices).To(Equal([]string{
			webhook.FieldDegraded, webhook.FieldHealthy, webhook.FieldDegraded, webhook.FieldHealthy, webhook.FieldDegraded, webhook.FieldDisabled,
		}))
	})

	It("keeps its news while the server is down and across a restart, and says that it waits", func() {
		r.answer(crm, 500, 500)
		down := must(ParseServer("smtp://" + server.Address))
		down.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }
		r.mailer.Server = down
		for range 3 {
			clk.Step(24 * time.Hour)
			Expect(r.mailer.Pass(ctx)).Error().To(MatchError(ContainSubstring("connection refused")))
		}
		Expect(r.tally).To(Equal(tally{failed: 3, tenants: 1, since: start}))
		r.answer(crm, 500)
		Expect(r.close()).To(Succeed())
		Expect(open(address).after(0)).To(HaveExactElements(say("2026-07-27 14:00 UTC: degraded\n  2026-07-30 14:00 UTC: disabled")))
	})

	It("loses nothing that happens while a mail is being sent", func() {
		r.answer(crm, 500, 500)
		sending := r
		server.Answer(func(c mailtest.Command, _ string) error {
			defer GinkgoRecover()
			if c == mailtest.Data {
				sending.answer(crm, 200)
			}
			return nil
		})
		Expect(r.next()).To(say("keeps failing"))
		server.Answer(nil)
		Expect(r.after(mailqueue.Interval)).To(HaveExactElements(say("is healthy again")))
	})

	It("delays no delivery while the server hangs, and waits 15 minutes before it repeats what may have arrived", func() {
		r.answer(crm, 500, 500)
		clk.Step(mailqueue.Gathering)
		r.passUntil(hang(mailtest.Data, ana), func() { r.answer(crm, 200, 200) })
		server.Answer(nil)
		Expect(r.after(mailqueue.Interval - time.Second)).To(BeEmpty())
		Expect(r.after(time.Second)).To(HaveExactElements(say("degraded", "healthy again")))
	})

	It("sends what a replica had claimed when it died", func() {
		r.answer(crm, 500, 500)
		clk.Step(mailqueue.Gathering)
		Expect(r.Mail.Claim(ctx, scope("acme"))).NotTo(BeNil())
		Expect(r.Mail.Claim(ctx, scope("acme"))).To(BeNil())
		Expect(r.after(mailqueue.Interval)).To(HaveLen(1))
	})

	It("is not held back by a clock that was ahead", func() {
		clk.Step(365 * 24 * time.Hour)
		r.answer(crm, 500, 500)
		r.next()
		clk.SetTime(start)
		r.answer(crm, 200)
		Expect(r.next()).To(say("is healthy again"))
	})

	It("keeps nothing without contacts, for a deleted endpoint, for an offboarded tenant or while mail is off", func() {
		r.answer(addEndpoint("globex", "no contacts"), 500, 500)
		r.answer(addEndpoint("", "no tenant"), 500, 500)
		Expect(r.waiting()).To(BeZero())

		r.answer(crm, 500, 500)
		r.observe(crm, func(v *webhook.EndpointLifecycle) { v.Deleted = true })
		Expect(r.after(mailqueue.Gathering)).To(BeEmpty())
		Expect(r.waiting()).To(BeZero())

		r.answer(addEndpoint("acme", "ERP"), 500, 500)
		Expect(r.waiting()).To(Equal(1))
		must(r.Eraser.BeginOffboarding(ctx, scope("acme"), "ana", 1))
		Expect(r.waiting()).To(BeZero())
		Expect(r.Tenancy.Tenant(ctx, scope("acme"))).To(HaveField("Contacts", BeEmpty()))

		r.setContacts("globex", gil)
		Expect(r.close()).To(Succeed())
		off := openWith(address, false)
		off.answer(addEndpoint("globex", "off"), 500, 500)
		Expect(off.waiting()).To(BeZero())
	})

	It("tells a contact whom the server has put off later, and the others nothing twice", func() {
		r.answer(crm, 500, 500)
		refuse(mailtest.Rcpt, bo, 450, "4.2.0 <"+bo+"> is greylisted")
		Expect(r.next()).To(goTo(ana))
		Expect(string(logged.Contents())).To(And(ContainSubstring("greylisted"), Not(ContainSubstring(bo))))
		server.Answer(nil)
		r.answer(addEndpoint("acme", "ERP"), 500, 500)
		Expect(r.after(mailqueue.Interval)).To(HaveExactElements(And(goTo(ana), say("ERP"), Not(say("CRM"))), And(goTo(bo), say("CRM", "ERP"))))
		Expect(r.waiting()).To(BeZero())
	})
})

var _ = Describe("Mail", func() {
	var r *replica
	var crm *directory.Entry
	BeforeEach(func() {
		r, crm = open(backends.SQLite()), addEndpoint("acme", "CRM")
		r.setContacts("acme", ana, bo)
		r.setContacts("globex", gil)
	})
	degradeBoth := func() {
		r.answer(crm, 500, 500)
		clk.Step(time.Second)
		r.answer(addEndpoint("globex", "ERP"), 500, 500)
	}

	It("gives up on an address that does not exist, and on nobody else", func() {
		degradeBoth()
		server.Answer(func(c mailtest.Command, to string) error {
			if c == mailtest.Rcpt && to != bo {
				return mailtest.Refusal(550, "5.1.1 no such user")
			}
			return nil
		})
		Expect(r.next()).To(goTo(bo))
		Expect(r.waiting()).To(BeZero())
		Expect([]int{r.tally.sent, r.tally.refused, r.tally.failed}).To(Equal([]int{1, 2, 0}))
	})

	DescribeTable("outlasts a server that refuses everything", func(command mailtest.Command, code int, text string) {
		r.answer(crm, 500, 500)
		refuse(command, "", code, text)
		clk.Step(mailqueue.Gathering)
		_, _ = r.mailer.Pass(ctx) // Only a refusal of the session is an error.
		Expect([]int{r.tally.sent, r.tally.refused, r.tally.failed}).To(HaveExactElements(0, 0, BeNumerically(">", 0)))
		server.Answer(nil)
		Expect(r.after(retryAfter)).To(HaveExactElements(goTo(ana, bo)))
	},
		Entry(nil, mailtest.Mail, 553, "5.7.1 the sender is not verified"), Entry(nil, mailtest.Rcpt, 550, "relay not permitted"),
		Entry(nil, mailtest.Rcpt, 421, "4.3.2 shutting down"), Entry(nil, mailtest.Data, 451, "4.3.0 the disk is full"),
		Entry(nil, mailtest.Data, 554, "5.7.1 over the daily quota"))

	DescribeTable("keeps the contacts that a reply names out of the log", func(command mailtest.Command, code int) {
		r.answer(crm, 500, 500)
		refuse(command, "", code, "not verified: "+ana+", "+strings.ToUpper(bo))
		clk.Step(mailqueue.Gathering)
		_, err := r.mailer.Pass(ctx)
		Expect(fmt.Sprint(err, string(logged.Contents()))).To(And(ContainSubstring("not verified: [contact], [contact]"), Not(ContainSubstring("@"))))
	}, Entry("when it refuses the message", mailtest.Data, 554), Entry("when it ends the session", mailtest.Rcpt, 421))

	It("mails the others while one tenant's message is refused, and gives that up after days", func() {
		degradeBoth()
		refuse(mailtest.Data, ana, 554, "5.7.1 spam")
		Expect(r.next()).To(goTo(gil))
		for range maxRefusals - 2 {
			r.after(mailqueue.Interval)
		}
		Expect(r.waiting()).To(Equal(1))
		r.after(mailqueue.Interval)
		Expect(r.waiting()).To(BeZero())
		Expect(r.tally.refused).To(Equal(2))
	})

	It("puts a tenant at whose address the server hangs behind the others", func() {
		degradeBoth()
		clk.Step(mailqueue.Gathering)
		r.passUntil(hang(mailtest.Rcpt, ana), func() {})
		Expect(r.after(0)).To(HaveExactElements(goTo(gil)))
		Expect(r.waiting()).To(Equal(1))
	})

	It("waits until a restored store has caught up with the namespace", func() {
		r.answer(crm, 500, 500)
		r.mailer.ConfirmNamespace = func(string) error { return errors.New("not yet") }
		Expect(r.after(mailqueue.Gathering)).To(BeEmpty())
		r.mailer.ConfirmNamespace = func(string) error { return nil }
		Expect(r.after(retryAfter)).To(HaveLen(1))
	})

	It("follows a disable by hand, and does not call an endpoint disabled that is on again", func() {
		r.observe(crm, disabledByHand)
		Expect(r.next()).To(say("was disabled", "by hand"))
		erp := addEndpoint("acme", "ERP")
		r.answer(erp, 500, 500, 500)
		for _, e := range []*directory.Entry{crm, erp} {
			r.observe(e, func(v *webhook.EndpointLifecycle) { v.Activation = clk.Now() })
		}
		Expect(r.after(mailqueue.Interval)).To(HaveExactElements(And(say("“ERP” was turned back on", "UTC: disabled"), Not(say("CRM")))))
	})

	It("tells of what an operational event's delivery has caused, which raises an event only if it is a success", func() {
		for _, status := range []int{500, 500, 200} {
			r.attempt(crm, webhook.FieldDegraded, webhook.Attempt{ResponseStatus: status})
		}
		Expect(r.next()).To(say("UTC: degraded", "is healthy again"))
		Expect(r.notices).To(Equal([]string{webhook.FieldHealthy}))
	})

	It("is short, and counts every endpoint, when very many flap", func() {
		const count = 1200
		var flapping sync.WaitGroup
		for i := range count {
			e := addEndpoint("acme", fmt.Sprint("hook ", i))
			flapping.Go(func() {
				defer GinkgoRecover()
				r.observe(e, disabledByHand)
				r.observe(e, func(v *webhook.EndpointLifecycle) { v.Activation = start.Add(time.Second) })
				if i%3 > 0 {
					r.observe(e, func(v *webhook.EndpointLifecycle) { v.Activation, v.DisabledAt = start.Add(time.Second), start })
				}
			})
			if i%100 == 99 {
				flapping.Wait()
			}
		}
		sent := r.next()
		Expect(sent).To(And(HaveField("Subject", ContainSubstring("disabled: 800, turned back on: 400")), say("not listed here:\n  disabled: 750\n  turned back on: 400")))
		Expect(strings.Count(sent.Body, "ID: ")).To(Equal(maxListed))
		r.answer(crm, 500, 500)
		Expect(r.after(mailqueue.Interval)).To(HaveExactElements(HaveField("Subject", ContainSubstring("CRM"))))
	})

	It("runs on its clock, and logs why it cannot send", func() {
		r.answer(crm, 500, 500)
		refuse(mailtest.Mail, "", 451, "4.3.0 try later")
		running, stop := context.WithCancel(ctx)
		var loop sync.WaitGroup
		loop.Go(func() { r.mailer.Run(running) })
		defer loop.Wait()
		defer stop()
		tick := func() {
			if clk.HasWaiters() {
				clk.Step(maxBackoff)
			}
		}
		Eventually(func() *gbytes.Buffer { tick(); return logged }).Should(gbytes.Say("try later"))
		server.Answer(nil)
		Eventually(func() []mailtest.Message { tick(); return server.Messages() }).Should(HaveLen(1))
	})
})

var _ = It("tells each contact of every endpoint, at most once in 15 minutes, whatever two replicas and the server do", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	address := backends.Postgres()
	replicas := []*replica{open(address), open(address)}
	replicas[0].setContacts("acme", ana, bo)
	var ids []string
	passes := func() {
		var racing sync.WaitGroup
		for _, r := range replicas {
			racing.Go(func() { _, _ = r.mailer.Pass(ctx) }) // The server's faults are meant.
		}
		racing.Wait()
	}
	for range 40 {
		if random.IntN(2) == 0 {
			e := addEndpoint("acme", "hook")
			replicas[random.IntN(2)].observe(e, disabledByHand)
			ids = append(ids, e.ID)
		}
		refuse([]mailtest.Command{mailtest.Mail, mailtest.Rcpt, mailtest.Rcpt, mailtest.Data, "none"}[random.IntN(5)], []string{"", ana, bo}[random.IntN(3)], 451, "later")
		clk.Step(time.Duration(random.IntN(600)) * time.Second)
		passes()
	}
	server.Answer(nil)
	clk.Step(mailqueue.Interval)
	passes()
	for _, contact := range []string{ana, bo} {
		var told string
		var last time.Time
		for _, m := range server.Messages() {
			if slices.Contains(m.To, contact) {
				at := must(m.Header.Date())
				Expect(at.Sub(last)).To(BeNumerically(">=", mailqueue.Interval))
				told, last = told+m.Body, at
			}
		}
		for _, id := range ids {
			Expect(strings.Count(told, id)).To(Equal(1))
		}
	}
	Expect(replicas[0].waiting()).To(BeZero())
})
