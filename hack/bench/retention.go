package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

const (
	periodTenants, periodEvents = 1000, 200_000
	periodField                 = "expiring"
)

// tenantRetention has one history removed by the installation's period, and another like it by a different period for each tenant.
func tenantRetention(ctx context.Context, r *rig) error {
	tenants := r.scaled(periodTenants)
	// Each event has one delivery, which fails without a request.
	err := r.endpoints.ensure(ctx, periodField, tenants, func(i int, s *spec) { s.Tenant, s.Events, s.Active = tenantName(i), []string{periodField}, new(false) })
	if err != nil {
		return err
	}
	l := load{events: r.scaled(periodEvents), route: acrossTenants(periodField, tenants), orders: true, key: randomKey, batch: 500, clients: 4}
	shared, err := r.removalRate(ctx, l, 0, "--retention=1s")
	if err != nil {
		return err
	}
	own, err := r.removalRate(ctx, l, tenants)
	if err != nil {
		return err
	}
	row := fmt.Sprintf("Retention of %s tenants' events: ", grouped(tenants))
	r.report.note(row+"removed a second with one period", "%.0f", shared)
	r.report.note(row+"with a period for each", "%.0f", own)
	r.report.note(row+"against one period", "%.2f", own/shared)
	return r.install.discardStore(ctx)
}

// removalRate fills a new store, gives some tenants periods of their own, and restarts the dispatcher with some flags.
// It returns how many events a second then go, from when the dispatcher is ready until none is left.
func (r *rig) removalRate(ctx context.Context, l load, tenantsWithPeriods int, flags ...string) (float64, error) {
	list := func(query string) ([]struct{ ID string }, error) {
		return apicall.Data[[]struct{ ID string }](ctx, r.api, http.MethodGet, "/events?limit=1&payloads=false"+query, nil)
	}
	if err := r.install.useEmpty(ctx); err != nil {
		return 0, err
	}
	if _, err := r.publisher.fill(ctx, l); err != nil {
		return 0, err
	}
	// A restart puts the next pass of retention a minute away.
	if err := errors.Join(awaitRest(ctx, r.install.first().PID()), r.install.restart(ctx, 1)); err != nil {
		return 0, err
	}
	pause(ctx, 2*time.Second)
	oldest, err := list("&order=asc")
	if err != nil || len(oldest) == 0 {
		return 0, errors.Join(err, errors.New("the store's oldest event cannot be read"))
	}
	for i := range tenantsWithPeriods {
		body := fmt.Appendf(nil, `{"retention":"%dms"}`, 1000+i)
		if _, err := r.api.Read(ctx, http.MethodPatch, "/tenants/"+tenantName(i), body); err != nil {
			return 0, err
		}
	}
	if err := r.api.Get(ctx, "/events/"+oldest[0].ID); err != nil {
		return 0, fmt.Errorf("retention has begun before the measurement: %w", err)
	}
	if err := r.install.launch(r.install.program, 1, flags...); err != nil {
		return 0, err
	}
	if err := r.install.first().WaitReady(ctx); err != nil {
		return 0, err
	}
	began := time.Now()
	err = poll(ctx, 50*time.Millisecond, 5*time.Minute, func() error {
		left, err := list("")
		if err == nil && len(left) > 0 {
			return errors.New("events are left")
		}
		return err
	})
	return float64(l.events) / time.Since(began).Seconds(), err
}
