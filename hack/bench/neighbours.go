package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

// retryPause is how long a heavy client waits after a failure: far less than Retry-After asks.
const retryPause = 100 * time.Millisecond

// isRefusal reports whether err is a reply that asks the caller to come back later.
func isRefusal(err error) bool {
	return apicall.HasStatus(err, http.StatusTooManyRequests, http.StatusServiceUnavailable)
}

// neighbour is one heavy user beside the bystanders.
type neighbour struct {
	title string
	plan  plan
	// cold leaves out the bystanders' first, unmeasured events.
	cold bool
	// load returns what the heavy user got. The bystanders publish until it returns, and for -window at least.
	load func(ctx context.Context) (string, error)
}

func (r *rig) beside(ctx context.Context, n neighbour) error {
	if !n.cold {
		if err := r.bystanders.warm(ctx); err != nil {
			return err
		}
	}
	n.plan.PerSecond = cmp.Or(n.plan.PerSecond, 50)
	var got string
	seen, err := r.bystanders.watch(ctx, n.plan, func() (err error) {
		began := time.Now()
		if got, err = n.load(ctx); err == nil {
			pause(ctx, r.opts.window-time.Since(began))
		}
		return err
	})
	if err != nil {
		return err
	}
	if !r.install.first().Running() {
		return fmt.Errorf("the dispatcher exited: %w", r.install.first().Wait())
	}
	table, line := "Neighbours on "+titles[r.install.database], []string{}
	add := func(column, format string, args ...any) {
		r.report.set(table, n.title, column, fmt.Sprintf(format, args...))
		line = append(line, column+" "+fmt.Sprintf(format, args...))
	}
	for i, b := range r.bystanders.all {
		add(b.Name+": refused", "%d", seen[i].Refused)
		add(b.Name+": undelivered", "%d", seen[i].Undelivered)
		add(b.Name+": p99", "%.1f ms", seen[i].P99)
		if seen[i].FirstError != "" {
			log.Printf("    %s, of %d: %s", b.Name, seen[i].Published, seen[i].FirstError)
		}
	}
	add("Anonymous memory", "%d MiB", r.install.peakAnon.Load()>>10)
	add("The heavy user got", "%s", got)
	log.Printf("  %s: %s", n.title, strings.Join(line, "; "))
	if n.plan.Reads {
		for i, b := range r.bystanders.all {
			r.report.note(b.Name+": p99 of its lists, beside a tenant's that list failures", "%.1f ms", seen[i].ReadP99)
		}
	}
	return nil
}

// answerCount sorts a heavy user's requests by their answers.
type answerCount struct {
	mu sync.Mutex
	// millis has the time of each request that got the answer it should.
	millis          []float64
	refused, failed int
}

// record makes one request, and reports whether it got its answer. One that ctx cut short is not counted.
func (a *answerCount) record(ctx context.Context, request func(context.Context) error) bool {
	began := time.Now()
	err := request(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err == nil:
		a.millis = append(a.millis, millisSince(began))
	case isRefusal(err):
		a.refused++
		if a.refused == 1 {
			log.Printf("    the first refusal: %v", err)
		}
	case ctx.Err() == nil:
		a.failed++
		if a.failed == 1 {
			log.Printf("    the first failure: %v", err)
		}
	}
	return err == nil
}

func (a *answerCount) String() string {
	text := fmt.Sprintf("%d answered", len(a.millis))
	if len(a.millis) > 0 {
		text += fmt.Sprintf(" in a median of %.1f ms", median(a.millis))
	}
	return text + a.setbacks()
}

func (a *answerCount) setbacks() (text string) {
	if a.refused > 0 {
		text += fmt.Sprintf(", %d refused", a.refused)
	}
	if a.failed > 0 {
		text += fmt.Sprintf(", %d failed", a.failed)
	}
	return text
}

// repeat has n clients repeat a request for a time. A request in flight then has grace to end.
func repeat(ctx context.Context, n int, lasts, grace time.Duration, request func(context.Context) error) *answerCount {
	ctx, cancel := context.WithTimeout(ctx, lasts+grace)
	defer cancel()
	var count answerCount
	var all sync.WaitGroup
	for began := time.Now(); n > 0; n-- {
		all.Go(func() {
			for first := true; ctx.Err() == nil && (first || time.Since(began) < lasts); first = false {
				if !count.record(ctx, request) {
					pause(ctx, retryPause)
				}
			}
		})
	}
	all.Wait()
	return &count
}

// atOnce has n clients make one request each, and cuts off those that take longer than limit.
func atOnce(ctx context.Context, n int, limit time.Duration, request func(context.Context) error) *answerCount {
	return repeat(ctx, n, 0, limit, request)
}
