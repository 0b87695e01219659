package history

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
)

// findEvents lists, newest first, the events that have the query's text in their payload, as a tag or as their name.
// A flag that sets the tag or the name leaves the text only its other meanings.
func findEvents(ctx context.Context, rest cluster.REST, q cluster.EventQuery, limit int) ([]cluster.Event, bool, error) {
	events, more, err := rest.Events(ctx, q, limit)
	if err != nil || q.Text == "" {
		return events, more, err
	}
	text := q.Text
	q.Text = ""
	for _, meaning := range []*string{&q.Tag, &q.Field} {
		if *meaning != "" {
			continue
		}
		*meaning = text
		found, hasMore, err := rest.Events(ctx, q, limit)
		*meaning = ""
		// The text may be one that no tag or name can be.
		if refusal, refused := errors.AsType[*cluster.RESTError](err); refused && refusal.Status == http.StatusUnprocessableEntity {
			continue
		}
		if err != nil {
			return nil, false, err
		}
		events, more = append(events, found...), more || hasMore
	}
	seen := map[string]bool{}
	events = slices.DeleteFunc(events, func(e cluster.Event) bool {
		repeated := seen[e.ID]
		seen[e.ID] = true
		return repeated
	})
	slices.SortStableFunc(events, func(a, b cluster.Event) int { return b.CreatedAt.Compare(a.CreatedAt) })
	kept := min(len(events), cmp.Or(limit, len(events)))
	return events[:kept], more || kept < len(events), nil
}
