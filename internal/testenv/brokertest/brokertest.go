// Package brokertest runs a server of each kind that Entrega reads or writes, on loopback and with a login, and
// reaches it with clients that share no code with Entrega's. Kafka and SQS are emulators.
package brokertest

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"os"
	"strings"

	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

const region = "eu-west-1"

// Options are optional.
type Options struct {
	// Advertised is the host:port that Kafka tells its clients to use.
	Advertised string
	// Mechanisms are those that Kafka enables for SASL. Only the last one knows the login. The default is SCRAM-SHA-512.
	Mechanisms []string
	// TLS makes NATS require it, which a proxy in front cannot do.
	TLS *tls.Config
}

// Server keeps its messages across Stop and Start, but for SQS, whose emulator has them in memory.
type Server struct {
	Kind brokerurl.Kind
	// Address is its host:port.
	Address string
	Login   endpoint.Login

	opts   Options
	dir    string
	driver driver
}

type driver interface {
	start(context.Context) error
	stop() error
	create(ctx context.Context, queue string) error
	put(ctx context.Context, queue string, messages []Message) error
	// take returns at least what has arrived since the last call.
	take(ctx context.Context, queue string) ([]Message, error)
}

// Message has the names of its headers as the broker does.
type Message struct {
	// ID is the publisher's own, on NATS and AMQP. Key is Kafka's, the routing key, SQS's group or the object's key.
	ID, Key string
	Headers map[string]string
	Body    string
}

// Start returns when the server takes clients.
func Start(ctx context.Context, kind brokerurl.Kind, opts Options) (*Server, error) {
	address, addressErr := proc.FreeAddress()
	dir, dirErr := os.MkdirTemp("", "entrega-"+string(kind)+"-")
	if err := errors.Join(addressErr, dirErr); err != nil {
		return nil, err
	}
	s := &Server{Kind: kind, Address: address, Login: endpoint.Login{Name: "entrega", Secret: rand.Text()}, opts: opts, dir: dir}
	s.driver = map[brokerurl.Kind]driver{
		brokerurl.Kafka: &kafka{Server: s}, brokerurl.NATS: &nats{Server: s}, brokerurl.AMQP: &rabbitMQ{Server: s},
		brokerurl.SQS: &moto{Server: s}, brokerurl.S3: &seaweed{Server: s}, brokerurl.Postgres: &postgres{Server: s},
	}[kind]
	if err := s.Start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Start starts a server that was stopped.
func (s *Server) Start(ctx context.Context) error { return s.driver.start(ctx) }

// Stop ends the server and its connections.
func (s *Server) Stop() error { return s.driver.stop() }

// Close removes the server with its data.
func (s *Server) Close() error {
	end := s.driver.stop
	if closer, ok := s.driver.(interface{ close() error }); ok {
		end = closer.close
	}
	return errors.Join(end(), os.RemoveAll(s.dir))
}

// Credentials are the entries of a Secret with the server's login.
func (s *Server) Credentials() map[string]string {
	name, secret := endpoint.LoginKeys(s.Kind)
	return map[string]string{name: s.Login.Name, secret: s.Login.Secret}
}

// Queue is a topic, a stream, an exchange with its queue, a queue, a bucket or an outbox.
type Queue struct {
	*Server
	Name string

	taken []Message
}

// NewQueue makes an empty one, whose name ends with suffix.
func (s *Server) NewQueue(ctx context.Context, suffix string) (*Queue, error) {
	q := s.Missing()
	q.Name += suffix
	return q, s.driver.create(ctx, q.Name)
}

// Missing returns a queue that does not exist.
func (s *Server) Missing() *Queue {
	return &Queue{Server: s, Name: "hidden" + strings.ToLower(rand.Text()[:12])}
}

// URL names the queue, at host if that is not empty. It has no TLS.
func (q *Queue) URL(use brokerurl.Use, host string) string {
	host = cmp.Or(host, q.Address)
	switch q.Kind {
	case brokerurl.AMQP:
		return "amqp://" + host + "/?" + map[brokerurl.Use]string{brokerurl.Destination: "exchange", brokerurl.Source: "queue"}[use] + "=" + q.Name
	case brokerurl.SQS:
		return "sqs+http://" + host + "/" + motoAccount + "/" + q.Name + "?region=" + region
	case brokerurl.S3:
		return "s3+http://" + host + "/" + q.Name + "/web%20hooks?region=" + region
	case brokerurl.Postgres:
		return "postgres://" + host + "/postgres?table=" + q.Name
	default:
		return string(q.Kind) + "://" + host + "/" + q.Name
	}
}

// Put returns when the server has accepted the messages. An outbox takes the headers field and tenant.
func (q *Queue) Put(ctx context.Context, messages ...Message) error {
	return q.driver.put(ctx, q.Name, messages)
}

// Messages returns all that have arrived so far. It takes them off a queue, so it is not for a source's.
func (q *Queue) Messages(ctx context.Context) ([]Message, error) {
	more, err := q.driver.take(ctx, q.Name)
	if q.Kind != brokerurl.AMQP && q.Kind != brokerurl.SQS {
		return more, err
	}
	q.taken = append(q.taken, more...)
	return q.taken, err
}

// freePorts returns n ports as text.
func freePorts(n int) (ports []string, err error) {
	for range n {
		address, err := proc.FreeAddress()
		if err != nil {
			return nil, err
		}
		ports = append(ports, portOf(address))
	}
	return ports, nil
}

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }
