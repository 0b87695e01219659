package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

const (
	historyEvents  = 1_000_000
	deliveriesPath = "/webhook-endpoints/deliveries?"
	// The large tenant's one endpoint is inactive, so each of its deliveries fails without a request.
	largeTenant = "large"
)

// history describes the large store: a small tenant's few records, and after them the large tenant's many.
type history struct {
	database string
	// err is why the store could not be made. It is kept so that later parts fail at once.
	err   error
	large *tally
	// between is a time after the small tenant's records and before the large one's.
	between time.Time
}

// useHistory starts one dispatcher on the large store, which it fills unless that has been done.
func (r *rig) useHistory(ctx context.Context) (*history, error) {
	h := r.install.store.history
	if h == nil || h.database != r.install.database {
		h = r.writeHistory(ctx, r.install.program)
	}
	if h.err != nil {
		return nil, h.err
	}
	return h, r.install.restart(ctx, 1)
}

func (r *rig) writeHistory(ctx context.Context, program string) *history {
	h := &history{database: r.install.database}
	h.err = r.fillHistory(ctx, h, program)
	r.install.store.history = h
	return h
}

func (e *endpoints) ensureLargeTenant(ctx context.Context) error {
	return e.ensure(ctx, largeTenant, 1, func(_ int, s *spec) { s.Tenant, s.Events, s.Active = largeTenant, []string{orderField}, new(false) })
}

func (r *rig) fillHistory(ctx context.Context, h *history, program string) error {
	err := errors.Join(
		r.endpoints.ensureLargeTenant(ctx),
		// One endpoint for each status: succeeded, failed and pending.
		r.endpoints.ensure(ctx, smallTenant, 3, func(i int, s *spec) {
			s.Tenant, s.Events, s.Active, s.Paused = smallTenant, []string{orderField, "rare"}, new(i != 1), i == 2
		}),
		r.install.useEmptyWith(ctx, program),
	)
	if err != nil {
		return err
	}
	// Fewer than a page match any filter, so that no list can stop early.
	for _, field := range []string{orderField, "rare"} {
		if _, err := r.publisher.measure(ctx, load{events: 8, route: to(field, smallTenant), orders: true}, r.api); err != nil {
			return err
		}
	}
	h.between = time.Now()
	l := load{events: r.scaled(historyEvents), route: to(orderField, largeTenant), orders: true, key: randomKey, batch: 500, clients: 4}
	h.large, err = r.publisher.fill(ctx, l)
	log.Printf("  stored %d events in %.0f s", h.large.accepted.Load(), time.Since(h.between).Seconds())
	return err
}

// migration replaces the earlier release's dispatcher while a client publishes.
func migration(ctx context.Context, r *rig) error {
	if r.opts.release == "" {
		log.Print("  not measured: it needs -release")
		return nil
	}
	h := r.writeHistory(ctx, filepath.Join(r.opts.release, "entrega"))
	if h.err != nil {
		return h.err
	}
	probing, stop := context.WithCancel(ctx)
	defer stop()
	longestGap := make(chan time.Duration, 1)
	go func() { longestGap <- probePublishing(probing, r.api) }()

	if h.err = r.install.launch(r.install.program, 1); h.err != nil {
		return h.err
	}
	began, row := time.Now(), fmt.Sprintf("Migrating %s events: ", grouped(len(h.large.sent)))
	waiting, exited := context.WithCancel(ctx)
	defer exited()
	go func(done <-chan struct{}) { <-done; exited() }(r.install.first().Done())
	// A list that reaches what is not converted yet gets 503.
	if h.err = poll(waiting, 100*time.Millisecond, 15*time.Minute, func() error { return r.api.Get(ctx, "/events?order=asc&limit=1") }); h.err != nil {
		return h.err
	}
	took := time.Since(began)
	// The gap that is still open ends with the next accepted publish.
	pause(ctx, 250*time.Millisecond)
	stop()
	r.report.note(row+"publishing is down for", "%.2f s", (<-longestGap).Seconds())
	r.report.note(row+"the whole takes", "%.1f s", took.Seconds())
	return r.notePeakMemory("migrating")
}

// probePublishing returns the longest time without an accepted publish.
func probePublishing(ctx context.Context, api caller) time.Duration {
	l := load{events: 1, route: to(unwantedField, ""), key: randomKey}
	var longest time.Duration
	last := time.Now()
	for ; ctx.Err() == nil; pause(ctx, 20*time.Millisecond) {
		if l.send(ctx, api, nil, 0) == nil {
			longest, last = max(longest, time.Since(last)), time.Now()
		}
	}
	return max(longest, time.Since(last))
}

// lists times every filter and every pair of filters with the small tenant's key.
func lists(ctx context.Context, r *rig) error {
	h, err := r.useHistory(ctx)
	if err != nil {
		return err
	}
	failed, listErr := apicall.Data[[]struct{ EndpointID, EventID string }](ctx, r.small, http.MethodGet, deliveriesPath+"status=failed", nil)
	large, err := r.endpoints.get(ctx, largeTenant+"0")
	if err := errors.Join(listErr, err); err != nil {
		return err
	}
	if len(failed) != 16 {
		return fmt.Errorf("the small tenant lists %d failed deliveries, not its 16", len(failed))
	}
	stamp := func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
	common := []string{"field=" + orderField, "field=rare", "tenant=" + smallTenant, "since=" + stamp(h.between), "since=2000-01-01", "until=" + stamp(time.Now())}
	paths := slices.Concat(
		pairs("/events?", append([]string{"order=asc"}, common...)),
		pairs(deliveriesPath, append([]string{
			"status=pending", "status=succeeded", "status=failed", "unresolved=true",
			"endpointId=" + failed[0].EndpointID, "endpointId=" + large.Status.ID, "eventId=" + failed[0].EventID,
		}, common...)),
	)
	millis := map[string]float64{}
	for _, path := range paths {
		var samples []float64
		for began := time.Now(); len(samples) < 5 && time.Since(began) < 300*time.Millisecond; {
			asked := time.Now()
			if err := r.small.Get(ctx, path); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			samples = append(samples, millisSince(asked))
		}
		millis[path] = median(samples)
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Compare(millis[b], millis[a]) })
	for _, path := range paths[:5] {
		log.Printf("    %.1f ms: %s", millis[path], path)
	}
	r.report.note(fmt.Sprintf("The slowest of a tenant's %d lists, beside %s events of another", len(paths), grouped(len(h.large.sent))), "%.1f ms", millis[paths[0]])
	return nil
}

// pairs returns the path with each filter, and with each two that differ in name.
func pairs(path string, filters []string) []string {
	var paths []string
	for i, first := range filters {
		paths = append(paths, path+first)
		name, _, _ := strings.Cut(first, "=")
		for _, second := range filters[i+1:] {
			if !strings.HasPrefix(second, name+"=") {
				paths = append(paths, path+first+"&"+second)
			}
		}
	}
	return paths
}

func stored(ctx context.Context, r *rig) error {
	h, err := r.useHistory(ctx)
	if err != nil {
		return err
	}
	l := r.everydayLoad(shortRun)
	return r.besideRelay(ctx, r.receivers.tlsRelay, l, r.own(fmt.Sprintf("Everyday, %s stored", grouped(len(h.large.sent))), l))
}

// retention restarts the dispatcher with a period that the whole history is past, and watches the oldest event.
func retention(ctx context.Context, r *rig) error {
	h, err := r.useHistory(ctx)
	if err != nil {
		return err
	}
	if r.topRate[r.install.database] == 0 {
		res, err := r.publisher.measure(ctx, r.plainLoad(shortRun), r.api)
		if err != nil {
			return err
		}
		r.topRate[r.install.database] = res.perSecond
	}
	pause(ctx, time.Second)
	if err := r.install.launch(r.install.program, 1, "--retention=1s"); err != nil {
		return err
	}
	began, removed, total := time.Now(), 0, len(h.large.sent)
	if err := r.install.first().WaitReady(ctx); err != nil {
		return err
	}
	for removed < total && time.Since(began) < max(3*r.opts.window, 5*time.Second) {
		pause(ctx, 100*time.Millisecond)
		oldest, err := apicall.Data[[]struct{ Payload json.RawMessage }](ctx, r.api, http.MethodGet, "/events?order=asc&limit=1&tenant="+largeTenant, nil)
		switch {
		case isRefusal(err):
		case err != nil:
			return err
		case len(oldest) == 0:
			// That page is also empty if its event was removed while it was read. The newest goes last.
			newest, err := apicall.Data[[]struct{ ID string }](ctx, r.api, http.MethodGet, "/events?limit=1&tenant="+largeTenant, nil)
			if err == nil && len(newest) == 0 {
				removed = total
			}
		default:
			// Batches commit nearly in order, so an event's number is how many came before it.
			removed, _ = h.large.sequence(oldest[0].Payload)
		}
	}
	perSecond := float64(removed) / time.Since(began).Seconds()
	log.Printf("    removed %d of %d; the top rate was %.0f/s", removed, total, r.topRate[r.install.database])
	r.report.note("Retention: events removed a second", "%.0f", perSecond)
	r.report.note("Retention: against the top rate of publishing", "%.1f", perSecond/r.topRate[r.install.database])
	return r.install.discardStore(ctx)
}

const lookupSamples = 101

// lookups times what support asks of a store in which every event has a tag and a key of its own.
func lookups(ctx context.Context, r *rig) error {
	if err := errors.Join(r.endpoints.ensureLargeTenant(ctx), r.install.useEmpty(ctx)); err != nil {
		return err
	}
	l := load{events: r.scaled(historyEvents), route: to(orderField, largeTenant), orders: true, key: orderNumber, tag: orderNumber, batch: 500, clients: 4}
	if _, err := r.publisher.fill(ctx, l); err != nil {
		return err
	}
	usage := "/usage?interval=hour&tenant=" + largeTenant + "&since=" + time.Now().AddDate(0, -1, 0).Format(time.DateOnly)
	countUsage := func() error {
		hours, err := apicall.Data[[]struct{ Events int }](ctx, r.api, http.MethodGet, usage, nil)
		events := 0
		for _, hour := range hours {
			events += hour.Events
		}
		if err == nil && events != l.events {
			return fmt.Errorf("usage counts %d of %d events", events, l.events)
		}
		return err
	}
	findOne := func(filter string) func() error {
		return func() error {
			path := "/events?" + filter + "=" + orderNumber(rand.IntN(l.events))
			found, err := apicall.Data[[]struct{ ID string }](ctx, r.api, http.MethodGet, path, nil)
			if err == nil && len(found) != 1 {
				return fmt.Errorf("%s finds %d events", path, len(found))
			}
			return err
		}
	}
	if err := errors.Join(poll(ctx, 200*time.Millisecond, 5*time.Minute, countUsage), awaitRest(ctx, r.install.first().PID())); err != nil {
		return err
	}
	for _, question := range []struct {
		name string
		ask  func() error
	}{{"by tag", findOne("tag")}, {"by idempotency key", findOne("idempotencyKey")}, {"a month of a tenant's usage", countUsage}} {
		samples := make([]float64, lookupSamples)
		for i := range samples {
			asked := time.Now()
			if err := question.ask(); err != nil {
				return err
			}
			samples[i] = millisSince(asked)
		}
		r.report.note(fmt.Sprintf("Lookup in %s events: %s", grouped(l.events), question.name), "%.1f ms", median(samples))
	}
	return r.install.discardStore(ctx)
}

func orderNumber(i int) string { return "order-" + strconv.Itoa(i) }
