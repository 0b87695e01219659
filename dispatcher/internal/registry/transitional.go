// Package registry keeps its callers compiling until they use the packages that replace it.
package registry

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/dispatcher/internal/apikeys"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/internalfields"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

type (
	Entry      = watch.Endpoint
	Router     = directory.Router
	Source     = sources.Source
	Key        = apikeys.Key
	Permission = apikeys.Permission
)

const (
	Publish  = apikeys.Publish
	Read     = apikeys.Read
	Manage   = apikeys.Manage
	Paused   = endpoint.HealthPaused
	Disabled = endpoint.HealthDisabled
	NotReady = endpoint.HealthNotReady
	Healthy  = endpoint.HealthHealthy
	Degraded = endpoint.HealthDegraded
)

var RevisionOf, ObservedRevisionOf = audit.RevisionOf, audit.ObservedRevisionOf

type Options struct {
	Config     *rest.Config
	Namespaces []string
	Clock      clock.PassiveClock
	Logger     logr.Logger
}

type Registry struct {
	*watch.Cache
	*watch.Namespaces
	*directory.Directory
	*apikeys.Keyring
	v        *kube.View
	defaults endpoint.Defaults
}

func New(o Options) (*Registry, error) {
	v, err := kube.New(kube.Options{Config: o.Config, Namespaces: o.Namespaces, Store: &store.Store{}, Clock: o.Clock, Logger: o.Logger})
	return Of(v, endpoint.Defaults{}), err
}

func Of(v *kube.View, d endpoint.Defaults) *Registry {
	return &Registry{v.Cache, v.Namespaces, v.Directory, v.Keys, v, d}
}

func (r *Registry) cached(entries []*directory.Entry) (all []*Entry) {
	for _, e := range entries {
		if c := r.ByID(e.ID); c != nil {
			all = append(all, c)
		}
	}
	return all
}

func (r *Registry) ByID(id string) *Entry                   { return r.Cache.ByID(id) }
func (r *Registry) Client() client.Client                   { return r.v.Client }
func (r *Registry) Defaults() endpoint.Defaults             { return r.defaults }
func (r *Registry) EventTypes() *eventtype.Catalogue        { return r.v.EventTypes }
func (r *Registry) InternalFields() *internalfields.Fields  { return r.v.InternalFields }
func (r *Registry) Sources(ns string) []*Source             { return r.v.Sources.List(ns) }
func (r *Registry) Suspended(ns, t string) bool             { return r.v.Suspensions.Suspended(ns, t) }
func (r *Registry) SuspendedCount() int                     { return r.v.Suspensions.Count() }
func (r *Registry) SpreadSuspensions(ctx context.Context)   { r.v.Suspensions.Spread(ctx) }
func (r *Registry) Rotated(e *Entry, request string) string { return r.Cache.Rotated(e.ID, request) }
func (r *Registry) OfTenant(ns, t string) []*Entry          { return r.cached(r.Directory.OfTenant(ns, t)) }
func (r *Registry) Subscribers(ns, t, f string) []*Entry {
	return r.cached(r.Directory.Subscribers(ns, t, f))
}

func (r *Registry) Troubled(ns string) ([]*Entry, int) {
	troubled, total := r.Directory.Troubled(ns)
	return r.cached(troubled), total
}

func (r *Registry) EachTenant(ns string, visit func(string, []*Entry)) {
	var tenants []string
	r.Directory.EachTenant(ns, func(t string, _ []*directory.Entry) { tenants = append(tenants, t) })
	for _, t := range tenants {
		visit(t, r.OfTenant(ns, t))
	}
}

func (r *Registry) Wanted(ctx context.Context, owner fair.Owner, event *webhook.Event, all []*Entry) (map[*Entry]bool, error) {
	var entries []*directory.Entry
	for _, e := range all {
		entries = append(entries, &e.Entry)
	}
	found, err := r.Directory.Wanted(ctx, owner, event, entries)
	wanted := map[*Entry]bool{}
	for _, e := range all {
		wanted[e] = found[&e.Entry]
	}
	return wanted, err
}
