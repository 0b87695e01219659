package amqp

import (
	"errors"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// inspector counts a queue's messages and consumers. It has a channel of its own, because a refusal closes the channel.
type inspector struct {
	connection *amqp091.Connection
	queue      string

	channel *amqp091.Channel
	// refused is remembered, since the server logs an error for each refusal.
	refused bool
}

// inspect reports false if the user may not count. From RabbitMQ 4.2.6 that needs the configure right.
func (i *inspector) inspect() (queue amqp091.Queue, allowed bool, err error) {
	if i.refused {
		return queue, false, nil
	}
	if i.channel == nil {
		if i.channel, err = i.connection.Channel(); err != nil {
			return queue, false, err
		}
	}
	queue, err = i.channel.QueueDeclarePassive(i.queue, false, false, false, false, nil)
	if hasCode(err, amqp091.AccessRefused) {
		i.refused, err = true, nil
	}
	return queue, !i.refused, err
}

func hasCode(err error, code int) bool {
	refusal, ok := errors.AsType[*amqp091.Error](err)
	return ok && refusal != nil && refusal.Code == code
}
