package main

import (
	"context"
	"errors"
	"net/http"
	"strings"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// paced returns the medians over runs at 100 events a second.
func (r *rig) paced(ctx context.Context, url string) (result, error) {
	var p50, p99 []float64
	for range r.opts.runs {
		run, err := r.measure(ctx, url, load{events: 400, prefix: "e", fields: 10, perSecond: 100})
		if err != nil {
			return result{}, err
		}
		p50, p99 = append(p50, run.p50), append(p99, run.p99)
	}
	return result{p50: median(p50), p99: median(p99)}, nil
}

func latency(ctx context.Context, r *rig) error {
	relay, relayErr := r.paced(ctx, r.relayURL)
	own, err := r.paced(ctx, r.URL)
	if err := errors.Join(relayErr, err); err != nil {
		return err
	}
	r.report.add("Median latency at 100 events a second", r.database, "%.2f ms (relay %.2f ms)", own.p50, relay.p50)
	return nil
}

// costlyFilter times the healthy endpoints while another's filter is cut off again and again.
func costlyFilter(ctx context.Context, r *rig) error {
	const triple = "payload.all(a, payload.all(b, payload.all(c, a + b + c >= 0)))"
	if err := r.endpoints(ctx, "costly", 1, func(spec *entregav1.WebhookEndpointSpec) { spec.Filter = triple }); err != nil {
		return err
	}
	calm, err := r.paced(ctx, r.URL)
	if err != nil {
		return err
	}
	event := `{"field":"costly0","payload":[` + strings.Repeat("1,", 999) + `1]}`
	for range 20 {
		if _, err := call[[]record](r, http.MethodPost, "/events/batch", `{"events":[`+strings.Repeat(event+",", 499)+event+`]}`); err != nil {
			return err
		}
	}
	beside, err := r.paced(ctx, r.URL)
	if err != nil {
		return err
	}
	if waiting, err := call[[]record](r, http.MethodGet, "/webhook-endpoints/deliveries?field=costly0&status=pending", ""); err != nil || len(waiting) == 0 {
		return errors.Join(err, errors.New("the costly filter ran out of work"))
	}
	r.report.add("Median and p99 beside a costly filter", r.database, "%.1f, %.1f ms (calm %.1f, %.1f ms)", beside.p50, beside.p99, calm.p50, calm.p99)
	return r.useEmpty(ctx, r.database)
}

func hanging(ctx context.Context, r *rig) error {
	hang := func(spec *entregav1.WebhookEndpointSpec) {
		spec.URL, spec.AutoDisable = r.sinkURL+"/hang", &entregav1.AutoDisable{AfterFailures: new(int32(0))}
	}
	if err := r.endpoints(ctx, "hang", 1000, hang); err != nil {
		return err
	}
	for _, step := range []struct {
		row string
		load
	}{
		{"A healthy endpoint's p99, calm", load{fields: 1}},
		{"  beside 2,000 hanging deliveries", load{events: 2000, fields: 1}},
		{"  beside 1,000 hanging endpoints as well", load{events: 5000, fields: 1000}},
	} {
		step.prefix = "hang"
		if _, err := r.publish(ctx, r.URL, step.load); err != nil {
			return err
		}
		if err := reach(ctx, r.sink.hanging.Load, int64(min(step.events, step.fields))); err != nil {
			return err
		}
		healthy, err := r.paced(ctx, r.URL)
		if err != nil {
			return err
		}
		r.report.add(step.row, r.database, "%.1f ms", healthy.p99)
	}
	return r.notePeakMemory("Peak memory with 1,000 hanging endpoints")
}
