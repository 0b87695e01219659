package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	createClients = 16
	createsInARun = 500
)

// createRate makes endpoints through REST, each for a tenant of its own, and shows which program spends the CPU.
func createRate(ctx context.Context, r *rig) error {
	if err := r.install.useEmpty(ctx); err != nil {
		return err
	}
	err := r.timeCreates(ctx, r.scaled(createsInARun))
	return errors.Join(err, r.endpoints.remove(ctx, madeByREST))
}

func (r *rig) timeCreates(ctx context.Context, n int) error {
	// The first creates compile the API server's rules and open connections.
	if err := r.createEndpoints(ctx, 0, createClients); err != nil {
		return err
	}
	before, err := r.install.createCosts(ctx)
	if err != nil {
		return err
	}
	var profiling errgroup.Group
	profiling.Go(func() error { return r.install.profileAPIServer(ctx, "creates") })
	var rates []float64
	for run := 0; run < r.opts.runs && err == nil; run++ {
		began := time.Now()
		err = r.createEndpoints(ctx, createClients+run*n, n)
		rates = append(rates, float64(n)/time.Since(began).Seconds())
	}
	if err := errors.Join(err, profiling.Wait(), awaitRest(ctx, r.install.sys.Operator.PID())); err != nil {
		return err
	}
	after, err := r.install.createCosts(ctx)
	if err != nil {
		return err
	}
	made := float64(n * r.opts.runs)
	log.Printf("    runs: %.0f a second", rates)
	r.report.note(fmt.Sprintf("Creates a second through REST, %d at once", createClients), "%.0f", median(rates))
	r.report.note("A create: writes to the API server", "%.1f", float64(after.writes-before.writes)/made)
	for i, program := range costedPrograms {
		r.report.note("A create: CPU of "+program, "%.1f ms", 1000*(after.cpuSeconds[i]-before.cpuSeconds[i])/made)
	}
	return nil
}

// createEndpoints makes those of n tenants, beginning with first.
func (r *rig) createEndpoints(ctx context.Context, first, n int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(createClients)
	for i := first; i < first+n; i++ {
		body := fmt.Appendf(nil, `{"name":"Orders for our warehouse","url":%q,"events":["created"],"tenant":"signup-%d"}`, r.receivers.tlsURL, i)
		group.Go(func() error { return r.api.Post(ctx, "/webhook-endpoints", body) })
	}
	return group.Wait()
}

var costedPrograms = [...]string{"kube-apiserver", "etcd", "the operator", "the dispatcher"}

// createCosts are totals since each program started.
type createCosts struct {
	writes     int
	cpuSeconds [len(costedPrograms)]float64
}

func (in *installation) createCosts(ctx context.Context) (costs createCosts, err error) {
	const series = "process_cpu_seconds_total"
	apiServer, err := in.sys.Kubectl(ctx, "get", "--raw", "/metrics")
	if err != nil {
		return costs, err
	}
	var errs [5]error
	costs.cpuSeconds[0], errs[0] = metric(apiServer, series)
	costs.cpuSeconds[1], errs[1] = scrape(ctx, in.sys.EtcdURL()+"/metrics", series)
	costs.cpuSeconds[2], errs[2] = scrape(ctx, in.sys.Operator.MetricsURL, series)
	costs.cpuSeconds[3], errs[3] = scrape(ctx, in.first().MetricsURL, series)
	costs.writes, errs[4] = in.apiWrites(ctx)
	return costs, errors.Join(errs[:]...)
}

// profileAPIServer saves 3 s of kube-apiserver's CPU profile, if -profile is given.
func (in *installation) profileAPIServer(ctx context.Context, part string) error {
	if in.opts.profile == "" {
		return nil
	}
	profile, err := in.sys.Kubectl(ctx, "get", "--raw", "/debug/pprof/profile?seconds=3")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(in.opts.profile, "kube-apiserver-"+part+"-"+in.database+".cpu"), []byte(profile), 0o644)
}
