package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"time"
)

const (
	internetEvents = 40_000
	quietHosts     = 20_000
)

// internet is a namespace in which each tenant's endpoint is on a server of its own.
type internet struct {
	*customers

	hosts *hosts
}

// internetOf starts n hosts and makes their endpoints, the first time that a part asks for so many.
func (r *rig) internetOf(ctx context.Context, n int) (*internet, error) {
	if made := r.internets[n]; made != nil {
		return made, nil
	}
	servers, err := startHosts(n, r.receivers.authority, &r.receivers.sink, &r.work.cleanups)
	if err != nil {
		return nil, err
	}
	tenants, err := r.seedCustomers(ctx, n, hostURL(tenantName(0), servers.port))
	if err != nil {
		return nil, err
	}
	r.internets[n] = &internet{tenants, servers}
	return r.internets[n], r.resumeOperator(ctx, n)
}

// serve starts a dispatcher on a new store, with these settings in a resolv.conf that names the hosts' name server.
func (i *internet) serve(ctx context.Context, in *installation, settings string) (err error) {
	defer func() { in.launcher = nil }()
	if in.launcher, err = i.hosts.names.launcher(in.work.dir, settings); err != nil {
		return err
	}
	return in.serveOnly(ctx, i.namespace, i.api)
}

// unevenly gives the busiest of 3,000 tenants a hundredth of the events, and the busiest third four fifths.
func unevenly(tenants, events int) route {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.0001, 20, uint64(tenants-1))
	names := make([]string, events)
	for i := range names {
		names[i] = tenantName(int(zipf.Uint64()))
	}
	return func(i int) (string, string) { return orderField, names[i] }
}

// internetLoad sends everyday events to thousands of servers. Each run begins with no connection open.
func internetLoad(name string, receivers behaviour) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		world, err := r.internetOf(ctx, r.scaled(hostAddresses))
		if err != nil {
			return err
		}
		relay, stopRelay, err := world.startRelay(ctx, &r.work)
		if err != nil {
			return err
		}
		defer stopRelay()
		if err := world.serve(ctx, &r.install, ""); err != nil {
			return err
		}
		r.receivers.sink.behave(receivers)
		l := r.everydayLoad(internetEvents)
		l.route = unevenly(world.count, l.events)
		var results [2][]result
		var handshakes []float64
		for range r.opts.runs {
			var counts [2]int64
			for i, target := range []caller{relay, world.api} {
				before := world.hosts.handshakes.Load()
				res, err := r.publisher.measure(ctx, l, target)
				if err != nil {
					return err
				}
				world.hosts.hangUp(ctx)
				results[i], counts[i] = append(results[i], res), world.hosts.handshakes.Load()-before
				log.Printf("    %s %.0f/s, with %d handshakes", [...]string{"relay", name}[i], res.perSecond, counts[i])
			}
			handshakes = append(handshakes, float64(counts[1])/float64(counts[0]))
		}
		r.noteShare(name, results[1], results[0])
		r.report.note(name+": handshakes, against the relay's", "%.2f", median(handshakes))
		return r.notePeakMemory(name)
	}
}

func (i *internet) startRelay(ctx context.Context, work *workspace) (relay caller, stop func(), err error) {
	launcher, err := i.hosts.names.launcher(work.dir, "")
	if err != nil {
		return caller{}, nil, err
	}
	process, address, err := work.launchRole(ctx, launcher, "hosts-relay", i.hosts.port)
	return caller{URL: "http://" + address}, func() { process.Kill() }, err
}

// quietServers sends one event a minute to each of very many servers, with a pod's search domains. The first minute is not counted.
func quietServers(ctx context.Context, r *rig) error {
	world, err := r.internetOf(ctx, r.scaled(quietHosts))
	if err != nil {
		return err
	}
	if err := world.serve(ctx, &r.install, podSearch); err != nil {
		return err
	}
	round := 15 * r.opts.window
	l := r.everydayLoad(quietHosts)
	l.route, l.perSecond = acrossTenants(orderField, world.count), max(1, int(time.Duration(world.count)*time.Second/round))
	if _, err := r.publisher.measure(ctx, l, world.api); err != nil {
		return err
	}
	h := world.hosts
	handshakes, resumed, queries := h.handshakes.Load(), h.resumed.Load(), h.names.queries.Load()
	if _, err := r.publisher.measure(ctx, l, world.api); err != nil {
		return err
	}
	handshakes, resumed, queries = h.handshakes.Load()-handshakes, h.resumed.Load()-resumed, h.names.queries.Load()-queries
	row := fmt.Sprintf("%s quiet servers", grouped(world.count))
	r.report.note(row+": handshakes for a delivery", "%.2f", float64(handshakes)/float64(l.events))
	r.report.note(row+": handshakes that resume a session", "%.1f%%", 100*float64(resumed)/float64(max(handshakes, 1)))
	r.report.note(row+": DNS queries for a delivery", "%.2f", float64(queries)/float64(l.events))
	return errors.Join(r.notePeakMemory(row), r.install.discardStore(ctx))
}
