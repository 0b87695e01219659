package tenancy

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	tenancystore "github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// tenantsPerRead is how many stored tenants a list that filters reads at once.
	tenantsPerRead = 1000
	// tenantSearchTimeout is how long a list looks for matches. It then returns those that it has, with a cursor.
	tenantSearchTimeout = 2 * time.Second
)

// Tenant is a tenant with the counts of its endpoints.
type Tenant struct {
	webhook.Tenant

	Endpoints, FailingEndpoints int
}

// isFailing is true of an endpoint that is failing or disabled, unless it was switched off by hand.
func isFailing(e *directory.Entry) bool {
	if e.DisabledAt.IsZero() {
		return e.ReportedFailures > 0 || e.ReportedTrouble != directory.NoTrouble
	}
	return e.DisabledReason != webhook.Manual
}

func (s *Service) withCounts(namespace string, t webhook.Tenant) Tenant {
	counted := Tenant{Tenant: t}
	for _, e := range s.Directory.OfTenant(namespace, t.ID) {
		counted.Endpoints++
		if isFailing(e) {
			counted.FailingEndpoints++
		}
	}
	return counted
}

// Tenant returns one tenant. Since none needs creating, every id names one.
func (s *Service) Tenant(ctx context.Context, r *admission.Request, id string) (Tenant, error) {
	of, err := r.Caller.Scope, r.Require(auth.Read)
	if id == "" || id != of.Tenant {
		of, err = tenantScope(r, auth.Read, id, "read other tenants")
	}
	if err != nil {
		return Tenant{}, err
	}
	t, err := s.Store.Tenant(ctx, of)
	return s.withCounts(of.Namespace, t), err
}

// TenantChange is a patch of a tenant. Nil fields stay as they are.
type TenantChange = tenancystore.TenantChange

// ChangeTenant returns once a suspension, or its end, is in effect.
func (s *Service) ChangeTenant(ctx context.Context, r *admission.Request, id string, change TenantChange) (Tenant, error) {
	of, err := tenantScope(r, auth.Manage, id, "change tenants")
	if err != nil {
		return Tenant{}, err
	}
	if err := s.NewTenants.Check(ctx, of); err != nil {
		return Tenant{}, err
	}
	if change, err = cleanChange(change); err != nil {
		return Tenant{}, err
	}
	if err := s.checkDetails(of.Namespace, change); err != nil {
		return Tenant{}, err
	}
	before, after, err := s.Store.ChangeTenant(context.WithoutCancel(ctx), of, change)
	if err != nil {
		return Tenant{}, err
	}
	changes := webhook.Changes{}
	if before.Name != after.Name {
		changes.With("name", nonEmpty(before.Name), nonEmpty(after.Name))
	}
	if !slices.Equal(before.Contacts, after.Contacts) {
		changes.With("contacts", before.Contacts, after.Contacts)
	}
	if before.Language != after.Language {
		changes.With("language", nonEmpty(string(before.Language)), nonEmpty(string(after.Language)))
	}
	addDetails(changes, &before, &after)
	if before.Suspended != after.Suspended {
		changes.With("suspended", before.Suspended, after.Suspended)
		s.Suspensions.Spread(ctx)
	}
	if len(changes) > 0 {
		s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{Action: webhook.TenantUpdated, Tenant: id, Changes: changes})
	}
	return s.withCounts(of.Namespace, after), nil
}

func nonEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// TenantQuery selects tenants. Its zero filters select all.
type TenantQuery struct {
	// Text is part of an id or a name. Case and accents do not count.
	Text               string
	Failing, Suspended bool
	Limit              int
	Cursor             string
}

// Tenants emits, by id, a page of the tenants that have endpoints, or have been changed or given a token.
func (s *Service) Tenants(ctx context.Context, r *admission.Request, q TenantQuery, emit admission.Emit[Tenant]) (admission.PageEnd, error) {
	if err := r.RequireWholeNamespace(auth.Read, "list tenants"); err != nil {
		return admission.PageEnd{}, err
	}
	after, err := admission.ParseNamedCursor("tenants", q.Cursor)
	if err != nil {
		return admission.PageEnd{}, err
	}
	namespace := r.Caller.Scope.Namespace
	if err := r.Memory.HoldForReply(ctx, admission.ListBytes+(q.Limit+tenantsPerRead)*admission.RowBytes); err != nil {
		return admission.PageEnd{}, err
	}
	deadline := s.Clock.Now().Add(tenantSearchTimeout)
	list := tenantList{
		query: q, cached: s.tenantsWithEndpoints(namespace, after, &q),
		read: func(after string, rows int) ([]webhook.Tenant, error) {
			return s.Store.Tenants(ctx, namespace, after, rows)
		},
		outOfTime: func() bool { return s.Clock.Now().After(deadline) },
	}
	found, last, err := list.page(after)
	if err != nil {
		return admission.PageEnd{}, err
	}
	page, bytes := make([]Tenant, len(found)), admission.ListBytes
	for i, t := range found {
		page[i], bytes = s.withCounts(namespace, t), bytes+admission.RowBytes+metadataBytes(t.Metadata)
	}
	if err := r.Memory.HoldForReply(ctx, bytes); err != nil {
		return admission.PageEnd{}, err
	}
	if last == "" {
		return admission.PageEnd{}, emit(page)
	}
	return admission.PageEnd{NextCursor: admission.NamedCursor("tenants", last), HasMore: true}, emit(page)
}

// tenantsWithEndpoints returns, sorted, the ids after one. With the filter Failing it returns only those that pass it.
func (s *Service) tenantsWithEndpoints(namespace, after string, q *TenantQuery) (ids []string) {
	switch {
	case q.Failing:
		troubled, _ := s.Directory.Troubled(namespace)
		for _, e := range troubled {
			if e.Tenant > after && isFailing(e) {
				ids = append(ids, e.Tenant)
			}
		}
	case !q.Suspended:
		s.Directory.EachTenant(namespace, func(tenant string, _ []*directory.Entry) {
			if tenant > after {
				ids = append(ids, tenant)
			}
		})
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// tenantList merges the tenants that the cache knows by their endpoints with those that the store has.
type tenantList struct {
	query     TenantQuery
	cached    []string
	read      func(after string, rows int) ([]webhook.Tenant, error)
	outOfTime func() bool
}

// page also returns the id after which the next page begins, or "" at the end.
func (l *tenantList) page(after string) (found []webhook.Tenant, last string, err error) {
	q := &l.query
	text, rows := foldText(strings.TrimSpace(q.Text)), q.Limit+1
	if text != "" || q.Failing || q.Suspended {
		rows = tenantsPerRead
	}
	var stored []webhook.Tenant
	for unread, first := true, true; !q.Failing || len(l.cached) > 0; first = false {
		if len(stored) == 0 && unread {
			if !first && l.outOfTime() {
				return found, after, nil
			}
			if stored, err = l.read(after, rows); err != nil {
				return nil, "", err
			}
			unread = len(stored) == rows
		}
		if len(stored)+len(l.cached) == 0 {
			break
		}
		var t webhook.Tenant
		if len(stored) > 0 && (len(l.cached) == 0 || stored[0].ID <= l.cached[0]) {
			t, stored = stored[0], stored[1:]
		} else {
			t.ID = l.cached[0]
		}
		isCached := len(l.cached) > 0 && l.cached[0] == t.ID
		after = t.ID
		if isCached {
			l.cached = l.cached[1:]
		}
		if q.Failing && !isCached || q.Suspended && !t.Suspended ||
			text != "" && !strings.Contains(foldText(t.ID), text) && !strings.Contains(foldText(t.Name), text) {
			continue
		}
		if len(found) == q.Limit {
			return found, found[q.Limit-1].ID, nil
		}
		found = append(found, t)
	}
	return found, "", nil
}

// foldText drops case, accents, and the difference between forms of one letter.
func foldText(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(text)
	}
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(text)))
}
