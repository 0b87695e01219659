package telemetry

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

const (
	// maxNamed bounds the series that name an endpoint, for each state, and those that name a namespace.
	maxNamed = 100
	// reuseFactor limits the load of scrapes: a reading of the store is reused for this many times as long as it took.
	reuseFactor    = 20
	readingTimeout = 5 * time.Second
)

// The labels that name a namespace are not called "namespace", which Prometheus gives to the pod's.
var (
	endpointsDesc = prometheus.NewDesc("entrega_endpoints", "Endpoints by state.", []string{"state"}, nil)
	unhealthyDesc = prometheus.NewDesc("entrega_endpoint_unhealthy",
		"1 for each endpoint that is neither healthy nor paused, up to 100 of each state.", []string{"endpoint_namespace", "endpoint", "state"}, nil)
	backlogDesc = prometheus.NewDesc("entrega_backlog_deliveries",
		"Pending deliveries. Beyond the 100 largest, namespaces are summed under an empty name.", []string{"endpoint_namespace"}, nil)
	backlogAgeDesc = prometheus.NewDesc("entrega_backlog_age_seconds", "Age of the oldest pending delivery.", []string{"endpoint_namespace"}, nil)
	usageLagDesc   = prometheus.NewDesc("entrega_usage_lag_seconds", "How far usage and statistics are behind.", nil, nil)
	storeUpDesc    = prometheus.NewDesc("entrega_store_up", "1 if the store answers a query.", nil, nil)
	inFlightDesc   = prometheus.NewDesc("entrega_requests_in_flight", "Attempts under way in this replica.", nil, nil)
	lanesDesc      = prometheus.NewDesc("entrega_leased_endpoints", "Endpoints that this replica sends for.", nil, nil)
)

// Sources are what the gauges are read from at each scrape.
type Sources struct {
	Store        *store.Store
	Directory    *directory.Directory
	EventTypes   *eventtype.Catalogue
	EventSources *sources.Index
	// Suspensions returns the suspended tenants.
	Suspensions func() map[webhook.Scope]bool
	Load        func() (requests, lanes int)
	Clock       clock.PassiveClock
}

// Gauges reports the store as down until it is given its sources.
type Gauges struct {
	mu         sync.Mutex
	sources    *Sources
	backlogs   map[string]queue.Backlog
	space      store.Space
	usageLag   time.Duration
	freshUntil time.Time
}

// NewGauges registers the gauges. Call it once.
func (t *Telemetry) NewGauges() *Gauges {
	g := &Gauges{}
	t.registry.MustRegister(g)
	return g
}

// Watch gives the gauges their sources.
func (g *Gauges) Watch(from Sources) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sources = &from
}

// Describe implements prometheus.Collector.
func (*Gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		endpointsDesc, unhealthyDesc, backlogDesc, backlogAgeDesc, usageLagDesc, storeUpDesc, storeSizeDesc, storeRoomDesc, inFlightDesc, lanesDesc,
		encryptionDesc, eventTypesDesc, eventTypesRefusedDesc, sourceUpDesc, sourceBacklogDesc, sourceStalledDesc,
	} {
		out <- desc
	}
}

type emitter func(desc *prometheus.Desc, value float64, labels ...string)

// Collect implements prometheus.Collector.
func (g *Gauges) Collect(out chan<- prometheus.Metric) {
	emit := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sources == nil {
		emit(storeUpDesc, 0)
		return
	}
	requests, lanes := g.sources.Load()
	emit(inFlightDesc, float64(requests))
	emit(lanesDesc, float64(lanes))
	emitEndpoints(emit, g.sources.Directory, g.sources.Suspensions())
	emitEncryption(emit, g.sources.Store.Keys.Status())
	emitEventTypes(emit, g.sources.EventTypes)
	emitSources(emit, g.sources.EventSources.List(""))
	if err := g.readStore(); err != nil {
		emit(storeUpDesc, 0)
		return
	}
	emit(storeUpDesc, 1)
	emitSpace(emit, g.space)
	emit(usageLagDesc, g.usageLag.Seconds())
	emitBacklogs(emit, g.backlogs, g.sources.Clock.Now())
}

func (g *Gauges) readStore() (err error) {
	began := time.Now()
	if began.Before(g.freshUntil) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), readingTimeout)
	defer cancel()
	if g.backlogs, err = g.sources.Store.Endpoints.Backlogs(ctx); err != nil {
		return err
	}
	if g.usageLag, err = g.sources.Store.Meter.UsageLag(ctx); err != nil {
		return err
	}
	if g.space, err = g.sources.Store.Space(ctx); err == nil {
		g.freshUntil = began.Add(reuseFactor * time.Since(began))
	}
	return err
}

func emitBacklogs(emit emitter, backlogs map[string]queue.Backlog, now time.Time) {
	var names []string
	for name, backlog := range backlogs {
		if backlog.Count > 0 {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(backlogs[b].Count, backlogs[a].Count), cmp.Compare(a, b))
	})
	var restCount, restAge float64
	for i, name := range names {
		count, age := float64(backlogs[name].Count), max(now.Sub(backlogs[name].Oldest), 0).Seconds()
		if i < maxNamed {
			emit(backlogDesc, count, name)
			emit(backlogAgeDesc, age, name)
		} else {
			restCount, restAge = restCount+count, max(restAge, age)
		}
	}
	emit(backlogDesc, restCount, "")
	emit(backlogAgeDesc, restAge, "")
}

// emitEndpoints counts a suspended tenant's endpoints as paused, unless they are disabled.
func emitEndpoints(emit emitter, endpoints *directory.Directory, suspended map[webhook.Scope]bool) {
	entries, total := endpoints.Troubled("")
	for tenant := range suspended {
		entries = append(entries, slices.DeleteFunc(endpoints.OfTenant(tenant.Namespace, tenant.Tenant), (*directory.Entry).Troubled)...)
	}
	byState := map[endpoint.Health][]*directory.Entry{
		endpoint.HealthPaused: nil, endpoint.HealthDisabled: nil, endpoint.HealthNotReady: nil,
		endpoint.HealthDegraded: nil, endpoint.HealthSlowed: nil, endpoint.HealthExpressionError: nil,
	}
	for _, e := range entries {
		state := e.Health()
		if state != endpoint.HealthDisabled && suspended[webhook.Scope{Namespace: e.Namespace, Tenant: e.Tenant}] {
			state = endpoint.HealthPaused
		}
		if state != endpoint.HealthHealthy {
			byState[state], total = append(byState[state], e), total-1
		}
	}
	emit(endpointsDesc, float64(total), string(endpoint.HealthHealthy))
	for state, members := range byState {
		emit(endpointsDesc, float64(len(members)), string(state))
		if state == endpoint.HealthPaused {
			continue
		}
		// The latest disables come first, so that old ones which nobody clears cannot hide a new one.
		slices.SortFunc(members, func(a, b *directory.Entry) int {
			return cmp.Or(b.DisabledAt.Compare(a.DisabledAt), cmp.Compare(a.ID, b.ID))
		})
		for _, e := range members[:min(len(members), maxNamed)] {
			emit(unhealthyDesc, 1, e.Namespace, e.Name, string(state))
		}
	}
}
