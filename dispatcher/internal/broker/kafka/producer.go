package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

// maxResponseBytes holds the metadata of a topic with thousands of partitions. The server may be a customer's.
const maxResponseBytes = 512 << 10

// maxRecordBytes is over the largest payload.
const maxRecordBytes = 32 << 20

// windowBytes bounds the records in flight, so that the client cannot merge them into a batch over Kafka's default limit.
// A larger record goes alone.
const windowBytes = 1_000_000

// recordOverheadBytes is more than the lengths and numbers that surround a record, or one of its headers.
const recordOverheadBytes = 32

type producer struct {
	*kgo.Client
	server *broker.Server
	window *semaphore.Weighted
}

// NewProducer implements broker.NewProducer.
func NewProducer(ctx context.Context, s *broker.Server) (broker.Producer, error) {
	client, err := connect(ctx, s,
		kgo.DefaultProduceTopic(s.Name), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0),
		// The topic's own limit decides what is too large.
		kgo.ProducerBatchMaxBytes(maxRecordBytes),
		// An idempotent producer retries a record without end, and the endpoint's own schedule must decide that.
		// Two more tries ride out a change of leader.
		kgo.DisableIdempotentWrite(), kgo.RecordRetries(2), kgo.UnknownTopicRetries(1),
		kgo.BrokerMaxReadBytes(maxResponseBytes), kgo.FetchMaxBytes(maxResponseBytes), kgo.FetchMaxPartitionBytes(maxResponseBytes))
	if err != nil {
		return nil, err
	}
	return &producer{client, s, semaphore.NewWeighted(windowBytes)}, nil
}

// Send sends a record again, alone, if Kafka has refused a batch that it may have shared. Such a refusal fails every
// record that waits for the partition, and stores none. The cause may be another record, or a topic with a lower limit.
func (p *producer) Send(ctx context.Context, m *broker.Outgoing) error {
	share := min(sizeOf(m), windowBytes)
	err := p.produce(ctx, m, share)
	if share < windowBytes && (isTooLarge(err) || errors.Is(err, kerr.InvalidRecord)) {
		err = p.produce(ctx, m, windowBytes)
	}
	return classify(p.server, err)
}

func sizeOf(m *broker.Outgoing) int64 {
	size := recordOverheadBytes + len(m.Tenant) + len(m.Body)
	for name, value := range m.Headers {
		size += recordOverheadBytes + len(name) + len(value)
	}
	return int64(size)
}

// produce holds that share of the window until Kafka has answered.
func (p *producer) produce(ctx context.Context, m *broker.Outgoing, share int64) error {
	record := &kgo.Record{Value: m.Body}
	// Records without a key are spread over the partitions.
	if m.Tenant != "" || m.Ordered {
		record.Key = append([]byte{}, m.Tenant...)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(m.Headers[name])})
	}
	if err := p.window.Acquire(ctx, share); err != nil {
		return err
	}
	defer p.window.Release(share)
	// The end of one record's context would fail the others of its partition too.
	return p.ProduceSync(context.WithoutCancel(ctx), record).FirstErr()
}
