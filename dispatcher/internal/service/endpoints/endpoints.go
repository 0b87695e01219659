package service

import (
	"context"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
)

// Endpoint is an endpoint with its exact state, which its status may trail.
type Endpoint struct {
	*registry.Entry

	FailureCount int
	// FailingSince is zero unless the latest attempt that counted has failed.
	FailingSince time.Time
	// LastFailure outlasts successes and reactivations. Its At is zero if there has been none.
	LastFailure webhook.Failure
	// InactiveSince is zero while the endpoint is active.
	InactiveSince  time.Time
	InactiveReason webhook.DisabledReason

	reader diagnosis.Reader
}

// EndpointRef names one of the caller's endpoints.
type EndpointRef struct {
	text   string
	byName bool
}

// ByID finds an endpoint in the cache.
func ByID(id string) EndpointRef { return EndpointRef{text: id} }

// ByName finds an endpoint by a live read, so that it has what the caller has just applied.
func ByName(name string) EndpointRef { return EndpointRef{text: name, byName: true} }

// find is the check of every use case that acts on one endpoint.
func (r *Request) find(ctx context.Context, needed auth.Permission, ref EndpointRef) (e *registry.Entry, err error) {
	if err := r.require(needed); err != nil {
		return nil, err
	}
	switch {
	case !ref.byName:
		canonical, _ := webhook.ParseID(webhook.EndpointPrefix, ref.text)
		e = r.s.registry.ByID(canonical)
	case strings.ContainsAny(ref.text, "/%") || strings.Trim(ref.text, ".") == "":
		return nil, webhook.Errorf(webhook.Invalid, "endpoint: must be the name of a WebhookEndpoint")
	default:
		if e, err = r.s.registry.Live(ctx, r.caller.Scope.Namespace, ref.text); err != nil {
			return nil, fromKubernetes(err)
		}
	}
	if e == nil || !r.caller.Scope.Sees(e.Namespace, e.Tenant) {
		return nil, endpointNotFound(ref.text)
	}
	return e, nil
}

func endpointNotFound(id string) error {
	return webhook.Errorf(webhook.NotFound, "endpoint %q not found", id)
}

// fault says what must be repaired before an endpoint gets deliveries. It is empty if nothing must.
func fault(e *registry.Entry) string {
	switch err := e.FilterError(); {
	case e.Credentials.Secret == "":
		return e.Blocked
	case err != nil:
		return webhook.Excerpt("its filter does not compile: " + err.Error())
	default:
		return ""
	}
}

// withState joins an entry with its stored state, worded for the caller.
func (r *Request) withState(e *registry.Entry, state *webhook.EndpointState) Endpoint {
	described := Endpoint{Entry: e, InactiveSince: e.DisabledAt, InactiveReason: e.DisabledReason, reader: diagnosis.Provider}
	if state.UID == e.UID {
		described.LastFailure = state.LastFailure
	}
	if state.SameActivation(&e.EndpointLifecycle) {
		described.FailureCount, described.FailingSince = state.FailureCount, state.FailingSince
		if !state.DisabledAt.IsZero() {
			described.InactiveSince, described.InactiveReason = state.DisabledAt, state.DisabledReason
		}
	}
	if r.isTenant() {
		described.reader, described.LastFailure.Error = diagnosis.Tenant, forTenant(described.LastFailure.Error)
	}
	return described
}

// described adds what the store knows to an entry.
func (r *Request) described(ctx context.Context, e *registry.Entry) (Endpoint, error) {
	states, err := r.s.store.EndpointStatesByID(ctx, []string{e.ID})
	return r.withState(e, new(states[e.ID])), err
}

// Endpoint returns one endpoint.
func (r *Request) Endpoint(ctx context.Context, ref EndpointRef) (Endpoint, error) {
	e, err := r.find(ctx, auth.Read, ref)
	if err != nil {
		return Endpoint{}, err
	}
	return r.described(ctx, e)
}
