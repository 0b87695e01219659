package store

import (
	"cmp"
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// DeliveryIDs returns the ids of an event's deliveries to some endpoints, by endpoint id and oldest first, or NotFound.
func (s *Store) DeliveryIDs(ctx context.Context, scope webhook.Scope, eventID string, endpointIDs []string) (map[string][]string, error) {
	search := s.newSearch(ctx, scope)
	e, err := search.findEvent(scope, eventID)
	if err != nil {
		return nil, unavailable(err)
	}
	var rows []schema.Endpoint
	if err := search.run(s.sql.EndpointsByID(endpointIDs, &rows)); err != nil {
		return nil, unavailable(err)
	}
	wanted := make(map[int64]string, len(rows))
	for i := range rows {
		wanted[rows[i].Number] = rows[i].ID
	}
	found, err := s.readEvents(ctx, search, []int64{e.Position}, func(_ int64, t schema.Target) bool { return wanted[t.Endpoint] != "" })
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(unavailable(err), errNoEvent(eventID))
	}
	ids := map[string][]string{}
	for _, ref := range found[0].deliveries {
		endpoint := wanted[ref.target.Endpoint]
		ids[endpoint] = append(ids[endpoint], s.codec.DeliveryID(ref.entry, ref.target))
	}
	return ids, nil
}
