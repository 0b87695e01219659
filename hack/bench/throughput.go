package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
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

// contender is a load and where it is published.
type contender struct {
	name    string
	load    load
	targets []caller
}

func (r *rig) own(name string, l load) contender { return contender{name, l, []caller{r.api}} }

// alternate runs each contender in turn, -runs times, so that all of them meet the same machine.
func (r *rig) alternate(ctx context.Context, contenders ...contender) ([][]result, error) {
	results := make([][]result, len(contenders))
	for range r.opts.runs {
		var rates []string
		for i, c := range contenders {
			res, err := r.measure(ctx, c.load, c.targets...)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			results[i], rates = append(results[i], res), append(rates, fmt.Sprintf("%s %.0f/s", c.name, res.perSecond))
		}
		log.Print("    ", strings.Join(rates, "; "))
	}
	return results, nil
}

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
	results, err := r.alternate(ctx, append([]contender{{"relay", base, []caller{relay}}}, contenders...)...)
	if err != nil {
		return err
	}
	for i, c := range contenders {
		perSecond, ofRelay := medianOf(results[i+1], rate), share(results[i+1], results[0])
		r.note(c.name+": events a second", "%.0f", perSecond)
		r.note(c.name+": share of the relay", "%.2f", ofRelay)
		r.report.bars = append(r.report.bars, bar{c.name, r.database, perSecond, ofRelay})
		r.topRate[r.database] = max(r.topRate[r.database], perSecond)
	}
	return nil
}

func everyday(ctx context.Context, r *rig) error {
	if err := r.newStore(ctx); err != nil {
		return err
	}
	empty, sizeErr := r.storeSize(ctx)
	if err := errors.Join(sizeErr, r.restart(ctx, 1)); err != nil {
		return err
	}
	l := r.everydayLoad(longRun)
	writesBefore, writesErr := r.apiWrites(ctx)
	ticksBefore, ticksErr := r.cpuTicks()
	if err := errors.Join(writesErr, ticksErr, r.besideRelay(ctx, r.tlsRelay, l, r.own("Everyday", l))); err != nil {
		return err
	}
	ticks, ticksErr := r.cpuTicks()
	writes, writesErr := r.apiWrites(ctx)
	if err := errors.Join(writesErr, ticksErr, r.notePeakMemory("everyday"), r.stopDispatchers()); err != nil {
		return err
	}
	events := int64(l.events * r.opts.runs)
	r.note("Everyday: the dispatcher's CPU for an event", "%d µs", (ticks-ticksBefore)*10_000/events)
	r.note("Everyday: writes to the API server", "%d", writes-writesBefore)
	size, err := r.storeSize(ctx)
	if err == nil {
		r.note("Everyday: disk for an event with its delivery", "%d B", (size-empty)/events)
	}
	return err
}

// apiWrites counts the API server's writes to endpoints, Secrets and Events.
func (r *rig) apiWrites(ctx context.Context) (int, error) {
	metrics, err := r.Kubectl(ctx, "get", "--raw", "/metrics")
	if err != nil {
		return 0, err
	}
	total := 0
	for line := range strings.Lines(metrics) {
		has := func(label string, values ...string) bool {
			return slices.ContainsFunc(values, func(v string) bool { return strings.Contains(line, ","+label+`="`+v+`"`) })
		}
		if strings.HasPrefix(line, "apiserver_request_total{") &&
			has("resource", "webhookendpoints", "secrets", "events") && has("verb", "POST", "PUT", "PATCH", "APPLY", "DELETE") {
			n, err := strconv.Atoi(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]))
			if err != nil {
				return 0, err
			}
			total += n
		}
	}
	if total == 0 {
		return 0, errors.New("the API server's metrics do not even show the endpoints being created")
	}
	return total, nil
}

func plain(ctx context.Context, r *rig) error {
	if err := r.useEmpty(ctx); err != nil {
		return err
	}
	l := r.plainLoad(longRun)
	return r.besideRelay(ctx, r.relay, l, r.own("Plain", l))
}

func variants(ctx context.Context, r *rig) error {
	err := r.endpoints(ctx, "filtered", plainEndpoints, func(_ int, s *spec) { s.Filter = "payload.total > 100" })
	if err := errors.Join(err, r.useEmpty(ctx)); err != nil {
		return err
	}
	base := r.plainLoad(shortRun)
	batched, filtered := base, base
	batched.batch, filtered.route = 100, acrossFields("filtered", plainEndpoints, "")
	return r.besideRelay(ctx, r.relay, base, r.own("Plain, in batches of 100", batched), r.own("Plain, filtered", filtered))
}

// latency makes the open-loop runs, which publish on a schedule whatever the answers take.
func latency(ctx context.Context, r *rig) error {
	if err := r.useEmpty(ctx); err != nil {
		return err
	}
	for _, run := range []struct {
		name      string
		load      load
		relay     caller
		perSecond int
	}{{"Plain", r.plainLoad(1), r.relay, 100}, {"Everyday", r.everydayLoad(1), r.tlsRelay, r.scaled(r.opts.rate)}} {
		l := run.load
		l.perSecond, l.events, l.clients = run.perSecond, 1+int(float64(run.perSecond)*r.opts.window.Seconds()/2), 256
		results, err := r.alternate(ctx, contender{"relay", l, []caller{run.relay}}, r.own(run.name, l))
		if err != nil {
			return err
		}
		row := fmt.Sprintf("%s at %d a second: ", run.name, run.perSecond)
		r.note(row+"median latency", "%.2f ms", medianOf(results[1], p50))
		r.note(row+"the relay's median", "%.2f ms", medianOf(results[0], p50))
		r.note(row+"p99", "%.1f ms", medianOf(results[1], p99))
	}
	return nil
}

// withAndWithoutKeys runs the everyday load at 64 tenants against a distant PostgreSQL. The runs end
// by time, because their rates differ many times over.
func (r *rig) withAndWithoutKeys(ctx context.Context, roundTrip time.Duration, replicas int) (keyed, keyless []result, millis float64, err error) {
	if millis, err = r.useDistant(ctx, roundTrip, replicas); err != nil {
		return nil, nil, 0, err
	}
	with := r.everydayLoad(100_000)
	with.route, with.lasts = acrossTenants(orderField, r.scaled(64)), r.opts.window/2
	without, targets := with, r.replicas(replicas)
	without.key = nil
	if replicas > 1 {
		// The replicas first share the endpoints out.
		warmUp := without
		warmUp.lasts = r.opts.window
		if _, err := r.measure(ctx, warmUp, targets...); err != nil {
			return nil, nil, 0, err
		}
	}
	results, err := r.alternate(ctx, contender{"with keys", with, targets}, contender{"without", without, targets})
	if err != nil {
		return nil, nil, 0, err
	}
	return results[0], results[1], millis, nil
}

func distance(ctx context.Context, r *rig) error {
	if r.database != onPostgres {
		return nil
	}
	for _, away := range []int{10, 2} {
		keyed, keyless, millis, err := r.withAndWithoutKeys(ctx, time.Duration(away)*time.Millisecond, 1)
		if err != nil {
			return err
		}
		row := fmt.Sprintf("%d ms away: ", away)
		r.note(row+"measured round trip", "%.2f ms", millis)
		r.note(row+"events a second with keys", "%.0f", medianOf(keyed, rate))
		r.note(row+"events a second without keys", "%.0f", medianOf(keyless, rate))
		r.note(row+"with keys against without", "%.2f", share(keyed, keyless))
	}
	return nil
}

func replicas(ctx context.Context, r *rig) error {
	if r.database != onPostgres {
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
	r.note("2 ms away, three replicas: events a second with keys", "%.0f", medianOf(keyed, rate))
	r.note("2 ms away, three replicas against one, with keys", "%.2f", medianOf(keyed, rate)/medianOf(oneKeyed, rate))
	r.note("2 ms away, three replicas against one, without keys", "%.2f", medianOf(keyless, rate)/medianOf(oneKeyless, rate))
	return nil
}

// recovery publishes to an inactive endpoint, reactivates it, and recovers everything.
func recovery(ctx context.Context, r *rig) error {
	prefix := "outage-" + r.database
	err := r.endpoints(ctx, prefix, 1, func(_ int, s *spec) { s.Active = new(false) })
	if err := errors.Join(err, r.useEmpty(ctx)); err != nil {
		return err
	}
	l := load{events: r.scaled(100_000), route: acrossFields(prefix, 1, ""), batch: 500}
	t, fillErr := r.fill(ctx, l)
	endpoint, err := r.endpoint(ctx, prefix+"0")
	if err := errors.Join(fillErr, err); err != nil {
		return err
	}
	if t.unique.Load() > 0 {
		return errors.New("the inactive endpoint got requests")
	}
	path := "/webhook-endpoints/" + endpoint.Status.ID
	if _, err := call[struct{}](ctx, r.api, http.MethodPatch, path, []byte(`{"active":true}`)); err != nil {
		return err
	}
	began := time.Now()
	for more := true; more; {
		reply, err := call[struct{ HasMore bool }](ctx, r.api, http.MethodPost, path+"/recover", []byte(`{"since":"2000-01-01"}`))
		if err != nil {
			return err
		}
		more = reply.HasMore
	}
	if err := reach(ctx, t.unique.Load, int64(l.events)); err != nil {
		return err
	}
	r.note(fmt.Sprintf("Recovering %s deliveries", grouped(l.events)), "%.1f s", time.Since(began).Seconds())
	return nil
}

func manyEndpoints(ctx context.Context, r *rig) error {
	n, err := r.pool(ctx, 10_000)
	if err := errors.Join(err, r.useEmpty(ctx)); err != nil {
		return err
	}
	// Each run reaches every endpoint, and the first opens their lanes.
	l := load{events: n, route: acrossFields("pool", n, heavyTenant)}
	if _, err := r.measure(ctx, l, r.api); err != nil {
		return err
	}
	name := grouped(n) + " busy endpoints"
	return errors.Join(r.besideRelay(ctx, r.relay, l, r.own("Plain, "+name, l)), r.notePeakMemory(name))
}
