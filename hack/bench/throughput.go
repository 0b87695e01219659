package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

const (
	// Three long runs make the 90,000 events after which the disk is measured.
	longRun  = 30_000
	shortRun = 10_000
)

func (r *rig) everydayLoad(events int) load {
	return load{events: r.scaled(events), route: acrossTenants(orderField, r.scaled(everydayTenants)), orders: true, key: randomKey}
}

func (r *rig) plainLoad(events int) load {
	return load{events: r.scaled(events), route: acrossFields("plain", plainEndpoints, "")}
}

func (r *rig) own(name string, l load) contender { return contender{name, l, []caller{r.api}} }

func medianOf(runs []result, figure func(result) float64) float64 {
	var values []float64
	for _, run := range runs {
		values = append(values, figure(run))
	}
	return median(values)
}

func rate(r result) float64 { return r.perSecond }
func p50(r result) float64  { return r.p50 }
func p99(r result) float64  { return r.p99 }

// share is the median of the ratios of runs that were made side by side.
func share(runs, base []result) float64 {
	var ratios []float64
	for i := range runs {
		ratios = append(ratios, runs[i].perSecond/base[i].perSecond)
	}
	return median(ratios)
}

// besideRelay reports each contender's rate, and its share of the relay's under the load base.
func (r *rig) besideRelay(ctx context.Context, relay caller, base load, contenders ...contender) error {
	results, err := r.publisher.alternate(ctx, append([]contender{{"relay", base, []caller{relay}}}, contenders...)...)
	if err != nil {
		return err
	}
	for i, c := range contenders {
		r.noteShare(c.name, results[i+1], results[0])
	}
	return nil
}

func (r *rig) noteShare(name string, runs, relay []result) {
	perSecond, ofRelay := medianOf(runs, rate), share(runs, relay)
	r.report.note(name+": events a second", "%.0f", perSecond)
	r.report.note(name+": share of the relay", "%.2f", ofRelay)
	r.report.bars = append(r.report.bars, bar{name, r.install.database, perSecond, ofRelay})
	r.topRate[r.install.database] = max(r.topRate[r.install.database], perSecond)
}

func everyday(ctx context.Context, r *rig) error {
	if err := r.install.newStore(ctx); err != nil {
		return err
	}
	empty, sizeErr := r.install.storeSize(ctx)
	if err := errors.Join(sizeErr, r.install.restart(ctx, 1)); err != nil {
		return err
	}
	l := r.everydayLoad(longRun)
	writesBefore, writesErr := r.install.apiWrites(ctx)
	ticksBefore, ticksErr := r.install.cpuTicks()
	if err := errors.Join(writesErr, ticksErr, r.besideRelay(ctx, r.receivers.tlsRelay, l, r.own("Everyday", l))); err != nil {
		return err
	}
	ticks, ticksErr := r.install.cpuTicks()
	writes, writesErr := r.install.apiWrites(ctx)
	if err := errors.Join(writesErr, ticksErr, r.notePeakMemory("everyday"), r.install.stopDispatchers()); err != nil {
		return err
	}
	events := int64(l.events * r.opts.runs)
	r.report.note("Everyday: the dispatcher's CPU for an event", "%d µs", (ticks-ticksBefore)*10_000/events)
	r.report.note("Everyday: writes to the API server", "%d", writes-writesBefore)
	size, err := r.install.storeSize(ctx)
	if err == nil {
		r.report.note("Everyday: disk for an event with its delivery", "%d B", (size-empty)/events)
	}
	return err
}

// againstBaseline compares everyday throughput with another program's. Each run has a new store, and the two take turns to go first.
func againstBaseline(ctx context.Context, r *rig) error {
	if r.opts.baseline == "" {
		log.Print("  not measured: it needs -baseline")
		return nil
	}
	programs := [...]string{r.install.program, r.opts.baseline}
	var results [len(programs)][]result
	for run := range r.opts.runs {
		for turn := range programs {
			which := (run + turn) % len(programs)
			if err := r.install.useEmptyWith(ctx, programs[which]); err != nil {
				return err
			}
			res, err := r.publisher.measure(ctx, r.everydayLoad(longRun), r.api)
			if err != nil {
				return err
			}
			results[which] = append(results[which], res)
		}
		log.Printf("    this %.0f/s; baseline %.0f/s", results[0][run].perSecond, results[1][run].perSecond)
	}
	r.report.note("Everyday: against the baseline", "%.2f", share(results[0], results[1]))
	return nil
}

func plain(ctx context.Context, r *rig) error {
	if err := r.install.useEmpty(ctx); err != nil {
		return err
	}
	l := r.plainLoad(longRun)
	return r.besideRelay(ctx, r.receivers.relay, l, r.own("Plain", l))
}

func variants(ctx context.Context, r *rig) error {
	err := r.endpoints.ensure(ctx, "filtered", plainEndpoints, func(_ int, s *spec) { s.Filter = "payload.total > 100" })
	if err := errors.Join(err, r.install.useEmpty(ctx)); err != nil {
		return err
	}
	base := r.plainLoad(shortRun)
	batched, filtered := base, base
	batched.batch, filtered.route = 100, acrossFields("filtered", plainEndpoints, "")
	return r.besideRelay(ctx, r.receivers.relay, base, r.own("Plain, in batches of 100", batched), r.own("Plain, filtered", filtered))
}

// latency makes the open-loop runs, which publish on a schedule whatever the answers take.
func latency(ctx context.Context, r *rig) error {
	if err := r.install.useEmpty(ctx); err != nil {
		return err
	}
	for _, run := range []struct {
		name      string
		load      load
		relay     caller
		perSecond int
	}{{"Plain", r.plainLoad(1), r.receivers.relay, 100}, {"Everyday", r.everydayLoad(1), r.receivers.tlsRelay, r.scaled(r.opts.rate)}} {
		l := run.load
		l.perSecond, l.events, l.clients = run.perSecond, 1+int(float64(run.perSecond)*r.opts.window.Seconds()/2), 256
		results, err := r.publisher.alternate(ctx, contender{"relay", l, []caller{run.relay}}, r.own(run.name, l))
		if err != nil {
			return err
		}
		row := fmt.Sprintf("%s at %d a second: ", run.name, run.perSecond)
		r.report.note(row+"median latency", "%.2f ms", medianOf(results[1], p50))
		r.report.note(row+"the relay's median", "%.2f ms", medianOf(results[0], p50))
		r.report.note(row+"p99", "%.1f ms", medianOf(results[1], p99))
	}
	return nil
}

// withAndWithoutKeys runs the everyday load at 64 tenants against a distant PostgreSQL. The runs end
// by time, because their rates differ many times over.
func (r *rig) withAndWithoutKeys(ctx context.Context, roundTrip time.Duration, replicas int) (keyed, keyless []result, millis float64, err error) {
	if millis, err = r.install.useDistant(ctx, roundTrip, replicas); err != nil {
		return nil, nil, 0, err
	}
	with := r.everydayLoad(100_000)
	with.route, with.lasts = acrossTenants(orderField, r.scaled(64)), r.opts.window/2
	without, targets := with, r.install.replicas(replicas)
	without.key = nil
	if replicas > 1 {
		// The replicas first share the endpoints out.
		warmUp := without
		warmUp.lasts = r.opts.window
		if _, err := r.publisher.measure(ctx, warmUp, targets...); err != nil {
			return nil, nil, 0, err
		}
	}
	results, err := r.publisher.alternate(ctx, contender{"with keys", with, targets}, contender{"without", without, targets})
	if err != nil {
		return nil, nil, 0, err
	}
	return results[0], results[1], millis, nil
}

func distance(ctx context.Context, r *rig) error {
	if r.install.database != onPostgres {
		return nil
	}
	for _, away := range []int{10, 2} {
		keyed, keyless, millis, err := r.withAndWithoutKeys(ctx, time.Duration(away)*time.Millisecond, 1)
		if err != nil {
			return err
		}
		row := fmt.Sprintf("%d ms away: ", away)
		r.report.note(row+"measured round trip", "%.2f ms", millis)
		r.report.note(row+"events a second with keys", "%.0f", medianOf(keyed, rate))
		r.report.note(row+"events a second without keys", "%.0f", medianOf(keyless, rate))
		r.report.note(row+"with keys against without", "%.2f", share(keyed, keyless))
	}
	return nil
}

func replicas(ctx context.Context, r *rig) error {
	if r.install.database != onPostgres {
		return nil
	}
	oneKeyed, oneKeyless, _, err := r.withAndWithoutKeys(ctx, 2*time.Millisecond, 1)
	if err != nil {
		return err
	}
	keyed, keyless, _, err := r.withAndWithoutKeys(ctx, 2*time.Millisecond, 3)
	if err != nil {
		return err
	}
	r.report.note("2 ms away, three replicas: events a second with keys", "%.0f", medianOf(keyed, rate))
	r.report.note("2 ms away, three replicas against one, with keys", "%.2f", medianOf(keyed, rate)/medianOf(oneKeyed, rate))
	r.report.note("2 ms away, three replicas against one, without keys", "%.2f", medianOf(keyless, rate)/medianOf(oneKeyless, rate))
	return nil
}

// recovery publishes to an inactive endpoint, reactivates it, and recovers everything.
func recovery(ctx context.Context, r *rig) error {
	prefix := "outage-" + r.install.database
	err := r.endpoints.ensure(ctx, prefix, 1, func(_ int, s *spec) { s.Active = new(false) })
	if err := errors.Join(err, r.install.useEmpty(ctx)); err != nil {
		return err
	}
	l := load{events: r.scaled(100_000), route: acrossFields(prefix, 1, ""), batch: 500}
	t, fillErr := r.publisher.fill(ctx, l)
	endpoint, err := r.endpoints.get(ctx, prefix+"0")
	if err := errors.Join(fillErr, err); err != nil {
		return err
	}
	if t.unique.Load() > 0 {
		return errors.New("the inactive endpoint got requests")
	}
	path := "/webhook-endpoints/" + endpoint.Status.ID
	if _, err := apicall.Data[struct{}](ctx, r.api, http.MethodPatch, path, []byte(`{"active":true}`)); err != nil {
		return err
	}
	began := time.Now()
	for more := true; more; {
		reply, err := apicall.Data[struct{ HasMore bool }](ctx, r.api, http.MethodPost, path+"/recover", []byte(`{"since":"2000-01-01"}`))
		if err != nil {
			return err
		}
		more = reply.HasMore
	}
	if err := reach(ctx, t.unique.Load, int64(l.events)); err != nil {
		return err
	}
	r.report.note(fmt.Sprintf("Recovering %s deliveries", grouped(l.events)), "%.1f s", time.Since(began).Seconds())
	return nil
}

func manyEndpoints(ctx context.Context, r *rig) error {
	n, err := r.usePool(ctx, 10_000)
	if err != nil {
		return err
	}
	// Each run reaches every endpoint, and the first opens their lanes.
	l := load{events: n, route: acrossFields("pool", n, heavyTenant)}
	if _, err := r.publisher.measure(ctx, l, r.api); err != nil {
		return err
	}
	name := grouped(n) + " busy endpoints"
	return errors.Join(r.besideRelay(ctx, r.receivers.relay, l, r.own("Plain, "+name, l)), r.notePeakMemory(name))
}
