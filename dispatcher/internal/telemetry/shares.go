package telemetry

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

const (
	reportEvery = time.Minute
	// notableWait is the shortest wait that is worth a line in the log.
	notableWait = 250 * time.Millisecond
)

// sharedResources have their series from the start.
var sharedResources = []string{
	"request_memory", "rate_limit", "endpoint_changes", "test_requests",
	"request_slots", "lane_memory", "filter_memory", "previews", "body_memory", "transforms",
	"commit_queue", "fan_out", "read_connections", "payload_searches", "waiting_calls",
}

// shares measures the waits for each shared resource. Who waited goes to the log alone, because
// anybody may read the metrics, and a label for each tenant would have no bound.
type shares struct {
	waitSeconds *prometheus.HistogramVec
	throttled   *prometheus.CounterVec
	log         logr.Logger
	clock       clock.WithDelayedExecution
	stopped     <-chan struct{}

	mu sync.Mutex
	// contended has an entry for each resource whose report is scheduled.
	contended map[string]*contention
}

// contention is the waits for one resource since its last report.
type contention struct {
	waits, refused               int
	longest                      time.Duration
	namespaces, tenants, members heaviest
}

func newShares(ctx context.Context, metrics promauto.Factory) *shares {
	s := &shares{
		waitSeconds: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name: "entrega_share_wait_seconds", Help: "Time spent waiting for a turn at a shared resource, granted or not.",
			Buckets: []float64{.001, .01, .05, .25, 1, 5, 20, 60},
		}, []string{"resource"}),
		throttled: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "entrega_throttled_total", Help: "Turns at a shared resource that were refused or given up.",
		}, []string{"resource"}),
		log: logr.FromContextOrDiscard(ctx), clock: clock.RealClock{}, stopped: ctx.Done(), contended: map[string]*contention{},
	}
	for _, resource := range sharedResources {
		s.waitSeconds.WithLabelValues(resource)
		s.throttled.WithLabelValues(resource)
	}
	return s
}

// Waited is the fair.Observer of every shared resource.
func (t *Telemetry) Waited(resource string, o fair.Owner, waited time.Duration, granted bool) {
	s := t.shares
	s.waitSeconds.WithLabelValues(resource).Observe(waited.Seconds())
	if !granted {
		s.throttled.WithLabelValues(resource).Inc()
	}
	first := s.count(resource, o, waited, granted)
	if first {
		s.clock.AfterFunc(reportEvery, func() { s.report(resource) })
	}
}

// count adds a wait, and reports whether it is the first since the last report.
func (s *shares) count(resource string, o fair.Owner, waited time.Duration, granted bool) (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.contended[resource]
	first = c == nil
	if first {
		c = &contention{namespaces: heaviest{}, tenants: heaviest{}, members: heaviest{}}
		s.contended[resource] = c
	}
	c.waits, c.longest = c.waits+1, max(c.longest, waited)
	if !granted {
		c.refused++
	}
	// Each level has its own count: a heavy tenant may be made of thousands of light endpoints.
	c.namespaces.add(fair.Owner{Namespace: o.Namespace})
	c.tenants.add(fair.Owner{Namespace: o.Namespace, Tenant: o.Tenant})
	c.members.add(o)
	return first
}

func (s *shares) report(resource string) {
	s.mu.Lock()
	c := s.contended[resource]
	delete(s.contended, resource)
	s.mu.Unlock()
	select {
	case <-s.stopped:
		return
	default:
	}
	if c.refused > 0 || c.longest >= notableWait {
		s.log.Info("A share was exceeded in the last minute",
			"resource", resource, "waits", c.waits, "refused", c.refused, "longest", c.longest.Round(time.Millisecond).String(),
			"namespaces", describe(c.namespaces, 1), "tenants", describe(c.tenants, 2), "keysOrEndpoints", describe(c.members, 3))
	}
}

// describe lists the top owners with their counts, each named by the first levels of namespace, tenant and member.
func describe(h heaviest, levels int) string {
	var items []string
	for _, o := range h.top() {
		name := strings.Join([]string{o.Namespace, o.Tenant, o.Member}[:levels], "/")
		items = append(items, fmt.Sprintf("%s: %d", name, h[o]))
	}
	return strings.Join(items, ", ")
}
