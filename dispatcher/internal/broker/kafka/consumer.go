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
	sessionTimeout = 10 * time.Second
	// metadataMaxAge is how long a partition that is added to the topic can go unread.
	metadataMaxAge = 30 * time.Second
	// The times that ask for a partition's last and first offsets.
	latest, earliest = -1, -2
)

type consumer struct {
	*kgo.Client
	server  *broker.Server
	indexer *indexer
	pending pending
	// received are the records behind what Receive returned last.
	received []*kgo.Record
}

// NewConsumer implements broker.NewConsumer. A new group starts at the topic's oldest record.
func NewConsumer(ctx context.Context, s *broker.Server, who broker.Subscriber) (broker.Consumer, error) {
	index := &indexer{}
	client, err := connect(ctx, s,
		kgo.ConsumerGroup("entrega."+who.Namespace+"."+who.Name), kgo.ConsumeTopics(s.Name), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.DisableAutoCommit(), kgo.SessionTimeout(sessionTimeout), kgo.HeartbeatInterval(time.Second),
		// A transaction's marker is kept only so that the offset is committed past it.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(broker.MaxBytes), kgo.FetchMaxWait(broker.IdleWait), kgo.MetadataMaxAge(metadataMaxAge),
		// Without a session the partitions take turns to be first in a fetch, so the indexer does not always put off the same ones.
		kgo.WithDecompressor(index), kgo.DisableFetchSessions())
	if err != nil {
		return nil, err
	}
	return &consumer{Client: client, server: s, indexer: index, pending: pending{maxBodyBytes: who.MaxBodyBytes}}, nil
}

func (c *consumer) Receive(ctx context.Context) (messages []broker.Incoming, err error) {
	if len(c.pending.records) == 0 {
		if messages, err = c.poll(ctx); err != nil {
			return nil, classify(c.server, err)
		}
	}
	c.received = nil
	for bytes := 0; len(c.pending.records) > 0 && len(messages) < broker.MaxMessages && bytes < broker.MaxBytes; {
		record, m, err := c.pending.pop()
		if err != nil {
			return nil, err
		}
		c.received = append(c.received, record)
		if record.Attrs.IsControl() {
			continue
		}
		messages, bytes = append(messages, m), bytes+len(m.Body)
		for name, value := range m.Headers {
			bytes += headerOverheadBytes + len(name) + len(value)
		}
	}
	if len(messages) == 0 {
		return nil, c.Acknowledge(ctx)
	}
	return messages, nil
}

// poll fills the pending queue. It returns an unreadable message for each range of offsets that is gone unread.
func (c *consumer) poll(ctx context.Context) (gaps []broker.Incoming, err error) {
	idle, cancel := context.WithTimeout(ctx, broker.IdleWait)
	defer cancel()
	fetches := c.PollFetches(idle)
	c.indexer.polled()
	for _, failure := range fetches.Errors() {
		// If the cluster has lost records, the client has gone back to where the log now ends. A new client would only meet
		// the same loss, since the group's offset stays ahead until more is read.
		_, rewound := errors.AsType[*kgo.ErrDataLoss](failure.Err)
		if !rewound && !errors.Is(failure.Err, context.DeadlineExceeded) && !errors.Is(failure.Err, errPollFirst) {
			return nil, failure.Err
		}
	}
	c.pending.records = fetches.Records()
	// For a partition without a commit, the client gives the first offset that it polled.
	committed := c.CommittedOffsets()[c.server.Name]
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if next, owned := committed[p.Partition]; owned && len(p.Records) > 0 && next.Offset >= 0 && next.Offset < p.LogStartOffset {
			gaps = append(gaps, broker.Incoming{
				Identity:   fmt.Sprintf("%s/%d/%d-%d", p.Topic, p.Partition, next.Offset, p.LogStartOffset),
				Unreadable: fmt.Sprintf("Kafka deleted offsets %d to %d of partition %d before they were read", next.Offset, p.LogStartOffset-1, p.Partition),
			})
		}
	})
	return gaps, nil
}

// Acknowledge may lose to a rebalance. Whoever gets the partition then reads the records again, under the same keys.
func (c *consumer) Acknowledge(ctx context.Context) error {
	received := c.received
	c.received = nil
	if len(received) == 0 {
		return nil
	}
	return classify(c.server, c.CommitRecords(ctx, received...))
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
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
				if p.ErrorCode == 0 {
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
