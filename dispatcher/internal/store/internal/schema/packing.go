package schema

import (
	"encoding/binary"
	"errors"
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
