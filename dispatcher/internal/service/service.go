// Package service connects the use cases, which are in the packages below it. The REST API and the history API both
// go through them, so they share every rule: a handler begins a request with Admission, and passes it to a use case.
//
// Errors are *webhook.Error. What is outside a caller's scope is NotFound.
package service

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/apikeys"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/internalfields"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/expressions"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/signin"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/suspension"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

// Options are all required, except Namespaces, PublicURL and OpenID.
type Options struct {
	Store          *store.Store
	Repository     endpoints.Repository
	Directory      *directory.Directory
	Settings       *webhooksettings.Index
	EventTypes     *eventtype.Catalogue
	InternalFields *internalfields.Fields
	Sources        *sources.Index
	Keys           *apikeys.Keyring
	Suspensions    *suspension.Tenants
	// Serves reports whether the directory has a namespace's endpoints.
	Serves func(namespace string) bool
	// ConfirmNamespace refuses a namespace whose history is not known to be its own; see identity.Keeper.Confirm.
	ConfirmNamespace func(namespace string) error
	Send             func(context.Context, *webhook.Endpoint, webhook.Job) webhook.Attempt
	RebuildRequest   history.RebuildRequest
	// CheckURL is the egress guard's verdict on a URL's text.
	CheckURL        func(url, tenant string) error
	Telemetry       *telemetry.Telemetry
	Clock           clock.Clock
	MaxPayloadBytes int
	// Namespaces are those that the dispatcher is limited to.
	Namespaces []string
	// PublicURL has no slash at its end. Without it, a portal link is only a path.
	PublicURL string
	// OpenID is the provider at which the team signs in to the console.
	OpenID signin.Provider
	Users  *auth.Users
}

// Service holds the use cases. It is safe for concurrent use.
type Service struct {
	Admission  *admission.Controller
	Publishing *publishing.Service
	Endpoints  *endpoints.Service
	History    *history.Service
	Requests   *history.Requests
	PluginActs history.PluginActs
	Tenancy    *tenancy.Service
	SignIn     *signin.Service
	Settings   *webhooksettings.Index

	keys *apikeys.Keyring
}

// New connects the use cases, which must not be called before the directory has been filled.
func New(opts Options) *Service {
	st, waited := opts.Store, opts.Telemetry.Waited
	auditTrail := trail.Trail{Store: st.Trail}
	newTenants := check.NewTenants{Events: st.History, Tenants: st.Tenancy, Directory: opts.Directory}
	limiter := expressions.NewLimiter(opts.Directory, waited)
	s := &Service{Settings: opts.Settings, keys: opts.Keys}
	s.Endpoints = endpoints.New(endpoints.Options{
		Repository: opts.Repository, Directory: opts.Directory, Store: st.Endpoints, EventTypes: opts.EventTypes, Settings: opts.Settings,
		NewTenants: newTenants, Trail: auditTrail, Expressions: limiter, Send: opts.Send, CheckURL: opts.CheckURL, Suspensions: opts.Suspensions.All,
		Waited: waited, Clock: opts.Clock, MaxPayloadBytes: opts.MaxPayloadBytes,
	})
	tenantMetrics := opts.Telemetry.NewTenants(opts.Suspensions.Count)
	s.Tenancy = tenancy.New(tenancy.Options{
		Store: st.Tenancy, Erasures: st.Eraser, Events: st.History, Fingerprint: st.Copier.Fingerprint,
		Directory: opts.Directory, Suspensions: opts.Suspensions, Serves: opts.Serves, ConfirmNamespace: opts.ConfirmNamespace,
		NewTenants: newTenants, Trail: auditTrail, DeleteEndpoints: s.Endpoints.DeleteAll,
		Retention: func(namespace string) time.Duration { return opts.Settings.Of(namespace).Retention },
		Metrics:   tenantMetrics, Users: opts.Users, Clock: opts.Clock, PublicURL: opts.PublicURL,
	})
	s.Admission = admission.New(admission.Options{
		Serves: opts.Serves, Suspended: opts.Suspensions.Suspended, ConfirmNamespace: opts.ConfirmNamespace, NoteUse: s.Tenancy.NoteUse,
		Namespaces: opts.Namespaces, Waited: waited, Clock: opts.Clock,
	})
	s.SignIn = signin.New(signin.Options{
		Provider: opts.OpenID, Users: opts.Users, Store: st.SignIns, Fingerprint: st.Copier.Fingerprint, Serves: opts.Serves,
		Admission: s.Admission, Tenancy: s.Tenancy, Metrics: tenantMetrics, Clock: opts.Clock,
	})
	s.Publishing = &publishing.Service{
		Store: st.Publisher, Events: st.History, Directory: opts.Directory, Catalogue: opts.EventTypes, InternalFields: opts.InternalFields,
		SourceIndex: opts.Sources, NewTenants: newTenants, Admission: s.Admission,
		Telemetry: opts.Telemetry, Clock: opts.Clock, MaxPayloadBytes: opts.MaxPayloadBytes,
	}
	s.History = &history.Service{
		Records: st.History, Meter: st.Meter, States: st.Endpoints, Copier: st.Copier, Audit: st.Trail,
		Rescheduler: st.Queue.Rescheduler(), Rates: auth.NewLimiter(opts.Clock),
		Directory: opts.Directory, Endpoints: s.Endpoints, Trail: auditTrail, Expressions: limiter,
		Waited: waited, Clock: opts.Clock, MaxPayloadBytes: opts.MaxPayloadBytes,
	}
	s.Requests = &history.Requests{
		Store: st.History, Directory: opts.Directory, Expressions: limiter, Rebuild: opts.RebuildRequest, Trail: auditTrail, MaxPayloadBytes: opts.MaxPayloadBytes,
	}
	s.PluginActs = history.PluginActs{Trail: auditTrail}
	return s
}

// Gate lets the APIs listen before there is a service to call.
type Gate struct {
	service atomic.Pointer[Service]
}

// Open makes the service available.
func (g *Gate) Open(s *Service) { g.service.Store(s) }

// Service is Unavailable until the gate opens.
func (g *Gate) Service() (*Service, error) {
	if s := g.service.Load(); s != nil {
		return s, nil
	}
	return nil, webhook.Errorf(webhook.Unavailable, "the dispatcher is starting: it has yet to reach its store and list the endpoints")
}

// Key returns the API key that a token is, or nil. It knows none until the gate opens.
func (g *Gate) Key(token string) *apikeys.Key {
	if s := g.service.Load(); s != nil {
		return s.keys.Authenticate(token)
	}
	return nil
}

// Token judges a token that Entrega has issued.
func (g *Gate) Token(ctx context.Context, text string) (auth.Principal, error) {
	s, err := g.Service()
	if err != nil {
		return auth.Principal{}, err
	}
	return s.Tenancy.Authenticate(ctx, text)
}
