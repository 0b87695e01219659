package mailer

import (
	"context"
	"net/mail"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	clocktesting "k8s.io/utils/clock/testing"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/mailqueue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/testenv/mailtest"
)

func TestMailer(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Mailer")
}

var (
	backends storetest.Backends
	ctx      = context.Background()
	start    = time.Date(2026, 7, 27, 14, 0, 0, 0, time.UTC)

	clk    *clocktesting.FakeClock
	dir    *directory.Directory
	server *mailtest.Server
	logged *gbytes.Buffer
)

var _ = BeforeSuite(backends.Start)

var _ = BeforeEach(func() {
	clk, dir, server, logged = clocktesting.NewFakeClock(start), directory.New(nil), serve(mailtest.Options{}), gbytes.NewBuffer()
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func serve(opts mailtest.Options) *mailtest.Server {
	s := must(mailtest.Start(opts))
	DeferCleanup(s.Close)
	return s
}

// tally is the metrics.
type tally struct {
	sent, refused, failed, tenants int
	since                          time.Time
}

func (t *tally) Sent(contacts int)                    { t.sent += contacts }
func (t *tally) Refused()                             { t.refused++ }
func (t *tally) Failed()                              { t.failed++ }
func (t *tally) Waiting(tenants int, since time.Time) { t.tenants, t.since = tenants, since }

// replica is a started store with its mailer.
type replica struct {
	*store.Store

	mailer *Mailer
	tally  tally
	close  func() error

	mu      sync.Mutex
	grants  map[string]queue.Grant
	jobs    map[string]webhook.Job
	notices []string
}

func open(address string) *replica { return openWith(address, true) }

func openWith(address string, mailIsOn bool) *replica {
	r := &replica{Store: store.New(storetest.Open(address), clk), grants: map[string]queue.Grant{}, jobs: map[string]webhook.Job{}}
	r.close = sync.OnceValue(r.Close)
	DeferCleanup(r.close)
	log := logged
	r.mailer = &Mailer{
		Queue: r.Mail, Server: must(ParseServer("smtp://" + server.Address)), Directory: dir, Metrics: &r.tally, Clock: clk,
		Logger:           funcr.New(func(_, line string) { _, _ = log.Write([]byte(line + "\n")) }, funcr.Options{}),
		ConfirmNamespace: func(string) error { return nil },
		SenderOf: func(namespace string) Sender {
			return Sender{From: mail.Address{Name: "Loja São João", Address: "hooks@" + namespace + ".example"}, Link: "https://" + namespace + ".example/webhooks"}
		},
	}
	hooks := store.Hooks{
		Grant: func(g queue.Grant) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.grants[g.State.ID] = g
			for _, job := range g.Jobs {
				r.jobs[job.DeliveryID] = job
			}
		},
		Announce: func(n webhook.Notice) []webhook.Publication {
			r.mu.Lock()
			defer r.mu.Unlock()
			if n.Field != webhook.FieldExhausted {
				r.notices = append(r.notices, n.Field)
			}
			return nil
		},
	}
	if mailIsOn {
		hooks.TenantToMail = r.mailer.TenantToMail
	}
	ExpectWithOffset(1, r.Start(ctx, hooks)).To(Succeed())
	return r
}

func scope(tenant string) webhook.Scope { return webhook.Scope{Namespace: "shop", Tenant: tenant} }

func (r *replica) setContacts(tenant string, contacts ...string) {
	GinkgoHelper()
	Expect(r.Tenancy.ChangeTenant(ctx, scope(tenant), tenancy.TenantChange{Contacts: &contacts})).Error().NotTo(HaveOccurred())
}

// addEndpoint makes one that is degraded by its second failure in a row, and disabled by its third.
func addEndpoint(tenant, name string) *directory.Entry {
	e := &directory.Entry{}
	e.SetSpec(&entregav1.WebhookEndpointSpec{DisplayName: name})
	id := webhook.NewID(webhook.EndpointPrefix, start)
	e.EndpointLifecycle = webhook.EndpointLifecycle{ID: id, Namespace: "shop", Name: id, UID: id, Activation: start}
	e.Tenant, e.URL, e.Policy = tenant, "https://"+tenant+".example:8443/SECRET-path?token=SECRET", endpoint.Policy{AfterFailures: 3, WarnAfter: 2}
	dir.Put(e, nil)
	return e
}

// answer makes a delivery for each status, and records its only attempt.
func (r *replica) answer(e *directory.Entry, statuses ...int) {
	GinkgoHelper()
	for _, status := range statuses {
		r.attempt(e, "order.paid", webhook.Attempt{ResponseStatus: status, ResponseBody: "SECRET"})
	}
}

func (r *replica) attempt(e *directory.Entry, field string, a webhook.Attempt) {
	GinkgoHelper()
	event := webhook.Publication{Field: field, Tenant: e.Tenant, Payload: []byte(`"SECRET"`), Targets: []webhook.Target{{Endpoint: &e.EndpointLifecycle}}}
	id := must(r.Publisher.Publish(ctx, "shop", []webhook.Publication{event}))[0].DeliveryIDs[0]
	a.Number, a.StartedAt = 1, clk.Now()
	r.mu.Lock()
	outcome := &queue.Outcome{Lease: r.grants[e.ID].Lease, Endpoint: &e.Endpoint, Activation: e.Activation, Job: r.jobs[id], Attempt: a}
	r.mu.Unlock()
	Expect(r.Queue.Record(ctx, outcome)).To(Succeed())
}

// observe tells the store of a change in Kubernetes.
func (r *replica) observe(e *directory.Entry, change func(*webhook.EndpointLifecycle)) {
	GinkgoHelper()
	seen := e.EndpointLifecycle
	change(&seen)
	must(r.Endpoints.Observe(ctx, seen))
}

func disabledByHand(v *webhook.EndpointLifecycle) {
	v.DisabledAt, v.DisabledReason = clk.Now(), webhook.Manual
}

// after lets time go by, makes a pass that must not fail, and returns the messages that it has sent.
func (r *replica) after(d time.Duration) []mailtest.Message {
	GinkgoHelper()
	before := len(server.Messages())
	clk.Step(d)
	must(r.mailer.Pass(ctx))
	return server.Messages()[before:]
}

// next returns the one message that follows the first news.
func (r *replica) next() mailtest.Message {
	GinkgoHelper()
	sent := r.after(mailqueue.Gathering)
	Expect(sent).To(HaveLen(1))
	return sent[0]
}

func (r *replica) waiting() int { return must(r.Mail.Backlog(ctx, 1)).Tenants }
