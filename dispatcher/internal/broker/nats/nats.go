// Package nats writes to a JetStream subject, and reads one through a durable consumer.
package nats

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
)

// codeMessageTooLarge is JetStream's answer to a message over a stream's max_msg_size.
const codeMessageTooLarge jetstream.ErrorCode = 10054

// client is one connection, which is never made again.
type client struct {
	server *broker.Server
	conn   *natsgo.Conn
	js     jetstream.JetStream
	// alive ends, with the cause, when the connection does or the server refuses a subject. It only drops the request.
	alive context.Context
	// mayDescribe ends when the server refuses to describe a stream. Reading does not need that right.
	mayDescribe context.Context
}

func connect(ctx context.Context, s *broker.Server, maxMessageBytes int) (*client, error) {
	conn, err := dial(ctx, s, maxMessageBytes)
	if err != nil {
		return nil, err
	}
	alive, end := context.WithCancelCause(context.WithoutCancel(ctx))
	mayDescribe, refuseDescribing := context.WithCancelCause(alive)
	c := &client{server: s, alive: alive, mayDescribe: mayDescribe}
	onError := func(_ *natsgo.Conn, _ *natsgo.Subscription, err error) {
		switch {
		case errors.Is(err, natsgo.ErrBadHeaderMsg):
			// The message still arrives, and is handed over as unreadable.
		case errors.Is(err, natsgo.ErrPermissionViolation) && strings.Contains(err.Error(), "$JS.API.STREAM.INFO."):
			refuseDescribing(err)
		default:
			end(err)
		}
	}
	c.conn, err = natsgo.Connect("nats://"+s.HostPort,
		natsgo.Name("entrega"), natsgo.UserInfo(s.Login.Name, s.Login.Secret), natsgo.SetCustomDialer(dialled{conn}), natsgo.SkipHostLookup(),
		natsgo.NoReconnect(), natsgo.IgnoreDiscoveredServers(), natsgo.Timeout(10*time.Second), natsgo.PingInterval(10*time.Second),
		natsgo.ErrorHandler(onError), natsgo.ClosedHandler(func(conn *natsgo.Conn) { end(conn.LastError()) }))
	if err == nil {
		c.js, err = jetstream.New(c.conn)
	}
	if err != nil {
		end(err)
		return nil, c.classify(err)
	}
	return c, nil
}

// dial takes the server's greeting and starts TLS itself, so that it can check what the client will read.
func dial(ctx context.Context, s *broker.Server, maxMessageBytes int) (net.Conn, error) {
	raw, err := s.Sockets.Dial(ctx, s.HostPort)
	if err != nil {
		return nil, err
	}
	conn := newCheckedConn(raw, maxMessageBytes)
	if err := conn.readLine(); err != nil {
		return nil, err
	}
	var info struct {
		Required  bool `json:"tls_required"`
		Available bool `json:"tls_available"`
	}
	switch greeting, ok := bytes.CutPrefix(conn.line, []byte("INFO ")); {
	case !ok || json.Unmarshal(greeting, &info) != nil:
		return nil, errNotNATS
	case info.Required && !s.TLS:
		return nil, egress.Error("TLS is required by the server; use nats+tls")
	case !s.TLS:
		return conn, nil
	case !info.Required && !info.Available:
		return nil, egress.Error("TLS handshake failed: the server does not offer TLS")
	}
	secure, err := s.Sockets.Secure(ctx, raw, s.HostPort)
	if err != nil {
		return nil, err
	}
	checked := newCheckedConn(secure, maxMessageBytes)
	checked.line = conn.line
	return checked, nil
}

// dialled gives the client the connection that has been made for it.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
func (dialled) SkipTLSHandshake() bool               { return true }

func (c *client) Close() { c.conn.Close() }

// call runs a request that ends with the connection.
func (c *client) call(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.alive, cancel)()
	return c.explain(request(ctx))
}

// explain replaces a request's error with what ended the connection, if anything has.
func (c *client) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case c.alive.Err() != nil:
		err = context.Cause(c.alive)
	case c.conn.IsClosed():
		// The client fails its requests before it calls the handler that ends alive.
		err = cmp.Or(c.conn.LastError(), err)
	}
	return c.classify(err)
}

func (c *client) classify(err error) error {
	refusal, answered := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, natsgo.ErrAuthorization), errors.Is(err, natsgo.ErrAuthExpired), errors.Is(err, natsgo.ErrAuthRevoked):
		return broker.Refusef(broker.Credentials, "authorization violation")
	case errors.Is(err, natsgo.ErrPermissionViolation):
		return broker.Refusef(broker.Credentials, "the user may not use the subject, JetStream's API or its inbox")
	case errors.Is(err, jetstream.ErrNoStreamResponse), errors.Is(err, jetstream.ErrStreamNotFound):
		return broker.Refusef(broker.Missing, "no JetStream stream takes the subject")
	case errors.Is(err, natsgo.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled):
		return broker.Refusef(broker.Missing, "JetStream is not enabled, or not ready")
	case errors.Is(err, natsgo.ErrMaxPayload):
		return broker.RefuseSize("it is larger than the server's max_payload")
	case answered && refusal.ErrorCode == codeMessageTooLarge:
		return broker.RefuseSize("it is larger than the stream's max_msg_size")
	case errors.Is(err, jetstream.ErrInvalidJSAck):
		return broker.Refusef(broker.Other, "what answered on the subject is not a JetStream stream")
	case answered:
		return broker.Refusef(broker.Other, "JetStream error %d: %s", refusal.ErrorCode, c.server.Quote(refusal.Description))
	default:
		return err
	}
}
