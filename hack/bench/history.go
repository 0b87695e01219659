package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// bulkEndpoints all take the same field, so each event makes that many deliveries.
const bulkEndpoints = 5

// largeHistory buries a few deliveries under 100,000 and then 1,000,000 that wait, so that no
// filter can find them by reading from the newest.
func largeHistory(ctx context.Context, r *rig) error {
	if err := r.useEmpty(ctx, r.database); err != nil {
		return err
	}
	queries, err := r.buryNeedles(ctx)
	if err != nil {
		return err
	}
	err = r.endpoints(ctx, "bulk", bulkEndpoints, func(spec *entregav1.WebhookEndpointSpec) { spec.Events, spec.Paused = []string{"bulk0"}, true })
	if err != nil {
		return err
	}
	var timings []map[string]float64
	for _, deliveries := range []int{100_000, 900_000} {
		if _, err := r.publish(ctx, r.URL, load{events: deliveries / bulkEndpoints, prefix: "bulk", fields: 1, batch: 500}); err != nil {
			return err
		}
		millis, err := timeQueries(queries)
		if err != nil {
			return err
		}
		timings = append(timings, millis)
	}
	names := slices.Sorted(maps.Keys(queries))
	worst := names[0]
	growth := func(name string) float64 { return timings[1][name] / timings[0][name] }
	for _, name := range names {
		log.Printf("  %s: %.2f ms, then %.2f ms", name, timings[0][name], timings[1][name])
		if growth(name) > growth(worst) {
			worst = name
		}
	}
	r.report.add(fmt.Sprintf("The worst of %d lists at ten times the rows", len(names)), r.database,
		"%.2f times, %.1f ms (%s)", growth(worst), timings[1][worst], worst)

	if err := r.variant(ctx, "1,000,000 stored deliveries", r.standard()); err != nil {
		return err
	}
	answered := r.sink.answered.Load()
	if err := r.patch(ctx, "bulk", bulkEndpoints, `{"paused":false}`); err != nil {
		return err
	}
	if err := reach(ctx, r.sink.answered.Load, answered+50_000); err != nil {
		return err
	}
	return errors.Join(r.notePeakMemory("Peak memory with 1,000,000 waiting and draining"), r.patch(ctx, "bulk", bulkEndpoints, `{"paused":true}`))
}

// buryNeedles makes 50 succeeded and 50 failed deliveries, and returns the lists that find them.
func (r *rig) buryNeedles(ctx context.Context) (map[string]func() (int, error), error) {
	err := r.endpoints(ctx, "needle", 2, func(spec *entregav1.WebhookEndpointSpec) {
		// A filter that cannot be evaluated fails each delivery at once.
		if spec.Events[0] == "needle1" {
			spec.Tenant, spec.Filter = "acme", "payload.absent > 0"
		}
	})
	if err != nil {
		return nil, err
	}
	if _, err := r.measure(ctx, r.URL, load{events: 50, prefix: "needle", fields: 1}); err != nil {
		return nil, err
	}
	if _, err := r.publish(ctx, r.URL, load{events: 100, prefix: "needle", fields: 2, tenant: "acme"}); err != nil {
		return nil, err
	}
	const deliveries = "/webhook-endpoints/deliveries?"
	failed, err := call[[]record](r, http.MethodGet, deliveries+"status=failed", "")
	if err != nil || len(failed) != 50 {
		return nil, errors.Join(err, fmt.Errorf("%d deliveries failed, not 50", len(failed)))
	}
	time.Sleep(10 * time.Millisecond)
	now := time.Now().UTC().Format(time.RFC3339Nano)

	queries := map[string]func() (int, error){}
	rest := func(name, path string) {
		queries[name] = func() (int, error) {
			items, err := call[[]record](r, http.MethodGet, path, "")
			return len(items), err
		}
	}
	for _, status := range []string{"pending", "succeeded", "failed"} {
		rest("status="+status, deliveries+"status="+status)
	}
	for name, value := range map[string]string{"field": "needle1", "tenant": "acme", "since": now, "until": now} {
		rest(name, deliveries+name+"="+value)
		rest("events by "+name, "/events?"+name+"="+value)
	}
	rest("endpointId", deliveries+"endpointId="+failed[0].EndpointID)
	rest("eventId", deliveries+"eventId="+failed[0].EventID)
	rest("unresolved", deliveries+"unresolved=true")
	for name, selector := range map[string]client.MatchingFields{"kubectl": {}, "kubectl with selectors": {"status.phase": "Failed", "spec.endpoint": "needle1"}} {
		queries[name] = func() (int, error) {
			var list historyv1.DeliveryList
			err := r.Client.List(ctx, &list, client.InNamespace(r.account.Namespace), client.Limit(50), selector)
			return len(list.Items), err
		}
	}
	return queries, nil
}

func timeQueries(queries map[string]func() (int, error)) (map[string]float64, error) {
	millis := map[string]float64{}
	for name, query := range queries {
		var samples []float64
		for range 21 {
			began := time.Now()
			if found, err := query(); err != nil || found == 0 {
				return nil, errors.Join(err, fmt.Errorf("the list %q found nothing", name))
			}
			samples = append(samples, time.Since(began).Seconds()*1000)
		}
		millis[name] = median(samples)
	}
	return millis, nil
}

// recovery disables an endpoint, publishes to it, and recovers everything.
func recovery(ctx context.Context, r *rig) error {
	l := load{events: 100_000, prefix: "outage", fields: 1, batch: 500}
	err := errors.Join(r.useEmpty(ctx, r.database), r.endpoints(ctx, l.prefix, 1, nil), r.patch(ctx, l.prefix, 1, `{"active":false}`))
	if err != nil {
		return err
	}
	t, err := r.publish(ctx, r.URL, l)
	if err != nil {
		return err
	}
	failed, err := call[[]record](r, http.MethodGet, "/webhook-endpoints/deliveries?status=failed&limit=1", "")
	if err != nil || len(failed) == 0 || t.unique.Load() > 0 {
		return errors.Join(err, errors.New("the endpoint was not inactive"))
	}
	if err := r.patch(ctx, l.prefix, 1, `{"active":true}`); err != nil {
		return err
	}
	began := time.Now()
	for reply := (struct{ HasMore bool }{true}); reply.HasMore; {
		reply, err = call[struct{ HasMore bool }](r, http.MethodPost, "/webhook-endpoints/"+failed[0].EndpointID+"/recover", `{"since":"2000-01-01"}`)
		if err != nil {
			return err
		}
	}
	if err := reach(ctx, t.unique.Load, int64(l.events)); err != nil {
		return err
	}
	r.report.add("Recovering 100,000 deliveries to one endpoint", r.database, "%.0f s", time.Since(began).Seconds())
	return r.notePeakMemory("Peak memory in that recovery")
}
