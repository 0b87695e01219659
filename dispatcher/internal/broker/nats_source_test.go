package broker_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
)

var _ = Describe("A NATS source", func() {
	const durable = "entrega_shop_orders_v1"
	var q *brokertest.Queue
	BeforeEach(func() { q = ownQueue(brokerurl.NATS, brokertest.Options{}) })

	manage := func(change func(jetstream.JetStream) (any, error)) {
		GinkgoHelper()
		Expect(q.JetStream(ctx, func(_ context.Context, js jetstream.JetStream) error {
			_, err := change(js)
			return err
		})).To(Succeed())
	}
	addStream := func(config jetstream.StreamConfig) {
		GinkgoHelper()
		manage(func(js jetstream.JetStream) (any, error) { return js.CreateOrUpdateStream(ctx, config) })
	}
	subject := func(name string) *brokertest.Queue { return &brokertest.Queue{Server: q.Server, Name: name} }
	put := func(name string, messages []brokertest.Message) {
		GinkgoHelper()
		Expect(subject(name).Put(ctx, messages...)).To(Succeed())
	}
	// drain reads until nothing waits, and closes the source.
	drain := func(name string) (messages []broker.Incoming) {
		GinkgoHelper()
		r := must(sourceOf(subject(name)).open())
		defer r.close()
		Eventually(func() int64 {
			backlog := must(r.Backlog(ctx))
			if backlog > 0 {
				messages = append(messages, must(r.Receive(ctx))...)
				Expect(r.Acknowledge(ctx)).To(Succeed())
			}
			return backlog
		}).Should(BeZero())
		return messages
	}

	It("refuses a wildcard over two streams, also when the second comes later", func() {
		addStream(jetstream.StreamConfig{Name: "orders", Subjects: []string{"shop.orders"}})
		r := must(sourceOf(subject("shop.>")).open())
		addStream(jetstream.StreamConfig{Name: "users", Subjects: []string{"shop.users"}})
		Expect(r.Backlog(ctx)).Error().To(MatchError(ContainSubstring("spans several streams")))
		Expect(errorOf(sourceOf(subject("shop.>")).open())).To(MatchError(ContainSubstring("spans several streams")))
	})

	DescribeTable("reads another subject from its oldest message", func(retention jetstream.RetentionPolicy) {
		addStream(jetstream.StreamConfig{Name: "shop", Subjects: []string{"shop.>"}, Retention: retention})
		sent := numbered(0, 102)
		put("shop.users", sent[:100])
		put("shop.orders", sent[101:])
		Expect(drain("shop.orders")).To(haveBodies(sent[101:]))
		put("shop.users", sent[100:101])
		Expect(drain("shop.users")).To(haveBodies(sent[:101]))
	}, Entry("of a stream with limits", jetstream.LimitsPolicy), Entry("of a work queue", jetstream.WorkQueuePolicy))

	It("reads each message once as its subject is widened, narrowed and put back", func() {
		addStream(jetstream.StreamConfig{Name: "shop", Subjects: []string{"shop.>"}})
		sent := numbered(0, 6)
		put("shop.users", sent[:1])
		put("shop.orders", sent[1:2])
		Expect(drain("shop.orders")).To(haveBodies(sent[1:2]))
		put("shop.orders", sent[2:3])
		Expect(drain("shop.>")).To(haveBodies([]brokertest.Message{sent[0], sent[2]}))
		put("shop.orders", sent[3:4])
		put("shop.users", sent[4:5])
		Expect(drain("shop.users")).To(haveBodies(sent[4:5]))
		put("shop.orders", sent[5:])
		Expect(drain("shop.orders")).To(haveBodies([]brokertest.Message{sent[3], sent[5]}))
	})

	It("keeps what an interest stream holds for it when its subject is widened", func() {
		addStream(jetstream.StreamConfig{Name: "shop", Subjects: []string{"shop.>"}, Retention: jetstream.InterestPolicy})
		Expect(drain("shop.orders")).To(BeEmpty())
		put("shop.orders", numbered(0, 2))
		Expect(drain("shop.>")).To(haveBodies(numbered(0, 2)))
	})

	It("goes on from the position of a consumer that the first release made", func() {
		sent := numbered(0, 3)
		put(q.Name, sent)
		manage(func(js jetstream.JetStream) (any, error) {
			released := must(js.CreateConsumer(ctx, q.Name, jetstream.ConsumerConfig{
				Durable: durable, FilterSubject: q.Name, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: 2000,
			}))
			return nil, must(released.Next()).DoubleAck(ctx)
		})
		Expect(drain(q.Name)).To(haveBodies(sent[1:]))
	})

	DescribeTable("reads within the server's limits", func(limits server.JSLimitOpts, streamMaxAckPending int) {
		Expect(q.ConfigureNATS(ctx, func(o *server.Options) { o.JetStreamLimits = limits })).To(Succeed())
		addStream(jetstream.StreamConfig{Name: q.Name, ConsumerLimits: jetstream.StreamConsumerLimits{MaxAckPending: streamMaxAckPending}})
		put(q.Name, numbered(0, 12))
		Expect(drain(q.Name)).To(haveBodies(numbered(0, 12)))
	}, Entry("max_request_batch", server.JSLimitOpts{MaxRequestBatch: 5}, 0), Entry("max_request_batch of 1", server.JSLimitOpts{MaxRequestBatch: 1}, 0),
		Entry("max_ack_pending", server.JSLimitOpts{MaxAckPending: 5}, 0), Entry("a stream's max_ack_pending of 1", server.JSLimitOpts{}, 1))

	DescribeTable("fails when its consumer is changed under it, and reads after connecting again", func(change func(*jetstream.ConsumerConfig), cause string) {
		addStream(jetstream.StreamConfig{Name: "shop", Subjects: []string{"shop.>"}})
		r := must(sourceOf(subject("shop.orders")).open())
		manage(func(js jetstream.JetStream) (any, error) {
			config := must(js.Consumer(ctx, "shop", durable)).CachedInfo().Config
			change(&config)
			return js.UpdateConsumer(ctx, "shop", config)
		})
		put("shop.orders", numbered(0, 1))
		_, err := r.Receive(ctx)
		if err == nil {
			_, err = r.Backlog(ctx)
		}
		Expect(err).To(MatchError(ContainSubstring(cause)))
		r.close()
		Expect(drain("shop.orders")).To(HaveLen(1))
	}, Entry("a limit", func(c *jetstream.ConsumerConfig) { c.MaxRequestBatch = 1 }, "MaxRequestBatch"),
		Entry("the subject", func(c *jetstream.ConsumerConfig) { c.FilterSubject = "shop.users" }, "changed the source's consumer"))

	It("names a consumer that is paused on the server", func() {
		must(sourceOf(q).open()).close()
		manage(func(js jetstream.JetStream) (any, error) {
			return js.PauseConsumer(ctx, q.Name, durable, must(js.Consumer(ctx, q.Name, durable)).CachedInfo().Created.AddDate(1, 0, 0))
		})
		Expect(errorOf(sourceOf(q).open())).To(MatchError(ContainSubstring("paused")))
	})

	It("names a subject transform that takes every message away from it, and reads past one that does not", func() {
		transform := &jetstream.SubjectTransformConfig{Source: "shop.*", Destination: "archive.{{wildcard(1)}}"}
		addStream(jetstream.StreamConfig{Name: "shop", Subjects: []string{"shop.*"}, SubjectTransform: transform})
		Expect(errorOf(sourceOf(subject("shop.>")).open())).To(MatchError(ContainSubstring("subject transform")))
		transform.Destination = "shop.v1.{{wildcard(1)}}"
		addStream(jetstream.StreamConfig{Name: "shop", Subjects: []string{"shop.*"}, SubjectTransform: transform})
		put("shop.orders", numbered(0, 1))
		Expect(drain("shop.>")).To(HaveLen(1))
	})

	It("reads without the right to describe the stream, and names that right when its subject changes", func() {
		addStream(jetstream.StreamConfig{Name: "shop", Subjects: []string{"shop.>"}})
		Expect(q.ConfigureNATS(ctx, func(o *server.Options) {
			rights := &server.Permissions{Publish: &server.SubjectPermission{Allow: []string{
				"shop.>", "$JS.API.STREAM.NAMES", "$JS.API.CONSUMER.INFO.>", "$JS.API.CONSUMER.CREATE.>", "$JS.API.CONSUMER.MSG.NEXT.>", "$JS.ACK.>",
			}}}
			o.Users, o.Username, o.Password = []*server.User{{Username: o.Username, Password: o.Password, Permissions: rights}}, "", ""
		})).To(Succeed())
		put("shop.orders", numbered(0, 1))
		Expect(drain("shop.orders")).To(HaveLen(1))
		Expect(errorOf(sourceOf(subject("shop.users")).open())).To(MatchError(ContainSubstring("$JS.API.STREAM.INFO")))
	})

	It("gives a message as large as the server allows, and an empty one that looks like a status", func() {
		sent := []brokertest.Message{{Body: strings.Repeat("x", broker.MaxBytes)}, {Headers: map[string]string{"Status": "503"}}, {Body: "1"}}
		put(q.Name, sent)
		Expect(drain(q.Name)).To(HaveExactElements(HaveField("Size", broker.MaxBytes), HaveField("Size", 0), HaveField("Size", 1)))
	})

	It("hands over a message with malformed headers as unreadable, and goes on", func() {
		conn := must(net.Dial("tcp", q.Address))
		DeferCleanup(conn.Close)
		const headers = "tenant: acme\r\n\r\n"
		must(fmt.Fprintf(conn, "CONNECT {\"headers\":true,\"verbose\":false,\"user\":%q,\"pass\":%q}\r\nHPUB %s %d %d\r\n%s1\r\nPING\r\n",
			q.Login.Name, q.Login.Secret, q.Name, len(headers), len(headers)+1, headers))
		for answers, line := bufio.NewReader(conn), ""; line != "PONG\r\n"; {
			line = must(answers.ReadString('\n'))
		}
		put(q.Name, numbered(0, 1))
		Expect(drain(q.Name)).To(HaveExactElements(HaveField("Unreadable", ContainSubstring("headers")), HaveField("Unreadable", "")))
	})
})
