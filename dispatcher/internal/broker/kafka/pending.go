package kafka

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

// pending is the queue of records that have been polled and not yet received. It turns an indexer's placeholders into messages.
type pending struct {
	records      []*kgo.Record
	maxBodyBytes int

	decoder decoder
	// batch is open if the first record is a placeholder that follows another of the same batch.
	batch *recordStream
}

// pop removes the first record, and returns it with its message.
func (p *pending) pop() (r *kgo.Record, m broker.Incoming, err error) {
	r = p.records[0]
	if index, isPlaceholder := placeholderIndex(r); isPlaceholder {
		if m, err = p.unpack(index); err != nil {
			return nil, m, unpackFailure(err)
		}
	} else {
		m = broker.Incoming{Body: r.Value, Size: len(r.Value), Headers: make(map[string]string, len(r.Headers))}
		for _, h := range r.Headers {
			m.Headers[h.Key] = string(h.Value)
		}
	}
	// A topic that is made again uses its offsets again, but not at the same times.
	m.Identity = fmt.Sprintf("%s/%d/%d/%d", r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli())
	p.records[0], p.records = nil, p.records[1:]
	return r, m, nil
}

// unpack returns the content of the first record, which has that index in its batch.
func (p *pending) unpack(index int) (m broker.Incoming, err error) {
	if p.batch == nil {
		if p.batch, err = p.openBatch(index); err != nil {
			return m, err
		}
	}
	for found := true; found && p.batch.begun <= index; {
		_, _, found = p.batch.next()
	}
	m = p.batch.content(p.maxBodyBytes)
	err = p.batch.err
	if isLast := len(p.records[0].Value) > 0; isLast {
		p.batch = nil
		p.decoder.release()
	}
	return m, err
}

// openBatch looks ahead for the last placeholder of the first record's batch.
func (p *pending) openBatch(firstIndex int) (*recordStream, error) {
	for i, r := range p.records {
		if index, isPlaceholder := placeholderIndex(r); !isPlaceholder || index != firstIndex+i {
			break
		}
		if len(r.Value) > 0 {
			unpacked, err := p.decoder.open(r.Value, kgo.CompressionCodecType(r.Attrs.CompressionType()))
			return &recordStream{unpacked: unpacked}, err
		}
	}
	// The batch has more records than it says, or their offsets go back.
	return nil, errMalformed
}
