package rest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// smallBody is the limit of every route but publishing, and the room for what surrounds a payload.
	smallBody = 64 << 10
	batchBody = 8 << 20
	// bodyBudget is shared by the bodies over smallBody, which wait for it for up to budgetWaitTimeout.
	bodyBudget        = 24 << 20
	namespaceBudget   = 16 << 20
	budgetWaitTimeout = time.Second
)

func eventLimit(s *service.Service) (int, string) {
	return s.MaxPayloadBytes + smallBody, "the limit for one event (--max-payload-bytes)"
}

func batchLimit(*service.Service) (int, string) { return batchBody, "a batch's limit of 8 MiB" }

// budget bounds the memory that large bodies hold, and leaves some of it whatever one namespace does.
type budget struct {
	all *semaphore.Weighted

	mu         sync.Mutex
	namespaces map[string]*semaphore.Weighted
}

func newBudget() *budget {
	return &budget{all: semaphore.NewWeighted(bodyBudget), namespaces: map[string]*semaphore.Weighted{}}
}

func (b *budget) reserve(ctx context.Context, namespace string, size int64) (release func(), ok bool) {
	b.mu.Lock()
	own := b.namespaces[namespace]
	if own == nil {
		own = semaphore.NewWeighted(namespaceBudget)
		b.namespaces[namespace] = own
	}
	b.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, budgetWaitTimeout)
	defer cancel()
	if size = min(size, namespaceBudget); own.Acquire(ctx, size) != nil {
		return nil, false
	}
	if b.all.Acquire(ctx, size) != nil {
		own.Release(size)
		return nil, false
	}
	return func() { b.all.Release(size); own.Release(size) }, true
}

// readBody returns, even with an error, the function to call when the body is no longer needed.
func (s *server) readBody(w http.ResponseWriter, req *http.Request, namespace string, limit int, limitName string) (body []byte, release func(), err error) {
	release = func() {}
	size, chunked := req.ContentLength, req.ContentLength < 0
	switch encoding := req.Header.Get("Content-Encoding"); {
	case encoding != "" && encoding != "identity":
		return nil, release, webhook.Errorf(webhook.Malformed, "Content-Encoding: a compressed body is not supported")
	case size > int64(limit):
		return nil, release, unreadable(&http.MaxBytesError{}, limitName)
	case chunked:
		size, req.Body = int64(limit), http.MaxBytesReader(w, req.Body, int64(limit))
		if body, err = io.ReadAll(io.LimitReader(req.Body, smallBody+1)); err != nil || len(body) <= smallBody {
			return body, release, unreadable(err, limitName)
		}
	}
	if size > smallBody {
		reserved, ok := s.bodies.reserve(req.Context(), namespace, size)
		if !ok {
			return nil, release, webhook.Errorf(webhook.Unavailable, "large requests are arriving faster than the store commits them")
		}
		release = reserved
	}
	if chunked {
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), req.Body))
	} else {
		body = make([]byte, size)
		_, err = io.ReadFull(req.Body, body)
	}
	return body, release, unreadable(err, limitName)
}

// unreadable is the refusal for an error in reading a body, or nil.
func unreadable(err error, limitName string) error {
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case err == nil:
		return nil
	case over:
		return webhook.Errorf(webhook.TooLarge, "the body is over %s", limitName)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return webhook.Errorf(webhook.Malformed, "the body did not arrive in time")
	default:
		return webhook.Errorf(webhook.Malformed, "the body is truncated: the connection ended before it did")
	}
}
