package nats

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

const (
	// maxMessageBytes is the most that a server can be set to carry, with room for what it adds.
	maxMessageBytes = 64<<20 + envelopeBytes
	envelopeBytes   = 16 << 10
	// ackWait is how long what a dead dispatcher had read waits for another.
	ackWait = 10 * time.Second
)

type consumer struct {
	*client
	durable  jetstream.Consumer
	messages jetstream.MessagesContext
	received []jetstream.Msg
}

// NewConsumer implements broker.NewConsumer. A new durable consumer starts at the stream's oldest message.
func NewConsumer(ctx context.Context, s *broker.Server, who broker.Subscriber) (broker.Consumer, error) {
	client, err := connect(ctx, s, maxMessageBytes)
	if err != nil {
		return nil, err
	}
	c := &consumer{client: client}
	if err := c.call(ctx, func(ctx context.Context) error { return c.subscribe(ctx, who) }); err != nil {
		client.Close()
		return nil, err
	}
	return c, nil
}

// durableName has no dot, which a consumer's name cannot have. Kubernetes names have no underscore, so no two are equal.
func durableName(who broker.Subscriber) string {
	name := "entrega_" + who.Namespace + "_" + strings.ReplaceAll(who.Name, ".", "_")
	if len(name) > 200 {
		return fmt.Sprintf("%.160s_%.16x", name, sha256.Sum256([]byte(name)))
	}
	return name
}

func (c *consumer) subscribe(ctx context.Context, who broker.Subscriber) error {
	stream, err := c.js.StreamNameBySubject(ctx, c.server.Name)
	if err != nil {
		return err
	}
	// Acknowledging "all up to here" would cover messages that a dead dispatcher had read and not committed.
	c.durable, err = c.js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{
		Durable: durableName(who), FilterSubject: c.server.Name, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: 4 * broker.MaxMessages,
	})
	if err != nil {
		return err
	}
	// A message that is larger than the buffer would never be sent.
	buffer := max(broker.MaxBytes, int(min(c.conn.MaxPayload(), maxMessageBytes))+envelopeBytes)
	c.messages, err = c.durable.Messages(jetstream.PullMaxBytes(buffer), jetstream.PullExpiry(10*time.Second))
	return err
}

func (c *consumer) Receive(ctx context.Context) (messages []broker.Incoming, err error) {
	c.received = nil
	// After the first message it takes only what has arrived.
	for wait, bytes := broker.IdleWait, 0; len(messages) < broker.MaxMessages && bytes < broker.MaxBytes && ctx.Err() == nil; wait = 200 * time.Microsecond {
		m, err := c.messages.Next(jetstream.NextMaxWait(wait))
		if errors.Is(err, natsgo.ErrTimeout) {
			break
		} else if err != nil {
			return nil, c.explain(err)
		}
		meta, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		headers := make(map[string]string, len(m.Headers()))
		for name := range m.Headers() {
			headers[name] = m.Headers().Get(name)
		}
		// A stream that is made again uses its sequence again, but not at the same times.
		identity := fmt.Sprintf("%s/%d/%d", meta.Stream, meta.Sequence.Stream, meta.Timestamp.UnixNano())
		messages = append(messages, broker.Incoming{Body: m.Data(), Size: len(m.Data()), Headers: headers, Identity: identity})
		c.received, bytes = append(c.received, m), bytes+len(m.Data())
	}
	return messages, c.classify(context.Cause(c.alive))
}

// Acknowledge waits for the last one only. Any that is lost brings its message again, under the same key.
func (c *consumer) Acknowledge(ctx context.Context) error {
	return c.call(ctx, func(ctx context.Context) (err error) {
		for i := 0; i < len(c.received)-1 && err == nil; i++ {
			err = c.received[i].Ack()
		}
		if err != nil || len(c.received) == 0 {
			return err
		}
		return c.received[len(c.received)-1].DoubleAck(ctx)
	})
}

func (c *consumer) Backlog(ctx context.Context) (backlog int64, err error) {
	err = c.call(ctx, func(ctx context.Context) error {
		info, err := c.durable.Info(ctx)
		if err == nil {
			backlog = int64(info.NumPending) + int64(info.NumAckPending)
		}
		return err
	})
	return backlog, err
}

func (c *consumer) Close() {
	c.messages.Stop()
	c.client.Close()
}
