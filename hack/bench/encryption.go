package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// encryption compares an encrypted store with a plain one. Each run has a new store, and the two take turns to go first.
func encryption(ctx context.Context, r *rig) error {
	dir, err := newKeyDirectory(r.work.dir)
	if err != nil {
		return err
	}
	const with, without = 0, 1
	flags := [...][]string{with: {"--encryption-keys=" + dir}, without: nil}
	var results [len(flags)][]result
	var disks [len(flags)][]float64
	for run := range r.opts.runs {
		for turn := range flags {
			which := (run + turn) % len(flags)
			res, disk, err := r.everydayOnNewStore(ctx, flags[which])
			if err != nil {
				return err
			}
			results[which], disks[which] = append(results[which], res), append(disks[which], disk)
		}
		log.Printf("    with %.0f/s, %.0f B; without %.0f/s, %.0f B", results[with][run].perSecond, disks[with][run], results[without][run].perSecond, disks[without][run])
	}
	r.report.note("Encryption: everyday throughput against without", "%.2f", share(results[with], results[without]))
	r.report.note("Encryption: disk for an event against without", "%+.0f B", median(disks[with])-median(disks[without]))

	var speeds [len(flags)]float64
	for which := range flags {
		if speeds[which], err = r.searchSpeed(ctx, flags[which]...); err != nil {
			return err
		}
	}
	r.report.note("Encryption: q against without", "%.2f", speeds[with]/speeds[without])
	return nil
}

func newKeyDirectory(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "keys-")
	if err != nil {
		return "", err
	}
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.
	return dir, os.WriteFile(filepath.Join(dir, "key"), []byte(base64.StdEncoding.EncodeToString(key)), 0o600)
}

// everydayOnNewStore also returns the store's whole size, divided by its events.
func (r *rig) everydayOnNewStore(ctx context.Context, flags []string) (res result, bytesPerEvent float64, err error) {
	if err := r.install.useEmpty(ctx, flags...); err != nil {
		return res, 0, err
	}
	l := r.everydayLoad(longRun)
	ticksBefore, beforeErr := r.install.cpuTicks()
	res, err = r.publisher.measure(ctx, l, r.api)
	ticks, ticksErr := r.install.cpuTicks()
	if err := errors.Join(beforeErr, err, ticksErr, r.install.stopDispatchers()); err != nil {
		return res, 0, err
	}
	encrypted := strings.Contains(r.install.first().Logs(), "New rows are encrypted")
	if encrypted != (flags != nil) {
		return res, 0, fmt.Errorf("with the flags %q, that the store is encrypted is %t", flags, encrypted)
	}
	log.Printf("    encrypted %t: %d µs of the dispatcher's CPU for an event", encrypted, (ticks-ticksBefore)*10_000/int64(l.events))
	size, err := r.install.storeSize(ctx)
	return res, float64(size) / float64(l.events), err
}
