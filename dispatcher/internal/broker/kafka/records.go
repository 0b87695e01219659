package kafka

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
)

// headerOverheadBytes is about what a header costs in a map, besides its name and value.
const headerOverheadBytes = 64

var errMalformed = errors.New("a record is malformed")

// recordStream reads the records of an unpacked batch, and holds no more of one than is asked for. A record is its length,
// a byte of attributes, the differences of its time and its offset from the batch's, a key, a value and headers.
type recordStream struct {
	unpacked *bufio.Reader
	// begun counts the calls of next that found a record, and left is how many of that record's bytes are unread.
	begun, left int
	// err is the first failure. After one, every read gives zero.
	err error
}

// next moves to the next record. It reports false at the end of the batch, and after a failure.
func (s *recordStream) next() (timeDelta, offsetDelta int64, found bool) {
	s.skip(s.left)
	if _, err := s.unpacked.Peek(1); s.err != nil || errors.Is(err, io.EOF) {
		return 0, 0, false
	} else if err != nil {
		s.err = err
		return 0, 0, false
	}
	s.left = math.MaxInt32
	s.left = s.length()
	s.skip(1)
	timeDelta, offsetDelta = s.varint(), s.varint()
	s.begun++
	return timeDelta, offsetDelta, s.err == nil
}

// content reads the rest of the current record. Of a value over maxBytes it keeps only the beginning.
func (s *recordStream) content(maxBytes int) (m broker.Incoming) {
	s.skip(s.length())
	m.Size = s.length()
	kept := m.Size
	if kept > maxBytes {
		kept = min(kept, broker.KeptBytes)
	}
	m.Body, m.Headers = s.take(kept), map[string]string{}
	s.skip(m.Size - kept)

	room := maxBytes
	text := func() string {
		n := s.length()
		if room -= n + headerOverheadBytes/2; room < 0 {
			return ""
		}
		return string(s.take(n))
	}
	for count := s.length(); count > 0 && room >= 0 && s.err == nil; count-- {
		if name := text(); room >= 0 {
			m.Headers[name] = text()
		}
	}
	if room < 0 {
		m.Headers, m.Unreadable = nil, fmt.Sprintf("the record's headers have more than %d bytes", maxBytes)
	}
	return m
}

// ReadByte is for binary.ReadVarint.
func (s *recordStream) ReadByte() (byte, error) {
	if s.left == 0 {
		return 0, errMalformed
	}
	s.left--
	return s.unpacked.ReadByte()
}

func (s *recordStream) varint() (n int64) {
	if s.err == nil {
		n, s.err = binary.ReadVarint(s)
	}
	return n
}

// length reads the length of something within the record. That of a null is 0.
func (s *recordStream) length() int {
	n := s.varint()
	if s.err == nil && n > int64(s.left) {
		s.err = errMalformed
	}
	if s.err != nil {
		return 0
	}
	return int(max(n, 0))
}

// advance reports whether the record has n more bytes, and counts them as read.
func (s *recordStream) advance(n int) bool {
	if s.err == nil && n > s.left {
		s.err = errMalformed
	}
	s.left -= n
	return s.err == nil
}

func (s *recordStream) skip(n int) {
	if s.advance(n) {
		_, s.err = s.unpacked.Discard(n)
	}
}

func (s *recordStream) take(n int) (taken []byte) {
	if s.advance(n) {
		taken = make([]byte, n)
		_, s.err = io.ReadFull(s.unpacked, taken)
	}
	return taken
}
