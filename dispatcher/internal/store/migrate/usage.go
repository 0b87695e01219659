package migrate

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
)

// logUsage adds to changes the facts of the history that they convert. An event is converted once, so it counts once.
func (m *Migration) logUsage(ctx context.Context, tx database.Tx, n *schema.Namespace, changes *schema.Changes) error {
	if len(changes.Entries) == 0 {
		return nil
	}
	keys, err := m.endpointKeys(ctx, tx, changes.Entries)
	if err != nil {
		return err
	}
	var log schema.UsageLog
	// subjects has each delivery's tenant and endpoint.
	subjects := map[int64]schema.Fact{}
	count := func(delivery int64, kind schema.FactKind, at time.Time, value int64) {
		f := subjects[delivery]
		f.Kind, f.Hour, f.Value = kind, schema.HourOf(at), value
		log.Add(f)
	}
	for _, e := range changes.Entries {
		made := schema.CopyMade
		if e.Event == 0 {
			made = schema.DeliveryMade
			log.Add(schema.Fact{Kind: schema.EventAccepted, Hour: schema.HourOf(e.CreatedAt), Tenant: e.Tenant, Value: int64(e.Size)})
		}
		for target := range e.Targets() {
			subjects[e.Position+target.Offset] = schema.Fact{Tenant: e.Tenant, Endpoint: keys[target.Endpoint]}
			count(e.Position+target.Offset, made, e.CreatedAt, int64(e.Size))
		}
	}
	for i := range changes.FailedAttempts {
		a := &changes.FailedAttempts[i]
		count(a.Delivery, schema.AttemptFailed, a.EndedAt(), a.Duration.Milliseconds())
	}
	for i := range changes.Results {
		if r := &changes.Results[i]; r.Status == schema.Succeeded {
			count(r.Position, schema.AttemptSucceeded, r.EndedAt, r.Success.Duration.Milliseconds())
		} else {
			count(r.Position, schema.DeliveryFailed, r.EndedAt, 0)
		}
	}
	changes.UsageLog = log.Rows(n, n.Head, m.Clock.Now())
	return tx.Send(ctx, m.sql.SaveNamespace(n))
}

// endpointKeys returns, by number, the keys of the endpoints that entries go to.
func (m *Migration) endpointKeys(ctx context.Context, tx database.Tx, entries []*schema.Entry) (map[int64]int64, error) {
	keys := map[int64]int64{}
	var numbers []int64
	for _, e := range entries {
		for target := range e.Targets() {
			if keys[target.Endpoint] == 0 {
				// Should an endpoint have lost its row, its tenant's counts are still right.
				keys[target.Endpoint], numbers = schema.EndpointKey(""), append(numbers, target.Endpoint)
			}
		}
	}
	var endpoints []schema.Endpoint
	err := tx.Run(ctx, m.sql.EndpointsByNumber(numbers, &endpoints))
	for i := range endpoints {
		keys[endpoints[i].Number] = schema.EndpointKey(endpoints[i].ID)
	}
	return keys, err
}
