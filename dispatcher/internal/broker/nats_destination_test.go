package broker_test

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/nats"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

var _ = DescribeTable("A NATS destination marks a refusal of a message's size", func(size int, limit string) {
	q := newQueue(brokerurl.NATS, "")
	Expect(q.JetStream(ctx, func(ctx context.Context, js jetstream.JetStream) error {
		_, err := js.UpdateStream(ctx, jetstream.StreamConfig{Name: q.Name, MaxMsgSize: 1000})
		return err
	})).To(Succeed())
	server := &broker.Server{Address: must(brokerurl.Parse(q.URL(brokerurl.Destination, ""), brokerurl.Destination)), Login: q.Login}
	server.Sockets = must(egress.NewDialer(egress.Options{Guard: egress.Guard{AllowCIDRs: loopback}}).Sockets(egress.Profile{}, 1))
	producer := must(nats.NewProducer(ctx, server))
	defer server.Close(producer)
	Expect(producer.Send(ctx, &broker.Outgoing{ID: "1", Body: make([]byte, size)})).To(And(MatchError(ContainSubstring(limit)), HaveField("TooLarge", true)))
}, Entry("by the stream", 2000, "max_msg_size"), Entry("by the server", 3<<20, "max_payload"))
