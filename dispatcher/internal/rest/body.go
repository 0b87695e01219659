package rest

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// smallBody is the limit of every route but publishing, and the room for what surrounds a payload.
	smallBody = 64 << 10
	batchBody = 8 << 20
	// maxDiscardedBytes is more than any body may have.
	maxDiscardedBytes = 17 << 20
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

// refuseUpload answers at once, and then discards the rest of the body. Many clients read nothing until
// they have sent it all, and closing the connection would show them a reset in place of Retry-After.
// Each step fails only when the client has gone.
func refuseUpload(w http.ResponseWriter, req *http.Request, status int, p problem) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	text, _ := json.Marshal(errorReply{p})
	w.Header().Set("Content-Length", strconv.Itoa(len(text)+len("\n")))
	w.Header().Set("Connection", "close")
	out := begin(w, status)
	out.raw(string(text))
	out.end()
	_ = control.Flush()
	_, _ = io.CopyN(io.Discard, req.Body, maxDiscardedBytes)
}
