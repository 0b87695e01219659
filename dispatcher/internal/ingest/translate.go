package ingest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

// envelopeBytes is the room for what surrounds a payload in a message, as in a request.
const envelopeBytes = 64 << 10

// translator makes events of one source's messages.
type translator struct {
	opts *Options
	name string
	// mapping is nil if the source has none.
	mapping *mapping
}

func newTranslator(obj *entregav1.EventSource, opts *Options) (t *translator, err error) {
	t = &translator{opts: opts, name: obj.Name}
	if obj.Spec.Mapping == nil {
		return t, nil
	}
	spec := *obj.Spec.Mapping
	// An expression sees a null column as "". This one only passes the column on, so it keeps the column's meaning.
	if brokerurl.KindOf(obj.Spec.URL) == brokerurl.Postgres && strings.TrimSpace(spec.Tenant) == "headers.tenant" {
		spec.Tenant = ""
	}
	t.mapping, err = compileMapping(&spec)
	return t, err
}

func (t *translator) maxBodyBytes() int { return t.opts.MaxPayloadBytes + envelopeBytes }

// translate never fails: a message that is no event is marked so, and is kept as a rejected one.
func (t *translator) translate(ctx context.Context, m *broker.Incoming) publishing.SourceMessage {
	out := publishing.SourceMessage{Key: t.keyOf(m), Start: m.Body[:min(len(m.Body), broker.KeptBytes)], Size: m.Size}
	if err := t.read(ctx, m, &out.Event); err != nil {
		out.Event.Payload, out.Event.Unreadable = nil, &webhook.Error{Kind: webhook.Invalid, Message: err.Error()}
		if refusal, ok := errors.AsType[*webhook.Error](err); ok {
			out.Event.Unreadable.Message = refusal.Message
		}
	}
	// A lane that holds this one payload must not keep a client's whole buffer in memory.
	if !m.IsRow {
		out.Event.Payload = bytes.Clone(out.Event.Payload)
	}
	out.Event.IdempotencyKey = cmp.Or(out.Event.IdempotencyKey, out.Key)
	return out
}

// keyOf gives a message without an identity a key too, so that trying a commit again does not repeat it.
func (t *translator) keyOf(m *broker.Incoming) string {
	if m.IsRow {
		return "outbox:" + m.Identity
	}
	// Two sources may read one topic, and make different events of it.
	return fmt.Sprintf("source:%.16x", sha256.Sum256([]byte(t.name+"\x00"+cmp.Or(m.Identity, rand.Text()))))
}

func (t *translator) read(ctx context.Context, m *broker.Incoming, p *webhook.Publication) (err error) {
	if m.IsRow {
		p.Field, p.Tenant = m.Headers["field"], m.Headers["tenant"]
	}
	switch {
	case m.Unreadable != "":
		return errors.New(m.Unreadable)
	case m.Size > t.maxBodyBytes():
		return fmt.Errorf("the message has %d bytes, and a payload may have %d (--max-payload-bytes)", m.Size, t.opts.MaxPayloadBytes)
	case m.IsRow || t.mapping != nil && t.mapping.field != nil:
		if p.Payload, err = rawjson.Value(m.Body); err != nil {
			return fmt.Errorf("the message %v", err) //nolint:errorlint // its words are part of this sentence
		}
	default:
		if *p, err = t.opts.Decode(ctx, requestHeader(m.Headers), m.Body); err != nil {
			return err
		}
	}
	if tenant, set := m.Headers["tenant"]; m.IsRow && set && tenant == "" && (t.mapping == nil || t.mapping.tenant == nil) {
		return errors.New("tenant: the column is empty; use NULL for an event without a tenant")
	}
	if t.mapping == nil {
		return nil
	}
	return t.mapping.apply(m, p, t.opts.MaxPayloadBytes)
}

// cloudEventPrefixes begin the names of a CloudEvent's attributes on Kafka and on AMQP.
var cloudEventPrefixes = []string{"ce_", "cloudevents_", "cloudevents:"}

// requestHeader spells a message's headers as a request would.
func requestHeader(headers map[string]string) http.Header {
	header := make(http.Header, len(headers))
	for name, value := range headers {
		for _, prefix := range cloudEventPrefixes {
			attribute, ok := strings.CutPrefix(strings.ToLower(name), prefix)
			if !ok {
				continue
			}
			// Only HTTP and NATS percent-encode values, and these three are read as they are.
			name = "ce-" + attribute
			if attribute != "id" && attribute != "source" && attribute != "dataschema" {
				value = strings.ReplaceAll(value, "%", "%25")
			}
		}
		header.Set(name, value)
	}
	return header
}
