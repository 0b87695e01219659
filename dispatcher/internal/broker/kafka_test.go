package broker_test

import (
	"crypto/rand"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
)

// newTopic has one partition, and takes batches of up to maxBytes.
func newTopic(maxBytes int) *brokertest.Queue {
	GinkgoHelper()
	q := newQueue(brokerurl.Kafka, "").Missing()
	Expect(q.Kafka().CreateTopic(q.Name, 1, map[string]string{"max.message.bytes": fmt.Sprint(maxBytes)})).To(Succeed())
	return q
}

// noisyJob has a payload that Snappy cannot compress.
func noisyJob(bytes int) webhook.Job {
	job, noise := newJob(), make([]byte, bytes/2)
	_, _ = rand.Read(noise) // It never fails.
	job.Payload = fmt.Appendf(nil, `"%x"`, noise)
	return job
}

// sendAtOnce sends the jobs 32 at a time, as a lane does, and returns their attempts.
func sendAtOnce(q *brokertest.Queue, jobs []webhook.Job) []webhook.Attempt {
	s, ep, attempts := newSender(), endpointOf(q), make([]webhook.Attempt, len(jobs))
	var sending sync.WaitGroup
	for first := range 32 {
		sending.Go(func() {
			for i := first; i < len(jobs); i += 32 {
				attempts[i] = s.Send(ctx, ep, jobs[i])
			}
		})
	}
	sending.Wait()
	return attempts
}

func liveHeap() int {
	var stats runtime.MemStats
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

var _ = Describe("A Kafka destination", func() {
	DescribeTable("takes events that together are over the topic's limit", func(limit, events int) {
		q := newTopic(limit)
		var jobs []webhook.Job
		for range events {
			jobs = append(jobs, noisyJob(80_000))
		}
		Expect(sendAtOnce(q, jobs)).To(HaveEach(beAcknowledged()))
		Expect(q.Kafka().PartitionInfo(q.Name, 0).HighWatermark).To(BeEquivalentTo(events))
	}, Entry("by default", 1048588, 500), Entry("where that is low", 100_000, 64))

	It("fails an event that is too large, and none beside it", func() {
		q, jobs := newTopic(100_000), slices.Repeat([]webhook.Job{newJob()}, 64)
		jobs[0], jobs[40] = noisyJob(2<<20), noisyJob(200_000)
		for i, a := range sendAtOnce(q, jobs) {
			if i == 0 || i == 40 {
				Expect(a).To(failAs("broker", "MESSAGE_TOO_LARGE"))
			} else {
				Expect(a).To(beAcknowledged())
			}
		}
		Expect(q.Kafka().PartitionInfo(q.Name, 0).HighWatermark).To(BeEquivalentTo(62))
	})
})

var _ = DescribeTable("A Kafka login works in both directions, and a wrong password is named", func(mechanisms ...string) {
	q := ownQueue(brokerurl.Kafka, brokertest.Options{Mechanisms: mechanisms})
	Expect(send(newSender(), endpointOf(q), newJob())).To(beAcknowledged())
	s := sourceOf(q)
	Expect(must(s.open()).take(1)).To(HaveLen(1))
	s.login.Secret = "not the password"
	Expect(errorOf(s.open())).To(And(beRefused(broker.Credentials), MatchError("SASL_AUTHENTICATION_FAILED")))
},
	Entry("with only PLAIN", "PLAIN"), Entry("with only SCRAM-SHA-256", "SCRAM-SHA-256"), Entry("with only SCRAM-SHA-512", "SCRAM-SHA-512"),
	Entry("with all three, of which one knows the user", "SCRAM-SHA-512", "PLAIN", "SCRAM-SHA-256"))

var _ = DescribeTableSubtree("A Kafka source that is compressed", func(codec kgo.CompressionCodec) {
	It("holds little of a backlog that unpacks to far more", func() {
		const batches, perBatch = 4, 300
		q, sent := newTopic(8<<20), brokertest.Message{Body: strings.Repeat("x", 100_000)}
		for range batches {
			Expect(q.PutBatch(ctx, codec, slices.Repeat([]brokertest.Message{sent}, perBatch)...)).To(Succeed())
		}
		// Snappy has no streaming, so one batch is unpacked whole to be read, while the next may be for its index.
		limit := liveHeap() + 20<<20
		if codec == kgo.SnappyCompression() {
			limit += 2 * perBatch * len(sent.Body)
		}
		r := must(sourceOf(q).open())
		for read := 0; read < batches*perBatch; {
			got := r.next()
			if read == 0 {
				Expect(liveHeap()).To(BeNumerically("<", limit))
			}
			Expect(slices.ContainsFunc(got, func(m broker.Incoming) bool { return string(m.Body) != sent.Body })).To(BeFalse())
			Expect(r.Acknowledge(ctx)).To(Succeed())
			read += len(got)
		}
		Expect(r.Backlog(ctx)).To(BeZero())
	})

	It("gives the beginning of a record that unpacks to 70 MB, and its neighbours whole", func() {
		q, sent := newTopic(8<<20), numbered(0, 3)
		sent[1].Body = strings.Repeat("x", 70_000_000)
		Expect(q.PutBatch(ctx, codec, sent...)).To(Succeed())
		got := must(sourceOf(q).open()).take(3)
		Expect(got[1].Size).To(Equal(70_000_000))
		Expect(string(got[1].Body)).To(Equal(sent[1].Body[:broker.KeptBytes]))
		Expect([]broker.Incoming{got[0], got[2]}).To(haveBodies([]brokertest.Message{sent[0], sent[2]}))
		Expect(got).To(HaveEach(HaveField("Headers", sent[0].Headers)))
	})

	It("resumes in the middle of a batch, under the same identities", func() {
		q, sent := newTopic(1<<20), numbered(0, broker.MaxMessages+10)
		Expect(q.PutBatch(ctx, codec, sent[:broker.MaxMessages+5]...)).To(Succeed())
		Expect(q.PutBatch(ctx, kgo.NoCompression(), sent[broker.MaxMessages+5:]...)).To(Succeed())
		first := must(sourceOf(q).open())
		Expect(first.take(broker.MaxMessages)).To(haveBodies(sent[:broker.MaxMessages]))
		unacknowledged := first.next()
		first.close()
		again := must(sourceOf(q).open()).take(10)
		Expect(again).To(haveBodies(sent[broker.MaxMessages:]))
		Expect(again[0].Identity).To(Equal(unacknowledged[0].Identity))
	})
}, Entry("with zstd", kgo.ZstdCompression()), Entry("with gzip", kgo.GzipCompression()), Entry("with LZ4", kgo.Lz4Compression()),
	Entry("with Snappy", kgo.SnappyCompression()))

var _ = Describe("A Kafka source", func() {
	It("holds few of very many small records, and gives them all in order", func() {
		const batches, perBatch = 10, 20_000
		q := newTopic(1 << 20)
		for batch := range batches {
			Expect(q.PutBatch(ctx, kgo.ZstdCompression(), slices.Repeat([]brokertest.Message{{Body: fmt.Sprint(batch)}}, perBatch)...)).To(Succeed())
		}
		limit := liveHeap() + 25<<20
		r := must(sourceOf(q).open())
		for read := 0; read < batches*perBatch; {
			got := r.next()
			if read == 0 {
				Expect(liveHeap()).To(BeNumerically("<", limit))
			}
			for _, m := range got {
				if string(m.Body) != fmt.Sprint(read/perBatch) || !strings.Contains(m.Identity, fmt.Sprintf("/0/%d/", read)) {
					Fail(fmt.Sprintf("message %d is %+v", read, m))
				}
				read++
			}
			Expect(r.Acknowledge(ctx)).To(Succeed())
		}
	})

	It("rejects a record whose headers unpack to more than a message may have", func() {
		q, sent := newTopic(1<<20), numbered(0, 2)
		sent[0].Headers["large"] = strings.Repeat("x", 10<<20)
		Expect(q.PutBatch(ctx, kgo.ZstdCompression(), sent...)).To(Succeed())
		got := must(sourceOf(q).open()).take(2)
		Expect([]string{got[0].Unreadable, got[1].Unreadable}).To(HaveExactElements(ContainSubstring("headers"), ""))
		Expect(got).To(haveBodies(sent))
	})

	It("leaves out a compressed transaction that was aborted", func() {
		q, sent := newTopic(1<<20), []brokertest.Message{{Body: strings.Repeat("a", 999)}, {Body: strings.Repeat("b", 999)}}
		client := must(q.KafkaClient(kgo.TransactionalID(q.Name), kgo.DefaultProduceTopic(q.Name), kgo.ProducerBatchCompression(kgo.ZstdCompression())))
		DeferCleanup(client.Close)
		for i, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
			Expect(client.BeginTransaction()).To(Succeed())
			Expect(client.ProduceSync(ctx, kgo.StringRecord(sent[i].Body)).FirstErr()).To(Succeed())
			Expect(client.EndTransaction(ctx, end)).To(Succeed())
		}
		r := must(sourceOf(q).open())
		Expect(r.take(1)).To(haveBodies(sent[1:]))
		Expect(r.Backlog(ctx)).To(BeZero())
	})

	It("says which records the topic dropped before they were read", func() {
		q, sent := newTopic(1<<20), numbered(0, 6)
		Expect(q.Put(ctx, sent[0])).To(Succeed())
		first := must(sourceOf(q).open())
		first.take(1)
		first.close()
		for _, m := range sent[1:] {
			Expect(q.Put(ctx, m)).To(Succeed())
		}
		Expect(q.Kafka().DeleteRecords(q.Name, 0, 4)).To(Succeed())
		got := must(sourceOf(q).open()).take(2)
		Expect(got[0].Unreadable).To(Equal("Kafka deleted offsets 1 to 3 of partition 0 before they were read"))
		Expect(got[1:]).To(haveBodies(sent[4:]))
	})

	It("goes on after the cluster has lost records that were read", func() {
		q := newTopic(1 << 20)
		Expect(q.Put(ctx, numbered(0, 1)...)).To(Succeed())
		client := must(q.KafkaClient())
		DeferCleanup(client.Close)
		commit := kmsg.NewPtrOffsetCommitRequest()
		commit.Group, commit.Topics = "entrega.shop.orders.v1", []kmsg.OffsetCommitRequestTopic{{
			Topic: q.Name, TopicID: q.Kafka().TopicInfo(q.Name).TopicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1_000_000}},
		}}
		// The other specs' topics share the group, which takes a commit from outside only while it is empty.
		Eventually(func() int16 { return must(commit.RequestWith(ctx, client)).Topics[0].Partitions[0].ErrorCode }).Should(BeZero())
		r := must(sourceOf(q).open())
		Eventually(func() []broker.Incoming {
			Expect(q.Put(ctx, numbered(0, 1)...)).To(Succeed())
			return must(r.Receive(ctx))
		}).ShouldNot(BeEmpty())
	})
})
