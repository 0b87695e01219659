package rest

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// smallBody is the limit of every route but publishing, and the room for what surrounds a payload.
	smallBody = 64 << 10
	batchBody = 8 << 20
)

func eventLimit(r *service.Request) (int, string) {
	return r.MaxPayloadBytes() + smallBody, "the limit for one event (--max-payload-bytes)"
}

func batchLimit(*service.Request) (int, string) { return batchBody, "a batch's limit of 8 MiB" }

func (op *operation) readBody(r *service.Request, req *http.Request) ([]byte, error) {
	if encoding := req.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, webhook.Errorf(webhook.Malformed, "Content-Encoding: a compressed body is not supported")
	}
	body := service.Body{Reader: req.Body, Size: req.ContentLength, Limit: smallBody, LimitName: "this route's limit", Copies: 1}
	if op.bodyLimit != nil {
		body.Limit, body.LimitName = op.bodyLimit(r)
	}
	return r.ReadBody(req.Context(), body)
}
