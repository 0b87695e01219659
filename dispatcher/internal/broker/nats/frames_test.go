package nats

import (
	"bytes"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"
)

type readerConn struct {
	net.Conn
	from io.Reader
}

func (c readerConn) Read(p []byte) (int, error) { return c.from.Read(p) }

// largestAnnounced reads as leniently as the client does: operations in any case, and anything up to a line's end after a payload.
func largestAnnounced(text string) (largest int) {
	for text != "" {
		line, rest, whole := strings.Cut(text, "\n")
		words := strings.Fields(strings.ToUpper(line))
		if text = rest; whole && len(words) > 0 && (words[0] == "MSG" || words[0] == "HMSG") {
			size, _ := strconv.Atoi(words[len(words)-1])
			largest = max(largest, size)
			_, text, _ = strings.Cut(text[min(max(size, 0), len(text)):], "\n")
		}
	}
	return largest
}

func FuzzCheckedConn(f *testing.F) {
	const limit, wellFormed = 40, "INFO {}\r\nPING\r\nMSG a 1 12\r\nMSG a 1 99\r\n\r\nHMSG a 1 b 2 3\r\nabc\r\n-ERR 'no'\r\n+OK\r\nMSG a 1 0\r\n\r\nPONG\r\n"
	for _, seed := range []string{
		wellFormed, "MSG a 1 41\r\n", "msg a 1 41\r\n", "MSG\ta\t1\t41\r\n", "MSG a 1 41\r1\r\n", "MSG a 1 1\r\nxyyMSG a 1 20\r\nMSG a 1 99\r\n",
		"MSG a 1 -1\r\n", "INFO " + strings.Repeat("x", maxLineBytes) + "\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		passed, err := io.ReadAll(newCheckedConn(readerConn{from: strings.NewReader(text)}, limit))
		slowly, _ := io.ReadAll(iotest.OneByteReader(newCheckedConn(readerConn{from: iotest.OneByteReader(strings.NewReader(text))}, limit)))
		g.Expect(bytes.Equal(slowly, passed)).To(BeTrue())
		g.Expect(text).To(HavePrefix("%s", passed))
		g.Expect(largestAnnounced(string(passed))).To(BeNumerically("<=", limit))
		if text == wellFormed {
			g.Expect(string(passed), err).To(Equal(text))
		}
	})
}
