package main

import (
	"context"
	"errors"
	"log"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	distantTenants    = 64
	distantNamespaces = 8
)

// withNamespaces gives measure the keys of n new namespaces, each with the everyday endpoints of 64 tenants, and a load
// for one of them that ends by time. It removes the endpoints afterwards, so that later parts do not carry them.
func (r *rig) withNamespaces(ctx context.Context, n int, measure func(keys []caller, l load) error) (err error) {
	const prefix = "distant"
	tenants, keys := r.scaled(distantTenants), make([]caller, n)
	var made cleanups
	defer func() { err = errors.Join(err, made.close()) }()
	for i := range keys {
		own := r.endpoints
		own.made = map[string]int{}
		if own.namespace, keys[i], err = r.install.newNamespace(ctx, prefix); err != nil {
			return err
		}
		made.add(func() error { return own.remove(ctx, client.MatchingLabels{prefixLabel: prefix}) })
		err = own.ensure(ctx, prefix, tenants, func(tenant int, s *spec) {
			s.URL, s.Tenant, s.Events = r.receivers.tlsURL, tenantName(tenant), []string{orderField}
		})
		if err != nil {
			return err
		}
	}
	l := r.everydayLoad(100_000)
	l.route, l.lasts = acrossTenants(orderField, tenants), r.opts.window
	return measure(keys, l)
}

// distantFailures compares receivers that refuse 5% of requests with ones that refuse none. Each pair of runs has a
// new store, so that no retry of one run falls into a run without failures.
func distantFailures(ctx context.Context, r *rig) error {
	if r.install.database != onPostgres {
		return nil
	}
	return r.withNamespaces(ctx, 1, func(keys []caller, l load) error {
		var healthy, refused []result
		for range r.opts.runs {
			if _, err := r.install.useDistant(ctx, 2*time.Millisecond, 1); err != nil {
				return err
			}
			// The first run only opens the lanes and the connections.
			behaviours := [...]behaviour{answers, answers, failsATwentieth}
			var results [len(behaviours)]result
			for i, b := range behaviours {
				r.receivers.sink.behave(b)
				res, err := r.publisher.measure(ctx, l, keys...)
				if err != nil {
					return err
				}
				results[i] = res
			}
			healthy, refused = append(healthy, results[1]), append(refused, results[2])
			log.Printf("    none refused %.0f/s; 5%% refused %.0f/s", results[1].perSecond, results[2].perSecond)
		}
		r.report.note("2 ms away: events a second with 5% refused", "%.0f", medianOf(refused, rate))
		r.report.note("2 ms away: 5% refused against none", "%.2f", share(refused, healthy))
		return nil
	})
}

// distantNamespacesAgainstOne gives each namespace as many clients as the one has alone.
func distantNamespacesAgainstOne(ctx context.Context, r *rig) error {
	if r.install.database != onPostgres {
		return nil
	}
	return r.withNamespaces(ctx, distantNamespaces, func(keys []caller, one load) error {
		if _, err := r.install.useDistant(ctx, 10*time.Millisecond, 1); err != nil {
			return err
		}
		all := one
		all.clients = clients * len(keys)
		// This run only opens the lanes and the connections.
		if _, err := r.publisher.measure(ctx, all, keys...); err != nil {
			return err
		}
		results, err := r.publisher.alternate(ctx, contender{"one namespace", one, keys[:1]}, contender{"8 namespaces", all, keys})
		if err != nil {
			return err
		}
		r.report.note("10 ms away: events a second in 8 namespaces", "%.0f", medianOf(results[1], rate))
		r.report.note("10 ms away: 8 namespaces against one", "%.2f", share(results[1], results[0]))
		return nil
	})
}
