package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

const (
	// sessionTimeout is how long the group waits for a dispatcher that has died.
	sessionTimeout       = 10 * time.Second
	maxDecompressedBytes = 64 << 20
	// The times that ask for a partition's last and first offsets.
	latest, earliest = -1, -2
)

type consumer struct {
	*kgo.Client
	server *broker.Server
	polled []*kgo.Record
}

// NewConsumer implements broker.NewConsumer. A new group starts at the topic's oldest record.
func NewConsumer(ctx context.Context, s *broker.Server, who broker.Subscriber) (broker.Consumer, error) {
	client, err := connect(ctx, s,
		kgo.ConsumerGroup("entrega."+who.Namespace+"."+who.Name), kgo.ConsumeTopics(s.Name), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.DisableAutoCommit(), kgo.SessionTimeout(sessionTimeout), kgo.HeartbeatInterval(time.Second),
		// A transaction's marker is kept only so that the offset is committed past it.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(broker.MaxBytes), kgo.MaxDecompressBatchBytes(maxDecompressedBytes), kgo.FetchMaxWait(broker.IdleWait))
	if err != nil {
		return nil, err
	}
	return &consumer{Client: client, server: s}, nil
}

func (c *consumer) Receive(ctx context.Context) ([]broker.Incoming, error) {
	idle, cancel := context.WithTimeout(ctx, broker.IdleWait)
	defer cancel()
	fetches := c.PollRecords(idle, broker.MaxMessages)
	for _, failure := range fetches.Errors() {
		if !errors.Is(failure.Err, context.DeadlineExceeded) {
			return nil, classify(c.server, failure.Err)
		}
	}
	var messages []broker.Incoming
	c.polled = fetches.Records()
	for _, r := range c.polled {
		if r.Attrs.IsControl() {
			continue
		}
		headers := make(map[string]string, len(r.Headers))
		for _, h := range r.Headers {
			headers[h.Key] = string(h.Value)
		}
		// A topic that is made again uses its offsets again, but not at the same times.
		identity := fmt.Sprintf("%s/%d/%d/%d", r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli())
		messages = append(messages, broker.Incoming{Body: r.Value, Size: len(r.Value), Headers: headers, Identity: identity})
	}
	if len(messages) == 0 {
		return nil, c.Acknowledge(ctx)
	}
	return messages, nil
}

// Acknowledge may lose to a rebalance. Whoever gets the partition then reads the records again, under the same keys.
func (c *consumer) Acknowledge(ctx context.Context) error {
	polled := c.polled
	if c.polled = nil; len(polled) == 0 {
		return nil
	}
	return classify(c.server, c.CommitRecords(ctx, polled...))
}

func (c *consumer) Backlog(ctx context.Context) (backlog int64, err error) {
	numbers, err := partitions(ctx, c.Client, c.server.Name)
	if err != nil {
		return 0, classify(c.server, err)
	}
	first, firstErr := c.offsets(ctx, numbers, earliest)
	last, lastErr := c.offsets(ctx, numbers, latest)
	committed := c.CommittedOffsets()[c.server.Name]
	for partition, end := range last {
		backlog += max(end-max(first[partition], committed[partition].Offset), 0)
	}
	return backlog, classify(c.server, cmp.Or(firstErr, lastErr))
}

// offsets fails only if no partition answers, since the others can be read while one has no leader.
func (c *consumer) offsets(ctx context.Context, numbers []int32, at int64) (offsets map[int32]int64, err error) {
	topic := kmsg.ListOffsetsRequestTopic{Topic: c.server.Name}
	for _, number := range numbers {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = number, at
		topic.Partitions = append(topic.Partitions, partition)
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics, offsets = []kmsg.ListOffsetsRequestTopic{topic}, map[int32]int64{}
	for _, shard := range c.RequestSharded(ctx, req) {
		if err = cmp.Or(err, shard.Err); shard.Err != nil {
			continue
		}
		for _, t := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				if err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode)); p.ErrorCode == 0 {
					offsets[p.Partition] = p.Offset
				}
			}
		}
	}
	if len(offsets) > 0 {
		return offsets, nil
	}
	return nil, err
}
