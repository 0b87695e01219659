package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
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
func (r *rig) memory(name string) (int64, error) { return processMemory(r.Dispatchers[0].PID(), name) }
func (r *rig) cpuTicks() (int64, error)          { return processTicks(r.Dispatchers[0].PID()) }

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
func (r *rig) sampleMemory(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		peak := r.peakAnon.Load()
		// Between dispatchers there is nothing to read.
		if kib, err := r.memory("RssAnon"); err == nil && kib > peak {
			r.peakAnon.CompareAndSwap(peak, kib)
		}
	}
}

// notePeakMemory reports the first dispatcher's peaks since it started.
func (r *rig) notePeakMemory(during string) error {
	kib, err := r.memory("VmHWM")
	if err != nil {
		return err
	}
	r.note("Peak memory, "+during, "%d MiB", kib>>10)
	r.note("Peak anonymous memory, "+during, "%d MiB", r.peakAnon.Load()>>10)
	return nil
}

// profile saves the first dispatcher's CPU and heap profiles until stop. A CPU profile's length must be
// given in advance and a part may restart the dispatcher, so it is taken in pieces, which pprof adds up.
func (r *rig) profile(ctx context.Context, part string) (stop func() error) {
	if r.pprof == "" {
		return func() error { return nil }
	}
	prefix := filepath.Join(r.opts.profile, strings.ReplaceAll(part, "/", "-")+"-"+r.database)
	save := func(ctx context.Context, path, file string) error {
		var profile bytes.Buffer
		if (caller{URL: "http://" + r.pprof}).do(ctx, http.MethodGet, "/debug/pprof/"+path, nil, &profile) != nil {
			// No dispatcher runs at this point of the part.
			pause(ctx, 50*time.Millisecond)
			return nil
		}
		return os.WriteFile(prefix+file, profile.Bytes(), 0o644)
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
	if err := r.useEmpty(ctx); err != nil {
		return err
	}
	pause(ctx, r.opts.window)
	resident, residentErr := r.memory("VmRSS")
	anonymous, err := r.memory("RssAnon")
	if err = errors.Join(residentErr, err); err == nil {
		r.note("Idle memory", "%.1f MiB", float64(resident)/1024)
		r.note("Idle anonymous memory", "%.1f MiB", float64(anonymous)/1024)
	}
	return err
}
