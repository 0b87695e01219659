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

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (r *rig) standard() load { return load{events: r.opts.events, prefix: "e", fields: 10} }

// throughput alternates runs of the relay and of the dispatcher, so that both meet the same machine.
// It returns the medians of the dispatcher's rate and of its share of the relay's.
func (r *rig) throughput(ctx context.Context, l load) (perSecond, share float64, err error) {
	var rates, shares []float64
	for range r.opts.runs {
		relay, err := r.measure(ctx, r.relayURL, r.standard())
		if err != nil {
			return 0, 0, err
		}
		own, err := r.measure(ctx, r.URL, l)
		if err != nil {
			return 0, 0, err
		}
		log.Printf("  %.0f/s beside the relay's %.0f/s", own.perSecond, relay.perSecond)
		rates, shares = append(rates, own.perSecond), append(shares, own.perSecond/relay.perSecond)
	}
	return median(rates), median(shares), nil
}

// variant reports a run as a share of the plain one, each taken relative to the relay beside it.
func (r *rig) variant(ctx context.Context, row string, l load) error {
	perSecond, share, err := r.throughput(ctx, l)
	if err != nil {
		return err
	}
	if base := r.report.share(plainRow, r.database); base > 0 {
		r.report.add(row, r.database, "%.0f/s, %.2f of plain", perSecond, share/base)
	} else {
		r.report.add(row, r.database, "%.0f/s, %.2f of the relay", perSecond, share)
	}
	r.report.addBar(row, r.database, perSecond, share)
	return nil
}

const plainRow = "Plain: 10 endpoints"

func plain(ctx context.Context, r *rig) error {
	before, err := r.apiWrites(ctx)
	if err != nil {
		return err
	}
	if err := r.variant(ctx, plainRow, r.standard()); err != nil {
		return err
	}
	after, err := r.apiWrites(ctx)
	if err != nil {
		return err
	}
	r.report.add("Writes to the API server in the plain runs", r.database, "%d", after-before)
	return r.notePeakMemory("Peak memory in the plain runs")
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

func filtered(ctx context.Context, r *rig) error {
	l := r.standard()
	l.prefix = "filtered"
	if err := r.endpoints(ctx, l.prefix, l.fields, func(spec *entregav1.WebhookEndpointSpec) { spec.Filter = "payload.amount > 100" }); err != nil {
		return err
	}
	return r.variant(ctx, "Every endpoint filtered", l)
}

func batched(ctx context.Context, r *rig) error {
	l := r.standard()
	l.batch = 100
	return r.variant(ctx, "Batches of 100", l)
}

// duringRetention keeps retention busy with the history of the earlier scenarios and of its own runs.
func duringRetention(ctx context.Context, r *rig) error {
	oldest := func() (string, error) {
		events, err := call[[]record](r, http.MethodGet, "/events?order=asc&limit=1", "")
		if len(events) == 0 {
			return "", err
		}
		return events[0].ID, nil
	}
	if _, err := r.measure(ctx, r.URL, r.standard()); err != nil {
		return err
	}
	before, err := oldest()
	if err != nil {
		return err
	}
	if err := r.restart(ctx, 1, "--retention=5s"); err != nil {
		return err
	}
	if err := r.variant(ctx, "While retention runs", r.standard()); err != nil {
		return err
	}
	if after, err := oldest(); err != nil || after == before {
		return errors.Join(err, errors.New("retention removed nothing"))
	}
	return r.useEmpty(ctx, r.database)
}

func manyEndpoints(ctx context.Context, r *rig) error {
	l := r.standard()
	l.prefix, l.fields = "many", 10_000
	if err := r.endpoints(ctx, l.prefix, l.fields, nil); err != nil {
		return err
	}
	// The first event of each endpoint opens its lane.
	if _, err := r.measure(ctx, r.URL, load{events: l.fields, prefix: l.prefix, fields: l.fields}); err != nil {
		return err
	}
	if err := r.variant(ctx, "10,000 endpoints", l); err != nil {
		return err
	}
	return r.notePeakMemory("Peak memory with 10,000 endpoints")
}

// replicas publishes to one dispatcher only, so the others have to be handed their endpoints.
func replicas(ctx context.Context, r *rig) error {
	if r.database != onPostgres {
		return nil
	}
	const window = 3 * time.Second
	l := load{events: 60_000, prefix: "slow", fields: 60, batch: 500}
	if err := r.endpoints(ctx, l.prefix, l.fields, func(spec *entregav1.WebhookEndpointSpec) { spec.URL = r.sinkURL + "/slow" }); err != nil {
		return err
	}
	rates := map[int]float64{}
	for _, n := range []int{1, 3} {
		if err := errors.Join(r.useEmpty(ctx, onPostgres), r.restart(ctx, n, "--max-requests=128")); err != nil {
			return err
		}
		if _, err := r.publish(ctx, r.URL, l); err != nil {
			return err
		}
		time.Sleep(3 * window)
		var samples []float64
		for range r.opts.runs {
			before := r.sink.answered.Load()
			time.Sleep(window)
			samples = append(samples, float64(r.sink.answered.Load()-before)/window.Seconds())
		}
		rates[n] = median(samples)
	}
	r.report.add(fmt.Sprintf("Three replicas against one, %d slow endpoints", l.fields), onPostgres,
		"%.0f/s against %.0f/s, %.2f times", rates[3], rates[1], rates[3]/rates[1])
	return nil
}
