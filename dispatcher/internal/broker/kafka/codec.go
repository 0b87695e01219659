package kafka

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// maxWindowBytes bounds what a codec must hold to unpack a batch. It is the most that zstd's own decoder allows by default.
const maxWindowBytes = 128 << 20

// decoder unpacks one batch after another as a stream, and reuses its buffers. The zero value is ready.
type decoder struct {
	gzip     gzip.Reader
	lz4      *lz4.Reader
	zstd     *zstd.Decoder
	snappy   snappyReader
	buffered bufio.Reader
}

// open returns a reader that is good until the next call.
func (d *decoder) open(batch []byte, codec kgo.CompressionCodecType) (_ *bufio.Reader, err error) {
	var stream io.Reader
	switch packed := bytes.NewReader(batch); codec {
	case kgo.CodecGzip:
		stream, err = &d.gzip, d.gzip.Reset(packed)
	case kgo.CodecSnappy:
		d.snappy = newSnappyReader(batch)
		stream = &d.snappy
	case kgo.CodecLz4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(packed)
		stream = d.lz4
	case kgo.CodecZstd:
		if d.zstd == nil {
			// With a concurrency of 1 it starts no goroutine, so it needs no Close.
			if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes)); err != nil {
				return nil, err
			}
		}
		stream, err = d.zstd, d.zstd.Reset(packed)
	default:
		err = fmt.Errorf("its codec %d is unknown", codec)
	}
	d.buffered.Reset(stream)
	return &d.buffered, err
}

// release lets go of the batch's Snappy block, which is the one buffer that grows with a batch.
func (d *decoder) release() { d.snappy = snappyReader{} }

// Java's producer frames Snappy as a header and then blocks, each after its length. Other producers send one bare block.
const xerialMagic, xerialHeaderBytes = "\x82SNAPPY\x00", 16

// maxSnappyRatio is over what the format can reach: 64 bytes from 3.
const maxSnappyRatio = 22

var errSnappy = errors.New("a Snappy block has a wrong length, or unpacks to more than 128 MiB")

// snappyReader unpacks a block at a time, since a block may refer back to any of its own bytes.
type snappyReader struct {
	packed []byte
	framed bool
	// unread is the end of block.
	block, unread []byte
}

func newSnappyReader(batch []byte) snappyReader {
	if len(batch) >= xerialHeaderBytes && bytes.HasPrefix(batch, []byte(xerialMagic)) {
		return snappyReader{packed: batch[xerialHeaderBytes:], framed: true}
	}
	return snappyReader{packed: batch}
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *snappyReader) nextBlock() error {
	if len(r.packed) == 0 {
		return io.EOF
	}
	length := len(r.packed)
	if r.framed {
		if length < 4 || int64(binary.BigEndian.Uint32(r.packed)) > int64(length-4) {
			return errSnappy
		}
		length, r.packed = int(binary.BigEndian.Uint32(r.packed)), r.packed[4:]
	}
	packed := r.packed[:length]
	r.packed = r.packed[length:]
	if size, err := s2.DecodedLen(packed); err != nil || size > min(maxSnappyRatio*length, maxWindowBytes) {
		return errSnappy
	}
	block, err := s2.Decode(r.block, packed)
	r.block, r.unread = block, block
	return err
}
