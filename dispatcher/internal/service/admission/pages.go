package admission

import (
	"context"
	"encoding/base64"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// RowBytes is the memory of a record without its payload or response.
	RowBytes = 512
	// ListBytes is a list's buffer for its reply.
	ListBytes = 16 << 10
	// MaxPageBytes ends a page early.
	MaxPageBytes = 8 << 20
)

// ErrBadCursor refuses a cursor that the list did not make.
var ErrBadCursor = webhook.Errorf(webhook.Malformed, "cursor: not a value that this list returned; pass it on unchanged")

const (
	// A page also ends early when it has reached one of these.
	maxPageTime   = 30 * time.Second
	maxShortParts = 16

	// The lists in progress divide allPartsBytes, so that a lone reader makes few queries and many hold little each.
	allPartsBytes = 2 << 20
	minPartBytes  = 16 << 10
	maxPartBytes  = 512 << 10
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

// Pager reads one page in parts.
type Pager[T any] struct {
	Limit  int
	Cursor string
	// Deadline, if set, ends the page after the part in which it passes.
	Deadline time.Time
	// Plan returns how many of the rows that are still wanted a part of about that size has, and the most memory that it takes.
	Plan func(wanted, partBytes int) (rows, bytes int)
	Read func(cursor string, rows, partBytes int) (store.Page[T], error)
	Size func(*T) int
}

// Stream emits the page. It returns an error only if it has emitted nothing. A later one ends the page, and the caller
// meets it again on the next if it lasts.
func (p Pager[T]) Stream(ctx context.Context, r *Request, emit Emit[T]) (PageEnd, error) {
	lists, clk := &r.controller.lists, r.controller.opts.Clock
	lists.Add(1)
	defer lists.Add(-1)
	end := PageEnd{NextCursor: p.Cursor, HasMore: true}
	began, wanted, total, short := clk.Now(), p.Limit, 0, 0
	for end.HasMore && wanted > 0 && total < MaxPageBytes && short < maxShortParts && clk.Since(began) < maxPageTime {
		partBytes := min(max(allPartsBytes/int(lists.Load()), minPartBytes), maxPartBytes)
		rows, reserve := p.Plan(wanted, partBytes)
		part, bytes, err := p.readPart(ctx, r, end.NextCursor, rows, partBytes, reserve)
		if err == nil && len(part.Items) > 0 {
			err = emit(part.Items)
		}
		r.Memory.Shrink(ListBytes)
		switch {
		// Gone is reported only for the caller's own cursor, and not for one that lies between two parts.
		case err != nil && wanted == p.Limit && (webhook.KindOf(err) != webhook.Gone || end.NextCursor == p.Cursor):
			return PageEnd{}, err
		case err != nil:
			return end, nil
		case len(part.Items) < rows && bytes < partBytes:
			// The store has looked as far as one query may.
			short++
		}
		end, wanted, total = PageEnd{part.NextCursor, part.HasMore}, wanted-len(part.Items), total+bytes
		if !p.Deadline.IsZero() && clk.Now().After(p.Deadline) {
			break
		}
	}
	return end, nil
}

func (p Pager[T]) readPart(ctx context.Context, r *Request, cursor string, rows, partBytes, reserve int) (part store.Page[T], bytes int, err error) {
	if err = r.Memory.HoldForReply(ctx, ListBytes+reserve); err != nil {
		return part, 0, err
	}
	if part, err = p.Read(cursor, rows, partBytes); err != nil {
		return part, 0, err
	}
	largest := 0
	for i := range part.Items {
		size := p.Size(&part.Items[i])
		bytes, largest = bytes+size, max(largest, size)
	}
	// One item at a time is held again, encoded.
	return part, bytes, r.Memory.HoldForReply(ctx, ListBytes+bytes+largest)
}

// NamedPager reads one page of a list that is sorted by a unique name, which its cursor holds.
type NamedPager[T any] struct {
	List, Cursor     string
	Limit, ItemBytes int
	Name             func(*T) string
	// Read returns up to rows of the items that follow a name, which is empty at the start.
	Read func(after string, rows int) ([]T, error)
}

// Stream emits the page.
func (p NamedPager[T]) Stream(ctx context.Context, r *Request, emit Emit[T]) (end PageEnd, err error) {
	after, err := ParseNamedCursor(p.List, p.Cursor)
	if err != nil {
		return end, err
	}
	if err := r.Memory.HoldForReply(ctx, ListBytes+p.Limit*p.ItemBytes); err != nil {
		return end, err
	}
	items, err := p.Read(after, p.Limit+1)
	if err != nil {
		return end, err
	}
	if len(items) > p.Limit {
		items = items[:p.Limit]
		end = PageEnd{NextCursor: NamedCursor(p.List, p.Name(&items[p.Limit-1])), HasMore: true}
	}
	return end, emit(items)
}

// NamedCursor ends with the list's name, so that one which has been cut short is refused.
func NamedCursor(list, name string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(name + "\n" + list))
}

// ParseNamedCursor returns the name in a cursor of that list. An empty cursor has an empty name.
func ParseNamedCursor(list, cursor string) (name string, err error) {
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	name, ofList := strings.CutSuffix(string(text), "\n"+list)
	if cursor != "" && (err != nil || !ofList || check.TextFault(name, len(name)) != "") {
		return "", ErrBadCursor
	}
	return name, nil
}
