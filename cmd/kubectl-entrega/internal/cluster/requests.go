package cluster

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
)

// SentRequest is what an attempt has sent.
type SentRequest struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

// SentRequest gets the request of one of a delivery's attempts.
func (c REST) SentRequest(ctx context.Context, deliveryID string, attempt int) (SentRequest, error) {
	r, err := callREST[SentRequest](ctx, c, restCall{
		method: http.MethodGet, path: "/webhook-endpoints/deliveries/" + url.PathEscape(deliveryID) + "/request",
		query: url.Values{"attempt": {strconv.Itoa(attempt)}},
	})
	return r.Data, err
}
