package endpoints

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// Query selects the caller's endpoints. Empty fields do not filter.
type Query struct {
	Tenant, ExternalID string
	// Text is looked for, in any case, in the name, URL, tenant and externalId. An id or object name must be whole.
	Text   string
	Health endpoint.Health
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

func rankOf(e *directory.Entry) rank { return rank{e.CreatedAt().Unix(), e.ID} }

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
	return rank{}, admission.ErrBadCursor
}

// List emits a page of the caller's endpoints, newest first.
func (s *Service) List(ctx context.Context, r *admission.Request, q Query, emit admission.Emit[Endpoint]) (end admission.PageEnd, err error) {
	if err := r.Require(auth.Read); err != nil {
		return end, err
	}
	if q.Text = strings.ToLower(strings.TrimFunc(q.Text, check.IsBlank)); len(q.Text) > 4*check.MaxNameChars {
		return end, check.Invalid("q: is longer than anything that it could find")
	}
	if err := r.Memory.HoldForReply(ctx, admission.ListBytes+q.Limit*admission.RowBytes); err != nil {
		return end, err
	}
	candidates, err := s.candidates(ctx, r, &q)
	if err != nil {
		return end, err
	}
	if err := r.Memory.HoldForReply(ctx, admission.ListBytes+q.Limit*admission.RowBytes+cap(candidates)*strconv.IntSize/8); err != nil {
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
	states, err := s.Store.EndpointStatesByID(ctx, ids)
	if err != nil {
		return end, err
	}
	page := make([]Endpoint, 0, len(entries))
	for _, e := range entries {
		if described := WithState(r, e, new(states[e.ID])); q.Health == "" || described.Is(q.Health) {
			page = append(page, described)
		}
	}
	return end, emit(page)
}

// candidates returns the endpoints that have the query's tenant and health.
func (s *Service) candidates(ctx context.Context, r *admission.Request, q *Query) (entries []*directory.Entry, err error) {
	scope := r.Caller.Scope
	scope.Tenant = cmp.Or(q.Tenant, scope.Tenant)
	switch {
	case !r.Caller.Scope.Sees(scope.Namespace, scope.Tenant):
	case q.Health == "":
		entries = s.allOf(scope)
	case q.Health == endpoint.HealthHealthy:
		troubled := map[string]bool{}
		_, err = s.EachTroubled(ctx, r, scope, func(e *Endpoint) { troubled[e.ID] = true })
		entries = slices.DeleteFunc(s.allOf(scope), func(e *directory.Entry) bool { return troubled[e.ID] })
	default:
		_, err = s.EachTroubled(ctx, r, scope, func(e *Endpoint) {
			if e.Is(q.Health) {
				entries = append(entries, e.Entry)
			}
		})
	}
	return entries, err
}

// allOf only copies pointers under the directory's lock, which every publish needs.
func (s *Service) allOf(scope webhook.Scope) (entries []*directory.Entry) {
	if scope.Tenant != "" {
		return s.Directory.OfTenant(scope.Namespace, scope.Tenant)
	}
	s.Directory.EachTenant(scope.Namespace, func(_ string, own []*directory.Entry) { entries = append(entries, own...) })
	return entries
}

// page returns the matches after the cursor, in order. It never holds more than a page of them.
func (q *Query) page(candidates []*directory.Entry) (page []*directory.Entry, end admission.PageEnd, err error) {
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
		i, _ := slices.BinarySearchFunc(page, at, func(other *directory.Entry, at rank) int { return rankOf(other).compare(at) })
		page = slices.Insert(page[:min(len(page), q.Limit)], i, e)
	}
	if len(page) > q.Limit {
		page = page[:q.Limit]
		end = admission.PageEnd{NextCursor: rankOf(page[q.Limit-1]).cursor(), HasMore: true}
	}
	return page, end, nil
}

func (q *Query) matches(e *directory.Entry) bool {
	spec := e.Spec()
	if q.ExternalID != "" && q.ExternalID != spec.ExternalID {
		return false
	}
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), q.Text) }
	return q.Text == "" || holds(e.DisplayName()) || holds(e.Tenant) || holds(spec.ExternalID) ||
		urlHolds(e.URL, q.Text) ||
		q.Text == e.Name || strings.EqualFold(q.Text, e.ID)
}

// urlHolds looks for a lower-case text in a URL, as it is written and with its escapes decoded. The list shows each
// URL whole, so a match tells the caller nothing more. The scheme only counts with what follows it, as nearly all share it.
func urlHolds(address, text string) bool {
	if _, rest, found := strings.Cut(address, "://"); found && !strings.Contains(text, "://") {
		address = rest
	}
	if strings.Contains(strings.ToLower(address), text) {
		return true
	}
	decoded, err := url.PathUnescape(address)
	return err == nil && decoded != address && strings.Contains(strings.ToLower(decoded), text)
}
