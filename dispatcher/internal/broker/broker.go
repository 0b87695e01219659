// Package broker is what Entrega needs of a broker, a bucket or an outbox, in both directions. Each kind has a
// package below it, which holds all that knows its protocol.
package broker

import (
	"context"
	"net"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

// Server is all that a client may use to connect. Nothing else may be looked up: no file, variable or cloud identity.
type Server struct {
	brokerurl.Address
	Login   endpoint.Login
	Sockets *egress.Sockets
	// HasCA is true if the Secret of tls names authorities to trust.
	HasCA bool
}

// Dial connects to one of the server's addresses, with TLS if its scheme has that.
func (s *Server) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := s.Sockets.Dial(ctx, address)
	if err != nil || !s.TLS {
		return conn, err
	}
	return s.Sockets.Secure(ctx, conn, address)
}

// closeTimeout is how long a client may take to say goodbye.
const closeTimeout = 3 * time.Second

// Close closes a client, which may be nil, and then whatever connections it has left.
func (s *Server) Close(client interface{ Close() }) {
	defer s.Sockets.Close()
	if client != nil {
		defer time.AfterFunc(closeTimeout, s.Sockets.Close).Stop()
		client.Close()
	}
}

// Outgoing is a delivery or a batch.
type Outgoing struct {
	// ID is the same on every attempt, as CreatedAt is.
	ID            string
	CreatedAt     time.Time
	Field, Tenant string
	// Ordered asks for one order over all of the endpoint's messages.
	Ordered bool
	// Headers have their names in lower case.
	Headers map[string]string
	Body    []byte
}

// Producer writes to a destination. It is safe for concurrent use, and a call ends at the latest when its sockets close.
type Producer interface {
	// Send returns nil once the broker has the message durably. It does not try again by itself for long.
	Send(ctx context.Context, m *Outgoing) error
	Close()
}

// NewProducer is the type of each kind's constructor.
type NewProducer func(context.Context, *Server) (Producer, error)

// What one Receive returns at most, where the broker lets the client choose. One message may exceed the bytes.
const (
	MaxMessages = 500
	MaxBytes    = 2 << 20
)

// IdleWait is about how long Receive waits for a message.
const IdleWait = time.Second

// Incoming is a message that has been read.
type Incoming struct {
	Body []byte
	// Size is that of the whole body. Of one over Subscriber.MaxBodyBytes, Body may be only the first KeptBytes.
	Size    int
	Headers map[string]string
	// Identity is the same whenever the message is read again, and another for any other. It is empty if the broker has none.
	Identity string
	// IsRow is true for an outbox, whose Body is the payload and whose Headers are field and, unless it is null, tenant.
	IsRow bool
	// Unreadable is the cause, as a lower-case clause, if the consumer could not decode the message. The message then
	// becomes one rejected event, and is acknowledged like any other. Body has whatever could be read, or nothing.
	Unreadable string
}

// UnknownBacklog is what Consumer.Backlog returns, with no error, if the user may read messages but not count them.
const UnknownBacklog = -1

// KeptBytes is how much of a rejected message is kept.
const KeptBytes = 64 << 10

// Subscriber is who reads.
type Subscriber struct {
	// Namespace and Name are the EventSource's.
	Namespace, Name string
	MaxBodyBytes    int
}

// Consumer reads a source, on one goroutine. After any error it is closed, and what was not acknowledged is read again later.
type Consumer interface {
	// Receive returns the next messages in the source's order, or none after a short wait.
	Receive(ctx context.Context) ([]Incoming, error)
	// Acknowledge takes all that the last Receive returned off the source.
	Acknowledge(ctx context.Context) error
	// Backlog is about how many messages wait, or UnknownBacklog. It fails if the source cannot be read, since Receive may only be silent.
	Backlog(ctx context.Context) (int64, error)
	Close()
}

// NewConsumer is the type of each kind's constructor.
type NewConsumer func(context.Context, *Server, Subscriber) (Consumer, error)
