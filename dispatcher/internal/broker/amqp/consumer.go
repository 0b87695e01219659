package amqp

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

// prefetch is low, because RabbitMQ bounds only the number of messages that it sends ahead, and not their bytes.
const prefetch = 64

type consumer struct {
	server     *broker.Server
	connection *amqp091.Connection
	channel    *amqp091.Channel
	closed     <-chan *amqp091.Error
	deliveries <-chan amqp091.Delivery
	lastTag    uint64
}

// NewConsumer implements broker.NewConsumer. It declares nothing.
func NewConsumer(ctx context.Context, s *broker.Server, _ broker.Subscriber) (broker.Consumer, error) {
	conn, err := s.Dial(ctx, s.HostPort)
	if err != nil {
		return nil, err
	}
	c := &consumer{server: s}
	if c.connection, err = open(conn, s); err != nil {
		return nil, err
	}
	if err := c.subscribe(); err != nil {
		c.Close()
		return nil, classify(s, err, "queue")
	}
	return c, nil
}

func (c *consumer) subscribe() (err error) {
	if c.channel, err = c.connection.Channel(); err != nil {
		return err
	}
	c.closed = c.channel.NotifyClose(make(chan *amqp091.Error, 1))
	if err = c.channel.Qos(prefetch, 0, false); err == nil {
		c.deliveries, err = c.channel.Consume(c.server.Name, "entrega", false, false, false, false, nil)
	}
	return err
}

func (c *consumer) Close() { _ = c.connection.Close() }

func (c *consumer) Receive(ctx context.Context) (messages []broker.Incoming, err error) {
	wait := time.NewTimer(broker.IdleWait)
	defer wait.Stop()
	for bytes := 0; len(messages) < prefetch && bytes < broker.MaxBytes; {
		select {
		case d, open := <-c.deliveries:
			if !open {
				return nil, classify(c.server, causeOfClose(c.closed, amqp091.ErrClosed), "queue")
			}
			messages, c.lastTag, bytes = append(messages, incoming(&d)), d.DeliveryTag, bytes+len(d.Body)
			// After the first message it takes only what has arrived.
			wait.Reset(200 * time.Microsecond)
		case <-wait.C:
			return messages, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return messages, nil
}

func incoming(d *amqp091.Delivery) broker.Incoming {
	m := broker.Incoming{Body: d.Body, Size: len(d.Body), Headers: make(map[string]string, len(d.Headers)+1)}
	for name, value := range d.Headers {
		switch v := value.(type) {
		case []byte:
			m.Headers[name] = string(v)
		case time.Time:
			m.Headers[name] = v.UTC().Format(time.RFC3339)
		case nil, amqp091.Table, []any:
		default:
			m.Headers[name] = fmt.Sprint(v)
		}
	}
	if d.ContentType != "" {
		m.Headers["content-type"] = d.ContentType
	}
	// The id is the publisher's, and nothing keeps it from giving one to two messages.
	if d.MessageId != "" {
		m.Identity = fmt.Sprintf("%x/%s", sha256.Sum256(d.Body), d.MessageId)
	}
	return m
}

// Acknowledge has no answer. The tags count this channel's deliveries, all of which have been returned in order.
func (c *consumer) Acknowledge(context.Context) error {
	return classify(c.server, causeOfClose(c.closed, c.channel.Ack(c.lastTag, true)), "queue")
}

func (c *consumer) Backlog(context.Context) (int64, error) {
	queue, err := c.channel.QueueDeclarePassive(c.server.Name, false, false, false, false, nil)
	return int64(queue.Messages), classify(c.server, err, "queue")
}
