package sqs

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/awsapi"
)

const (
	maxReceived = 10
	// maxReplyBytes has room for ten messages of 1 MiB, most of it escaped.
	maxReplyBytes = 32 << 20
	// longPollSeconds is longer than broker.IdleWait, because each request is billed.
	longPollSeconds = 10
)

type consumer struct {
	queue
	// waitSeconds is 0 at first, so that a source is known to work at once.
	waitSeconds int
	receipts    []receipt
	// mayNotCount is remembered, since AWS bills and audits each refusal.
	mayNotCount bool
}

type receipt struct {
	ID            string `json:"Id"`
	ReceiptHandle string
}

// NewConsumer implements broker.NewConsumer. It leaves the visibility timeout as the queue has it.
func NewConsumer(_ context.Context, s *broker.Server, _ broker.Subscriber) (broker.Consumer, error) {
	return &consumer{queue: newQueue(s)}, nil
}

type receiveRequest struct {
	QueueURL                             string `json:"QueueUrl"`
	MaxNumberOfMessages, WaitTimeSeconds int
	MessageAttributeNames                []string
}

type receiveReply struct {
	Messages []struct {
		MessageID           string `json:"MessageId"`
		ReceiptHandle, Body string
		MessageAttributes   map[string]attribute
	}
}

func (c *consumer) Receive(ctx context.Context) (messages []broker.Incoming, err error) {
	reply, err := call[receiveReply](ctx, &c.queue, "ReceiveMessage", receiveRequest{c.url, maxReceived, c.waitSeconds, []string{"All"}}, maxReplyBytes)
	c.waitSeconds, c.receipts = longPollSeconds, nil
	if err != nil {
		return nil, err
	}
	for i, m := range reply.Messages {
		headers := map[string]string{}
		for name, value := range m.MessageAttributes {
			var several map[string]string
			if name == headersAttribute && json.Unmarshal([]byte(value.StringValue), &several) == nil {
				maps.Copy(headers, several)
			} else {
				headers[name] = value.StringValue
			}
		}
		message := broker.Incoming{Body: []byte(m.Body), Size: len(m.Body), Headers: headers, Identity: m.MessageID}
		unwrapSNS(&message)
		messages = append(messages, message)
		c.receipts = append(c.receipts, receipt{strconv.Itoa(i), m.ReceiptHandle})
	}
	return messages, nil
}

type deleteRequest struct {
	QueueURL string `json:"QueueUrl"`
	Entries  []receipt
}

// Acknowledge must read the reply, which is 200 even if no message was deleted.
func (c *consumer) Acknowledge(ctx context.Context) error {
	reply, err := call[struct{ Failed []struct{} }](ctx, &c.queue, "DeleteMessageBatch", deleteRequest{c.url, c.receipts}, awsapi.SmallReply)
	if err == nil && len(reply.Failed) > 0 {
		return broker.Refusef(broker.Other, "%d messages could not be deleted; the queue's visibility timeout may be too short", len(reply.Failed))
	}
	return err
}

type attributesRequest struct {
	QueueURL       string `json:"QueueUrl"`
	AttributeNames []string
}

func (c *consumer) Backlog(ctx context.Context) (backlog int64, err error) {
	if c.mayNotCount {
		return broker.UnknownBacklog, nil
	}
	names := []string{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"}
	reply, err := call[struct{ Attributes map[string]json.Number }](ctx, &c.queue, "GetQueueAttributes", attributesRequest{c.url, names}, awsapi.SmallReply)
	// Some servers answer without the counts.
	c.mayNotCount = awsapi.IsAccessDenied(err) || err == nil && reply.Attributes[names[0]] == ""
	if c.mayNotCount {
		return broker.UnknownBacklog, nil
	}
	for _, name := range names {
		count, _ := reply.Attributes[name].Int64() // One that is missing adds nothing.
		backlog += count
	}
	return backlog, err
}
