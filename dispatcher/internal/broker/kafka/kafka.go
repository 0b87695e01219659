// Package kafka writes to a topic, and reads one as a consumer group.
package kafka

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

const dialTimeout = 10 * time.Second

// connect returns a client once the cluster has shown that it has the topic. A broker closes the connection after
// a login that it refuses, so each mechanism gets a client of its own.
func connect(ctx context.Context, s *broker.Server, opts ...kgo.Opt) (*kgo.Client, error) {
	if s.Login.Name == "" {
		client, err := connectOnce(ctx, s, opts)
		return client, classify(s, err)
	}
	refusal := errNoMechanism
	for _, mechanism := range passwordMechanisms(s.Login) {
		client, err := connectOnce(ctx, s, append(slices.Clip(opts), kgo.SASL(mechanism)))
		if !isLoginRefusal(err) {
			return client, classify(s, err)
		}
		if !errors.Is(err, kerr.UnsupportedSaslMechanism) {
			refusal = classify(s, err)
		}
	}
	return nil, refusal
}

func connectOnce(ctx context.Context, s *broker.Server, opts []kgo.Opt) (*kgo.Client, error) {
	var login loginWatch
	client, err := kgo.NewClient(append(slices.Clip(opts),
		kgo.SeedBrokers(s.HostPort), kgo.WithHooks(&login), kgo.ClientID("entrega"), kgo.DisableClientMetrics(),
		// Every address that the cluster advertises is dialled through this too.
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			return s.Dial(ctx, address)
		}),
		kgo.RequestRetries(2), kgo.MetadataMinAge(250*time.Millisecond),
	)...)
	if err != nil {
		return nil, err
	}
	if _, err = partitions(ctx, client, s.Name); err == nil {
		return client, nil
	}
	if login.hungUp.Load() {
		err = errHungUp
	}
	if !isLoginRefusal(err) {
		// The client would wait for a silent server to let it leave its group.
		s.Sockets.Close()
	}
	client.Close()
	return nil, err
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
	if refusal, worded := errors.AsType[*broker.RefusalError](err); worded {
		return refusal
	}
	code, answered := errors.AsType[*kerr.Error](err)
	switch {
	case !answered:
		return err
	case strings.Contains(code.Message, "SASL") || strings.HasSuffix(code.Message, "AUTHORIZATION_FAILED"):
		return broker.Refusef(broker.Credentials, "%s", code.Message)
	case code == kerr.UnknownTopicOrPartition || code == kerr.UnknownTopicID:
		return broker.Refusef(broker.Missing, "the topic does not exist")
	case isTooLarge(code):
		return broker.RefuseSize(code.Message + ": " + code.Description)
	default:
		return broker.Refusef(broker.Other, "%s: %s", code.Message, code.Description)
	}
}

func isTooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}
