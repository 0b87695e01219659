package entrega

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/clients/go/api"
)

// Event is an event to publish.
type Event struct {
	// Field is the event's name, such as "order.paid".
	Field string `json:"field"`
	// Payload is one JSON value, which receivers get byte for byte. White space around it is not part of it.
	Payload []byte `json:"-"`
	// Tenant is a string, or nil for an event without one. An empty string is refused, which a field of that type could
	// not tell from none: an id that was not set would send the event to the endpoints that have no tenant.
	Tenant any      `json:"tenant,omitempty"`
	Tags   []string `json:"tags,omitempty"`
	// IdempotencyKey is random if empty. Set it if you may repeat the call yourself, since one that fails may have been stored.
	IdempotencyKey string `json:"idempotencyKey,omitempty"`
}

// appendTo adds the payload by hand, because encoding/json would reformat it.
func (e Event) appendTo(body []byte) ([]byte, error) {
	if !json.Valid(e.Payload) {
		return nil, errors.New("the payload is not one JSON value")
	}
	var tenant string
	if value := reflect.ValueOf(e.Tenant); value.Kind() == reflect.String {
		tenant = value.String()
	} else if e.Tenant != nil {
		return nil, fmt.Errorf("the tenant must be a string or nil, not %T", e.Tenant)
	}
	// encoding/json would replace such bytes, and so make two keys one.
	if !utf8.ValidString(strings.Join(append([]string{e.Field, tenant, e.IdempotencyKey}, e.Tags...), " ")) {
		return nil, errors.New("the field, the tenant, a tag or the idempotency key is not UTF-8")
	}
	head, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(body, `%s,"payload":%s}`, head[:len(head)-1], e.Payload), nil
}

// Publish returns once the event is stored. All of its tries have the same idempotency key, so they make one event.
func (c *Client) Publish(ctx context.Context, event Event) (*api.Receipt, error) {
	key := cmp.Or(event.IdempotencyKey, rand.Text())
	event.IdempotencyKey = ""
	body, err := event.appendTo(nil)
	if err != nil {
		return nil, fmt.Errorf("entrega: %w", err)
	}
	reply, err := c.API.PublishEventWithBodyWithResponse(ctx, &api.PublishEventParams{IdempotencyKey: &key}, "application/json", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if reply.JSON202 == nil {
		return nil, errNotEntrega
	}
	return &reply.JSON202.Data, nil
}

// PublishBatch stores all of up to 500 events or none, and retries as Publish does. The receipts are in the events' order.
func (c *Client) PublishBatch(ctx context.Context, events []Event) (_ []api.Receipt, err error) {
	body := []byte(`{"events":[`)
	for i, event := range events {
		if i > 0 {
			body = append(body, ',')
		}
		event.IdempotencyKey = cmp.Or(event.IdempotencyKey, rand.Text())
		if body, err = event.appendTo(body); err != nil {
			return nil, fmt.Errorf("entrega: events[%d]: %w", i, err)
		}
	}
	reply, err := c.API.PublishBatchWithBodyWithResponse(context.WithValue(ctx, keysInBody{}, true), "application/json", bytes.NewReader(append(body, "]}"...)))
	if err != nil {
		return nil, err
	}
	if reply.JSON202 == nil {
		return nil, errNotEntrega
	}
	return reply.JSON202.Data.Get()
}
