package brokertest

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// loginConn makes kfake refuse a login as Kafka's SaslServerAuthenticator does. A mechanism that is not enabled and a
// wrong password each get an error code, and then the connection closes. kfake alone enables every mechanism, lets a
// client try another one on the same connection, and answers a wrong password only by closing.
type loginConn struct {
	net.Conn
	mechanisms []string

	// request is the part of the current request that kfake has yet to read.
	request bytes.Reader
	// refusal is sent if kfake closes the connection in place of answering the current request.
	refusal atomic.Pointer[[]byte]
}

func (c *loginConn) Read(p []byte) (int, error) {
	if c.request.Len() == 0 {
		if err := c.readRequest(); err != nil {
			return 0, err
		}
	}
	return c.request.Read(p)
}

func (c *loginConn) readRequest() error {
	var frame bytes.Buffer
	if _, err := io.CopyN(&frame, c.Conn, 4); err != nil {
		return err
	}
	if _, err := io.CopyN(&frame, c.Conn, int64(binary.BigEndian.Uint32(frame.Bytes()))); err != nil {
		return err
	}
	request := kbin.Reader{Src: frame.Bytes()[4:]}
	key, version, correlation := request.Int16(), request.Int16(), request.Int32()
	request.NullableString() // This is the client's id.
	switch kmsg.Key(key) {
	case kmsg.SASLHandshake:
		if !slices.Contains(c.mechanisms, request.String()) {
			c.setRefusal(correlation, &kmsg.SASLHandshakeResponse{Version: version, ErrorCode: kerr.UnsupportedSaslMechanism.Code, SupportedMechanisms: c.mechanisms})
			return io.EOF
		}
	case kmsg.SASLAuthenticate:
		c.setRefusal(correlation, &kmsg.SASLAuthenticateResponse{Version: version, ErrorCode: kerr.SaslAuthenticationFailed.Code})
	}
	c.request.Reset(frame.Bytes())
	return nil
}

func (c *loginConn) setRefusal(correlation int32, response kmsg.Response) {
	body := kbin.AppendInt32(nil, correlation)
	if response.IsFlexible() {
		body = append(body, 0) // The header has no tagged fields.
	}
	c.refusal.Store(new(kbin.AppendBytes(nil, response.AppendTo(body))))
}

func (c *loginConn) Write(p []byte) (int, error) {
	c.refusal.Store(nil)
	return c.Conn.Write(p)
}

func (c *loginConn) Close() error {
	if refusal := c.refusal.Swap(nil); refusal != nil {
		_, _ = c.Conn.Write(*refusal) // The client may have left.
	}
	return c.Conn.Close()
}
