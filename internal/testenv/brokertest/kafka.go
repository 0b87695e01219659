package brokertest

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const kafkaPartitions = 3

type kafka struct {
	*Server
	cluster *kfake.Cluster
}

// kafkaListener gives the advertised address as its own, which kfake then tells its clients.
type kafkaListener struct {
	net.Listener
	advertised net.Addr
	mechanisms []string
}

func (l kafkaListener) Addr() net.Addr { return l.advertised }

func (l kafkaListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &loginConn{Conn: conn, mechanisms: l.mechanisms}, nil
}

// mechanisms returns those that are enabled, and the one that knows the login.
func (s *Server) mechanisms() (enabled []string, known string) {
	if enabled = s.opts.Mechanisms; enabled == nil {
		enabled = []string{"SCRAM-SHA-512"}
	}
	return enabled, enabled[len(enabled)-1]
}

func (k *kafka) start(context.Context) error {
	advertised, err := net.ResolveTCPAddr("tcp", cmp.Or(k.opts.Advertised, k.Address))
	if err != nil {
		return err
	}
	enabled, known := k.mechanisms()
	// kfake refuses a batch over max.message.bytes as Kafka does: by its compressed size, and over 1,048,588 bytes by default.
	k.cluster, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(k.dir), kfake.EnableSASL(), kfake.Superuser(known, k.Login.Name, k.Login.Secret),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) {
			listener, err := net.Listen(network, k.Address)
			return kafkaListener{listener, advertised, enabled}, err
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

// KafkaClient returns a client that is logged in to a Kafka server.
func (s *Server) KafkaClient(opts ...kgo.Opt) (*kgo.Client, error) {
	_, known := s.mechanisms()
	auth := scram.Auth{User: s.Login.Name, Pass: s.Login.Secret}
	mechanism := map[string]sasl.Mechanism{
		"SCRAM-SHA-512": auth.AsSha512Mechanism(), "SCRAM-SHA-256": auth.AsSha256Mechanism(), "PLAIN": plain.Auth{User: auth.User, Pass: auth.Pass}.AsMechanism(),
	}[known]
	return kgo.NewClient(append(opts, kgo.SeedBrokers(s.Address), kgo.SASL(mechanism),
		kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, s.Address)
		}))...)
}

// Kafka returns the emulator behind a Kafka server that is running.
func (s *Server) Kafka() *kfake.Cluster { return s.driver.(*kafka).cluster }

func (k *kafka) create(_ context.Context, topic string) error {
	return k.cluster.CreateTopic(topic, kafkaPartitions, nil)
}

// PutBatch writes the messages to a Kafka topic as one batch, compressed with the codec.
func (q *Queue) PutBatch(ctx context.Context, codec kgo.CompressionCodec, messages ...Message) error {
	const anySize = 1 << 30
	client, err := q.KafkaClient(kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(codec), kgo.ManualFlushing(),
		kgo.ProducerBatchMaxBytes(anySize/2), kgo.BrokerMaxWriteBytes(anySize), kgo.MaxBufferedRecords(len(messages)))
	if err != nil {
		return err
	}
	defer client.Close()
	first := kgo.AbortingFirstErrPromise(client)
	for _, record := range recordsOf(q.Name, messages) {
		client.Produce(ctx, record, first.Promise())
	}
	return errors.Join(client.Flush(ctx), first.Err())
}

func recordsOf(topic string, messages []Message) (records []*kgo.Record) {
	for _, m := range messages {
		record := &kgo.Record{Topic: topic, Key: append([]byte{}, m.Key...), Value: []byte(m.Body)}
		for name, value := range m.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		records = append(records, record)
	}
	return records
}

func (k *kafka) put(ctx context.Context, topic string, messages []Message) error {
	client, err := k.KafkaClient(kgo.DisableIdempotentWrite(), kgo.RecordDeliveryTimeout(5*time.Second), kgo.RecordRetries(1))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.ProduceSync(ctx, recordsOf(topic, messages)...).FirstErr()
}

func (k *kafka) take(ctx context.Context, topic string) (messages []Message, err error) {
	if k.cluster == nil {
		return nil, errors.New("kafka is stopped")
	}
	var stored int64
	for _, partition := range k.cluster.PartitionInfos(topic) {
		stored += partition.HighWatermark
	}
	client, err := k.KafkaClient(kgo.ConsumeTopics(topic))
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
