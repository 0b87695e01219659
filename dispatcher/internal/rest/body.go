package rest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// smallBody is the limit of every route but publishing, and the room for what surrounds a payload.
	smallBody = 64 << 10
	batchBody = 8 << 20
	// bodyBudget is shared by the bodies over freeBody, which wait for it for up to budgetPatience.
	bodyBudget     = 24 << 20
	freeBody       = 8 << 10
	budgetPatience = time.Second
)

func eventLimit(s *service.Service) (int, string) {
	return s.MaxPayloadBytes + smallBody, "the limit for one event (--max-payload-bytes)"
}

func batchLimit(*service.Service) (int, string) { return batchBody, "a batch's limit of 8 MiB" }

// readBody returns, even with an error, the function to call when the body is no longer needed.
func (s *server) readBody(w http.ResponseWriter, req *http.Request, limit int, limitName string) (body []byte, release func(), err error) {
	release = func() {}
	tooLarge := func() error { return webhook.Errorf(webhook.TooLarge, "the body is over %s", limitName) }
	size := req.ContentLength
	switch encoding := req.Header.Get("Content-Encoding"); {
	case encoding != "" && encoding != "identity":
		return nil, release, webhook.Errorf(webhook.Malformed, "Content-Encoding: a compressed body is not supported")
	case size > int64(limit):
		return nil, release, tooLarge()
	case size < 0:
		size = int64(limit)
	}
	if size > freeBody {
		ctx, cancel := context.WithTimeout(req.Context(), budgetPatience)
		defer cancel()
		share := min(size, bodyBudget)
		if s.bodies.Acquire(ctx, share) != nil {
			return nil, release, webhook.Errorf(webhook.Unavailable, "large requests are arriving faster than the store commits them")
		}
		release = func() { s.bodies.Release(share) }
	}
	if req.ContentLength < 0 {
		body, err = io.ReadAll(http.MaxBytesReader(w, req.Body, size))
	} else {
		body = make([]byte, size)
		_, err = io.ReadFull(req.Body, body)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, release, tooLarge()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, release, webhook.Errorf(webhook.Malformed, "the body did not arrive in time")
	}
	if err != nil {
		return nil, release, webhook.Errorf(webhook.Malformed, "the body is truncated: the connection ended before it did")
	}
	return body, release, nil
}
