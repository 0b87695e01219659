package amqp

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

// prefetch is low, because RabbitMQ bounds only the number of messages that it sends ahead, and not their bytes.
const prefetch = 64

// errStream refuses a stream because AMQP keeps no position in one. A consumer gets only what arrives while it is connected.
var errStream = broker.Refusef(broker.Other, "the queue is a stream, which keeps no position for its reader; bind a quorum or classic queue to the same exchange, and read that")

type consumer struct {
	server     *broker.Server
	connection *amqp091.Connection
	inspector  inspector
	channel    *amqp091.Channel
	closed     <-chan *amqp091.Error
	// arrived has room for all that the server sends ahead, and is closed when the subscription ends.
	arrived chan arrival
	lastTag uint64
}

type arrival struct {
	message broker.Incoming
	tag     uint64
}

// NewConsumer implements broker.NewConsumer. It declares nothing.
func NewConsumer(ctx context.Context, s *broker.Server, who broker.Subscriber) (broker.Consumer, error) {
	conn, err := s.Dial(ctx, s.HostPort)
	if err != nil {
		return nil, err
	}
	c := &consumer{server: s, arrived: make(chan arrival, prefetch)}
	if c.connection, err = open(conn, s); err != nil {
		return nil, err
	}
	c.inspector = inspector{connection: c.connection, queue: s.Name}
	deliveries, err := c.subscribeUnlessStream()
	if err != nil {
		c.Close()
		return nil, classify(s, err, "queue")
	}
	go c.collect(deliveries, who.MaxBodyBytes)
	return c, nil
}

// subscribeUnlessStream must find out the queue's type, which AMQP does not tell. RabbitMQ takes the argument
// x-stream-offset only for a stream. Older and other servers ignore it, and there a stream is the queue that counts no consumers.
func (c *consumer) subscribeUnlessStream() (<-chan amqp091.Delivery, error) {
	deliveries, err := c.subscribe(amqp091.Table{"x-stream-offset": "next"})
	if hasCode(err, amqp091.PreconditionFailed) {
		return c.subscribe(nil)
	} else if err != nil {
		return nil, err
	}
	queue, allowed, err := c.inspector.inspect()
	if err == nil && (!allowed || queue.Consumers == 0) {
		err = errStream
	}
	return deliveries, err
}

func (c *consumer) subscribe(arguments amqp091.Table) (_ <-chan amqp091.Delivery, err error) {
	if c.channel, err = c.connection.Channel(); err != nil {
		return nil, err
	}
	c.closed = c.channel.NotifyClose(make(chan *amqp091.Error, 1))
	if err := c.channel.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	return c.channel.Consume(c.server.Name, "entrega", false, false, false, false, arguments)
}

// collect cuts a message that is too large as soon as it arrives. The client would hold all that are sent ahead whole.
func (c *consumer) collect(deliveries <-chan amqp091.Delivery, maxBodyBytes int) {
	defer close(c.arrived)
	for d := range deliveries {
		m := incoming(&d)
		if m.Size > maxBodyBytes {
			m.Body = bytes.Clone(m.Body[:min(m.Size, broker.KeptBytes)])
		}
		select {
		case c.arrived <- arrival{m, d.DeliveryTag}:
		case <-c.server.Sockets.Context().Done():
			return
		}
	}
}

func (c *consumer) Close() { _ = c.connection.Close() }

func (c *consumer) Receive(ctx context.Context) (messages []broker.Incoming, err error) {
	wait := time.NewTimer(broker.IdleWait)
	defer wait.Stop()
	for size := 0; len(messages) < prefetch && size < broker.MaxBytes; {
		select {
		case next, open := <-c.arrived:
			if !open {
				return nil, classify(c.server, causeOfClose(c.closed, amqp091.ErrClosed), "queue")
			}
			messages, c.lastTag, size = append(messages, next.message), next.tag, size+len(next.message.Body)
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
	queue, allowed, err := c.inspector.inspect()
	if err == nil && !allowed {
		return broker.UnknownBacklog, nil
	}
	return int64(queue.Messages), classify(c.server, err, "queue")
}
