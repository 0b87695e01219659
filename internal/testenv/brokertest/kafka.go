package brokertest

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const kafkaPartitions = 3

type kafka struct {
	*Server
	cluster *kfake.Cluster
}

// advertising is a listener that gives another address as its own, which kfake then tells its clients.
type advertising struct {
	net.Listener
	address net.Addr
}

func (l advertising) Addr() net.Addr { return l.address }

func (k *kafka) start(context.Context) error {
	advertised, err := net.ResolveTCPAddr("tcp", cmp.Or(k.opts.Advertised, k.Address))
	if err != nil {
		return err
	}
	k.cluster, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(k.dir), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", k.Login.Name, k.Login.Secret),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) {
			listener, err := net.Listen(network, k.Address)
			return advertising{listener, advertised}, err
		}))
	return err
}

func (k *kafka) stop() error {
	if k.cluster != nil {
		k.cluster.Close()
		k.cluster = nil
	}
	return nil
}

func (k *kafka) client(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(k.Address), kgo.SASL(scram.Auth{User: k.Login.Name, Pass: k.Login.Secret}.AsSha512Mechanism()),
		kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, k.Address)
		}))...)
}

func (k *kafka) create(ctx context.Context, topic string) error {
	client, err := k.client()
	if err != nil {
		return err
	}
	defer client.Close()
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: kafkaPartitions, ReplicationFactor: 1}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

func (k *kafka) put(ctx context.Context, topic string, messages []Message) error {
	client, err := k.client(kgo.DisableIdempotentWrite(), kgo.RecordDeliveryTimeout(5*time.Second), kgo.RecordRetries(1))
	if err != nil {
		return err
	}
	defer client.Close()
	var records []*kgo.Record
	for _, m := range messages {
		record := &kgo.Record{Topic: topic, Key: append([]byte{}, m.Key...), Value: []byte(m.Body)}
		for name, value := range m.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		records = append(records, record)
	}
	return client.ProduceSync(ctx, records...).FirstErr()
}

func (k *kafka) take(ctx context.Context, topic string) (messages []Message, err error) {
	if k.cluster == nil {
		return nil, errors.New("kafka is stopped")
	}
	var stored int64
	for _, partition := range k.cluster.PartitionInfos(topic) {
		stored += partition.HighWatermark
	}
	client, err := k.client(kgo.ConsumeTopics(topic))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for int64(len(messages)) < stored && err == nil {
		fetches := client.PollFetches(ctx)
		for _, record := range fetches.Records() {
			m := Message{Key: string(record.Key), Body: string(record.Value), Headers: map[string]string{}}
			for _, header := range record.Headers {
				m.Headers[header.Key] = string(header.Value)
			}
			messages = append(messages, m)
		}
		err = fetches.Err()
	}
	return messages, err
}
