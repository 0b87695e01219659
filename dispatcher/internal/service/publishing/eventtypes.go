package service

import (
	"context"
	"encoding/base64"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

const typeCursorPrefix = "after:"

// EventTypes emits a page of the types that the caller may see, in the order of their fields.
func (r *Request) EventTypes(ctx context.Context, limit int, cursor string, emit Emit[eventtype.Entry]) (PageEnd, error) {
	entries, err := r.visibleTypes()
	if err != nil {
		return PageEnd{}, err
	}
	if cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(cursor)
		after, ok := strings.CutPrefix(string(text), typeCursorPrefix)
		if err != nil || !ok {
			return PageEnd{}, webhook.Errorf(webhook.Malformed, "cursor: not a value that this list returned; pass it on unchanged")
		}
		i, found := eventtype.Search(entries, after)
		if found {
			i++
		}
		entries = entries[i:]
	}
	count, total, largest := 0, 0, 0
	for ; count < min(limit, len(entries)) && total < maxPageBytes; count++ {
		size := typeBytes(entries[count])
		total, largest = total+size, max(largest, size)
	}
	// The entries are the catalogue's own. One at a time is held again, encoded.
	if err := r.hold(ctx, &r.work, forReplies, listBytes+largest); err != nil || count == 0 {
		return PageEnd{}, err
	}
	var end PageEnd
	if count < len(entries) {
		end = PageEnd{NextCursor: base64.RawURLEncoding.EncodeToString([]byte(typeCursorPrefix + entries[count-1].Field)), HasMore: true}
	}
	return end, emit(entries[:count])
}

// AllEventTypes returns the types that the caller may see, to a handler that decodes one of them at a time.
func (r *Request) AllEventTypes(ctx context.Context) ([]eventtype.Entry, error) {
	// decodedGrowth is how many times its size a schema may take, decoded.
	const decodedGrowth = 16
	entries, err := r.visibleTypes()
	if err != nil {
		return nil, err
	}
	largest := 0
	for _, e := range entries {
		largest = max(largest, typeBytes(e))
	}
	return entries, r.hold(ctx, &r.work, forReplies, listBytes+len(entries)*nameBytes+largest*decodedGrowth)
}

// nameBytes is what a handler keeps for each type that it has written.
const nameBytes = 128

func typeBytes(e eventtype.Entry) int {
	size := len(e.Field) + len(e.Object.Spec.Description) + len(e.Schema()) + len(e.Example())
	for _, tag := range e.Object.Spec.Tags {
		size += len(tag)
	}
	return size
}

func (r *Request) visibleTypes() ([]eventtype.Entry, error) {
	if err := r.require(auth.Read); err != nil {
		return nil, err
	}
	return r.s.registry.EventTypes().List(r.caller.Scope.Namespace).Visible(r.isTenant()), nil
}

// example returns the example of a type that tenant may see. To a tenant an internal type is the same as none.
func (r *Request) example(field, tenant string) ([]byte, error) {
	visible := r.s.registry.EventTypes().List(r.caller.Scope.Namespace).Visible(tenant != "")
	i, found := eventtype.Search(visible, field)
	switch entry, _ := r.s.registry.EventTypes().Lookup(r.caller.Scope.Namespace, field); {
	case !found && entry.Internal && !r.isTenant():
		return nil, webhook.Errorf(webhook.Invalid, "field: the event type %q is internal, so no tenant gets it", field)
	case len(visible) == 0:
		return nil, webhook.Errorf(webhook.Invalid, "field: there is no event type %.200q", field)
	case !found:
		return nil, webhook.Errorf(webhook.Invalid, "field: there is no event type %.200q; the nearest is %q", field, eventtype.Nearest(visible, field))
	case visible[i].Example() == nil:
		return nil, webhook.Errorf(webhook.Invalid, "field: the event type %q has no example", field)
	}
	return visible[i].Example(), nil
}
