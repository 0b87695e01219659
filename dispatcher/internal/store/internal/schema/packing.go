package schema

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

var errDamaged = errors.New("a stored row is damaged")

// packer writes the unsigned varints and length-prefixed strings of which packed columns are made.
type packer []byte

func (p *packer) number(n int64) { *p = binary.AppendUvarint(*p, uint64(n)) }

func (p *packer) text(s string) {
	p.number(int64(len(s)))
	*p = append(*p, s...)
}

// unpacker reads what a packer wrote. Once it has failed it returns zero values, and has nothing left.
type unpacker struct {
	rest []byte
	err  error
}

func (u *unpacker) more() bool { return len(u.rest) > 0 }

func (u *unpacker) number() int64 {
	n, size := binary.Uvarint(u.rest)
	if size <= 0 || int64(n) < 0 {
		u.rest, u.err = nil, errDamaged
		return 0
	}
	u.rest = u.rest[size:]
	return int64(n)
}

func (u *unpacker) bytes() []byte {
	n := u.number()
	if n > int64(len(u.rest)) {
		u.rest, u.err = nil, errDamaged
		return nil
	}
	value := u.rest[:n]
	u.rest = u.rest[n:]
	return value
}

func (u *unpacker) text() string { return string(u.bytes()) }

// packRising stores rising positions as their gaps, starting from after.
func packRising(after int64, positions []int64) []byte {
	p := packer{}
	for _, position := range positions {
		p.number(position - after)
		after = position
	}
	return p
}

func unpackRising(after int64, packed []byte) ([]int64, error) {
	return appendRising(nil, after, packed)
}

func appendRising(positions []int64, after int64, packed []byte) ([]int64, error) {
	u := unpacker{rest: packed}
	for u.more() {
		if gap := u.rest[0]; gap < 0x80 {
			after, u.rest = after+int64(gap), u.rest[1:]
		} else {
			after += u.number()
		}
		positions = append(positions, after)
	}
	return positions, u.err
}

// Each payload is one zstd frame with no dictionary, so erasing an event leaves nothing of its bytes in
// another's row. Constant options cannot fail.
var (
	firstEncoder  = sync.OnceValue(func() *zstd.Encoder { return newEncoder(1) })
	otherEncoders = sync.OnceValue(func() *zstd.Encoder { return newEncoder(encoders - 1) })
	// firstEncoderInUse is held while firstEncoder works.
	firstEncoderInUse sync.Mutex

	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(encoders), zstd.WithDecoderLowmem(true))
		return d
	})
)

const encoders = 4

func newEncoder(concurrency int) *zstd.Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true),
		zstd.WithEncoderConcurrency(concurrency), zstd.WithWindowSize(1<<17), zstd.WithLowerEncoderMem(true))
	return e
}

// Compress returns a payload's stored form. It prefers one encoder, because each has a table of 256 KiB, and
// the tables of encoders that take turns push each other out of the processor's cache.
func Compress(payload []byte) []byte {
	encoder := otherEncoders
	if firstEncoderInUse.TryLock() {
		defer firstEncoderInUse.Unlock()
		encoder = firstEncoder
	}
	return encoder().EncodeAll(payload, make([]byte, 0, len(payload)/2+64))
}

// Decompress is the inverse of Compress.
func Decompress(stored []byte) ([]byte, error) { return decoder().DecodeAll(stored, nil) }

// Digest stands for an event's content, which a repeated idempotency key must have too.
// The order of the tags does not count, nor does a tag that is given twice.
func Digest(field string, payload []byte, tags ...string) string {
	sum := sha256.Sum256(payload)
	if len(tags) > 0 {
		p := packer(sum[:])
		for _, tag := range slices.Compact(slices.Sorted(slices.Values(tags))) {
			p.text(tag)
		}
		sum = sha256.Sum256(p)
	}
	sum = sha256.Sum256(append(sum[:], field...))
	return string(sum[:16])
}

// hash is a positive number for some texts of one kind. Whoever finds a row by it compares the texts.
func hash(kind byte, texts ...string) int64 {
	var buffer [128]byte
	p := packer(append(buffer[:0], kind))
	for _, text := range texts {
		p.text(text)
	}
	sum := sha256.Sum256(p)
	return int64(binary.BigEndian.Uint64(sum[:])>>1 | 1)
}

// keyTenantMask is the bits of a KeyHash that come from the tenant, so that one range has a key for all tenants.
const keyTenantMask = 1<<16 - 1

// KeyHash finds an idempotency key in its scope. It is 0 for no key.
func KeyHash(namespace, tenant, key string) int64 {
	if key == "" {
		return 0
	}
	return hash('k', namespace, key)&^keyTenantMask | int64(crc32.ChecksumIEEE([]byte(tenant)))&keyTenantMask | 1
}

// TenantTerm finds a tenant's entries and deliveries. It is 0 for no tenant.
func TenantTerm(tenant string) int64 {
	if tenant == "" {
		return 0
	}
	return hash('t', tenant)
}

// FieldTerm finds the entries of a field. An endpoint's term is its number.
func FieldTerm(field string) int64 { return hash('f', field) }
