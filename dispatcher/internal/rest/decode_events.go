package rest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
	ce "github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/cloudevents/sdk-go/v2/types"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Events are decoded by hand: publishing is the hot path, and a payload must stay a part of the body, byte for byte.

var (
	eventKeys      = namesOf(reflect.TypeFor[newEvent](), "json")
	batchEventKeys = namesOf(reflect.TypeFor[newBatchEvent](), "json")
	batchKeys      = namesOf(reflect.TypeFor[newBatch](), "json")
)

// checkKey refuses the key of members[i] if it is unknown, or if an earlier member has it.
func checkKey(path string, members []rawjson.Member, i int, keys []string) error {
	name := members[i].Name
	if !slices.Contains(keys, name) {
		return unknown(path+shorten(name), "field", keys)
	}
	if slices.ContainsFunc(members[:i], func(m rawjson.Member) bool { return m.Name == name }) {
		return givenTwice(path + name)
	}
	return nil
}

// decodeEvent takes null for a field that is left out, except in the payload. path precedes a key in an error.
func decodeEvent(path string, members []rawjson.Member, keys []string) (e newBatchEvent, err error) {
	for i, member := range members {
		if err := checkKey(path, members, i, keys); err != nil {
			return e, err
		}
		switch name := path + member.Name; member.Name {
		case "field":
			err = decodeString(name, member.Value, &e.Field)
		case "payload":
			e.Payload = member.Value
		case "tenant":
			err = e.Tenant.decode(name, member.Value)
		case "idempotencyKey":
			err = decodeString(name, member.Value, &e.IdempotencyKey)
		case "tags":
			err = e.Tags.decode(name, member.Value)
		}
		if err != nil {
			return e, err
		}
	}
	return e, nil
}

func decodeString(name string, text []byte, into *string) error {
	// The text is valid JSON and UTF-8, so a string without an escape is its own value.
	if text[0] == '"' && bytes.IndexByte(text, '\\') < 0 {
		*into = string(text[1 : len(text)-1])
	} else if json.Unmarshal(text, into) != nil {
		return webhook.Errorf(webhook.Invalid, "%s: must be a string", name)
	}
	return nil
}

func (b *newBatch) decode(members []rawjson.Member) error {
	for i, member := range members {
		if err := checkKey("", members, i, batchKeys); err != nil {
			return err
		}
		elements, err := rawjson.Elements(member.Value)
		if err != nil {
			return prefixed("events: ", err)
		}
		b.Events = make([]newBatchEvent, len(elements))
		for j, element := range elements {
			path := fmt.Sprintf("events[%d]", j)
			fields, err := rawjson.Members(element)
			if err != nil {
				return prefixed(path+": ", err)
			}
			if b.Events[j], err = decodeEvent(path+".", fields, batchEventKeys); err != nil {
				return err
			}
			// A lane that holds this one payload must not keep the whole batch in memory.
			b.Events[j].Payload = bytes.Clone(b.Events[j].Payload)
		}
	}
	return nil
}

// tenantID is the tenant that a body names. It is empty only if that is null or left out.
type tenantID string

func (t *tenantID) decode(name string, text []byte) error {
	if isEmptyString(text) {
		return webhook.EmptyTenant(name)
	}
	return decodeString(name, text, (*string)(t))
}

func isEmptyString(text []byte) bool { return string(text) == `""` }

// UnmarshalJSON implements json.Unmarshaler.
func (t *tenantID) UnmarshalJSON(text []byte) error { return t.decode("tenant", text) }

// tagList is a publisher's tags. It keeps one more than are allowed, which is enough for them to be
// refused: a body of empty strings would otherwise take many times the memory that it is charged.
type tagList []string

func (l *tagList) decode(name string, text []byte) error {
	var elements [webhook.MaxTags + 1]json.RawMessage
	if json.Unmarshal(text, &elements) != nil {
		return webhook.Errorf(webhook.Invalid, "%s: must be an array of strings", name)
	}
	for i := 0; i < len(elements) && elements[i] != nil; i++ {
		*l = append(*l, "")
		if err := decodeString(fmt.Sprintf("%s[%d]", name, i), elements[i], &(*l)[i]); err != nil {
			return err
		}
	}
	return nil
}

// splitTags reads tags that have commas between them.
func splitTags(text string) (l tagList) {
	for tag := range strings.SplitSeq(text, ",") {
		if tag = strings.TrimSpace(tag); tag != "" && len(l) <= webhook.MaxTags {
			l = append(l, tag)
		}
	}
	return l
}

// DecodeMessage reads a broker's message as POST /events would read a request, and may change the header. A message
// often has no headers, so its body may hold its idempotencyKey, or be a CloudEvent without saying so.
func DecodeMessage(ctx context.Context, header http.Header, body []byte) (p webhook.Publication, err error) {
	var members []rawjson.Member
	if !isCloudEvent(header) {
		if members, err = rawjson.Members(body); err != nil {
			return p, prefixed("the message ", err)
		}
		if slices.ContainsFunc(members, func(m rawjson.Member) bool { return m.Name == "specversion" }) {
			header.Set("Content-Type", "application/cloudevents+json")
		}
	}
	var e newBatchEvent
	if isCloudEvent(header) {
		var cloud newEvent
		err = cloud.readCloudEvent(ctx, header, body)
		e = newBatchEvent{Field: cloud.Field, Tenant: cloud.Tenant, Payload: cloud.Payload, Tags: cloud.Tags}
	} else {
		e, err = decodeEvent("", members, batchEventKeys)
	}
	return webhook.Publication{
		Field: e.Field, Tenant: string(e.Tenant), Payload: e.Payload, Tags: e.Tags, Trace: traceContext(header),
		IdempotencyKey: cmp.Or(e.IdempotencyKey, header.Get(idempotencyHeader)),
	}, err
}

func isStructured(header http.Header) bool {
	return strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), "application/cloudevents")
}

func isCloudEvent(header http.Header) bool {
	return header["Ce-Specversion"] != nil || header["Ce-Type"] != nil || isStructured(header)
}

// readCloudEvent also sets the request's Idempotency-Key, to a digest of the event's source and id.
func (e *newEvent) readCloudEvent(ctx context.Context, header http.Header, text []byte) (err error) {
	if encoding := cehttp.NewMessage(header, nil).ReadEncoding(); encoding != binding.EncodingBinary && encoding != binding.EncodingStructured {
		return webhook.Errorf(webhook.Invalid, "send one CloudEvent, with ce-specversion: 1.0 or as application/cloudevents+json")
	}
	var data []byte
	if isStructured(header) {
		if text, data, err = cutData(text); err != nil {
			return prefixed("the body ", err)
		}
	} else {
		unescapeAttributes(header)
	}
	event, err := parseCloudEvent(ctx, header, text)
	if err != nil {
		return webhook.Errorf(webhook.Invalid, "the CloudEvent is not valid: %.300s", strings.Join(strings.Fields(err.Error()), " "))
	}
	if data == nil {
		data = event.Data()
	} else if event.DataBase64 {
		return webhook.Errorf(webhook.Invalid, "data: cannot be given together with data_base64")
	}
	switch media := strings.ToLower(event.DataMediaType()); {
	case len(data) == 0:
		data = []byte("null")
	// The form type is what curl sends when it is told nothing.
	case media != "" && !strings.HasSuffix(media, "json") && media != "application/x-www-form-urlencoded":
		return webhook.Errorf(webhook.Invalid, "datacontenttype: must be JSON, not %q", shorten(media))
	}
	if e.Payload, err = rawjson.Value(data); err != nil {
		return prefixed("data: ", err)
	}
	e.Field = event.Type()
	if tenant, ok := event.Extensions()["tenant"]; ok {
		id, err := types.ToString(tenant)
		if err != nil {
			return webhook.Errorf(webhook.Invalid, "tenant: must be a string")
		}
		if id == "" {
			return webhook.EmptyTenant("tenant")
		}
		e.Tenant = tenantID(id)
	}
	if tags, ok := event.Extensions()["tags"]; ok {
		list, err := types.ToString(tags)
		if err != nil {
			return webhook.Errorf(webhook.Invalid, "tags: must be one string, with commas between the tags")
		}
		e.Tags = splitTags(list)
	}
	header.Set(idempotencyHeader, fmt.Sprintf("cloudevent:%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", event.Source(), event.ID()))))
	return nil
}

// unescapeAttributes undoes the percent-encoding of the HTTP binding, which the SDK leaves. Some
// senders do not encode, so a value that is no valid encoding, such as 100%, stands as it is.
// The id and the source stay as sent, since stored idempotency keys are made of them, and a URI has escapes of its own.
func unescapeAttributes(header http.Header) {
	for name, values := range header {
		if !strings.HasPrefix(name, "Ce-") || name == "Ce-Id" || name == "Ce-Source" || name == "Ce-Dataschema" {
			continue
		}
		for i, value := range values {
			if plain, err := url.PathUnescape(value); err == nil {
				values[i] = plain
			}
		}
	}
}

// cutData takes the member data out of a structured event. The SDK would refuse it for a type such as
// application/vnd.shop+json.
func cutData(text []byte) (attributes, data []byte, err error) {
	members, err := rawjson.Members(text)
	if err != nil {
		return nil, nil, err
	}
	byName := map[string]json.RawMessage{}
	for _, member := range members {
		if byName[member.Name] != nil {
			return nil, nil, webhook.Errorf(webhook.Invalid, "has %q twice", shorten(member.Name))
		}
		byName[member.Name] = member.Value
	}
	data = byName["data"]
	delete(byName, "data")
	attributes, err = json.Marshal(byName)
	return attributes, data, err
}

func parseCloudEvent(ctx context.Context, header http.Header, text []byte) (parsed *ce.Event, err error) {
	defer func() {
		// The SDK panics at a data_base64 that is not a string, and at a header named "Ce-".
		if recover() != nil {
			err = errors.New("an attribute has no name, or data_base64 is not a string")
		}
	}()
	if parsed, err = binding.ToEvent(ctx, cehttp.NewMessage(header, io.NopCloser(bytes.NewReader(text)))); err != nil {
		return nil, err
	}
	return parsed, parsed.Validate()
}
