package service

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// EndpointQuery selects the caller's endpoints. Empty fields do not filter.
type EndpointQuery struct {
	Tenant, ExternalID string
	// Text is looked for, in any case, in the name, host, tenant and externalId. An id or object name must be whole.
	Text string
	// Health finds endpoints by their status, which may trail, and then keeps those whose exact state agrees.
	Health Health
	Limit  int
	Cursor string
}

// rank orders a list, newest first.
type rank struct {
	createdAt int64
	id        string
}

// rankDigits is the length of a cursor's time.
const rankDigits = 12

func rankOf(e *registry.Entry) rank { return rank{e.Object.CreationTimestamp.Unix(), e.ID} }

func (r rank) compare(other rank) int {
	if r.createdAt != other.createdAt {
		return cmp.Compare(other.createdAt, r.createdAt)
	}
	return cmp.Compare(other.id, r.id)
}

func (r rank) cursor() string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%0*d%s", rankDigits, r.createdAt, r.id))
}

func parseRank(cursor string) (rank, error) {
	if text, err := base64.RawURLEncoding.DecodeString(cursor); err == nil && len(text) > rankDigits {
		createdAt, err := strconv.ParseInt(string(text[:rankDigits]), 10, 64)
		if id, ok := webhook.ParseID(webhook.EndpointPrefix, string(text[rankDigits:])); ok && err == nil {
			return rank{createdAt, id}, nil
		}
	}
	return rank{}, webhook.Errorf(webhook.Malformed, "cursor: not a value that this list returned; pass it on unchanged")
}

// Endpoints emits a page of the caller's endpoints, newest first.
func (r *Request) Endpoints(ctx context.Context, q EndpointQuery, emit Emit[Endpoint]) (end PageEnd, err error) {
	if err := r.require(auth.Read); err != nil {
		return end, err
	}
	if q.Text = strings.ToLower(strings.TrimFunc(q.Text, isBlank)); len(q.Text) > 4*maxNameChars {
		return end, invalid("q: is longer than anything that it could find")
	}
	if err := r.hold(ctx, &r.work, forReplies, listBytes+q.Limit*rowBytes); err != nil {
		return end, err
	}
	candidates := r.candidates(&q)
	if err := r.hold(ctx, &r.work, forReplies, listBytes+q.Limit*rowBytes+cap(candidates)*strconv.IntSize/8); err != nil {
		return end, err
	}
	entries, end, err := q.page(candidates)
	if err != nil || len(entries) == 0 {
		return end, err
	}
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = e.ID
	}
	states, err := r.s.store.EndpointStatesByID(ctx, ids)
	if err != nil {
		return end, err
	}
	page := make([]Endpoint, 0, len(entries))
	for _, e := range entries {
		if described := r.withState(e, new(states[e.ID])); q.Health.selects(&described) {
			page = append(page, described)
		}
	}
	return end, emit(page)
}

// candidates only copies pointers under the cache's lock, which every publish needs.
func (r *Request) candidates(q *EndpointQuery) (entries []*registry.Entry) {
	scope := r.caller.Scope
	switch tenant := cmp.Or(q.Tenant, scope.Tenant); {
	case !scope.Sees(scope.Namespace, tenant):
	case tenant != "":
		entries = r.s.registry.OfTenant(scope.Namespace, tenant)
	case q.Health != "" && q.Health != Healthy:
		entries, _ = r.s.registry.Troubled(scope.Namespace)
	default:
		r.s.registry.EachTenant(scope.Namespace, func(_ string, own []*registry.Entry) { entries = append(entries, own...) })
	}
	return entries
}

// page keeps no more than a page in order, however many match.
func (q *EndpointQuery) page(candidates []*registry.Entry) (page []*registry.Entry, end PageEnd, err error) {
	var after rank
	if q.Cursor != "" {
		if after, err = parseRank(q.Cursor); err != nil {
			return nil, end, err
		}
	}
	var yielder fair.Yielder
	// The newest tend to come last, and finding them first spares the others the search.
	for _, e := range slices.Backward(candidates) {
		yielder.Did(1)
		at := rankOf(e)
		if q.Cursor != "" && at.compare(after) <= 0 || len(page) > q.Limit && at.compare(rankOf(page[q.Limit])) > 0 || !q.matches(e) {
			continue
		}
		i, _ := slices.BinarySearchFunc(page, at, func(other *registry.Entry, at rank) int { return rankOf(other).compare(at) })
		page = slices.Insert(page[:min(len(page), q.Limit)], i, e)
	}
	if end.HasMore = len(page) > q.Limit; end.HasMore {
		page = page[:q.Limit]
		end.NextCursor = rankOf(page[q.Limit-1]).cursor()
	}
	return page, end, nil
}

func (q *EndpointQuery) matches(e *registry.Entry) bool {
	spec := &e.Object.Spec
	reported := Endpoint{Entry: e, FailureCount: int(e.Object.Status.FailureCount), InactiveSince: e.DisabledAt}
	if q.ExternalID != "" && q.ExternalID != spec.ExternalID || q.Health != "" && !q.Health.selects(&reported) {
		return false
	}
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), q.Text) }
	return q.Text == "" || holds(cmp.Or(spec.DisplayName, e.Name)) || holds(e.Tenant) || holds(spec.ExternalID) ||
		holds(e.URL) && (holds(hostOf(e.URL)) || strings.Contains(q.Text, strings.ToLower(hostOf(e.URL)))) ||
		q.Text == e.Name || strings.EqualFold(q.Text, e.ID)
}
