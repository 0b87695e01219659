package sender

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var refusalPrefixes = map[broker.Cause]string{
	broker.Credentials: webhook.BrokerLoginPrefix, broker.Missing: webhook.BrokerMissingPrefix, broker.Other: webhook.BrokerRefusalPrefix,
}

// produce makes an attempt at a broker. It sends once more if it has met a connection that was lost while idle.
func (s *Sender) produce(ctx context.Context, ep *webhook.Endpoint, job *webhook.Job, a *webhook.Attempt) {
	for first := true; ; first = false {
		p, reused, err := s.producers.use(ep)
		if err != nil {
			a.Error = egress.Describe(err)
			return
		}
		awaited, err := p.send(ctx, s.message(ctx, p, ep, job, a))
		refusal, refused := errors.AsType[*broker.RefusalError](err)
		a.TimedOut = timedOut(ctx, err)
		switch {
		case err == nil:
			a.Acknowledged, a.Error = true, ""
		case refused:
			// The broker's words have been shortened, perhaps in the middle of a header that it quotes.
			a.Error = refusalPrefixes[refusal.Cause] + ": " + s.secretsOf(ep).Hide(refusal.Text, true)
			a.OverBrokerLimit = refusal.TooLarge
		case a.TimedOut && p.server.Sockets.Failure() == nil:
			a.Error = describeTimeout(ep, awaited)
		default:
			a.Error = p.server.Describe(err)
		}
		s.producers.leave(p, err != nil)
		if err == nil || refused || !reused || !first || ctx.Err() != nil {
			return
		}
	}
}

// send returns when ctx ends, whatever the client does, and then names what it was waiting for.
func (p *producer) send(ctx context.Context, m *broker.Outgoing) (awaited string, err error) {
	select {
	case <-p.opened:
	case <-ctx.Done():
		return "connection", ctx.Err()
	}
	if p.err != nil {
		return "connection", p.err
	}
	sent := make(chan error, 1)
	go func() { sent <- p.client.Send(ctx, m) }()
	select {
	case err = <-sent:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return "acknowledgement", err
}

func (s *Sender) message(ctx context.Context, p *producer, ep *webhook.Endpoint, job *webhook.Job, a *webhook.Attempt) *broker.Outgoing {
	composer := s.composerOf(a.Sent.Shape)
	header := composer.header(p.keys, ep, job, a.StartedAt, trace.SpanContextFromContext(ctx))
	return &broker.Outgoing{
		ID: job.DeliveryID, CreatedAt: job.CreatedAt, Field: job.Field, Tenant: job.Tenant, Ordered: ep.Policy.Ordered,
		Headers: messageHeaders(header), Body: job.Payload,
	}
}

// messageHeaders returns those of a request's headers that a broker's message has.
func messageHeaders(header http.Header) map[string]string {
	headers := make(map[string]string, len(header))
	for name, values := range header {
		if len(values) > 0 && name != "Accept" && name != "User-Agent" {
			headers[strings.ToLower(name)] = values[0]
		}
	}
	return headers
}
