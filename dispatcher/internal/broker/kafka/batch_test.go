package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

const testBodyBytes = 1 << 20

func encodeRecord(offsetDelta int32, key, value []byte) []byte {
	record := kmsg.Record{TimestampDelta64: int64(offsetDelta), OffsetDelta: offsetDelta, Key: key, Value: value, Headers: []kmsg.Header{{Key: "k", Value: key}}}
	// The first byte is a length of 0.
	return kbin.AppendVarintBytes(nil, record.AppendTo(nil)[1:])
}

func encodeBatch(codec kgo.CompressionCodecType, count, lastOffsetDelta int32, packed []byte) []byte {
	const lengthAt, sumAt = 8, 17
	batch := kmsg.RecordBatch{Magic: 2, Attributes: int16(codec), NumRecords: count, LastOffsetDelta: lastOffsetDelta, ProducerID: -1, Records: packed}
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-lengthAt-4))
	binary.BigEndian.PutUint32(encoded[sumAt:], crc32.Checksum(encoded[sumAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

// readFetch returns the messages from an offset on, and the offset that the client would ask for next.
func readFetch(batches []byte, from int64, decompressor kgo.Decompressor) (messages []broker.Incoming, next int64, err error) {
	partition, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from}, &kmsg.FetchResponseTopicPartition{RecordBatches: batches}, decompressor, nil)
	queue := pending{records: partition.Records, maxBodyBytes: testBodyBytes}
	for err = partition.Err; len(queue.records) > 0 && err == nil; {
		var m broker.Incoming
		_, m, err = queue.pop()
		messages = append(messages, m)
	}
	return messages, next, err
}

// FuzzBatch holds the streaming reader to what the same records give uncompressed, and feeds it bytes that are no records.
func FuzzBatch(f *testing.F) {
	codecs := []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	var compressors []kgo.Compressor
	for i, codec := range codecs {
		compressor, err := kgo.DefaultCompressor(codec)
		NewWithT(f).Expect(err).NotTo(HaveOccurred())
		compressors = append(compressors, compressor)
		f.Add([]byte("key"), bytes.Repeat([]byte("value"), 20_000), uint8(i), uint8(i))
		f.Add([]byte{}, encodeRecord(0, nil, []byte("cut short"))[:9], uint8(i), uint8(0))
		f.Add([]byte{}, []byte(xerialMagic+"01234567\xff\xff\xff\xff"), uint8(i), uint8(5))
	}
	f.Fuzz(func(t *testing.T, key, value []byte, choice, from uint8) {
		g, compressor := NewWithT(t), compressors[int(choice)%len(compressors)]
		key, value = key[:min(len(key), testBodyBytes/2)], value[:min(len(value), testBodyBytes)]
		// Compaction has left gaps in the offsets, and removed the last record.
		records := slices.Concat(encodeRecord(0, key, value), encodeRecord(2, nil, key), encodeRecord(5, key, value))
		want, wantNext, err := readFetch(encodeBatch(kgo.CodecNone, 3, 7, records), int64(from%8), nil)
		g.Expect(err).NotTo(HaveOccurred())
		packed, codec := compressor.Compress(new(bytes.Buffer), records)
		for _, batch := range [][]byte{encodeBatch(codec, 3, 7, packed), encodeBatch(kgo.CodecSnappy, 3, 7, xerial.Encode(nil, records))} {
			got, next, err := readFetch(batch, int64(from%8), &indexer{})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(next).To(Equal(wantNext))
			g.Expect(slices.EqualFunc(got, want, func(a, b broker.Incoming) bool {
				return bytes.Equal(a.Body, b.Body) && a.Size == b.Size && a.Identity == b.Identity && a.Headers["k"] == b.Headers["k"]
			})).To(BeTrue())
		}

		garbage, _ := compressor.Compress(new(bytes.Buffer), value)
		for _, packed := range [][]byte{garbage, value} {
			got, _, _ := readFetch(encodeBatch(codec, int32(from), int32(from), packed), 0, &indexer{})
			g.Expect(len(got)).To(BeNumerically("<=", from))
		}
	})
}

func TestBatchThatIsCutShortIsNamed(t *testing.T) {
	records := slices.Concat(encodeRecord(0, nil, []byte("whole")), encodeRecord(1, nil, []byte("cut short")))
	got, next, err := readFetch(encodeBatch(kgo.CodecSnappy, 2, 1, xerial.Encode(nil, records[:len(records)-3])), 0, &indexer{})
	g := NewWithT(t)
	g.Expect(err).To(MatchError(ContainSubstring("a batch of records cannot be unpacked")))
	g.Expect(got).To(BeEmpty())
	g.Expect(next).To(BeZero())
}

func TestBatchInTheOldFormat(t *testing.T) {
	encode := func(codec kgo.CompressionCodecType, value []byte) []byte {
		message := kmsg.MessageV1{Magic: 1, Attributes: int8(codec), Value: value}
		encoded := message.AppendTo(nil)
		message.MessageSize, message.CRC = int32(len(encoded)-12), int32(crc32.ChecksumIEEE(encoded[16:]))
		return message.AppendTo(nil)
	}
	got, _, err := readFetch(encode(kgo.CodecSnappy, xerial.Encode(nil, encode(kgo.CodecNone, []byte("old")))), 0, &indexer{})
	g := NewWithT(t)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(got).To(ConsistOf(HaveField("Body", []byte("old"))))
}
