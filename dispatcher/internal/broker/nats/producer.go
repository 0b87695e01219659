package nats

import (
	"context"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

// maxAcknowledgementBytes is far more than a stream's answer takes.
const maxAcknowledgementBytes = 4 << 10

// NewProducer implements broker.NewProducer.
func NewProducer(ctx context.Context, s *broker.Server) (broker.Producer, error) {
	c, err := connect(ctx, s, maxAcknowledgementBytes)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *client) Send(ctx context.Context, m *broker.Outgoing) error {
	message := &natsgo.Msg{Subject: c.server.Name, Data: m.Body, Header: natsgo.Header{}}
	for name, value := range m.Headers {
		message.Header.Set(name, value)
	}
	return c.call(ctx, func(ctx context.Context) error {
		// Without a deadline the client would add one of 5 s.
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		_, err := c.js.PublishMsg(ctx, message, jetstream.WithMsgID(m.ID), jetstream.WithRetryAttempts(0))
		return err
	})
}
