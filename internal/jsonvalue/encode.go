package jsonvalue

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Readable returns JSON text without the escapes that JSON does not need. Go's encoders, and so the API server,
// write &, < and > as escapes. Numbers and the order of keys are kept. Text that is not JSON is returned as it is.
func Readable(text []byte) []byte {
	if !bytes.Contains(text, []byte(`\u`)) {
		return text
	}
	readable, err := jsontext.AppendFormat(nil, text, lenient...)
	if err != nil {
		return text
	}
	return readable
}
