package rest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
)

type one[T any] struct {
	Data T `json:"data"`
}

type list[T any] struct {
	Data       []T     `json:"data" nullable:"false"`
	NextCursor *string `json:"nextCursor" doc:"Pass it as cursor to go on. Null at the end, except with order=asc."`
	HasMore    bool    `json:"hasMore"`
}

type errorReply struct {
	Error problem `json:"error"`
}

type problem struct {
	Type    string `json:"type" doc:"One word for the status code, such as invalid or not_found."`
	Message string `json:"message" doc:"Names the field and the cause."`
	Field   string `json:"field,omitempty" doc:"The key or parameter at fault, such as retry.intervals[2]. The message begins with it."`
	Code    string `json:"code,omitempty" doc:"Tells apart the causes for which an endpoint's setting is refused, such as too_long or reserved. A later release may add codes."`
	Limit   *int   `json:"limit,omitempty" doc:"The limit that was passed, for the codes that begin with too_."`
	// ReturnURL lets the portal lead back from a link that had expired before it was opened.
	ReturnURL string `json:"returnUrl,omitempty" doc:"Only for a token that had one, in the day after it has expired."`
}

type index struct {
	OpenAPI string `json:"openapi"`
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// orEmpty makes a list that has nothing [], not null.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// stamp always writes milliseconds, so that times sort as text. It is empty for the zero time.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// replyTimeout is how long a client may take to read a reply, and so to hold its memory.
const replyTimeout = time.Minute

var (
	jsonType, noSniffing = []string{"application/json"}, []string{"nosniff"}

	buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 16<<10) }}
)

// output is a reply on its way. A write fails only when the client has gone or is too slow, and every later one then fails too.
type output struct{ buffer *bufio.Writer }

func begin(w http.ResponseWriter, status int) output {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(replyTimeout)) // It fails only on a closed connection.
	header := w.Header()
	header["Content-Type"], header["X-Content-Type-Options"] = jsonType, noSniffing
	w.WriteHeader(status)
	buffer := buffers.Get().(*bufio.Writer)
	buffer.Reset(w)
	return output{buffer}
}

func (o output) end() {
	o.raw("\n")
	_ = o.buffer.Flush()
	o.buffer.Reset(nil)
	buffers.Put(o.buffer)
}

func (o output) raw(text string) { _, _ = o.buffer.WriteString(text) }

func (o output) quoted(text string) {
	quoted, _ := jsontext.AppendQuote(o.buffer.AvailableBuffer(), text) // A byte that is not UTF-8 becomes U+FFFD.
	_, _ = o.buffer.Write(quoted)
}

func (o output) nullable(text *string) {
	if text == nil {
		o.raw("null")
	} else {
		o.quoted(*text)
	}
}

// withoutNewline drops the line break with which a json.Encoder ends each value.
type withoutNewline struct{ io.Writer }

func (w withoutNewline) Write(value []byte) (int, error) {
	_, err := w.Writer.Write(bytes.TrimSuffix(value, []byte("\n")))
	return len(value), err
}

func (o output) encoder() *json.Encoder {
	encoder := json.NewEncoder(withoutNewline{o.buffer})
	encoder.SetEscapeHTML(false)
	return encoder
}

func reply[T any](w http.ResponseWriter, status int, value T) {
	if status == http.StatusNoContent {
		w.WriteHeader(status)
		return
	}
	if _, written := any(value).(streamed); written {
		return
	}
	out := begin(w, status)
	defer out.end()
	// Receipts are written by hand: they are the busiest reply, and may name 100,000 deliveries.
	switch known := any(value).(type) {
	case one[receipt]:
		out.raw(`{"data":`)
		known.Data.write(out)
		out.raw("}")
	case one[event]:
		out.raw(`{"data":`)
		known.Data.write(out)
		out.raw("}")
	case one[[]receipt]:
		out.raw(`{"data":[`)
		for i := range known.Data {
			if i > 0 {
				out.raw(",")
			}
			known.Data[i].write(out)
		}
		out.raw("]}")
	default:
		_ = out.encoder().Encode(value)
	}
}

// streamed is a reply that its handler has written already.
type streamed interface{ streamed() }

func (list[T]) streamed() {}

// streamQuery is streamList for a use case that takes one query.
func streamQuery[Q, From, To any](
	c *call, convert func(*From) To, read func(context.Context, *admission.Request, Q, admission.Emit[From]) (admission.PageEnd, error), query Q,
) (list[To], error) {
	return streamList(c, convert, func(emit admission.Emit[From]) (admission.PageEnd, error) { return read(c.ctx, c.request, query, emit) })
}

// streamList writes a page as its parts are read. The list that it returns only gives the route its type.
func streamList[From, To any](c *call, convert func(*From) To, read func(admission.Emit[From]) (admission.PageEnd, error)) (list[To], error) {
	var (
		out     output
		encoder *json.Encoder
	)
	open := func() {
		out = begin(c.w, http.StatusOK)
		encoder = out.encoder()
		out.raw(`{"data":[`)
	}
	end, err := read(func(items []From) error {
		for i := range items {
			if encoder == nil {
				open()
			} else {
				out.raw(",")
			}
			if encoder.Encode(convert(&items[i])) != nil {
				// Part of a page must not look like a page.
				panic(http.ErrAbortHandler)
			}
		}
		return nil
	})
	if err != nil {
		return list[To]{}, err
	}
	if encoder == nil {
		open()
	}
	defer out.end()
	out.raw(`],"nextCursor":`)
	out.nullable(orNull(end.NextCursor))
	out.raw(`,"hasMore":` + strconv.FormatBool(end.HasMore) + "}")
	return list[To]{}, nil
}
