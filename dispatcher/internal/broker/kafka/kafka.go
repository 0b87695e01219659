// Package kafka writes to a topic, and reads one as a consumer group.
package kafka

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

const dialTimeout = 10 * time.Second

// connect returns a client once the cluster has shown that it has the topic.
func connect(ctx context.Context, s *broker.Server, opts ...kgo.Opt) (*kgo.Client, error) {
	var login loginWatch
	opts = append(opts,
		kgo.SeedBrokers(s.HostPort), kgo.WithHooks(&login), kgo.ClientID("entrega"), kgo.DisableClientMetrics(),
		// Every address that the cluster advertises is dialled through this too.
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			return s.Dial(ctx, address)
		}),
		kgo.RequestRetries(2), kgo.MetadataMinAge(250*time.Millisecond),
	)
	if user, password := s.Login.Name, s.Login.Secret; user != "" {
		auth := scram.Auth{User: user, Pass: password}
		opts = append(opts, kgo.SASL(auth.AsSha512Mechanism(), auth.AsSha256Mechanism(), plain.Auth{User: user, Pass: password}.AsMechanism()))
	}
	client, err := kgo.NewClient(opts...)
	if err != nil {
		return nil, err
	}
	if _, err := partitions(ctx, client, s.Name); err != nil {
		s.Sockets.Close()
		if client.Close(); login.hungUp.Load() {
			return nil, broker.Refusef(broker.Credentials, "it hung up during the login")
		}
		return nil, classify(s, err)
	}
	return client, nil
}

// loginWatch notices a server that answers a wrong password only by hanging up.
type loginWatch struct{ hungUp atomic.Bool }

func (w *loginWatch) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.SASLAuthenticate.Int16() && errors.Is(err, io.EOF) {
		w.hungUp.Store(true)
	}
}

func partitions(ctx context.Context, client *kgo.Client, topic string) ([]int32, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	var numbers []int32
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, err
		}
		for _, p := range t.Partitions {
			numbers = append(numbers, p.Partition)
		}
	}
	return numbers, nil
}

func classify(s *broker.Server, err error) error {
	if _, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err); hungUp && s.Sockets.Failure() == nil {
		// A broker that wants TLS or a login only hangs up.
		return broker.Refusef(broker.Credentials, "it hung up at once; check the login, and whether it needs kafka+tls")
	}
	code, answered := errors.AsType[*kerr.Error](err)
	switch {
	case !answered:
		return err
	case strings.Contains(code.Message, "SASL") || strings.HasSuffix(code.Message, "AUTHORIZATION_FAILED"):
		return broker.Refusef(broker.Credentials, "%s", code.Message)
	case code == kerr.UnknownTopicOrPartition || code == kerr.UnknownTopicID:
		return broker.Refusef(broker.Missing, "the topic does not exist")
	default:
		return broker.Refusef(broker.Other, "%s: %s", code.Message, code.Description)
	}
}
