package service

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Endpoint is an endpoint with its exact state, which its status may trail.
type Endpoint struct {
	*registry.Entry

	FailureCount int
	// FailingSince is zero unless the latest attempt that counted has failed.
	FailingSince time.Time
	// InactiveSince is zero while the endpoint is active.
	InactiveSince time.Time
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

func withState(e *registry.Entry, state *webhook.EndpointState) Endpoint {
	described := Endpoint{Entry: e, InactiveSince: e.DisabledAt}
	if state.SameActivation(&e.View) {
		described.FailureCount, described.FailingSince = state.FailureCount, state.FailingSince
		if !state.DisabledAt.IsZero() {
			described.InactiveSince = state.DisabledAt
		}
	}
	return described
}

// describe adds what the store knows to an entry.
func (s *Service) describe(ctx context.Context, e *registry.Entry) (Endpoint, error) {
	states, err := s.store.EndpointStatesByID(ctx, []string{e.ID})
	return withState(e, new(states[e.ID])), err
}

// Endpoint returns one endpoint.
func (r *Request) Endpoint(ctx context.Context, ref EndpointRef) (Endpoint, error) {
	e, err := r.find(ctx, auth.Read, ref)
	if err != nil {
		return Endpoint{}, err
	}
	return r.s.describe(ctx, e)
}

// Endpoints emits a page of the caller's endpoints, newest first. tenant and cursor may be empty.
func (r *Request) Endpoints(ctx context.Context, tenant string, limit int, cursor string, emit Emit[Endpoint]) (end PageEnd, err error) {
	if err := r.require(auth.Read); err != nil {
		return end, err
	}
	if err := r.hold(ctx, &r.work, forReplies, listBytes+limit*rowBytes); err != nil {
		return end, err
	}
	s, scope := r.s, r.caller.Scope
	below, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || cursor != "" && !strings.Contains(string(below), webhook.EndpointPrefix) {
		return end, webhook.Errorf(webhook.Malformed, "cursor: not a value that this list returned; pass it on unchanged")
	}
	type ranked struct {
		rank  string
		entry *registry.Entry
	}
	var all []ranked
	for _, e := range s.registry.Select(func(e *registry.Entry) bool {
		return scope.Sees(e.Namespace, e.Tenant) && (tenant == "" || tenant == e.Tenant)
	}) {
		if rank := fmt.Sprintf("%012d%s", e.Object.CreationTimestamp.Unix(), e.ID); cursor == "" || rank < string(below) {
			all = append(all, ranked{rank, e})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Compare(b.rank, a.rank) })
	if end.HasMore = len(all) > limit; end.HasMore {
		all = all[:limit]
		end.NextCursor = base64.RawURLEncoding.EncodeToString([]byte(all[limit-1].rank))
	}
	ids, page := make([]string, len(all)), make([]Endpoint, len(all))
	for i := range all {
		ids[i], page[i].Entry = all[i].entry.ID, all[i].entry
	}
	if len(ids) == 0 {
		return end, nil
	}
	states, err := s.store.EndpointStatesByID(ctx, ids)
	if err != nil {
		return end, err
	}
	for i, id := range ids {
		page[i] = withState(page[i].Entry, new(states[id]))
	}
	return end, emit(page)
}
