package rest

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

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
		err = decodeMembers("", members, reflect.ValueOf(&e).Elem())
	}
	return webhook.Publication{
		Field: e.Field, Tenant: string(e.Tenant), Payload: e.Payload, Tags: e.Tags, Trace: traceContext(header),
		IdempotencyKey: cmp.Or(e.IdempotencyKey, header.Get(idempotencyHeader)),
	}, err
}
