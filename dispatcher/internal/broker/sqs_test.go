package broker_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
)

var _ = Describe("An SQS source", func() {
	It("goes on reading without the right to count", func() {
		q, sent := newQueue(brokerurl.SQS, ""), numbered(0, 12)
		Expect(q.Put(ctx, sent...)).To(Succeed())
		s := sourceOf(q)
		s.login = must(q.NewAWSUser(ctx, "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:DeleteMessageBatch"))
		r := must(s.open())
		Expect(r.Backlog(ctx)).To(BeEquivalentTo(broker.UnknownBacklog))
		Expect(r.take(12)).To(haveBodies(sent))
	})

	It("fails without the right to receive", func() {
		q := newQueue(brokerurl.SQS, "")
		s := sourceOf(q)
		s.login = must(q.NewAWSUser(ctx, "sqs:SendMessage"))
		Expect(must(s.open()).Receive(ctx)).Error().To(beRefused(broker.Credentials))
	})

	It("takes a message out of SNS's envelope, with its attributes and its subject", func() {
		q := newQueue(brokerurl.SQS, "")
		sent := brokertest.Message{Body: ` {"total": 10.50, "name": "Inês \"<&>\" \u00e9"}` + "\n", Headers: map[string]string{"field": "order.paid"}}
		Expect(q.PutThroughSNS(ctx, "Paid", sent)).To(Succeed())
		got := must(sourceOf(q).open()).take(1)
		Expect(got).To(haveBodies([]brokertest.Message{sent}))
		Expect(got[0].Headers).To(And(HaveKeyWithValue("field", "order.paid"), HaveKeyWithValue("sns-subject", "Paid"),
			HaveKeyWithValue("sns-topic-arn", HaveSuffix(q.Name))))
	})

	It("gives one identity to a notification that SNS has delivered twice, and leaves other messages as they are", func() {
		q := newQueue(brokerurl.SQS, "")
		twice := brokertest.Message{Body: `{"Type":"Notification","MessageId":"1","TopicArn":"arn:aws:sns:eu-west-1:1:t","Message":"{}"}`}
		others := []brokertest.Message{
			{Body: `{"type":"Notification","messageId":"1","TopicArn":"arn:aws:sns:eu-west-1:1:t","message":"{}"}`},
			{Body: `{"Type":"Notification","MessageId":"1","TopicArn":"arn:aws:sns:eu-west-1:1:t","Message":{}}`},
			{Body: `{"Type":"SubscriptionConfirmation","MessageId":"1","TopicArn":"arn:aws:sns:eu-west-1:1:t","Message":"Confirm"}`},
			{Body: `{"field":"sns.seen","payload":` + twice.Body + `}`},
		}
		Expect(q.Put(ctx, append([]brokertest.Message{twice, twice}, others...)...)).To(Succeed())
		got := must(sourceOf(q).open()).take(6)
		Expect(got[:2]).To(HaveEach(And(HaveField("Body", []byte("{}")), HaveField("Identity", got[0].Identity))))
		Expect(got[2:]).To(haveBodies(others))
	})
})
