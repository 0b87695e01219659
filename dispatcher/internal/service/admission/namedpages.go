package service

import (
	"context"
	"encoding/base64"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// namedPager reads one page of a list that is sorted by a unique name, which its cursor holds.
type namedPager[T any] struct {
	list, cursor     string
	limit, itemBytes int
	name             func(*T) string
	// read returns up to rows of the items that follow a name, which is empty at the start.
	read func(after string, rows int) ([]T, error)
}

func (p namedPager[T]) stream(ctx context.Context, r *Request, emit Emit[T]) (end PageEnd, err error) {
	after, err := parseNamedCursor(p.list, p.cursor)
	if err != nil {
		return end, err
	}
	if err := r.hold(ctx, &r.work, forReplies, listBytes+p.limit*p.itemBytes); err != nil {
		return end, err
	}
	items, err := p.read(after, p.limit+1)
	if err != nil {
		return end, err
	}
	if end.HasMore = len(items) > p.limit; end.HasMore {
		items = items[:p.limit]
		end.NextCursor = namedCursor(p.list, p.name(&items[p.limit-1]))
	}
	return end, emit(items)
}

// namedCursor ends with the list's name, so that one which has been cut short is refused.
func namedCursor(list, name string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(name + "\n" + list))
}

func parseNamedCursor(list, cursor string) (name string, err error) {
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	name, ofList := strings.CutSuffix(string(text), "\n"+list)
	if cursor != "" && (err != nil || !ofList || textFault(name, len(name)) != "") {
		return "", webhook.Errorf(webhook.Malformed, "cursor: not a value that this list returned; pass it on unchanged")
	}
	return name, nil
}
