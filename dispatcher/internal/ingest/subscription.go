package ingest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/amqp"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/kafka"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/nats"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/outbox"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/sqs"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/sleep"
)

var newConsumers = map[brokerurl.Kind]broker.NewConsumer{
	brokerurl.Postgres: outbox.NewConsumer, brokerurl.Kafka: kafka.NewConsumer, brokerurl.NATS: nats.NewConsumer,
	brokerurl.AMQP: amqp.NewConsumer, brokerurl.SQS: sqs.NewConsumer,
}

const (
	// callTimeout finds a server that has been cut off. It is longer than any consumer's wait for a message.
	callTimeout  = 15 * time.Second
	backlogEvery = 5 * time.Second
	maxSockets   = 256

	minPause, maxPause = 250 * time.Millisecond, 5 * time.Second
	// storeOutage is how long the store may refuse messages before the source is reported as not Ready.
	storeOutage = 10 * time.Second
)

var errLetGo = errors.New("the connection was closed during an outage of the store")

// subscription reads a source under one set of settings.
type subscription struct {
	*reader
	source     *sources.Source
	translator *translator

	server   *broker.Server
	consumer broker.Consumer
	// pause follows a connection that has failed.
	pause time.Duration
	// failed is true from the end of a connection until another has lasted two rounds.
	failed bool
	stall  stallDetector
}

// run connects again after any failure, until ctx ends.
func (s *subscription) run(ctx context.Context) {
	for s.pause = minPause; ctx.Err() == nil; s.pause = min(2*s.pause, maxPause) {
		sockets, err := s.opts.Dialer.Sockets(egress.Profile{TLS: s.source.TLS}, maxSockets)
		if err != nil {
			s.setReady(reasonUnreachable, err.Error())
			return
		}
		s.server = &broker.Server{Address: s.source.Address, Login: s.source.Login, Sockets: sockets, HasCA: s.source.TLS.CA != ""}
		switch err := s.consume(ctx); {
		case ctx.Err() != nil || errors.Is(err, errLetGo):
		case s.pause > 0:
			s.setReady(s.explain(err))
		default:
			// A connection that has worked and then ends is made again before anything is said, as after a rebalance.
			_, s.stall.lastError = s.explain(err)
		}
		s.disconnect()
		s.pause, s.failed = max(s.pause, minPause), true
		sleep.For(ctx, s.pause)
	}
}

func (s *subscription) disconnect() {
	s.server.Close(s.consumer)
	s.consumer = nil
}

// call closes the sockets under a client that does not heed its context.
func (s *subscription) call(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer time.AfterFunc(callTimeout+time.Second, s.server.Sockets.Close).Stop()
	err := do(ctx)
	if _, refused := errors.AsType[*broker.RefusalError](err); err != nil && !refused && ctx.Err() != nil && s.server.Sockets.Failure() == nil {
		return egress.Error(fmt.Sprintf("timeout: no answer within %s", callTimeout))
	}
	return err
}

// consume reads nothing more until what it has read has committed, so a slow store slows the source.
func (s *subscription) consume(ctx context.Context) error {
	who := broker.Subscriber{Namespace: s.source.Object.Namespace, Name: s.source.Object.Name, MaxBodyBytes: s.translator.maxBodyBytes()}
	err := s.call(ctx, func(ctx context.Context) (err error) {
		defer context.AfterFunc(ctx, s.server.Sockets.Close)()
		s.consumer, err = newConsumers[s.server.Kind](ctx, s.server, who)
		return err
	})
	var counted time.Time
	// A table whose rows cannot be deleted, for one, fails only in the second round.
	for rounds := 1; err == nil && ctx.Err() == nil; rounds++ {
		if err = s.relay(ctx); err == nil && s.opts.Clock.Since(counted) >= backlogEvery {
			counted, err = s.opts.Clock.Now(), s.count(ctx)
		}
		if err == nil && (rounds > 1 || !s.failed) {
			s.pause, s.failed = 0, false
			if s.stall.stalled {
				s.setReady(entregav1.ReasonStalled, s.stall.message())
			} else {
				s.setReady(reasonReady, "Messages are read and published.")
			}
		}
	}
	return err
}

func (s *subscription) count(ctx context.Context) error {
	return s.call(ctx, func(ctx context.Context) error {
		backlog, err := s.consumer.Backlog(ctx)
		if err == nil {
			s.note(func(p *progress) { p.backlog = backlog })
			s.stall.observe(backlog)
		}
		return err
	})
}

// relay publishes and acknowledges the next messages. Once it has them it finishes, even if ctx ends, so that a clean
// stop repeats none of those that have no identity.
func (s *subscription) relay(ctx context.Context) error {
	var received []broker.Incoming
	err := s.call(ctx, func(ctx context.Context) (err error) {
		received, err = s.consumer.Receive(ctx)
		return err
	})
	if err != nil || len(received) == 0 {
		return err
	}
	for len(received) > 0 {
		var messages []publishing.SourceMessage
		for bytes := 0; len(received) > 0 && bytes < broker.MaxBytes; received = received[1:] {
			messages, bytes = append(messages, s.translator.translate(ctx, &received[0])), bytes+len(received[0].Body)
		}
		if err := s.publish(ctx, messages); err != nil {
			return err
		}
	}
	return s.call(context.WithoutCancel(ctx), s.consumer.Acknowledge)
}

// publish keeps trying with the messages in hand, since reading them again would count against a queue's redrive policy.
func (s *subscription) publish(ctx context.Context, messages []publishing.SourceMessage) error {
	obj := s.source.Object
	for began, reported := time.Now(), false; ; sleep.For(ctx, minPause) {
		totals, err := s.opts.Publish(context.WithoutCancel(ctx), obj.Namespace, obj.Name, messages)
		s.note(func(p *progress) {
			p.rejected += int64(totals.Rejected)
			if totals.Accepted > 0 {
				p.lastEventAt = s.opts.Clock.Now()
			}
		})
		if totals.Accepted+totals.Rejected > 0 {
			s.stall.reset()
		}
		switch {
		case err == nil || ctx.Err() != nil:
			return err
		case time.Since(began) >= storeOutage && !reported:
			s.log.Error(err, "A source's messages cannot be published; trying again")
			s.setReady(reasonStoreUnavailable, "Entrega cannot commit events; the dispatcher's log has the cause. Messages wait until it can.")
			// A database keeps notifications for a listener that reads none. A queue would give the messages in hand to another.
			reported = true
			if s.server.Kind == brokerurl.Postgres {
				return errLetGo
			}
		}
	}
}

func (s *subscription) explain(err error) (reason, message string) {
	const waits = ". Messages wait, and Entrega keeps trying."
	refusal, refused := errors.AsType[*broker.RefusalError](err)
	switch text := s.server.Describe(err); {
	case refused && refusal.Cause == broker.Credentials:
		return reasonCredentialsRefused, "The server refused the credentials: " + refusal.Text + waits
	case refused && refusal.Cause == broker.Missing:
		return reasonNotFound, "The server has no such source: " + refusal.Text + waits
	case refused:
		return reasonRefused, "The server refused a request: " + strings.TrimSuffix(refusal.Text, ".") + waits
	case strings.HasPrefix(text, egress.RefusedPrefix):
		return reasonEgressRefused, "The server may not be called: " + text + waits
	default:
		return reasonUnreachable, "The server cannot be reached: " + text + waits
	}
}

func (s *subscription) setReady(reason, message string) {
	ready := metav1.Condition{
		Type: entregav1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: s.source.Object.Generation,
	}
	if reason == reasonReady || reason == reasonPaused {
		ready.Status = metav1.ConditionTrue
	}
	reading := reason == reasonReady || reason == entregav1.ReasonStalled
	if !reading {
		s.stall.reset()
	}
	s.note(func(p *progress) {
		if !reading {
			p.backlog = broker.UnknownBacklog
		}
		if p.ready.Reason != reason {
			s.log.Info("A source's state has changed", "reason", reason, "message", message)
		}
		p.ready = ready
	})
}
