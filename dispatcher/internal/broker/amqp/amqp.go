// Package amqp writes to an exchange and reads a queue, in RabbitMQ's AMQP 0-9-1.
package amqp

import (
	"errors"
	"net"
	"strings"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

func open(conn net.Conn, s *broker.Server) (*amqp091.Connection, error) {
	var auth amqp091.Authentication = &amqp091.PlainAuth{Username: s.Login.Name, Password: s.Login.Secret}
	if s.Login.Name == "" {
		auth = &amqp091.ExternalAuth{}
	}
	properties := amqp091.NewConnectionProperties()
	properties.SetClientConnectionName("entrega")
	connection, err := amqp091.Open(conn, amqp091.Config{
		SASL: []amqp091.Authentication{auth}, Vhost: s.Scope, Locale: "en_US", Properties: properties,
		Heartbeat: 10 * time.Second, FrameSize: 128 << 10,
	})
	if err != nil {
		return nil, classify(s, err, "")
	}
	return connection, nil
}

// classify takes the word for what the URL names, which is what may not be found.
func classify(s *broker.Server, err error, what string) error {
	refusal, ok := errors.AsType[*amqp091.Error](err)
	switch {
	case !ok || refusal == nil:
		return err
	case refusal == amqp091.ErrVhost || refusal.Code == amqp091.NotAllowed:
		return broker.Refusef(broker.Missing, "the virtual host does not exist, or the user may not enter it")
	case refusal == amqp091.ErrCredentials || refusal == amqp091.ErrSASL:
		return broker.Refusef(broker.Credentials, "the login was refused")
	case !refusal.Server || refusal.Code == amqp091.ConnectionForced:
		return err
	case refusal.Code == amqp091.AccessRefused:
		return broker.Refusef(broker.Credentials, "the user may not use the %s", what)
	case refusal.Code == amqp091.NotFound:
		return broker.Refusef(broker.Missing, "the %s does not exist", what)
	case refusal.Code == amqp091.PreconditionFailed && strings.Contains(refusal.Reason, "message size"):
		return broker.RefuseSize(s.Quote(refusal.Reason))
	default:
		return broker.Refusef(broker.Other, "%s", s.Quote(refusal.Reason))
	}
}

// causeOfClose returns why a channel has closed, or else otherwise.
func causeOfClose(closed <-chan *amqp091.Error, otherwise error) error {
	select {
	case cause := <-closed:
		if cause != nil {
			return cause
		}
	default:
	}
	return otherwise
}
