package rest

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// smallBody is the limit of every route but publishing, and the room for what surrounds a payload.
	smallBody = 64 << 10
	batchBody = 8 << 20
	// maxDiscardedBytes is four times the largest payload, so that a body well over its limit still gets its 413.
	maxDiscardedBytes = 64 << 20
	// maxDiscards is how many connections refused uploads may keep: a quarter of what the listener takes.
	maxDiscards = 512
)

func eventLimit(maxPayloadBytes int) (int, string) {
	return maxPayloadBytes + smallBody, "the limit for one event (--max-payload-bytes)"
}

func batchLimit(int) (int, string) { return batchBody, "a batch's limit of 8 MiB" }

func (op *operation) readBody(r *admission.Request, req *http.Request, maxPayloadBytes int) ([]byte, error) {
	if encoding := req.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, webhook.Errorf(webhook.Malformed, "Content-Encoding: a compressed body is not supported")
	}
	body := admission.Body{Reader: req.Body, Size: req.ContentLength, Limit: smallBody, LimitName: "this route's limit", Copies: 1}
	if op.bodyLimit != nil {
		body.Limit, body.LimitName = op.bodyLimit(maxPayloadBytes)
	}
	text, err := r.Memory.ReadBody(req.Context(), body)
	if err == nil {
		// This tells a later refusal that there is nothing left to discard.
		req.Body = http.NoBody
	}
	return text, err
}

// replyProblem answers a request whose body may not have been read.
func (s *server) replyProblem(w http.ResponseWriter, req *http.Request, owner fair.Owner, status int, p problem) {
	if wouldBeReset(w, req) {
		s.refuseUpload(w, req, owner, status, p)
	} else {
		reply(w, status, errorReply{p})
	}
}

// wouldBeReset reports whether net/http might close the connection while the body is still arriving. It discards a
// small body by itself, but only on a connection that stays open. HTTP/2, which relayed requests use, ends only the stream.
func wouldBeReset(w http.ResponseWriter, req *http.Request) bool {
	if req.Body == http.NoBody || req.ProtoMajor > 1 {
		return false
	}
	return req.ContentLength < 0 || req.ContentLength > smallBody || req.Close || w.Header().Get("Connection") == "close"
}

// refuseUpload answers at once, and then discards the rest of the body. Many clients read nothing until
// they have sent it all, and closing the connection would show them a reset in place of the answer.
// An owner past its share gets that close. Each step fails only when the client has gone.
func (s *server) refuseUpload(w http.ResponseWriter, req *http.Request, owner fair.Owner, status int, p problem) {
	control := http.NewResponseController(w)
	if s.discards.Acquire(req.Context(), owner, 1, 0) {
		defer s.discards.Release(owner, 1)
	} else {
		// This also keeps net/http from waiting for the body after the handler.
		_ = control.SetReadDeadline(time.Now())
	}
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
