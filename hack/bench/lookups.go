package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const lookupSamples = 101

// lookups times what support asks of a store in which every event has a tag and a key of its own.
func lookups(ctx context.Context, r *rig) error {
	if err := errors.Join(r.makeLargeTenant(ctx), r.useEmpty(ctx)); err != nil {
		return err
	}
	l := load{events: r.scaled(historyEvents), route: to(orderField, largeTenant), orders: true, key: orderNumber, tag: orderNumber, batch: 500, clients: 4}
	if _, err := r.fill(ctx, l); err != nil {
		return err
	}
	usage := "/usage?interval=hour&tenant=" + largeTenant + "&since=" + time.Now().AddDate(0, -1, 0).Format(time.DateOnly)
	countUsage := func() error {
		hours, err := call[[]struct{ Events int }](ctx, r.api, http.MethodGet, usage, nil)
		events := 0
		for _, hour := range hours {
			events += hour.Events
		}
		if err == nil && events != l.events {
			return fmt.Errorf("usage counts %d of %d events", events, l.events)
		}
		return err
	}
	findOne := func(filter string) func() error {
		return func() error {
			path := "/events?" + filter + "=" + orderNumber(rand.IntN(l.events))
			found, err := call[[]struct{ ID string }](ctx, r.api, http.MethodGet, path, nil)
			if err == nil && len(found) != 1 {
				return fmt.Errorf("%s finds %d events", path, len(found))
			}
			return err
		}
	}
	if err := errors.Join(poll(ctx, 200*time.Millisecond, 5*time.Minute, countUsage), awaitRest(ctx, r.Dispatchers[0].PID())); err != nil {
		return err
	}
	for _, question := range []struct {
		name string
		ask  func() error
	}{{"by tag", findOne("tag")}, {"by idempotency key", findOne("idempotencyKey")}, {"a month of a tenant's usage", countUsage}} {
		samples := make([]float64, lookupSamples)
		for i := range samples {
			asked := time.Now()
			if err := question.ask(); err != nil {
				return err
			}
			samples[i] = millisSince(asked)
		}
		r.note(fmt.Sprintf("Lookup in %s events: %s", grouped(l.events), question.name), "%.1f ms", median(samples))
	}
	return r.discardStore(ctx)
}

func orderNumber(i int) string { return "order-" + strconv.Itoa(i) }
