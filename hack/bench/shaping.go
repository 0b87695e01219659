package main

import (
	"context"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// reshaping keeps the sequence number among the first keys, which are sent sorted.
const reshaping = `{"_seq": payload.seq, "type": field, "text": "Order " + payload.id + " was paid", "total": payload.total, "customer": payload.customer}`

// shaping gives each everyday tenant an endpoint with a transform, and one with batches.
func shaping(ctx context.Context, r *rig) error {
	tenants := r.scaled(everydayTenants)
	for field, edit := range map[string]func(*spec){
		"transformed": func(s *spec) { s.Transform = &entregav1.Transform{Body: reshaping} },
		"batched": func(s *spec) {
			s.URL, s.Batch = s.URL+batchPath, &entregav1.Batch{}
		},
	} {
		err := r.endpoints.ensure(ctx, field, tenants, func(i int, s *spec) {
			s.URL, s.Tenant, s.Events = r.receivers.tlsURL, tenantName(i), []string{field}
			edit(s)
		})
		if err != nil {
			return err
		}
	}
	base := r.everydayLoad(2 * shortRun)
	transformed, batched := base, r.everydayLoad(6*shortRun)
	transformed.route = acrossTenants("transformed", tenants)
	// Each request has the events of one tenant, so that each batch is full.
	batched.batch, batched.clients = 100, 4
	batched.route = func(i int) (string, string) { return "batched", tenantName(i / 100 % tenants) }
	if err := r.install.useEmpty(ctx); err != nil {
		return err
	}
	results, err := r.publisher.alternate(ctx, r.own("everyday", base), r.own("transformed", transformed), r.own("batched", batched))
	if err != nil {
		return err
	}
	r.report.note("With a CEL transform on every endpoint: against everyday", "%.2f", share(results[1], results[0]))
	r.report.note("Published and sent in batches of 100: events a second", "%.0f", medianOf(results[2], rate))
	r.report.note("Published and sent in batches of 100: against everyday", "%.2f", share(results[2], results[0]))
	return nil
}
