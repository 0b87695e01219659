package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// maxRequestBytes is the most that kube-apiserver accepts, whatever the dispatcher's own limit is.
const maxRequestBytes = 3 << 20

// readPayload returns a JSON value as it was written, without the byte-order mark and the white space
// that editors and shells put around it.
func readPayload(source io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(source, maxRequestBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxRequestBytes {
		return "", errors.New("the payload is too large: the Kubernetes API takes at most 3 MiB")
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if err := checkEncoding(data); err != nil {
		return "", err
	}
	value := bytes.Trim(data, " \t\r\n")
	if len(value) == 0 {
		return "", errors.New("the payload is empty; it must be a JSON value, such as {}")
	}
	err = json.Unmarshal(data, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "", fmt.Errorf("the payload is not JSON: %w (%s)", err, position(data, max(int(syntax.Offset)-1, 0)))
	}
	return string(value), err
}

// awaitPayload is readPayload for a stream that may never end, so that Ctrl-C still works.
func awaitPayload(ctx context.Context, source io.Reader) (string, error) {
	return interruptibly(ctx, func() (string, error) { return readPayload(source) })
}

// checkEncoding refuses what is not UTF-8, since encoding the request would replace it silently.
func checkEncoding(data []byte) error {
	// JSON begins with an ASCII character, which has a zero byte in UTF-16.
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) ||
		len(data) >= 2 && (data[0] == 0) != (data[1] == 0) {
		return errors.New("the payload is UTF-16, as Windows PowerShell writes it; save it as UTF-8")
	}
	for offset := 0; offset < len(data); {
		r, size := utf8.DecodeRune(data[offset:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("the payload is not UTF-8: it has the byte 0x%02X (%s); save it as UTF-8", data[offset], position(data, offset))
		}
		offset += size
	}
	return nil
}

func position(data []byte, offset int) string {
	before := data[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}
