package broker_test

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/amqp"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/kafka"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/nats"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/outbox"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/sqs"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

const maxBodyBytes = 100 << 10

var newConsumers = map[brokerurl.Kind]broker.NewConsumer{
	brokerurl.Postgres: outbox.NewConsumer, brokerurl.Kafka: kafka.NewConsumer, brokerurl.NATS: nats.NewConsumer,
	brokerurl.AMQP: amqp.NewConsumer, brokerurl.SQS: sqs.NewConsumer,
}

// source is how a spec reads a queue.
type source struct {
	url   string
	login endpoint.Login
	tls   endpoint.TLS
	guard egress.Guard
}

func sourceOf(q *brokertest.Queue) source {
	return source{url: q.URL(brokerurl.Source, ""), login: q.Login, guard: egress.Guard{AllowCIDRs: loopback, ForSources: true}}
}

type reading struct {
	broker.Consumer
	server *broker.Server
}

// open fails unless the source can be read, as far as that shows without reading. Its error is worded as a status has it.
func (s source) open() (*reading, error) {
	GinkgoHelper()
	r := &reading{server: &broker.Server{Address: must(brokerurl.Parse(s.url, brokerurl.Source)), Login: s.login, HasCA: s.tls.CA != ""}}
	r.server.Sockets = must(egress.NewDialer(egress.Options{Guard: s.guard}).Sockets(egress.Profile{TLS: s.tls}, 16))
	DeferCleanup(r.close)
	var err error
	who := broker.Subscriber{Namespace: "shop", Name: "orders.v1", MaxBodyBytes: maxBodyBytes}
	if r.Consumer, err = newConsumers[r.server.Kind](ctx, r.server, who); err == nil {
		_, err = r.Backlog(ctx)
	}
	if _, refused := errors.AsType[*broker.RefusalError](err); err != nil && !refused {
		err = errors.New(r.server.Describe(err))
	}
	Expect(fmt.Sprint(err)).NotTo(Or(ContainSubstring("hidden"), ContainSubstring(s.login.Secret)))
	return r, err
}

func (r *reading) close() {
	r.server.Close(r.Consumer)
	r.Consumer = nil
}

// next waits for messages.
func (r *reading) next() (messages []broker.Incoming) {
	GinkgoHelper()
	Eventually(func() []broker.Incoming {
		messages = must(r.Receive(ctx))
		return messages
	}).ShouldNot(BeEmpty())
	return messages
}

// take acknowledges messages until it has n.
func (r *reading) take(n int) (messages []broker.Incoming) {
	GinkgoHelper()
	for len(messages) < n {
		messages = append(messages, r.next()...)
		Expect(r.Acknowledge(ctx)).To(Succeed())
	}
	return messages
}

func numbered(from, to int) (messages []brokertest.Message) {
	for i := from; i < to; i++ {
		messages = append(messages, brokertest.Message{ID: fmt.Sprint("m", i), Body: fmt.Sprintf(` {"n": %d} `, i), Headers: map[string]string{"field": "order.paid"}})
	}
	return messages
}

func haveBodies(sent []brokertest.Message) OmegaMatcher {
	var each []OmegaMatcher
	for _, m := range sent {
		each = append(each, And(HaveField("Body", []byte(m.Body)), HaveField("Size", len(m.Body))))
	}
	return HaveExactElements(each)
}

func beRefused(cause broker.Cause) OmegaMatcher {
	return And(BeAssignableToTypeOf(&broker.RefusalError{}), HaveField("Cause", cause))
}

func errorOf(_ *reading, err error) error { return err }

var _ = DescribeTableSubtree("A source", func(kind brokerurl.Kind) {
	It("gives its messages in order, byte for byte and with their headers, and counts those that wait", func() {
		q, sent := newQueue(kind, ""), numbered(0, 25)
		Expect(q.Put(ctx, sent[:20]...)).To(Succeed())
		r := must(sourceOf(q).open())
		// RabbitMQ does not count what it has sent ahead.
		if kind != brokerurl.AMQP {
			Expect(r.Backlog(ctx)).To(BeEquivalentTo(20))
		}
		got := r.take(20)
		Expect(q.Put(ctx, sent[20:]...)).To(Succeed())
		got = append(got, r.take(5)...)
		Expect(got).To(And(haveBodies(sent), HaveEach(HaveField("Headers", HaveKeyWithValue("field", "order.paid")))))
		identities := map[string]bool{}
		for _, m := range got {
			identities[m.Identity] = true
		}
		Expect(identities).To(HaveLen(25))
		Eventually(r.Backlog).WithArguments(ctx).Should(BeZero())
	})

	It("gives again, under the same identity, only what was not acknowledged", func() {
		q, sent := newQueue(kind, ""), numbered(0, 2)
		first := must(sourceOf(q).open())
		Expect(q.Put(ctx, sent[0])).To(Succeed())
		first.take(1)
		Expect(q.Put(ctx, sent[1])).To(Succeed())
		unacknowledged := first.next()
		first.close()
		again := must(sourceOf(q).open()).take(1)
		Expect(again).To(And(haveBodies(sent[1:]), HaveEach(HaveField("Identity", unacknowledged[0].Identity))))
	})

	It("gives the beginning of a message that is too large, and goes on", func() {
		q, sent := newQueue(kind, ""), numbered(0, 2)
		sent[0].Body = strings.Repeat("é", maxBodyBytes)
		Expect(q.Put(ctx, sent...)).To(Succeed())
		got := must(sourceOf(q).open()).take(2)
		Expect(got[0].Size).To(Equal(len(sent[0].Body)))
		Expect(string(got[0].Body[:broker.KeptBytes])).To(Equal(sent[0].Body[:broker.KeptBytes]))
		Expect(got[1:]).To(haveBodies(sent[1:]))
	})

	It("is verified over TLS", func() {
		q, url := securedQueue(kind, brokerurl.Source)
		s := sourceOf(q)
		if s.url = url; kind == brokerurl.Postgres {
			s.url += "&sslmode=verify-full"
		}
		Expect(errorOf(s.open())).To(MatchError(And(HavePrefix("TLS"), ContainSubstring("unknown authority"))))
		s.tls = authority
		Expect(q.Put(ctx, numbered(0, 1)...)).To(Succeed())
		Expect(must(s.open()).take(1)).To(HaveLen(1))
	})

	It("names a wrong password, a name that does not exist and a server that is down", func() {
		q := newQueue(kind, "")
		s := sourceOf(q)
		s.login.Secret = "not the password"
		Expect(errorOf(s.open())).To(beRefused(broker.Credentials))
		Expect(errorOf(sourceOf(q.Missing()).open())).To(beRefused(broker.Missing))
		s.url = q.URL(brokerurl.Source, must(proc.FreeAddress()))
		Expect(errorOf(s.open())).To(MatchError("connection failed: connection refused"))
	})

	It("passes the egress guard", func() {
		var connections atomic.Int32
		q := newQueue(kind, "")
		s := sourceOf(q)
		s.url, s.guard.AllowCIDRs = q.URL(brokerurl.Source, listen("127.0.0.1", func(net.Conn) { connections.Add(1) })), nil
		Expect(errorOf(s.open())).To(MatchError("egress refused: 127.0.0.1 is not a public address; the dispatcher allows that with --allow-source-cidr"))
		Expect(connections.Load()).To(BeZero())
	})
}, Entry("in an outbox", brokerurl.Postgres), Entry("on Kafka", brokerurl.Kafka), Entry("on NATS", brokerurl.NATS), Entry("on RabbitMQ", brokerurl.AMQP),
	Entry("on SQS", brokerurl.SQS))

var _ = Describe("An outbox", func() {
	var q *brokertest.Queue
	BeforeEach(func() { q = newQueue(brokerurl.Postgres, "") })

	It("finds the row of a slow transaction, which holds up no other, and none of one that rolls back", func() {
		conn := must(q.Connect(ctx))
		DeferCleanup(conn.Close, ctx)
		insert := "INSERT INTO " + q.Name + " (field, payload) VALUES ('e', '%s');"
		must(conn.Exec(ctx, "BEGIN;"+fmt.Sprintf(insert, "0")+"ROLLBACK; BEGIN;"+fmt.Sprintf(insert, "1")))
		Expect(q.Put(ctx, brokertest.Message{Body: "2"})).To(Succeed())
		r := must(sourceOf(q).open())
		Expect(r.take(1)).To(haveBodies([]brokertest.Message{{Body: "2"}}))
		must(conn.Exec(ctx, "COMMIT"))
		Expect(r.take(1)).To(haveBodies([]brokertest.Message{{Body: "1"}}))
		Expect(q.Messages(ctx)).To(BeEmpty())
	})

	It("takes a row of nothing but nulls, and reads large rows a few at a time", func() {
		Expect(q.Exec(ctx, "INSERT INTO "+q.Name+" DEFAULT VALUES; INSERT INTO "+q.Name+" (payload) SELECT repeat('x', 100000) FROM generate_series(1, 50)")).To(Succeed())
		got := must(sourceOf(q).open()).next()
		Expect(got).To(HaveLen(1 + broker.MaxBytes/100_000 + 1))
		Expect(got[0]).To(And(HaveField("Size", 0), HaveField("IsRow", true)))
	})

	It("is woken by a commit, and makes no commit notify while it is awake", func() {
		conn := must(q.Connect(ctx))
		DeferCleanup(conn.Close, ctx)
		must(conn.Exec(ctx, "LISTEN entrega_outbox"))
		r := must(sourceOf(q).open())
		Expect(r.Receive(ctx)).To(BeEmpty())
		Expect(q.Put(ctx, numbered(0, 1)...)).To(Succeed())
		Expect(conn.WaitForNotification(ctx)).To(HaveField("Channel", "entrega_outbox"))

		r.take(1)
		Expect(q.Put(ctx, numbered(1, 2)...)).To(Succeed())
		must(conn.Exec(ctx, "NOTIFY entrega_outbox, 'later'"))
		Expect(conn.WaitForNotification(ctx)).To(HaveField("Payload", "later"))
	})

	It("names a missing right, and rows that cannot be deleted", func() {
		Expect(q.Put(ctx, numbered(0, 1)...)).To(Succeed())
		Expect(q.Exec(ctx, fmt.Sprintf("ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY; CREATE POLICY reads ON %[1]s FOR SELECT USING (true)", q.Name))).To(Succeed())
		r := must(sourceOf(q).open())
		r.take(1)
		Expect(r.Receive(ctx)).Error().To(MatchError(ContainSubstring("can be read but not deleted")))
		Expect(q.Exec(ctx, "REVOKE DELETE ON "+q.Name+" FROM "+q.Login.Name)).To(Succeed())
		Expect(errorOf(sourceOf(q).open())).To(MatchError("the user needs SELECT and DELETE on the table"))
	})

	It("takes nothing from the dispatcher's own PostgreSQL settings", func() {
		for name, value := range map[string]string{
			"PGPASSWORD": q.Login.Secret, "PGOPTIONS": "-c default_transaction_read_only=on", "PGSSLMODE": "verify-full", "PGSSLROOTCERT": "/missing",
			"PGSSLCERT": "/missing", "PGSSLKEY": "/missing", "PGHOST": "/tmp", "PGTARGETSESSIONATTRS": "standby", "PGCHANNELBINDING": "require",
		} {
			GinkgoT().Setenv(name, value)
		}
		s := sourceOf(q)
		must(s.open())
		s.login.Secret = "not the password"
		Expect(errorOf(s.open())).To(beRefused(broker.Credentials))
	})

	It("does without TLS only if its sslmode lets it", func() {
		s := sourceOf(q)
		for mode, outcome := range map[string]OmegaMatcher{"disable": Succeed(), "prefer": Succeed(), "require": MatchError(ContainSubstring("does not offer TLS"))} {
			s.url = q.URL(brokerurl.Source, "") + "&sslmode=" + mode
			Expect(errorOf(s.open())).To(outcome, mode)
		}
		s.url, s.tls = q.URL(brokerurl.Source, ""), authority
		Expect(errorOf(s.open())).To(MatchError(ContainSubstring("does not offer TLS")))
	})
})
