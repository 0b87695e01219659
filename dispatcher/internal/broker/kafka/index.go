package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

const (
	// placeholderBytes is about what the client holds for one record.
	placeholderBytes = 256
	// pollBytes is how much the client may come to hold between two polls, besides the compressed batches. One batch may exceed it.
	pollBytes = 4 << 20
	// maxBatchRecords is more than fit in a batch of Kafka's default size.
	maxBatchRecords = 500_000
	maxLegacyBytes  = 64 << 20
)

// errPollFirst makes the client leave a batch for a later fetch.
var errPollFirst = errors.New("enough records are waiting to be polled")

// indexer is the client's kgo.Decompressor. The client would unpack all of a fetch at once, and a fetch of 2 MiB can hold
// gigabytes. So the indexer gives it a placeholder for each record, with the real time and offset, and the client follows
// offsets and transactions as usual. A pending queue unpacks the batch again, a record at a time.
//
// A placeholder's one header is its index in the batch. The last placeholder's value is the compressed batch,
// because the client drops the first ones when it resumes in the middle of a batch.
type indexer struct {
	mu      sync.Mutex
	decoder decoder
	// given is the memory that the client was made to hold since the last poll.
	given int
}

// polled lets the client fetch more.
func (x *indexer) polled() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.given = 0
}

func (x *indexer) Decompress(batch []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.given >= pollBytes {
		return nil, errPollFirst
	}
	defer x.decoder.release()
	records, err := x.index(batch, codec)
	if err != nil {
		return nil, unpackFailure(err)
	}
	return records, nil
}

func unpackFailure(err error) error {
	return broker.Refusef(broker.Other, "a batch of records cannot be unpacked: %v", err)
}

func (x *indexer) index(batch []byte, codec kgo.CompressionCodecType) (placeholders []byte, err error) {
	unpacked, err := x.decoder.open(batch, codec)
	if err != nil {
		return nil, err
	}
	switch first, err := unpacked.Peek(1); {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil:
		return nil, err
	case first[0] == 0:
		// No record has a length of 0. The format before Kafka 0.11 begins so, with an offset.
		return x.readLegacy(unpacked)
	}
	records := recordStream{unpacked: unpacked}
	for timeDelta, offsetDelta, found := records.next(); found; {
		index, nextTime, nextOffset := records.begun-1, int64(0), int64(0)
		if index == maxBatchRecords {
			return nil, fmt.Errorf("it has more than %d", maxBatchRecords)
		}
		var value []byte
		if nextTime, nextOffset, found = records.next(); !found {
			value = batch
		}
		placeholders = appendPlaceholder(placeholders, timeDelta, offsetDelta, index, value)
		timeDelta, offsetDelta = nextTime, nextOffset
	}
	x.given += records.begun * placeholderBytes
	return placeholders, records.err
}

// readLegacy leaves the old format to the client, whole.
func (x *indexer) readLegacy(unpacked io.Reader) ([]byte, error) {
	messages, err := io.ReadAll(io.LimitReader(unpacked, maxLegacyBytes+1))
	if len(messages) > maxLegacyBytes {
		return nil, errors.New("it has the format of Kafka 0.10, and more than 64 MiB")
	}
	x.given += len(messages)
	return messages, err
}

func appendPlaceholder(to []byte, timeDelta, offsetDelta int64, index int, value []byte) []byte {
	record := make([]byte, 1, 32) // The first byte is the attributes.
	record = binary.AppendVarint(binary.AppendVarint(record, timeDelta), offsetDelta)
	record = kbin.AppendVarintBytes(kbin.AppendVarintBytes(record, nil), value)
	record = kbin.AppendVarintString(kbin.AppendVarint(record, 1), "")
	record = kbin.AppendVarintBytes(record, binary.BigEndian.AppendUint32(nil, uint32(index)))
	return kbin.AppendVarintBytes(to, record)
}

// placeholderIndex reports false for a record that has its own content. Those of the old format have no headers.
func placeholderIndex(r *kgo.Record) (index int, isPlaceholder bool) {
	if r.Attrs.CompressionType() == uint8(kgo.CodecNone) || len(r.Headers) == 0 {
		return 0, false
	}
	return int(binary.BigEndian.Uint32(r.Headers[0].Value)), true
}
