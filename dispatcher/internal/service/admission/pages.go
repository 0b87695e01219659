package service

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// A page ends early when it has reached one of these.
	maxPageBytes  = 8 << 20
	maxPageTime   = 30 * time.Second
	maxShortParts = 16

	// The lists in progress divide allPartsBytes, so that a lone reader makes few queries and many hold little each.
	allPartsBytes = 2 << 20
	minPartBytes  = 16 << 10
	maxPartBytes  = 512 << 10
	// listBytes is a list's buffer for its reply.
	listBytes = 16 << 10
)

// Emit takes the next part of a page, which is charged to the caller only until it returns. An error
// means that the part was not taken, and the page ends before it.
type Emit[T any] func(items []T) error

// PageEnd says where the next page begins.
type PageEnd struct {
	// NextCursor is empty at the end of a list, but never in a feed.
	NextCursor string
	HasMore    bool
}

// pager reads one page in parts.
type pager[T any] struct {
	limit  int
	cursor string
	// deadline, if set, ends the page after the part in which it passes.
	deadline time.Time
	// plan returns how many of the rows that are still wanted a part of about that size has, and the most memory that it takes.
	plan func(wanted, partBytes int) (rows, bytes int)
	read func(cursor string, rows, partBytes int) (store.Page[T], error)
	size func(*T) int
}

// stream returns an error only if it has emitted nothing. A later one ends the page, and the caller
// meets it again on the next if it lasts.
func (p pager[T]) stream(ctx context.Context, r *Request, emit Emit[T]) (PageEnd, error) {
	r.s.lists.Add(1)
	defer r.s.lists.Add(-1)
	end := PageEnd{NextCursor: p.cursor, HasMore: true}
	began, wanted, total, short := r.s.clock.Now(), p.limit, 0, 0
	for end.HasMore && wanted > 0 && total < maxPageBytes && short < maxShortParts && r.s.clock.Since(began) < maxPageTime {
		partBytes := min(max(allPartsBytes/int(r.s.lists.Load()), minPartBytes), maxPartBytes)
		rows, reserve := p.plan(wanted, partBytes)
		part, bytes, err := p.readPart(ctx, r, end.NextCursor, rows, partBytes, reserve)
		if err == nil && len(part.Items) > 0 {
			err = emit(part.Items)
		}
		r.release(&r.work, listBytes)
		switch {
		// A cursor between two parts is not the caller's, so it is not this request that retention has overtaken.
		case err != nil && wanted == p.limit && (webhook.KindOf(err) != webhook.Gone || end.NextCursor == p.cursor):
			return PageEnd{}, err
		case err != nil:
			return end, nil
		case len(part.Items) < rows && bytes < partBytes:
			// The store has looked as far as one query may.
			short++
		}
		end, wanted, total = PageEnd{part.NextCursor, part.HasMore}, wanted-len(part.Items), total+bytes
		if !p.deadline.IsZero() && time.Now().After(p.deadline) {
			break
		}
	}
	return end, nil
}

func (p pager[T]) readPart(ctx context.Context, r *Request, cursor string, rows, partBytes, reserve int) (part store.Page[T], bytes int, err error) {
	if err = r.hold(ctx, &r.work, forReplies, listBytes+reserve); err != nil {
		return part, 0, err
	}
	if part, err = p.read(cursor, rows, partBytes); err != nil {
		return part, 0, err
	}
	largest := 0
	for i := range part.Items {
		size := p.size(&part.Items[i])
		bytes, largest = bytes+size, max(largest, size)
	}
	// One item at a time is held again, encoded.
	return part, bytes, r.hold(ctx, &r.work, forReplies, listBytes+bytes+largest)
}
