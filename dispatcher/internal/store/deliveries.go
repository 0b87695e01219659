package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// DeliveryQuery selects deliveries. Empty fields do not filter.
type DeliveryQuery struct {
	Scope webhook.Scope
	// Period needs a namespace.
	Period
	Status                                           webhook.Status
	EndpointID, EndpointName, EventID, Field, Tenant string
	// Unresolved keeps the failed deliveries whose event has no pending or succeeded one at that endpoint.
	Unresolved bool
	// Limit is at least 1.
	Limit  int
	Cursor string
}

type storedDelivery struct {
	webhook.Delivery

	position, event, lastAttempt int64
	size                         int
}

// unresolved is true of a delivery d whose event has only failed ones at its endpoint.
const unresolved = `NOT EXISTS (SELECT 1 FROM deliveries AS other %s
	WHERE other.event = d.event AND other.endpoint = d.endpoint AND other.status <> 'failed')`

// readDeliveries reads the deliveries that a subquery selects, with the attempt that it names as
// shown_attempt in Last. Limiting first keeps the joins to one page.
func (s *Store) readDeliveries(ctx context.Context, subquery string, args ...any) ([]storedDelivery, error) {
	var deliveries []storedDelivery
	err := s.db.Query(ctx, func(row Scanner) error {
		var d storedDelivery
		var due, createdAt, startedAt, millis int64
		err := row.Scan(&d.position, &d.event, &d.lastAttempt, &d.size, &d.ID, &d.Field, &d.Tenant, &d.Status, &d.Error, &due,
			&d.RedeliveryOf, &createdAt, &d.EventID, &d.Namespace, &d.EndpointID, &d.EndpointName,
			&d.Last.Number, &startedAt, &millis, &d.Last.ResponseStatus, &d.Last.ResponseBody, &d.Last.Error)
		d.NextRetryAt, d.CreatedAt = fromMicros(due), fromMicros(createdAt)
		d.Last.StartedAt, d.Last.Duration = fromMicros(startedAt), time.Duration(millis)*time.Millisecond
		d.Error = cmp.Or(d.Error, d.Last.Error)
		deliveries = append(deliveries, d)
		return err
	}, `SELECT d.position, d.event, d.shown_attempt, d.size, d.id, d.field, d.tenant, d.status, d.error, d.due_at,
			d.redelivery_of, d.created_at, (SELECT id FROM events WHERE position = d.event), e.namespace, e.id, e.name,
			coalesce(a.number, 0), coalesce(a.started_at, 0), coalesce(a.duration_ms, 0),
			coalesce(a.response_status, 0), coalesce(a.response_body, ''), coalesce(a.error, '')
		FROM (`+subquery+`) AS d
		LEFT JOIN endpoints AS e ON e.number = d.endpoint
		LEFT JOIN attempts AS a ON a.position = d.shown_attempt`, args...)
	return deliveries, err
}

const selectDeliveries = `SELECT d.*, d.last_attempt AS shown_attempt FROM deliveries AS d `

// Delivery returns one delivery with all of its attempts, or NotFound.
func (s *Store) Delivery(ctx context.Context, scope webhook.Scope, id string) (webhook.Delivery, []webhook.Attempt, error) {
	d, err := s.findDelivery(ctx, scope, id)
	if err != nil || d.Last.Number == 0 {
		return d.Delivery, nil, err
	}
	var attempts []webhook.Attempt
	err = s.db.Query(ctx, func(row Scanner) error {
		var a webhook.Attempt
		var startedAt, millis int64
		err := row.Scan(&a.Number, &startedAt, &millis, &a.ResponseStatus, &a.ResponseBody, &a.Error)
		a.StartedAt, a.Duration = fromMicros(startedAt), time.Duration(millis)*time.Millisecond
		attempts = append(attempts, a)
		return err
	}, `SELECT number, started_at, duration_ms, response_status, response_body, error FROM attempts
		WHERE delivery = $1 AND failed = 1 AND number < $2 ORDER BY number`, d.position, int64(d.Last.Number))
	return d.Delivery, append(attempts, d.Last), unavailable(err)
}

func (s *Store) findDelivery(ctx context.Context, scope webhook.Scope, id string) (storedDelivery, error) {
	if canonical, ok := webhook.ParseID(webhook.DeliveryPrefix, id); ok {
		found, err := s.readDeliveries(ctx, selectDeliveries+`WHERE d.id = $1`, canonical)
		if err != nil {
			return storedDelivery{}, unavailable(err)
		}
		if len(found) == 1 && scope.Sees(found[0].Namespace, found[0].Tenant) {
			return found[0], nil
		}
	}
	return storedDelivery{}, webhook.Errorf(webhook.NotFound, "delivery %q not found", id)
}

// Deliveries lists deliveries, newest first. Across namespaces, each namespace's stand together.
func (s *Store) Deliveries(ctx context.Context, q DeliveryQuery) (Page[webhook.Delivery], error) {
	var page Page[webhook.Delivery]
	found, err := s.searchDeliveries(ctx, q)
	if err != nil {
		return page, unavailable(err)
	}
	slices.SortFunc(found, func(a, b storedDelivery) int { return cmp.Compare(b.position, a.position) })
	if page.HasMore = len(found) > q.Limit; page.HasMore {
		found = found[:q.Limit]
		page.NextCursor = cursor{Listing: deliveryList, Position: found[q.Limit-1].position}.String()
	}
	for i := range found {
		page.Items = append(page.Items, found[i].Delivery)
	}
	return page, nil
}

// anyEndpoint stands for no filter where an endpoint's number is expected.
const anyEndpoint int64 = 0

func (s *Store) searchDeliveries(ctx context.Context, q DeliveryQuery) ([]storedDelivery, error) {
	_, sp, err := s.scopeSpan(ctx, q.Scope.Namespace)
	if err != nil {
		return nil, err
	}
	endpoints, err := s.endpointNumbers(ctx, sp, q.EndpointID, q.EndpointName)
	if err != nil {
		return nil, err
	}
	if sp, err = resume(sp, q.Cursor, deliveryList); err != nil {
		return nil, err
	}
	if sp, err = s.narrow(ctx, deliveriesTable, sp, q.Period); err != nil {
		return nil, err
	}
	var possible bool
	if q.Tenant, possible = tenantOf(q.Scope.Tenant, q.Tenant); q.Unresolved {
		possible = possible && (q.Status == "" || q.Status == webhook.Failed)
		q.Status = webhook.Failed
	}
	if !possible || !storable(q.EventID, q.Field, q.Tenant) {
		return nil, nil
	}
	var found []storedDelivery
	for _, endpoint := range endpoints {
		where := s.deliveryConditions(q, sp, endpoint)
		more, err := s.readDeliveries(ctx, fmt.Sprintf(`%s %s %s ORDER BY d.position DESC LIMIT %d`,
			selectDeliveries, s.dialect.Using(deliveryIndex(q, endpoint)), where, q.Limit+1), where.args...)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// endpointNumbers resolves an id or a name. A name has one number for each tenant that it has had.
func (s *Store) endpointNumbers(ctx context.Context, sp span, id, name string) ([]int64, error) {
	if id == "" && name == "" {
		return []int64{anyEndpoint}, nil
	}
	if !storable(id, name) {
		return nil, nil
	}
	var where conditions
	where.within("number + 0", sp)
	where.equal("id", id)
	where.equal("name", name)
	return column[int64](ctx, s.db, `SELECT number FROM endpoints`+where.String(), where.args...)
}

// statusTerms are literal, so that the planners can match them to partial indexes.
var statusTerms = map[webhook.Status]string{
	webhook.Pending: `d.status = 'pending'`, webhook.Succeeded: `d.status = 'succeeded'`, webhook.Failed: `d.status = 'failed'`,
}

func (s *Store) deliveryConditions(q DeliveryQuery, sp span, endpoint int64) *conditions {
	where := &conditions{}
	where.within("d.position", sp)
	where.equal("d.field", q.Field)
	where.equal("d.tenant", q.Tenant)
	if endpoint != anyEndpoint {
		where.add(`d.endpoint = %s`, endpoint)
	}
	if q.EventID != "" {
		where.add(`d.event = (SELECT position FROM events WHERE id = %s)`, q.EventID)
	}
	if q.Status != "" {
		where.add(cmp.Or(statusTerms[q.Status], "false"))
	}
	if q.Unresolved {
		where.add(fmt.Sprintf(unresolved, s.dialect.Using("deliveries_by_event")))
	}
	return where
}

// deliveryIndex picks the index that is likely to pass over the fewest rows.
func deliveryIndex(q DeliveryQuery, endpoint int64) string {
	switch {
	case q.EventID != "":
		return "deliveries_by_event"
	case endpoint != anyEndpoint && q.Status == webhook.Failed:
		return "deliveries_failed"
	case q.Status == webhook.Pending, q.Status == webhook.Failed:
		return "deliveries_by_status"
	case endpoint != anyEndpoint:
		return "deliveries_by_endpoint"
	case q.Tenant != "":
		return "deliveries_by_tenant"
	case q.Field != "":
		return "deliveries_by_field"
	case q.Status == webhook.Succeeded:
		return "deliveries_by_status"
	default:
		return ""
	}
}
