package kafka

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

// maxResponseBytes holds the metadata of a topic with thousands of partitions. The server may be a customer's.
const maxResponseBytes = 512 << 10

// maxRecordBytes is over the largest payload.
const maxRecordBytes = 32 << 20

type producer struct {
	*kgo.Client
	server *broker.Server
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
	return &producer{client, s}, nil
}

func (p *producer) Send(ctx context.Context, m *broker.Outgoing) error {
	record := &kgo.Record{Value: m.Body}
	// Records without a key are spread over the partitions.
	if m.Tenant != "" || m.Ordered {
		record.Key = append([]byte{}, m.Tenant...)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(m.Headers[name])})
	}
	// The end of one record's context would fail the others of its partition too.
	return classify(p.server, p.ProduceSync(context.WithoutCancel(ctx), record).FirstErr())
}
