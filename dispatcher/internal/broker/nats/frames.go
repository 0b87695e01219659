package nats

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"regexp"
	"strconv"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
)

const maxLineBytes = 32 << 10

const (
	errNotNATS  = egress.Error("connection failed: the server does not speak NATS")
	errTooLarge = egress.Error("connection failed: the server sent a message that is too large")
)

var (
	controlLine = regexp.MustCompile(`^(PING|PONG|\+OK|(INFO|-ERR) [^\r]*)\r\n$`)
	lineEnd     = []byte("\r\n")
)

// checkedConn passes on only well-formed frames of a bounded size. The client allocates whatever size a server
// announces, and reads a line without end, so a customer's server could otherwise end the process.
type checkedConn struct {
	net.Conn
	from            *bufio.Reader
	maxMessageBytes int

	// line is checked and not yet passed on. payload is how many bytes follow it, and inMessage whether their line end is due.
	line      []byte
	payload   int
	inMessage bool
}

func newCheckedConn(conn net.Conn, maxMessageBytes int) *checkedConn {
	return &checkedConn{Conn: conn, from: bufio.NewReaderSize(conn, maxLineBytes), maxMessageBytes: maxMessageBytes}
}

// Read waits only for its first byte.
func (c *checkedConn) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		switch buffered, _ := c.from.Peek(c.from.Buffered()); {
		case len(c.line) > 0:
			more = copy(p[n:], c.line)
			c.line = c.line[more:]
		case n > 0 && (len(buffered) == 0 || c.payload == 0 && bytes.IndexByte(buffered, '\n') < 0):
			return n, nil
		case c.payload > 0:
			more, err = c.from.Read(p[n:min(len(p), n+c.payload)])
			c.payload -= more
		default:
			err = c.readLine()
		}
		n += more
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a Reader returns io.EOF itself
		// The client may drop an error that comes with bytes, so the next call must fail too.
		c.from.Reset(failingReader{err})
		c.line, c.payload = nil, 0
	}
	return n, err
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }

func (c *checkedConn) readLine() error {
	line, err := c.from.ReadSlice('\n')
	switch {
	case err == bufio.ErrBufferFull: //nolint:errorlint // it is returned as it is
		return errNotNATS
	case err != nil:
		return err
	case c.inMessage:
		c.inMessage = false
		if !bytes.Equal(line, lineEnd) {
			return errNotNATS
		}
	case bytes.HasPrefix(line, []byte("MSG ")) || bytes.HasPrefix(line, []byte("HMSG ")):
		args, ended := bytes.CutSuffix(line, lineEnd)
		size, err := strconv.ParseUint(string(args[bytes.LastIndexByte(args, ' ')+1:]), 10, 63)
		if err != nil || !ended || bytes.IndexByte(args, '\r') >= 0 {
			return errNotNATS
		} else if size > uint64(c.maxMessageBytes) {
			return errTooLarge
		}
		c.payload, c.inMessage = int(size), true
	case !controlLine.Match(line):
		return errNotNATS
	}
	c.line = line
	return nil
}
