package amqp

import (
	"encoding/binary"
	"slices"
	"testing"
)

func frame(kind byte, payload []byte) []byte {
	return append(append(binary.BigEndian.AppendUint32([]byte{kind, 0, 1}, uint32(len(payload))), payload...), 0xCE)
}

func FuzzConfirmations(f *testing.F) {
	confirmation := func(method uint32, tag uint64) []byte {
		return append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, method), tag), 1)
	}
	f.Add([]byte{}, uint64(3), true)
	f.Add([]byte("short"), uint64(4), true)
	f.Add(frame(methodFrame, confirmation(basicAck, 99)), uint64(1), false)
	f.Add(confirmation(basicAck, 99), uint64(1<<63), false)
	f.Fuzz(func(t *testing.T, body []byte, tag uint64, ack bool) {
		const bodyFrame, published = 3, 3
		c := &checkedConn{}
		c.published.Store(published)
		stream := slices.Concat(frame(bodyFrame, body), frame(methodFrame, confirmation(map[bool]uint32{true: basicAck, false: basicNack}[ack], tag)))
		if refused := slices.ContainsFunc(stream, func(b byte) bool { return !c.follow(b) }); refused != (tag > published) {
			t.Fatalf("the tag %d after the body %q: refused is %t", tag, body, refused)
		}
	})
}
