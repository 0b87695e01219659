package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// The heavy users in this file load the sending.

// usePool makes sure of the heavy tenant's first n endpoints, and starts a dispatcher on a new store. It returns how
// many they are at this scale. Each has a field of its own, and firstOfPool gives fields that many share.
func (r *rig) usePool(ctx context.Context, n int) (int, error) {
	err := r.endpoints.ensure(ctx, "pool", r.scaled(n), func(i int, s *spec) {
		s.Tenant = heavyTenant
		for _, size := range []int{100, 2000, 2100} {
			if i < r.scaled(size) {
				s.Events = append(s.Events, firstOfPool(size))
			}
		}
	})
	return r.scaled(n), errors.Join(err, r.install.useEmpty(ctx))
}

func firstOfPool(n int) string { return "first" + strconv.Itoa(n) }

func flood(ctx context.Context, r *rig) error {
	n, err := r.usePool(ctx, 100)
	if err != nil {
		return err
	}
	body := (&load{events: 500, route: to(firstOfPool(100), heavyTenant), batch: 500}).body(nil, 0)
	return r.beside(ctx, neighbour{title: fmt.Sprintf("8 clients publish 500 events to %d endpoints each", n), load: func(ctx context.Context) (string, error) {
		perSecond := r.receivers.sink.deliveryRate()
		count := repeat(ctx, 8, r.opts.window, answerWithin, func(ctx context.Context) error { return r.api.Post(ctx, "/events/batch", body) })
		return fmt.Sprintf("%.0f deliveries/s; %s", perSecond(), count), nil
	}})
}

func fanOut(ctx context.Context, r *rig) error {
	n, err := r.usePool(ctx, 2000)
	if err != nil {
		return err
	}
	return r.beside(ctx, neighbour{title: fmt.Sprintf("50 events to %s healthy endpoints", grouped(n)), load: func(ctx context.Context) (string, error) {
		began, perSecond := time.Now(), r.receivers.sink.deliveryRate()
		_, err := r.publisher.fill(ctx, load{events: 50, route: to(firstOfPool(2000), heavyTenant), clients: 4})
		accepted := time.Since(began)
		pause(ctx, 2*r.opts.window-accepted)
		return fmt.Sprintf("%.0f deliveries/s; all accepted in %.1f s", perSecond(), accepted.Seconds()), err
	}})
}

// hang publishes to receivers that never answer, and waits until no more requests come.
func (r *rig) hang(ctx context.Context, l load) error {
	r.receivers.sink.behave(hangs)
	if _, err := r.publisher.fill(ctx, l); err != nil {
		return err
	}
	if err := reach(ctx, r.receivers.sink.hanging.Load, 1); err != nil {
		return err
	}
	for before := int64(0); before < r.receivers.sink.hanging.Load(); pause(ctx, 300*time.Millisecond) {
		before = r.receivers.sink.hanging.Load()
	}
	return nil
}

func (r *rig) requestsInFlight(ctx context.Context) (string, error) {
	pause(ctx, r.opts.window)
	return fmt.Sprintf("%d requests in flight", r.receivers.sink.hanging.Load()), nil
}

func hanging(ctx context.Context, r *rig) error {
	n, err := r.usePool(ctx, 2100)
	if err == nil && r.opts.idle > 0 {
		err = r.bystanders.warm(ctx)
	}
	if err != nil {
		return err
	}
	if err := r.hang(ctx, load{events: 5, route: to(firstOfPool(2100), heavyTenant), clients: 1}); err != nil {
		return err
	}
	pause(ctx, r.opts.idle)
	return r.beside(ctx, neighbour{title: grouped(n) + " hanging endpoints, and idle bystanders", cold: true, load: r.requestsInFlight})
}

func largeHanging(ctx context.Context, r *rig) error {
	n, err := r.usePool(ctx, 100)
	if err := errors.Join(err, r.bystanders.warm(ctx)); err != nil {
		return err
	}
	// No two endpoints share a payload.
	if err := r.hang(ctx, load{events: 2 * n, route: acrossFields("pool", n, heavyTenant), size: 500_000, clients: 4}); err != nil {
		return err
	}
	return r.beside(ctx, neighbour{
		title: fmt.Sprintf("%d hanging endpoints get 500 kB events", n), plan: plan{Size: 600_000, PerSecond: 5}, cold: true, load: r.requestsInFlight,
	})
}

func sockets(ctx context.Context, r *rig) error {
	const burst = 32
	n := r.scaled(300)
	err := r.endpoints.ensure(ctx, "headers", n, func(i int, s *spec) {
		s.Tenant, s.Headers = heavyTenant, map[string]entregav1.HeaderValue{"X-Shop": entregav1.HeaderValue(strconv.Itoa(i))}
	})
	if err := errors.Join(err, r.install.useEmpty(ctx)); err != nil {
		return err
	}
	// A slow answer makes each request of a burst need a connection of its own.
	r.receivers.sink.behave(answersSlowly)
	l := load{events: n * burst, batch: burst, route: func(i int) (string, string) { return "headers" + strconv.Itoa(i/burst), heavyTenant }}
	return r.beside(ctx, neighbour{title: fmt.Sprintf("A burst to each of %d endpoints with headers", n), load: func(ctx context.Context) (string, error) {
		t, err := r.publisher.fill(ctx, l)
		if err != nil {
			return "", err
		}
		err = reach(ctx, t.unique.Load, int64(l.events))
		pause(ctx, 200*time.Millisecond)
		return fmt.Sprintf("%.0f deliveries/s; %d sockets stay open", t.result().perSecond, r.receivers.sink.sockets.Load()), err
	}})
}

func costlyFilter(ctx context.Context, r *rig) error {
	err := r.endpoints.ensure(ctx, "costly", 1, func(_ int, s *spec) {
		s.Tenant, s.Filter = heavyTenant, "payload.all(a, payload.all(b, payload.all(c, a + b + c >= 0)))"
	})
	if err := errors.Join(err, r.install.useEmpty(ctx)); err != nil {
		return err
	}
	body := fmt.Appendf(nil, `{"field":"costly0","tenant":%q,"payload":[%s1]}`, heavyTenant, strings.Repeat("1,", 999))
	return r.beside(ctx, neighbour{title: "A filter keeps reaching its cost limit", load: func(ctx context.Context) (string, error) {
		return repeat(ctx, 1, r.opts.window, answerWithin, func(ctx context.Context) error { return r.api.Post(ctx, "/events", body) }).String(), nil
	}})
}

// failures has many endpoints fail once, and then one more that its failure disables.
func failures(ctx context.Context, r *rig) error {
	fragile := "fragile-" + r.install.database
	err := r.endpoints.ensure(ctx, fragile, 1, func(_ int, s *spec) {
		s.Tenant, s.AutoDisable = heavyTenant, &entregav1.AutoDisable{AfterFailures: new(int32(1))}
	})
	if err != nil {
		return err
	}
	if _, err := r.endpoints.clearFailures(ctx); err != nil {
		return err
	}
	n, err := r.usePool(ctx, 2000)
	if err != nil {
		return err
	}
	r.receivers.sink.behave(fails)
	began, before := time.Now(), r.receivers.sink.answered.Load()

	err = r.beside(ctx, neighbour{title: grouped(n) + " endpoints fail once", load: func(ctx context.Context) (string, error) {
		if _, err := r.publisher.fill(ctx, load{events: 1, route: to(firstOfPool(2000), heavyTenant)}); err != nil {
			return "", err
		}
		if err := reach(ctx, r.receivers.sink.answered.Load, before+int64(n)); err != nil {
			return "", err
		}
		published := time.Now()
		if _, err := r.publisher.fill(ctx, load{events: 1, route: acrossFields(fragile, 1, heavyTenant)}); err != nil {
			return "", err
		}
		err := poll(ctx, 100*time.Millisecond, 2*time.Minute, func() error {
			endpoint, err := r.endpoints.get(ctx, fragile+"0")
			if err == nil && endpoint.Status.Active {
				return errors.New("a disable does not show in status")
			}
			return err
		})
		disabledIn := time.Since(published)
		pause(ctx, 2*r.opts.window-time.Since(began))
		return fmt.Sprintf("a disable shows in %.1f s", disabledIn.Seconds()), err
	}})
	if err != nil {
		return err
	}
	watched := time.Since(began)
	shown, err := r.endpoints.clearFailures(ctx)
	if err == nil {
		r.report.note(grouped(n)+" endpoints fail once: statuses written a second", "%.0f", float64(shown)/watched.Seconds())
	}
	return err
}
