package nats

import (
	"context"
	"fmt"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

const (
	// maxMessageBytes is the most that a server can be set to carry, with room for what it adds.
	maxMessageBytes = 64<<20 + envelopeBytes
	envelopeBytes   = 16 << 10
)

type consumer struct {
	*client
	durable  jetstream.Consumer
	earlier  earlierSubjects
	puller   *puller
	received []*natsgo.Msg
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

func (c *consumer) subscribe(ctx context.Context, who broker.Subscriber) (err error) {
	if c.durable, err = c.openDurable(ctx, durableName(who)); err != nil {
		return err
	}
	info := c.durable.CachedInfo()
	c.earlier = earlierSubjectsOf(&info.Config)
	c.puller, err = newPuller(c.client, info)
	return err
}

func (c *consumer) Receive(ctx context.Context) (messages []broker.Incoming, err error) {
	err = c.call(ctx, func(ctx context.Context) (err error) {
		c.received, err = c.puller.next(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, m := range c.received {
		meta, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		if !c.earlier.include(m.Subject, meta.Sequence.Stream) {
			messages = append(messages, incoming(m, meta))
		}
	}
	if len(messages) == 0 {
		return nil, c.Acknowledge(ctx)
	}
	return messages, nil
}

func incoming(m *natsgo.Msg, meta *natsgo.MsgMetadata) broker.Incoming {
	// A stream that is made again uses its sequence again, but not at the same times.
	identity := fmt.Sprintf("%s/%d/%d", meta.Stream, meta.Sequence.Stream, meta.Timestamp.UnixNano())
	in := broker.Incoming{Body: m.Data, Size: len(m.Data), Headers: make(map[string]string, len(m.Header)), Identity: identity}
	for name := range m.Header {
		in.Headers[name] = m.Header.Get(name)
	}
	// The client drops headers that it cannot parse, but still counts their bytes.
	if m.Header == nil && m.Size() > len(m.Subject)+len(m.Reply)+len(m.Data) {
		in.Unreadable = "the message's headers are malformed"
	}
	return in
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
		return c.received[len(c.received)-1].AckSync(natsgo.Context(ctx))
	})
}

// Backlog also fails for a change on the server after which Receive would miss messages in silence.
func (c *consumer) Backlog(ctx context.Context) (backlog int64, err error) {
	err = c.call(ctx, func(ctx context.Context) error {
		stream, err := c.findStream(ctx)
		if err != nil {
			return err
		}
		switch info, err := c.durable.Info(ctx); {
		case err != nil:
			return err
		case info.Stream != stream || info.Config.FilterSubject != c.server.Name:
			return broker.Refusef(broker.Other, "the subject has moved to another stream, or something else has changed the source's consumer")
		case info.Paused:
			return broker.Refusef(broker.Other, "the source's consumer is paused on the server")
		default:
			backlog = int64(info.NumPending) + int64(info.NumAckPending)
			return nil
		}
	})
	return backlog, err
}
