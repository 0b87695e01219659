package nats

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

// puller asks a durable consumer for one batch at a time. The client library's iterator is not used, because it
// waits for ever after a request that the server refuses or loses.
type puller struct {
	client *client
	// subject takes the requests. Each is answered under inbox and its number, which tells a late status from its own.
	subject, inbox string
	requests       int
	batch          int
	answers        chan *natsgo.Msg
}

type pullRequest struct {
	Batch    int `json:"batch"`
	MaxBytes int `json:"max_bytes,omitempty"`
	// With both of these, the server waits for the first message and then sends only those that it has.
	Expires time.Duration `json:"expires"`
	NoWait  bool          `json:"no_wait"`
}

func newPuller(c *client, durable *jetstream.ConsumerInfo) (*puller, error) {
	p := &puller{
		client: c, subject: fmt.Sprintf("$JS.API.CONSUMER.MSG.NEXT.%s.%s", durable.Stream, durable.Name), inbox: c.conn.NewInbox(),
		batch: broker.MaxMessages, answers: make(chan *natsgo.Msg),
	}
	for _, limit := range []int{durable.Config.MaxRequestBatch, durable.Config.MaxAckPending} {
		if limit > 0 {
			p.batch = min(p.batch, limit)
		}
	}
	subscription, err := c.conn.Subscribe(p.inbox+".*", func(m *natsgo.Msg) {
		select {
		case p.answers <- m:
		case <-c.alive.Done():
		}
	})
	if err != nil {
		return nil, err
	}
	return p, subscription.SetPendingLimits(4*broker.MaxMessages, maxMessageBytes+broker.MaxBytes)
}

// next returns the next messages, or none after broker.IdleWait.
func (p *puller) next(ctx context.Context) ([]*natsgo.Msg, error) {
	messages, status, err := p.pull(ctx, pullRequest{Batch: p.batch, MaxBytes: broker.MaxBytes})
	if err == nil && len(messages) == 0 && strings.Contains(status.Get("Description"), "Exceeds MaxBytes") {
		messages, status, err = p.pull(ctx, pullRequest{Batch: 1})
	}
	if err != nil || len(messages) > 0 {
		return messages, err
	}
	switch code := status.Get("Status"); code {
	case "404", "408":
		return nil, nil
	case "503":
		return nil, natsgo.ErrNoResponders
	default:
		return nil, broker.Refusef(broker.Other, "JetStream status %s", p.client.server.Quote(code+" "+status.Get("Description")))
	}
}

// pull makes one request. status has the headers with which the server ended it, if it did. A request that the
// server has lost, as a cluster can when its leader changes, fails when ctx ends.
func (p *puller) pull(ctx context.Context, request pullRequest) (messages []*natsgo.Msg, status natsgo.Header, err error) {
	p.requests++
	request.Expires, request.NoWait = broker.IdleWait, true
	reply := fmt.Sprintf("%s.%d", p.inbox, p.requests)
	encoded, _ := json.Marshal(request) // Its types always encode.
	if err := p.client.conn.PublishRequest(p.subject, reply, encoded); err != nil {
		return nil, nil, err
	}
	for bytes, due := 0, request.Batch; len(messages) < due && bytes < broker.MaxBytes; {
		select {
		case m := <-p.answers:
			// Only a stream's message can be acknowledged. Its own headers may well include Status.
			if m.Reply != "" {
				messages, bytes = append(messages, m), bytes+m.Size()
			} else if m.Subject == reply {
				status, due = m.Header, sentBefore(m.Header, request.Batch)
			}
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	return messages, status, nil
}

// sentBefore is how many messages a request was given, or 0 if its status does not say. In a cluster the status can
// arrive before they do.
func sentBefore(status natsgo.Header, batch int) int {
	unsent, err := strconv.Atoi(status.Get("Nats-Pending-Messages"))
	if err != nil {
		return 0
	}
	return min(batch-unsent, batch)
}
