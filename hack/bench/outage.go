package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

const (
	// establishing is how many successes make an endpoint slow down in an outage, and slowing how many failures then do.
	establishing, slowing = 20, 10
	outageRate            = 20
)

// shortOutage has a receiver refuse everything for a time, and measures how long its backlog then stands still.
func shortOutage(ctx context.Context, r *rig) error {
	lasts := r.opts.window * 5 / 2
	if err := errors.Join(r.endpoints.ensure(ctx, "blip", 1, func(int, *spec) {}), r.install.useEmpty(ctx)); err != nil {
		return err
	}
	var waits, requests []float64
	for range r.opts.runs {
		if _, err := r.publisher.measure(ctx, load{events: establishing, route: acrossFields("blip", 1, "")}, r.api); err != nil {
			return err
		}
		wait, refused, err := r.rideOut(ctx, lasts)
		if err != nil {
			return err
		}
		waits, requests = append(waits, wait.Seconds()), append(requests, float64(refused))
	}
	row := fmt.Sprintf("An outage of %.0f s at %d events a second: ", lasts.Seconds(), outageRate)
	r.report.note(row+"requests that the receiver gets", "%.0f", median(requests))
	r.report.note(row+"from its end until the backlog moves", "%.1f s", median(waits))
	return nil
}

// rideOut publishes throughout an outage and for half as long again. It returns when every event has been sent.
func (r *rig) rideOut(ctx context.Context, lasts time.Duration) (wait time.Duration, refused int64, err error) {
	sink := &r.receivers.sink
	before := sink.answered.Load()
	sink.behave(fails)
	var publishing errgroup.Group
	publishing.Go(func() error {
		l := load{events: 1 + int(1.5*outageRate*lasts.Seconds()), perSecond: outageRate, route: acrossFields("blip", 1, "")}
		_, err := r.publisher.measure(ctx, l, r.api)
		return err
	})
	pause(ctx, lasts)
	sink.behave(answers)
	back, atReturn := time.Now(), sink.answered.Load()
	err = reach(ctx, sink.answered.Load, atReturn+1)
	return time.Since(back), atReturn - before, errors.Join(err, publishing.Wait())
}

// flakyReceiver compares throughput to a receiver that refuses a random third, with and without slowing down.
// An event counts at its first attempt.
func flakyReceiver(ctx context.Context, r *rig) error {
	err := errors.Join(
		r.endpoints.ensure(ctx, "flaky", 1, func(int, *spec) {}),
		r.endpoints.ensure(ctx, "unslowed", 1, func(_ int, s *spec) { s.AutoDisable = &entregav1.AutoDisable{SlowDown: new(false)} }),
	)
	if err := errors.Join(err, r.install.useEmpty(ctx)); err != nil {
		return err
	}
	r.receivers.sink.behave(failsAThird)
	with := load{events: r.scaled(longRun), route: acrossFields("flaky", 1, "")}
	without := with
	without.route = acrossFields("unslowed", 1, "")
	results, err := r.publisher.alternate(ctx, r.own("slowing down", with), r.own("without", without))
	if err == nil {
		r.report.note("A receiver refuses a random third: against slowDown: false", "%.2f", share(results[0], results[1]))
	}
	return err
}

// massOutage has thousands of established endpoints go down and come back together.
func massOutage(ctx context.Context, r *rig) error {
	const waiting = 20
	n, err := r.usePool(ctx, 2000)
	if err != nil {
		return err
	}
	sink := &r.receivers.sink
	// send publishes events to all of them, and returns when each has had so many requests.
	send := func(ctx context.Context, events, requests int) error {
		before := sink.answered.Load()
		_, err := r.publisher.fill(ctx, load{events: events, route: to(firstOfPool(2000), heavyTenant), clients: 1})
		return errors.Join(err, reach(ctx, sink.answered.Load, before+int64(requests*n)))
	}
	if err := send(ctx, establishing, establishing); err != nil {
		return err
	}
	err = r.beside(ctx, neighbour{title: grouped(n) + " established endpoints go down and come back", load: func(ctx context.Context) (string, error) {
		before := sink.answered.Load()
		sink.behave(fails)
		if err := errors.Join(send(ctx, slowing, slowing), send(ctx, waiting, 0)); err != nil {
			return "", err
		}
		pause(ctx, r.opts.window/2)
		sink.behave(answers)
		back, refused := time.Now(), sink.answered.Load()-before
		err := reach(ctx, sink.answered.Load, before+int64((slowing+waiting)*n))
		return fmt.Sprintf("%d refusals each; the backlog was sent in %.1f s", refused/int64(n), time.Since(back).Seconds()), err
	}})
	_, clearErr := r.endpoints.clearFailures(ctx)
	return errors.Join(err, clearErr)
}
