package amqp

import (
	"encoding/binary"
	"net"
	"sync/atomic"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
)

const (
	unaskedBytes = 1 << 20
	// maxEchoBytes is over the largest payload.
	maxEchoBytes = 20 << 20

	// A frame is a type, a channel and a size, then that many bytes, and an end mark. A confirmation's
	// bytes begin with its class, its method and a tag.
	frameHeaderBytes, confirmationBytes = 7, frameHeaderBytes + 12
	methodFrame                         = 1
	basicAck, basicNack                 = 60<<16 | 80, 60<<16 | 120
)

// checkedConn ends a producer's connection on what the client would not survive, since the server may be a customer's.
// The client holds a returned message of any size, and counts up to any tag that is confirmed.
type checkedConn struct {
	net.Conn

	// owed is how much the server may yet send back, and published is at least any channel's last tag.
	owed      atomic.Int64
	published atomic.Uint64
	// start is the first bytes of the frame that is being read, and read is how many it has had in all.
	start [confirmationBytes]byte
	read  uint64
}

func (c *checkedConn) Write(p []byte) (int, error) {
	if c.owed.Add(int64(2*len(p))) > maxEchoBytes {
		c.owed.Store(maxEchoBytes)
	}
	return c.Conn.Write(p)
}

func (c *checkedConn) Read(p []byte) (int, error) {
	if c.owed.Load() < -unaskedBytes {
		return 0, egress.Error("connection failed: the server sent more than it was asked for")
	}
	n, err := c.Conn.Read(p)
	c.owed.Add(-int64(n))
	for _, b := range p[:n] {
		if !c.follow(b) {
			_ = c.Close()
			return 0, egress.Error("connection failed: the server confirmed a message that was never sent")
		}
	}
	return n, err
}

// follow takes the next byte, and reports false if it completes a tag that is too high.
func (c *checkedConn) follow(b byte) bool {
	if c.read < confirmationBytes {
		c.start[c.read] = b
	}
	c.read++
	if c.read == confirmationBytes && c.start[0] == methodFrame {
		method := binary.BigEndian.Uint32(c.start[frameHeaderBytes:])
		if (method == basicAck || method == basicNack) && binary.BigEndian.Uint64(c.start[frameHeaderBytes+4:]) > c.published.Load() {
			return false
		}
	}
	if c.read == frameHeaderBytes+uint64(binary.BigEndian.Uint32(c.start[3:]))+1 {
		c.read = 0
	}
	return true
}
