package amqp

import (
	"context"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

const (
	maxChannels        = 32
	maxRoutingKeyBytes = 255
)

// producer gives each message in flight a channel, so that a return or an error is known to be about that one.
type producer struct {
	server     *broker.Server
	wire       *checkedConn
	connection *amqp091.Connection
	// idle has an element for each channel that is not in use, and nil for one that has yet to be opened.
	idle chan *channel
}

type channel struct {
	*amqp091.Channel
	returned <-chan amqp091.Return
	closed   <-chan *amqp091.Error
}

// NewProducer implements broker.NewProducer.
func NewProducer(ctx context.Context, s *broker.Server) (broker.Producer, error) {
	conn, err := s.Dial(ctx, s.HostPort)
	if err != nil {
		return nil, err
	}
	p := &producer{server: s, wire: &checkedConn{Conn: conn}, idle: make(chan *channel, maxChannels)}
	if p.connection, err = open(p.wire, s); err != nil {
		return nil, err
	}
	// The client has settled on the server's channel_max, if that is lower than its own.
	for range min(maxChannels, p.connection.Config.ChannelMax) {
		p.idle <- nil
	}
	return p, nil
}

func (p *producer) Close() { _ = p.connection.Close() }

func (p *producer) Send(ctx context.Context, m *broker.Outgoing) (err error) {
	if len(m.Field) > maxRoutingKeyBytes {
		return broker.Refusef(broker.Other, "the field is longer than a routing key's %d bytes", maxRoutingKeyBytes)
	}
	var c *channel
	select {
	case c = <-p.idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { p.idle <- c }()
	if c == nil || c.IsClosed() {
		if c, err = p.newChannel(); err != nil {
			return classify(p.server, err, "exchange")
		}
	}
	p.wire.published.Add(1)
	return classify(p.server, c.publish(p.server.Name, m), "exchange")
}

func (p *producer) newChannel() (*channel, error) {
	c, err := p.connection.Channel()
	if err != nil {
		return nil, err
	}
	return &channel{c, c.NotifyReturn(make(chan amqp091.Return, 1)), c.NotifyClose(make(chan *amqp091.Error, 1))}, c.Confirm(false)
}

func (c *channel) publish(exchange string, m *broker.Outgoing) error {
	headers := make(amqp091.Table, len(m.Headers))
	for name, value := range m.Headers {
		headers[name] = value
	}
	const mandatory, immediate = true, false
	confirmation, err := c.PublishWithDeferredConfirm(exchange, m.Field, mandatory, immediate, amqp091.Publishing{
		DeliveryMode: amqp091.Persistent, MessageId: m.ID, Timestamp: m.CreatedAt, ContentType: m.Headers["content-type"], Headers: headers, Body: m.Body,
	})
	if err != nil {
		return causeOfClose(c.closed, err)
	}
	// The broker confirms a message that it could not route too, after it has returned it.
	confirmed := confirmation.Wait()
	select {
	case _, returned := <-c.returned:
		if returned {
			return broker.Refusef(broker.Missing, "no queue is bound to the exchange for this field")
		}
	default:
	}
	switch {
	case confirmed:
		return nil
	case c.IsClosed():
		return causeOfClose(c.closed, amqp091.ErrClosed)
	default:
		return broker.Refusef(broker.Other, "a queue did not take it; it may be full")
	}
}
