package store

import (
	"context"
	"errors"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// DeliveryQuery selects deliveries. Empty fields do not filter.
type DeliveryQuery struct {
	Scope webhook.Scope
	Period
	Status                                           webhook.Status
	EndpointID, EndpointName, EventID, Field, Tenant string
	// FieldPattern has no index, so it is applied to what the other filters leave.
	FieldPattern webhook.FieldPattern
	// Unresolved keeps the failed deliveries whose event has no pending or succeeded one at that endpoint.
	Unresolved bool
	// Limit is at least 1.
	Limit  int
	Cursor string
}

// Deliveries lists deliveries, newest first. Across namespaces, each namespace's stand together.
func (s *Store) Deliveries(ctx context.Context, q DeliveryQuery) (Page[webhook.Delivery], error) {
	p := &deliveryPage{search: s.newSearch(ctx, q.Scope), query: q}
	page, err := p.list()
	return page, unavailable(err)
}

// deliveryPage is a page of deliveries being filled.
type deliveryPage struct {
	*search

	query DeliveryQuery
	// endpoints has the numbers of the endpoints to keep, if the query names any. event is the one that it names.
	endpoints []int64
	event     *schema.Entry
	refs      []deliveryRef
}

func (p *deliveryPage) list() (page Page[webhook.Delivery], err error) {
	sp, err := p.resume(p.query.Cursor, schema.DeliveryList)
	if err != nil {
		return page, err
	}
	if possible, err := p.resolveFilters(); err != nil || !possible {
		return page, err
	}
	namespaces, err := p.visibleNamespaces(p.query.Scope.Namespace)
	for i := 0; i < len(namespaces) && err == nil && !page.HasMore; i++ {
		var rest schema.Span
		if rest, page.HasMore, err = p.fill(&namespaces[i], sp); page.HasMore {
			page.NextCursor = p.codec.CursorText(schema.Cursor{Listing: schema.DeliveryList, Position: rest.Last + 1})
		}
	}
	if err == nil || errors.Is(err, ErrConverting) && len(p.refs) > 0 {
		page.Items, err = p.describe(p.refs, nil)
	}
	return page, err
}

// resolveFilters reports whether anything can match.
func (p *deliveryPage) resolveFilters() (possible bool, err error) {
	q := &p.query
	if q.Tenant, possible = tenantOf(q.Scope.Tenant, q.Tenant); q.Unresolved {
		possible = possible && (q.Status == "" || q.Status == webhook.Failed)
		q.Status = webhook.Failed
	}
	if !possible || !storable(q.Field, q.Tenant) {
		return false, nil
	}
	if q.EventID != "" {
		if p.event, err = p.lookUpEvent(q.EventID); p.event == nil {
			return false, err
		}
	}
	if q.EndpointID == "" && q.EndpointName == "" {
		return true, nil
	}
	rows, err := p.endpointsNamed(q.Scope.Namespace, q.EndpointID, q.EndpointName)
	rows = slices.DeleteFunc(rows, func(e schema.Endpoint) bool { return q.Tenant != "" && e.Tenant != q.Tenant })
	for i := range rows {
		p.endpoints = append(p.endpoints, rows[i].Number)
	}
	if len(rows) == 1 {
		q.Tenant = rows[0].Tenant
	}
	return len(rows) > 0, err
}

// endpointsNamed resolves an id, a name or both, in one namespace or with "" in all.
func (s *search) endpointsNamed(namespace, id, name string) (rows []schema.Endpoint, err error) {
	switch {
	case !storable(id, name):
	case id != "":
		err = s.run(s.sql.EndpointsByID([]string{id}, &rows))
	default:
		err = s.run(s.sql.EndpointsByName(name, &rows))
	}
	return slices.DeleteFunc(rows, func(e schema.Endpoint) bool {
		return namespace != "" && e.Namespace != namespace || name != "" && e.Name != name
	}), err
}

// fill adds a namespace's deliveries from sp. If there may be more, it returns the span that they lie in.
func (p *deliveryPage) fill(n *schema.Namespace, sp schema.Span) (schema.Span, bool, error) {
	here := slices.DeleteFunc(slices.Clone(p.endpoints), func(number int64) bool { return schema.NamespaceOf(number) != n.Number })
	if p.endpoints != nil && len(here) == 0 || p.event != nil && schema.NamespaceOf(p.event.Position) != n.Number {
		return schema.Span{}, false, nil
	}
	var endpoint int64
	if len(here) == 1 {
		endpoint = here[0]
	}
	if p.event != nil {
		// An event is converted whole.
		n.Unconverted = 0
	}
	spans, err := p.spansIn(n, sp, p.query.Period)
	if err != nil {
		return schema.Span{}, false, err
	}
	return p.walk(n, spans, schema.NewestFirst, func(sp schema.Span, rows int) (schema.Span, bool, error) {
		refs, rest, err := p.candidates(n, sp, endpoint, rows)
		if err == nil {
			refs, err = p.matching(refs)
		}
		if room := p.query.Limit - len(p.refs); len(refs) > room {
			p.refs = append(p.refs, refs[:room]...)
			return sp.UpTo(refs[room].position()), true, err
		}
		p.refs = append(p.refs, refs...)
		return rest, false, err
	}, p.query.Limit+1)
}

// candidates reads, with their states, some of the newest deliveries of a span through the narrowest
// index that there is, and returns what is left of the span.
func (p *deliveryPage) candidates(n *schema.Namespace, sp schema.Span, endpoint int64, rows int) ([]deliveryRef, schema.Span, error) {
	f := schema.EntryFilter{Tenant: p.query.Tenant, Field: p.query.Field}
	switch hasIndex := p.query.Status == webhook.Pending || p.query.Status == webhook.Failed; {
	case p.event != nil:
		events, err := p.readEvents(p.ctx, p, []int64{p.event.Position}, func(_ int64, t schema.Target) bool { return p.wantsEndpoint(t) })
		if len(events) == 0 {
			return nil, schema.Span{}, err
		}
		refs := slices.DeleteFunc(events[0].deliveries, func(r deliveryRef) bool { return !sp.Holds(r.position()) })
		slices.Reverse(refs)
		return refs, schema.Span{}, err
	case hasIndex && sp.Last <= n.Expanded:
		var positions []int64
		filter := schema.DeliveryFilter{Status: p.query.Status, Endpoint: endpoint, Tenant: schema.TenantTerm(f.Tenant)}
		if err := p.run(p.sql.DeliveryPositions(sp, filter, rows, &positions)); err != nil {
			return nil, sp, err
		}
		if sp.Last = sp.After; len(positions) == rows {
			sp.Last = positions[rows-1] - 1
		}
		refs, err := p.readRefs(p.ctx, p, positions)
		return refs, sp, err
	case hasIndex:
		refs, rest, err := p.fromLog(n, sp.Above(n.Expanded), 0, f, rows)
		return refs, sp.UpTo(max(rest.Last, rest.After)), err
	case endpoint != 0:
		return p.fromLog(n, sp, endpoint, f, rows)
	default:
		return p.fromLog(n, sp, termOf(f), f, rows)
	}
}

func (p *deliveryPage) wantsEndpoint(t schema.Target) bool {
	return p.endpoints == nil || slices.Contains(p.endpoints, t.Endpoint)
}

func (p *deliveryPage) fromLog(n *schema.Namespace, sp schema.Span, term int64, f schema.EntryFilter, rows int) ([]deliveryRef, schema.Span, error) {
	terms := []schema.Term{schema.Numbered(term)}
	if field := schema.FieldTerm(f.Field); f.Field != "" && term != 0 && term != field {
		terms = append(terms, schema.Numbered(field))
	}
	entries, rest, err := p.newEntryReader(n, f, schema.NewestFirst, terms...).next(sp, rows)
	if err != nil {
		return nil, sp, err
	}
	var refs []deliveryRef
	for i := 0; i < len(entries) && len(refs) <= rows; i++ {
		first := len(refs)
		for target := range entries[i].Targets() {
			if sp.Holds(entries[i].Position+target.Offset) && p.wantsEndpoint(target) {
				refs = append(refs, deliveryRef{entry: &entries[i], target: target})
			}
		}
		slices.Reverse(refs[first:])
	}
	if len(refs) > rows {
		refs, rest = refs[:rows], sp.UpTo(refs[rows].position())
	}
	return refs, rest, p.readStates(p.ctx, p, refs)
}

// matching applies every filter, whichever index the candidates came from.
func (p *deliveryPage) matching(refs []deliveryRef) ([]deliveryRef, error) {
	q := &p.query
	refs = slices.DeleteFunc(refs, func(r deliveryRef) bool {
		return r.status() == "" || q.Status != "" && r.status() != q.Status || !p.wantsEndpoint(r.target) || hidden(q.Scope, r.entry) ||
			q.Tenant != "" && r.entry.Tenant != q.Tenant || q.Field != "" && r.entry.Field != q.Field ||
			q.FieldPattern != "" && !q.FieldPattern.Matches(r.entry.Field)
	})
	if !q.Unresolved {
		return refs, nil
	}
	type pair struct{ event, endpoint int64 }
	asked, resolved := map[pair]bool{}, map[pair]bool{}
	var positions []int64
	for _, r := range refs {
		asked[pair{r.entry.EventPosition(), r.target.Endpoint}], positions = true, append(positions, r.entry.EventPosition())
	}
	events, err := p.readEvents(p.ctx, p, positions, func(event int64, t schema.Target) bool { return asked[pair{event, t.Endpoint}] })
	for _, e := range events {
		for _, r := range e.deliveries {
			if r.status() != webhook.Failed {
				resolved[pair{e.event.Position, r.target.Endpoint}] = true
			}
		}
	}
	return slices.DeleteFunc(refs, func(r deliveryRef) bool { return resolved[pair{r.entry.EventPosition(), r.target.Endpoint}] }), err
}
