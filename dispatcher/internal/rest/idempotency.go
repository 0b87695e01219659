package rest

import "github.com/entrega-dev/entrega/dispatcher/internal/webhook"

// idempotencyKey is empty for a request that has none.
func (c *call) idempotencyKey() (string, error) {
	keys := c.header[idempotencyHeader]
	if keys == nil {
		return "", nil
	}
	if len(keys) > 1 || keys[0] == "" {
		return "", webhook.Errorf(webhook.Invalid, "%s: must be given once, and not be empty", idempotencyHeader)
	}
	return keys[0], nil
}
