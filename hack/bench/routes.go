package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	smallCustomers, smallEvents = 10, 200
	largeCustomers, largeEvents = 10_000, 200_000
	busyTenant                  = "busy"
)

// routes times each REST route, the history API's reads and the plugin's commands, on a small and a large installation.
func routes(ctx context.Context, r *rig) error {
	small, err := r.smallCustomers(ctx)
	if err != nil {
		return err
	}
	probes, err := r.allProbes(ctx)
	if err != nil {
		return err
	}
	onSmall, smallErr := r.timeProbes(ctx, small, smallEvents, probes)
	large, err := r.seedCustomers(ctx, max(smallCustomers, r.scaled(largeCustomers)), r.receivers.tlsURL)
	if err != nil {
		return err
	}
	if err := r.resumeOperator(ctx, large.count); err != nil {
		return err
	}
	onLarge, largeErr := r.timeProbes(ctx, large, max(smallEvents, r.scaled(largeEvents)), probes)

	table := "Calls on " + titles[r.install.database]
	for _, p := range probes {
		if onSmall[p.call] > 0 && onLarge[p.call] > 0 {
			row := "`" + strings.Replace(p.call, historyPath, "history API: ", 1) + "`"
			r.report.set(table, row, "Small", fmt.Sprintf("%.1f ms", onSmall[p.call]))
			r.report.set(table, row, "Large", fmt.Sprintf("%.1f ms", onLarge[p.call]))
			r.report.set(table, row, "Ratio", fmt.Sprintf("%.1f", onLarge[p.call]/onSmall[p.call]))
		}
	}
	return errors.Join(smallErr, largeErr, r.install.discardStore(ctx))
}

// smallCustomers leaves a dispatcher running.
func (r *rig) smallCustomers(ctx context.Context) (_ *customers, err error) {
	c := &customers{count: smallCustomers}
	if err := r.install.useEmpty(ctx); err != nil {
		return nil, err
	}
	c.namespace, c.api, err = r.install.newNamespace(ctx, "few")
	for i := 0; i < c.count && err == nil; i++ {
		err = c.api.Post(ctx, "/webhook-endpoints", fmt.Appendf(nil, `{"name":"Orders","url":%q,"events":[%q],"tenant":%q}`, r.receivers.tlsURL, orderField, tenantName(i)))
	}
	return c, err
}

var routeVariable = regexp.MustCompile(`([^/]+)/\{\w+\}`)

// allProbes adds a plain GET of each route to the listed probes, and prints the routes and commands that none of them calls.
func (r *rig) allProbes(ctx context.Context) ([]probe, error) {
	text, err := r.api.Read(ctx, http.MethodGet, "/openapi.json", nil)
	if err != nil {
		return nil, err
	}
	var document struct{ Paths map[string]map[string]any }
	help, err := r.install.sys.Kubectl(ctx, "entrega", "--help")
	if err := errors.Join(err, json.Unmarshal(text, &document)); err != nil {
		return nil, err
	}
	var probes []probe
	var offered []string
	for _, path := range slices.Sorted(maps.Keys(document.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(document.Paths[path])) {
			offered = append(offered, strings.ToUpper(method)+" "+path)
		}
		if filled, ok := fillRoute(path); ok && document.Paths[path]["get"] != nil {
			probes = append(probes, probe{call: "GET " + filled})
		}
	}
	_, commands, _ := strings.Cut(help, "Commands:\n")
	commands, _, _ = strings.Cut(commands, "\n\n")
	for line := range strings.Lines(commands) {
		offered = append(offered, "kubectl entrega "+strings.Fields(line)[0])
	}
	probes = slices.Concat(probes, readProbes, writeProbes)
	anyValue := func(call string) string { return routeVariable.ReplaceAllString(call, "$1/{}") }
	untimed := slices.DeleteFunc(offered, func(call string) bool {
		return slices.ContainsFunc(probes, func(p probe) bool { return strings.HasPrefix(anyValue(p.call)+" ", anyValue(call)+" ") })
	})
	log.Printf("    not timed: %s", strings.Join(untimed, "; "))
	return probes, nil
}

// fillRoute names a subject's values in the place of a path's variables. It reports whether there is one for each.
func fillRoute(path string) (filled string, ok bool) {
	ok = true
	filled = routeVariable.ReplaceAllStringFunc(path, func(part string) string {
		word, _, _ := strings.Cut(part, "/")
		ok = ok && valueAfter[word] != ""
		return word + "/" + valueAfter[word]
	})
	return filled, ok
}

// timeProbes returns the milliseconds of each probe that worked.
func (r *rig) timeProbes(ctx context.Context, c *customers, events int, probes []probe) (millis map[string]float64, errs error) {
	began := time.Now()
	if err := r.install.serveOnly(ctx, c.namespace, c.api); err != nil {
		return nil, err
	}
	p := &prober{cluster: r.install.sys.ControlPlane, api: c.api, values: map[string]string{
		"namespace": c.namespace, "tenant": busyTenant, "customer": tenantName(0), "url": r.receivers.tlsURL,
		"displayName": "Healthy", "importFile": filepath.Join(r.work.dir, "import.csv"),
	}}
	row := p.fill("tenant,url,secret\n{customer},{url}/imported,whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\n")
	err := errors.Join(os.WriteFile(p.values["importFile"], []byte(row), 0o600), r.fillSubject(ctx, p, c.count, events))
	if err := errors.Join(err, awaitRest(ctx, r.install.first().PID()), r.install.sys.WaitHistory(ctx)); err != nil {
		return nil, err
	}
	log.Printf("    %d endpoints and %d events are ready after %.0f s", c.count, events, time.Since(began).Seconds())
	millis = map[string]float64{}
	for _, pr := range probes {
		if millis[pr.call], err = p.time(ctx, pr); err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s, with %d endpoints: %w", pr.call, c.count, err))
		}
	}
	return millis, errs
}

// fillSubject gives a twentieth of the events to the customers, and the rest to one busy tenant. Of its three endpoints,
// a healthy one gets a twentieth, a paused one a tenth, and an inactive one the other four fifths.
func (r *rig) fillSubject(ctx context.Context, p *prober, customers, events int) error {
	for _, e := range []struct{ id, name, settings string }{
		{"endpoint", "name", `"name":"{displayName}","events":["order.created"]`},
		{"paused", "pausedName", `"name":"Paused","events":["order.waiting"],"paused":true`},
		{"failed", "failedName", `"name":"Inactive","events":["order.failed"]`},
	} {
		made, err := p.record(ctx, `POST /webhook-endpoints {"url":"{url}","tenant":"{tenant}",`+e.settings+"}")
		if err != nil {
			return err
		}
		p.values[e.id], p.values[e.name] = made.ID, made.ObjectName
	}
	if _, err := p.record(ctx, `PATCH /webhook-endpoints/{failed} {"active":false}`); err != nil {
		return err
	}
	publisher := publisher{sink: r.publisher.sink, api: p.api}
	for _, l := range []load{
		{events: events / 20, route: acrossTenants(orderField, customers)}, {events: events / 20, route: to(orderField, busyTenant)},
		{events: events / 10, route: to("order.waiting", busyTenant)}, {events: events * 4 / 5, route: to("order.failed", busyTenant)},
	} {
		l.orders, l.batch, l.size = true, 500, 300
		t, err := publisher.fill(ctx, l)
		if field, _ := l.route(0); err == nil && field == orderField {
			err = reach(ctx, t.unique.Load, t.accepted.Load())
		}
		if err != nil {
			return err
		}
	}
	delivery, deliveryErr := p.record(ctx, "GET "+deliveriesPath+"status=succeeded&limit=1&endpointId={endpoint}")
	customer, customerErr := p.record(ctx, "GET /webhook-endpoints?tenant={customer}")
	p.values["delivery"], p.values["event"] = delivery.ID, delivery.EventID
	p.values["customerEndpoint"], p.values["customerName"] = customer.ID, customer.ObjectName
	recovery, err := p.record(ctx, `POST /webhook-endpoints/{endpoint}/recover {"since":"2000-01-01","includeSucceeded":true}`)
	p.values["recovery"] = recovery.ID
	return errors.Join(deliveryErr, customerErr, err)
}
