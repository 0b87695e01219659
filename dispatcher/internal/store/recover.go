package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Recovery asks for one new delivery for each event in a period that an endpoint has not received.
type Recovery struct {
	Endpoint *webhook.Endpoint
	Period
	// IncludeMissed adds the events that match the endpoint now and never had a delivery to it.
	IncludeMissed bool
	// DryRun counts without creating.
	DryRun bool
	Limit  int
}

// maintenanceBatchSize is how many rows one transaction of a chore touches, so that publishing never waits long.
const maintenanceBatchSize = 250

// Recover makes up to Limit deliveries, oldest event first, and reports whether more remain. Each
// batch is checked again under the namespace's lock, so racing calls double nothing. The error is a
// Conflict if the endpoint is inactive.
func (s *Store) Recover(ctx context.Context, r Recovery) (created int, hasMore bool, err error) {
	var endpoint int64
	err = s.edit(ctx, &r.Endpoint.View, func(t *txn, row *endpointRow) error {
		endpoint = row.number
		return t.admit(row, &r.Endpoint.View)
	})
	if err != nil {
		return 0, false, err
	}
	_, sp, err := s.scopeSpan(ctx, r.Endpoint.Namespace)
	if err == nil {
		sp, err = s.narrow(ctx, eventsTable, sp, r.Period)
	}
	for err == nil && sp.after < sp.last {
		var events []int64
		if events, sp.after, err = s.unreceived(ctx, r, endpoint, sp); err != nil {
			break
		}
		for len(events) > 0 && err == nil {
			if created == r.Limit {
				return created, true, nil
			}
			made := min(len(events), r.Limit-created)
			batch := events[:made]
			events = events[made:]
			if !r.DryRun {
				made, err = s.copyEvents(ctx, r.Endpoint, batch)
			}
			created += made
		}
	}
	return created, false, unavailable(err)
}

// unreceived looks at the front of a span of events. It returns those to recover, and how far it has looked.
func (s *Store) unreceived(ctx context.Context, r Recovery, endpoint int64, sp span) (events []int64, reached int64, err error) {
	if r.IncludeMissed {
		return s.missed(ctx, r.Endpoint, endpoint, sp)
	}
	events, err = column[int64](ctx, s.db, `SELECT DISTINCT d.event FROM deliveries AS d `+s.dialect.Using("deliveries_failed_events")+`
		WHERE d.endpoint = $1 AND d.status = 'failed' AND d.event > $2 AND d.event <= $3 AND `+
		fmt.Sprintf(unresolved, s.dialect.Using("deliveries_by_event"))+` ORDER BY d.event LIMIT $4`,
		endpoint, sp.after, sp.last, int64(maintenanceBatchSize))
	if len(events) == maintenanceBatchSize {
		return events, events[maintenanceBatchSize-1], err
	}
	return events, sp.last, err
}

func (s *Store) missed(ctx context.Context, ep *webhook.Endpoint, endpoint int64, sp span) (events []int64, reached int64, err error) {
	where, index := conditions{args: []any{endpoint}}, ""
	where.within("position", sp)
	if ep.Tenant != "" {
		where.equal("tenant", ep.Tenant)
		index = "events_by_tenant"
	}
	var unsent []int64
	seen := 0
	err = s.db.Query(ctx, func(row Scanner) error {
		var field, tenant, best string
		err := row.Scan(&reached, &field, &tenant, &best)
		seen++
		switch {
		case best == string(webhook.Failed):
			events = append(events, reached)
		case best == "" && tenant == ep.Tenant && ep.Subscribes(field):
			events, unsent = append(events, reached), append(unsent, reached)
		}
		return err
	}, // "failed" sorts before the other statuses, so it is the greatest only when all have failed.
		fmt.Sprintf(`SELECT position, field, tenant, coalesce((SELECT max(d.status || '') FROM deliveries AS d %s
			WHERE d.event = v.position AND d.endpoint = $1), '') FROM events AS v %s %s ORDER BY position LIMIT %d`,
			s.dialect.Using("deliveries_by_event"), s.dialect.Using(index), &where, maintenanceBatchSize), where.args...)
	if seen < maintenanceBatchSize {
		reached = sp.last
	}
	if err != nil || ep.Filter == nil || len(unsent) == 0 {
		return events, reached, err
	}
	unwanted := map[int64]bool{}
	err = s.db.Query(ctx, func(row Scanner) error {
		var position int64
		var field string
		var payload []byte
		err := row.Scan(&position, &field, &payload)
		match, failure := ep.Filter.Match(field, ep.Tenant, payload)
		unwanted[position] = !match || failure != nil
		return err
	}, `SELECT position, field, payload FROM events WHERE position `+s.dialect.In("$1"), s.dialect.Ints(unsent))
	return slices.DeleteFunc(events, func(position int64) bool { return unwanted[position] }), reached, err
}

// copyEvents makes a delivery for each of the events that still has none pending or succeeded.
func (s *Store) copyEvents(ctx context.Context, ep *webhook.Endpoint, events []int64) (int, error) {
	var sources []deliverySource
	unjudged := map[int64]bool{}
	err := s.task(ctx, ep.Namespace, len(events), func(t *txn, a *namespaceRow) error {
		row, err := t.endpoint(&ep.View)
		if err != nil {
			return err
		}
		if err := t.admit(row, &ep.View); err != nil {
			return err
		}
		siblings := `FROM deliveries AS d ` + t.dialect.Using("deliveries_by_event") + ` WHERE d.event = v.position AND d.endpoint = $1`
		err = t.tx.Query(t.ctx, func(row Scanner) error {
			src := deliverySource{origin: originRecovered}
			var unfiltered int64
			err := row.Scan(&src.event, &src.field, &src.tenant, &src.size, &src.redeliveryOf, &unfiltered)
			sources, unjudged[src.event] = append(sources, src), unfiltered != 0
			return err
		}, `SELECT position, field, tenant, length(payload), coalesce((SELECT d.id `+siblings+` ORDER BY d.position + 0 DESC LIMIT 1), ''),
				coalesce((SELECT min(CASE WHEN d.attempt = 0 THEN d.unfiltered ELSE 0 END) `+siblings+`), 0)
			FROM events AS v WHERE position `+t.dialect.In("$2")+` AND NOT EXISTS (SELECT 1 `+siblings+` AND d.status <> 'failed')
			ORDER BY position`, row.number, t.dialect.Ints(events))
		for _, src := range sources {
			// A blocked endpoint's filter may not have compiled, so it has yet to judge a missed event.
			target := webhook.Target{FilterPending: unjudged[src.event] || src.redeliveryOf == "" && ep.Blocked != ""}
			t.addDelivery(row, src, target, a.stamp(t.now))
			t.offerStored(row)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(sources), nil
}
