package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// processFile reads one of a process's files under /proc, which needs Linux.
func processFile(pid int, name string) (string, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(text), err
}

// processMemory returns a line of a process's status, in KiB.
func processMemory(pid int, name string) (kib int64, err error) {
	status, err := processFile(pid, "status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(status, name+":")
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("reading %s: %w", name, err)
	}
	return kib, nil
}

// processTicks is a process's user and system time, in hundredths of a second.
func processTicks(pid int) (int64, error) {
	stat, err := processFile(pid, "stat")
	if err != nil {
		return 0, err
	}
	var user, system int64
	afterName := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	_, err = fmt.Sscan(afterName[11]+" "+afterName[12], &user, &system)
	return user + system, err
}

// memory and cpuTicks are the first dispatcher's.
func (in *installation) memory(name string) (int64, error) {
	return processMemory(in.first().PID(), name)
}
func (in *installation) cpuTicks() (int64, error) { return processTicks(in.first().PID()) }

// awaitRest waits, for two minutes at most, until a process uses next to no CPU.
func awaitRest(ctx context.Context, pid int) error {
	for range 600 {
		before, beforeErr := processTicks(pid)
		pause(ctx, 200*time.Millisecond)
		after, err := processTicks(pid)
		if err := errors.Join(beforeErr, err, ctx.Err()); err != nil || after-before <= 2 {
			return err
		}
	}
	return nil
}

// sampleMemory keeps peakAnon, because the kernel keeps no peak of anonymous memory.
func (in *installation) sampleMemory(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		peak := in.peakAnon.Load()
		// Between dispatchers there is nothing to read.
		if kib, err := in.memory("RssAnon"); err == nil && kib > peak {
			in.peakAnon.CompareAndSwap(peak, kib)
		}
	}
}

// notePeakMemory reports the first dispatcher's peaks since it started.
func (r *rig) notePeakMemory(during string) error {
	kib, err := r.install.memory("VmHWM")
	if err != nil {
		return err
	}
	r.report.note("Peak memory, "+during, "%d MiB", kib>>10)
	r.report.note("Peak anonymous memory, "+during, "%d MiB", r.install.peakAnon.Load()>>10)
	return nil
}

// profile saves the first dispatcher's CPU and heap profiles until stop. A CPU profile's length must be
// given in advance and a part may restart the dispatcher, so it is taken in pieces, which pprof adds up.
func (in *installation) profile(ctx context.Context, part string) (stop func() error) {
	if in.pprof == "" {
		return func() error { return nil }
	}
	prefix := filepath.Join(in.opts.profile, strings.ReplaceAll(part, "/", "-")+"-"+in.database)
	save := func(ctx context.Context, path, file string) error {
		profile, err := caller{URL: "http://" + in.pprof}.Read(ctx, http.MethodGet, "/debug/pprof/"+path, nil)
		if err != nil {
			// No dispatcher runs at this point of the part.
			pause(ctx, 50*time.Millisecond)
			return nil
		}
		return os.WriteFile(prefix+file, profile, 0o644)
	}
	running, cancel := context.WithCancel(ctx)
	done := make(chan error)
	go func() {
		var err error
		for i := 0; running.Err() == nil && err == nil; i++ {
			err = errors.Join(save(running, "profile?seconds=2", fmt.Sprintf(".%04d.cpu", i)), save(running, "heap", fmt.Sprintf(".%04d.heap", i)))
		}
		done <- err
	}()
	return func() error {
		cancel()
		return <-done
	}
}

// idleMemory is that of a dispatcher that knows the common endpoints, and has sent nothing.
func idleMemory(ctx context.Context, r *rig) error {
	if err := r.install.useEmpty(ctx); err != nil {
		return err
	}
	pause(ctx, r.opts.window)
	resident, residentErr := r.install.memory("VmRSS")
	anonymous, err := r.install.memory("RssAnon")
	if err = errors.Join(residentErr, err); err == nil {
		r.report.note("Idle memory", "%.1f MiB", float64(resident)/1024)
		r.report.note("Idle anonymous memory", "%.1f MiB", float64(anonymous)/1024)
	}
	return err
}

// apiWrites counts the API server's writes to endpoints, Secrets and Events.
func (in *installation) apiWrites(ctx context.Context) (int, error) {
	metrics, err := in.sys.Kubectl(ctx, "get", "--raw", "/metrics")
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

// controlPlaneBytes is what etcd and kube-apiserver take.
type controlPlaneBytes struct{ etcdDisk, etcdMemory, apiServerMemory float64 }

func (in *installation) controlPlaneUse(ctx context.Context) (use controlPlaneBytes, err error) {
	apiServer, err := in.sys.Kubectl(ctx, "get", "--raw", "/metrics")
	if err != nil {
		return use, err
	}
	var errs [3]error
	use.etcdDisk, errs[0] = scrape(ctx, in.sys.EtcdURL()+"/metrics", "etcd_mvcc_db_total_size_in_bytes")
	use.etcdMemory, errs[1] = scrape(ctx, in.sys.EtcdURL()+"/metrics", "process_resident_memory_bytes")
	use.apiServerMemory, errs[2] = metric(apiServer, "process_resident_memory_bytes")
	return use, errors.Join(errs[:]...)
}

// metric reads one series from Prometheus's text format.
func metric(text, series string) (value float64, err error) {
	_, rest, _ := strings.Cut(text, "\n"+series+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("reading %s: %w", series, err)
	}
	return value, nil
}

// scrape reads one series from a program's metrics.
func scrape(ctx context.Context, url, series string) (float64, error) {
	text, err := caller{URL: url}.Read(ctx, http.MethodGet, "", nil)
	if err != nil {
		return 0, err
	}
	return metric(string(text), series)
}
