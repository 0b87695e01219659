package service

import (
	"context"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
)

// Source is an EventSource.
type Source = *registry.Source

// Sources emits a page of the namespace's sources, by name.
func (r *Request) Sources(ctx context.Context, limit int, cursor string, emit Emit[Source]) (PageEnd, error) {
	if err := r.requireWholeNamespace(auth.Read, "list sources"); err != nil {
		return PageEnd{}, err
	}
	return namedPager[Source]{
		list: "sources", cursor: cursor, limit: limit, itemBytes: rowBytes, name: func(s *Source) string { return (*s).Object.Name },
		read: func(after string, rows int) ([]Source, error) {
			later := slices.DeleteFunc(r.s.registry.Sources(r.caller.Scope.Namespace), func(s Source) bool { return s.Object.Name <= after })
			return later[:min(len(later), rows)], nil
		},
	}.stream(ctx, r, emit)
}
