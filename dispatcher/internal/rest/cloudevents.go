package rest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
	ce "github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/cloudevents/sdk-go/v2/types"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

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
