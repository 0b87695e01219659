package broker_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/amqp"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/kafka"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/sqs"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

var _ = DescribeTable("A refusal of a message's size is marked, so that a batch can be split", func(kind brokerurl.Kind, newProducer broker.NewProducer, bytes int) {
	q := newQueue(kind, "")
	server := &broker.Server{
		Address: must(brokerurl.Parse(q.URL(brokerurl.Destination, ""), brokerurl.Destination)), Login: q.Login,
		Sockets: must(egress.NewDialer(egress.Options{Guard: egress.Guard{AllowCIDRs: loopback}}).Sockets(egress.Profile{}, 16)),
	}
	producer := must(newProducer(ctx, server))
	defer server.Close(producer)
	Expect(producer.Send(ctx, &broker.Outgoing{Field: "order.paid", Body: noisyJob(bytes).Payload})).To(And(beRefused(broker.Other), HaveField("TooLarge", true)))
},
	Entry("on Kafka", brokerurl.Kafka, kafka.NewProducer, 2<<20), Entry("on SQS", brokerurl.SQS, sqs.NewProducer, 2<<20),
	Entry("on RabbitMQ", brokerurl.AMQP, amqp.NewProducer, 17<<20))
