package service

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// textSearchTime leaves a call the rest of 2 s for its last read and its reply.
	textSearchTime = 1900 * time.Millisecond
	maxTextChars   = 1000
)

// Event returns one event. in counts only for a caller who sees every namespace.
func (r *Request) Event(ctx context.Context, in webhook.Scope, id string) (webhook.Event, error) {
	if err := r.beginRead(ctx, min(r.s.maxPayloadBytes, payloadReserve)); err != nil {
		return webhook.Event{}, err
	}
	e, err := r.s.store.Event(ctx, r.scope(in), id)
	if err != nil {
		return e, err
	}
	r.hideKey(&e)
	return e, r.hold(ctx, &r.work, forReplies, 2*EventBytes(&e))
}

// SeesIdempotencyKeys is false for a tenant, since those keys are the publisher's own.
func (r *Request) SeesIdempotencyKeys() bool { return !r.isTenant() }

func (r *Request) hideKey(e *webhook.Event) {
	if !r.SeesIdempotencyKeys() {
		e.IdempotencyKey = ""
	}
}

// checkEventQuery also trims the query's texts, which are often pasted. No stored one has white space around it.
func (r *Request) checkEventQuery(q *EventQuery) (err error) {
	if err := r.checkList(q.Period); err != nil {
		return err
	}
	if q.Field, q.FieldPattern, err = parseFieldFilter(q.Field); err != nil {
		return err
	}
	if q.IdempotencyKey != "" && !r.SeesIdempotencyKeys() {
		return webhook.Errorf(webhook.Forbidden, "idempotencyKey: a tenant cannot search by it; use tag or q")
	}
	for _, text := range [...]struct {
		name  string
		value *string
		limit int
	}{{"tag", &q.Tag, maxNameChars}, {"idempotencyKey", &q.IdempotencyKey, maxKeyChars}, {"q", &q.Text, maxTextChars}} {
		if *text.value == "" {
			continue
		}
		switch *text.value = strings.TrimSpace(*text.value); {
		case *text.value == "":
			return webhook.Errorf(webhook.Invalid, "%s: is only white space; give a value or leave it out", text.name)
		case !utf8.ValidString(*text.value):
			return webhook.Errorf(webhook.Invalid, "%s: is not UTF-8", text.name)
		case utf8.RuneCountInString(*text.value) > text.limit:
			return webhook.Errorf(webhook.Invalid, "%s: is longer than %d characters", text.name, text.limit)
		}
	}
	return nil
}

// Events emits a page of events. The query's Field may be a pattern. A search of payloads ends within 2 s, with
// whatever it has found.
func (r *Request) Events(ctx context.Context, q EventQuery, emit Emit[webhook.Event]) (PageEnd, error) {
	if err := r.checkEventQuery(&q); err != nil {
		return PageEnd{}, err
	}
	if q.Scope = r.scope(q.Scope); q.Text != "" {
		q.Deadline = time.Now().Add(textSearchTime)
	}
	return pager[webhook.Event]{
		limit: q.Limit, cursor: q.Cursor, size: EventBytes, deadline: q.Deadline,
		plan: func(wanted, partBytes int) (int, int) {
			rows := min(wanted, partBytes/rowBytes)
			if q.WithoutPayloads {
				return rows, rows*rowBytes + partBytes
			}
			return rows, rows*rowBytes + partBytes + min(r.s.maxPayloadBytes, payloadReserve)
		},
		read: func(cursor string, rows, partBytes int) (store.Page[webhook.Event], error) {
			q.Cursor, q.Limit, q.MaxBytes = cursor, rows, partBytes
			part, err := r.s.store.Events(ctx, q)
			for i := range part.Items {
				r.hideKey(&part.Items[i])
			}
			return part, err
		},
	}.stream(ctx, r, emit)
}
