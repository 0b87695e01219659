package service

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Endpoint is an endpoint with its exact state, which its status may trail.
type Endpoint struct {
	*registry.Entry

	FailureCount int
	// InactiveSince is zero while the endpoint is active.
	InactiveSince time.Time
}

// ByID finds an endpoint in the cache.
func (s *Service) ByID(scope webhook.Scope, id string) (*registry.Entry, error) {
	canonical, _ := webhook.ParseID(webhook.EndpointPrefix, id)
	if e := s.Registry.ByID(canonical); e != nil && scope.Sees(e.Namespace, e.Tenant) {
		return e, nil
	}
	return nil, endpointNotFound(id)
}

// ByName finds an endpoint by a live read, so that it has what the caller has just applied.
func (s *Service) ByName(ctx context.Context, namespace, name string) (*registry.Entry, error) {
	if name == "" || strings.ContainsAny(name, "/%") || strings.Trim(name, ".") == "" {
		return nil, webhook.Errorf(webhook.Invalid, "endpoint: must be the name of a WebhookEndpoint")
	}
	e, err := s.Registry.Live(ctx, namespace, name)
	if err == nil && e == nil {
		return nil, endpointNotFound(name)
	}
	return e, fromKubernetes(err)
}

func endpointNotFound(id string) error {
	return webhook.Errorf(webhook.NotFound, "endpoint %q not found", id)
}

// Describe adds what the store knows to an entry.
func (s *Service) Describe(ctx context.Context, e *registry.Entry) (Endpoint, error) {
	described := Endpoint{Entry: e, InactiveSince: e.DisabledAt}
	state, _, err := s.Store.EndpointState(ctx, e.ID)
	if state.SameActivation(&e.View) {
		described.FailureCount = state.FailureCount
		if !state.DisabledAt.IsZero() {
			described.InactiveSince = state.DisabledAt
		}
	}
	return described, err
}

// Endpoints lists a scope's endpoints, newest first. tenant and cursor may be empty.
func (s *Service) Endpoints(ctx context.Context, scope webhook.Scope, tenant string, limit int, cursor string) (store.Page[Endpoint], error) {
	var page store.Page[Endpoint]
	below, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || cursor != "" && !strings.Contains(string(below), webhook.EndpointPrefix) {
		return page, webhook.Errorf(webhook.Malformed, "cursor: not a value that this list returned; pass it on unchanged")
	}
	type ranked struct {
		rank  string
		entry *registry.Entry
	}
	var all []ranked
	for _, e := range s.Registry.Select(func(e *registry.Entry) bool {
		return scope.Sees(e.Namespace, e.Tenant) && (tenant == "" || tenant == e.Tenant)
	}) {
		if rank := fmt.Sprintf("%012d%s", e.Object.CreationTimestamp.Unix(), e.ID); cursor == "" || rank < string(below) {
			all = append(all, ranked{rank, e})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Compare(b.rank, a.rank) })
	if page.HasMore = len(all) > limit; page.HasMore {
		all = all[:limit]
		page.NextCursor = base64.RawURLEncoding.EncodeToString([]byte(all[limit-1].rank))
	}
	for _, r := range all {
		described, err := s.Describe(ctx, r.entry)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, described)
	}
	return page, nil
}
