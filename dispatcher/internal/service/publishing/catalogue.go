package publishing

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

const typeCursorPrefix = "after:"

// EventTypes emits a page of the types that the caller may see, in the order of their fields.
func (s *Service) EventTypes(ctx context.Context, r *admission.Request, limit int, cursor string, emit admission.Emit[eventtype.Entry]) (admission.PageEnd, error) {
	entries, err := s.visibleTypes(r)
	if err != nil {
		return admission.PageEnd{}, err
	}
	if cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(cursor)
		after, ok := strings.CutPrefix(string(text), typeCursorPrefix)
		if err != nil || !ok {
			return admission.PageEnd{}, admission.ErrBadCursor
		}
		i, found := eventtype.Search(entries, after)
		if found {
			i++
		}
		entries = entries[i:]
	}
	count, total, largest := 0, 0, 0
	for ; count < min(limit, len(entries)) && total < admission.MaxPageBytes; count++ {
		size := typeBytes(entries[count])
		total, largest = total+size, max(largest, size)
	}
	// The entries are the catalogue's own. One at a time is held again, encoded.
	if err := r.Memory.HoldForReply(ctx, admission.ListBytes+largest); err != nil || count == 0 {
		return admission.PageEnd{}, err
	}
	var end admission.PageEnd
	if count < len(entries) {
		end = admission.PageEnd{NextCursor: base64.RawURLEncoding.EncodeToString([]byte(typeCursorPrefix + entries[count-1].Field)), HasMore: true}
	}
	return end, emit(entries[:count])
}

// AllEventTypes returns the types that the caller may see, to a handler that decodes one of them at a time.
func (s *Service) AllEventTypes(ctx context.Context, r *admission.Request) ([]eventtype.Entry, error) {
	// decodedGrowth is how many times its size a schema may take, decoded.
	const decodedGrowth = 16
	entries, err := s.visibleTypes(r)
	if err != nil {
		return nil, err
	}
	largest := 0
	for _, e := range entries {
		largest = max(largest, typeBytes(e))
	}
	return entries, r.Memory.HoldForReply(ctx, admission.ListBytes+len(entries)*nameBytes+largest*decodedGrowth)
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

func (s *Service) visibleTypes(r *admission.Request) ([]eventtype.Entry, error) {
	if err := r.Require(auth.Read); err != nil {
		return nil, err
	}
	return s.Catalogue.List(r.Caller.Scope.Namespace).Visible(r.IsTenant()), nil
}

// Source is an EventSource.
type Source = *sources.Source

// Sources emits a page of the namespace's sources, by name.
func (s *Service) Sources(ctx context.Context, r *admission.Request, limit int, cursor string, emit admission.Emit[Source]) (admission.PageEnd, error) {
	if err := r.RequireWholeNamespace(auth.Read, "list sources"); err != nil {
		return admission.PageEnd{}, err
	}
	return admission.NamedPager[Source]{
		List: "sources", Cursor: cursor, Limit: limit, ItemBytes: admission.RowBytes, Name: func(s *Source) string { return (*s).Object.Name },
		Read: func(after string, rows int) ([]Source, error) {
			later := slices.DeleteFunc(s.SourceIndex.List(r.Caller.Scope.Namespace), func(s Source) bool { return s.Object.Name <= after })
			return later[:min(len(later), rows)], nil
		},
	}.Stream(ctx, r, emit)
}
