package rest

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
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
func (e *newEvent) readCloudEvent(c *call, text []byte) (err error) {
	if isStructured(c.header) {
		if text, err = rawjson.Value(text); err != nil {
			return prefixed("the body ", err)
		}
	}
	message := cehttp.NewMessage(c.header, io.NopCloser(bytes.NewReader(text)))
	if encoding := message.ReadEncoding(); encoding != binding.EncodingBinary && encoding != binding.EncodingStructured {
		return webhook.Errorf(webhook.Invalid, "send one CloudEvent, with ce-specversion: 1.0 or as application/cloudevents+json")
	}
	event, err := binding.ToEvent(c.ctx, message)
	if err == nil {
		err = event.Validate()
	}
	if err != nil {
		return webhook.Errorf(webhook.Invalid, "the CloudEvent is not valid: %.300s", strings.Join(strings.Fields(err.Error()), " "))
	}
	// The form type is what curl sends when it is told nothing.
	if media := strings.ToLower(event.DataMediaType()); media != "" && !strings.HasSuffix(media, "json") && media != "application/x-www-form-urlencoded" {
		return webhook.Errorf(webhook.Invalid, "datacontenttype: must be JSON, not %q", shorten(media))
	}
	data := event.Data()
	if isStructured(c.header) && !event.DataBase64 {
		// The SDK leaves in the white space after the colon.
		data = bytes.TrimSpace(data)
	}
	if e.Payload, err = rawjson.Value(data); err != nil {
		return prefixed("data: ", err)
	}
	e.Field = event.Type()
	if tenant, ok := event.Extensions()["tenant"]; ok {
		if e.Tenant, err = types.ToString(tenant); err != nil {
			return webhook.Errorf(webhook.Invalid, "tenant: must be a string")
		}
	}
	c.header.Set(idempotencyHeader, fmt.Sprintf("cloudevent:%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", event.Source(), event.ID()))))
	return nil
}
