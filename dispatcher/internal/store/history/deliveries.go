package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Delivery returns one delivery with all of its attempts, or NotFound.
func (s *History) Delivery(ctx context.Context, scope webhook.Scope, id string) (webhook.Delivery, []webhook.Attempt, error) {
	search := s.db.Search(ctx, scope)
	ref, err := search.FindDelivery(scope, id)
	if err != nil {
		return webhook.Delivery{}, nil, database.Unavailable(err)
	}
	earlier, details := map[int64][]webhook.Attempt{}, map[int]webhook.Attempt{}
	found, err := describe(search, []reader.DeliveryRef{ref}, nil,
		s.db.SQL.FailedAttempts([]int64{ref.Position()}, 1, ref.State.Attempts-1, earlier),
		s.db.SQL.AttemptDetails(ref.Position(), ref.Target.Endpoint, 0, details))
	switch {
	case err != nil || len(found) == 0:
		return webhook.Delivery{}, nil, cmp.Or(database.Unavailable(err), reader.DeliveryNotFound(id))
	case ref.State.Attempts == 0:
		return found[0], nil, nil
	}
	attempts := earlier[ref.Position()]
	attempts = append(attempts, found[0].Last)
	for i := range attempts {
		a := &attempts[i]
		a.URL, a.ResponseHeaders = details[a.Number].URL, details[a.Number].ResponseHeaders
	}
	return found[0], attempts, nil
}

// describe returns deliveries as their states show them, and leaves out any removed since. Last is the
// attempt that shown numbers or, if that is nil, the latest. It runs more statements in the same round trip.
func describe(s *reader.Search, refs []reader.DeliveryRef, shown []int, more ...database.Statement) ([]webhook.Delivery, error) {
	if shown == nil {
		shown = schema.Map(refs, func(r *reader.DeliveryRef) int { return r.State.Attempts })
	}
	var ended []int64
	byNumber := map[int][]int64{}
	for i := range refs {
		ref := &refs[i]
		if ref.State.Status != 0 {
			ended = append(ended, ref.Position())
		}
		if shown[i] > 0 && (ref.State.Status != schema.Succeeded || shown[i] < ref.State.Attempts) {
			byNumber[shown[i]] = append(byNumber[shown[i]], ref.Position())
		}
	}
	results, failures := make(map[int64]schema.Result, len(ended)), map[int64][]webhook.Attempt{}
	more = append(more, s.SQL.Results(ended, results))
	for number, positions := range byNumber {
		more = append(more, s.SQL.FailedAttempts(positions, number, number, failures))
	}
	var resolved resolutions
	endpoints, err := s.EndpointsOf(refs, append(more, resolved.read(s.SQL, refs))...)
	if err != nil {
		return nil, err
	}
	var deliveries []webhook.Delivery
	for i := range refs {
		ref, result := &refs[i], results[refs[i].Position()]
		e := endpoints[ref.Target.Endpoint]
		if e == nil {
			continue
		}
		d := ref.Delivery(s.DB.Codec, e)
		d.ResolvedBy = resolved.of(s.DB.Codec, ref)
		for _, a := range append(failures[ref.Position()], result.Success) {
			if a.Number == shown[i] {
				d.Last = a
			}
		}
		d.Error = cmp.Or(ref.Target.Error, result.Reason, d.Last.Error)
		if d.Last.Number == shown[i] {
			deliveries = append(deliveries, d)
		}
	}
	return deliveries, nil
}

// DeliveryIDs returns the ids of an event's deliveries to some endpoints, by endpoint id and oldest first, or NotFound.
func (s *History) DeliveryIDs(ctx context.Context, scope webhook.Scope, eventID string, endpointIDs []string) (map[string][]string, error) {
	search := s.db.Search(ctx, scope)
	e, err := search.FindEvent(scope, eventID)
	if err != nil {
		return nil, database.Unavailable(err)
	}
	var rows []schema.Endpoint
	if err := search.Run(s.db.SQL.EndpointsByID(endpointIDs, &rows)); err != nil {
		return nil, database.Unavailable(err)
	}
	wanted := make(map[int64]string, len(rows))
	for i := range rows {
		wanted[rows[i].Number] = rows[i].ID
	}
	found, err := search.Events([]int64{e.Position}, func(_ int64, t schema.Target) bool { return wanted[t.Endpoint] != "" })
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(database.Unavailable(err), reader.EventNotFound(eventID))
	}
	ids := map[string][]string{}
	for _, ref := range found[0].Deliveries {
		endpoint := wanted[ref.Target.Endpoint]
		ids[endpoint] = append(ids[endpoint], s.db.Codec.DeliveryID(ref.Entry, ref.Target))
	}
	return ids, nil
}

// AttemptQuery follows a namespace's attempts as they are recorded.
type AttemptQuery struct {
	Namespace string
	// EndpointName may be empty.
	EndpointName string
	// Limit is at least 1.
	Limit int
	// Cursor is empty to start from now.
	Cursor string
}

// Attempts returns the attempts recorded after the cursor, oldest first. Each comes as its delivery,
// as that stands now, with the attempt in Last.
func (s *History) Attempts(ctx context.Context, q AttemptQuery) (reader.Page[webhook.Delivery], error) {
	page, err := feedAttempts(s.db.Search(ctx, webhook.Scope{Namespace: q.Namespace}), q)
	return page, database.Unavailable(err)
}

func feedAttempts(s *reader.Search, q AttemptQuery) (page reader.Page[webhook.Delivery], err error) {
	n, err := s.Namespace(q.Namespace)
	if err != nil {
		return page, err
	}
	from := schema.Cursor{Position: n.Head}
	if q.Cursor != "" {
		if from, err = s.DB.Codec.ParseCursor(q.Cursor, schema.AttemptFeed); err != nil {
			return page, err
		}
	}
	sp := n.Span().Above(min(from.Position, n.Head))
	if err := reader.CheckConverted(&n, sp); err != nil {
		return page, err
	}
	var endpoints []schema.Endpoint
	if q.EndpointName != "" {
		if endpoints, err = s.EndpointsNamed(q.Namespace, "", q.EndpointName); err != nil {
			return page, err
		}
	}
	var refs []reader.DeliveryRef
	var numbers []int
	for !sp.Empty() && len(refs) < q.Limit && time.Now().Before(s.Deadline) {
		attempts, found, reached, err := nextAttempts(s, sp)
		if err != nil {
			return page, err
		}
		for _, a := range attempts {
			ref, exists := found[a.Delivery]
			if !exists || q.EndpointName != "" && !slices.ContainsFunc(endpoints, func(e schema.Endpoint) bool { return e.Number == ref.Target.Endpoint }) {
				continue
			}
			refs, numbers = append(refs, ref), append(numbers, a.Number)
			if len(refs) == q.Limit {
				reached = a.Position
				break
			}
		}
		sp.After = reached
	}
	page.NextCursor, page.HasMore = s.DB.Codec.CursorText(schema.Cursor{Listing: schema.AttemptFeed, Position: sp.After}), !sp.Empty()
	page.Items, err = describe(s, refs, numbers)
	return page, err
}

// nextAttempts reads the first attempts of a span with their deliveries, and returns how far it has read.
func nextAttempts(s *reader.Search, sp schema.Span) (attempts []schema.LoggedAttempt, found map[int64]reader.DeliveryRef, reached int64, err error) {
	const commitsPerRead = 32
	var more bool
	if err := s.Run(s.SQL.AttemptLog(sp, commitsPerRead, &attempts, &more)); err != nil {
		return nil, nil, 0, err
	}
	reached = sp.Last
	if more || len(attempts) > reader.MaxStep {
		attempts = attempts[:min(len(attempts), reader.MaxStep)]
		reached = attempts[len(attempts)-1].Position
	}
	positions := schema.Map(attempts, func(a *schema.LoggedAttempt) int64 { return a.Delivery })
	refs, err := s.Refs(positions)
	found = make(map[int64]reader.DeliveryRef, len(refs))
	for _, ref := range refs {
		found[ref.Position()] = ref
	}
	return attempts, found, reached, err
}

// DeliveryQuery selects deliveries. Empty fields do not filter.
type DeliveryQuery struct {
	Scope webhook.Scope
	reader.Period
	Status                                           webhook.Status
	EndpointID, EndpointName, EventID, Field, Tenant string
	// FieldPattern has no index, so it is applied to what the other filters leave.
	FieldPattern webhook.FieldPattern
	// Unresolved keeps the failed deliveries whose event has no pending or succeeded one at that endpoint, and was not cancelled there.
	Unresolved bool
	// Limit is at least 1.
	Limit  int
	Cursor string
}

// Deliveries lists deliveries, newest first. Across namespaces, each namespace's stand together.
func (s *History) Deliveries(ctx context.Context, q DeliveryQuery) (reader.Page[webhook.Delivery], error) {
	p := &deliveryPage{search: s.db.Search(ctx, q.Scope), query: q}
	page, err := p.list()
	return page, database.Unavailable(err)
}

// deliveryPage is a page of deliveries being filled.
type deliveryPage struct {
	search *reader.Search

	query DeliveryQuery
	// endpoints has the numbers of the endpoints to keep, if the query names any. event is the one that it names.
	endpoints []int64
	event     *schema.Entry
	refs      []reader.DeliveryRef
}

func (p *deliveryPage) list() (page reader.Page[webhook.Delivery], err error) {
	sp, err := p.search.Resume(p.query.Cursor, schema.DeliveryList)
	if err != nil {
		return page, err
	}
	if possible, err := p.resolveFilters(); err != nil || !possible {
		return page, err
	}
	namespaces, err := p.search.VisibleNamespaces(p.query.Scope.Namespace)
	for i := 0; i < len(namespaces) && err == nil && !page.HasMore; i++ {
		var rest schema.Span
		rest, page.HasMore, err = p.fill(&namespaces[i], sp)
		if page.HasMore {
			page.NextCursor = p.search.DB.Codec.CursorText(schema.Cursor{Listing: schema.DeliveryList, Position: rest.Last + 1})
		}
	}
	if err == nil || errors.Is(err, reader.ErrConverting) && len(p.refs) > 0 {
		page.Items, err = describe(p.search, p.refs, nil)
	}
	return page, err
}

// resolveFilters reports whether anything can match.
func (p *deliveryPage) resolveFilters() (possible bool, err error) {
	q := &p.query
	q.Tenant, possible = reader.TenantOf(q.Scope.Tenant, q.Tenant)
	if q.Unresolved {
		possible = possible && (q.Status == "" || q.Status == webhook.Failed)
		q.Status = webhook.Failed
	}
	if !possible || !reader.Storable(q.Field, q.Tenant) {
		return false, nil
	}
	if q.EventID != "" {
		p.event, err = p.search.LookUpEvent(q.EventID)
		if p.event == nil {
			return false, err
		}
	}
	if q.EndpointID == "" && q.EndpointName == "" {
		return true, nil
	}
	rows, err := p.search.EndpointsNamed(q.Scope.Namespace, q.EndpointID, q.EndpointName)
	rows = slices.DeleteFunc(rows, func(e schema.Endpoint) bool { return q.Tenant != "" && e.Tenant != q.Tenant })
	for i := range rows {
		p.endpoints = append(p.endpoints, rows[i].Number)
	}
	if len(rows) == 1 {
		q.Tenant = rows[0].Tenant
	}
	return len(rows) > 0, err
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
	spans, err := p.search.SpansIn(n, sp, p.query.Period)
	if err != nil {
		return schema.Span{}, false, err
	}
	return p.search.Walk(n, spans, schema.NewestFirst, func(sp schema.Span, rows int) (schema.Span, bool, error) {
		refs, rest, err := p.candidates(n, sp, endpoint, rows)
		if err == nil {
			refs, err = p.matching(refs)
		}
		if room := p.query.Limit - len(p.refs); len(refs) > room {
			p.refs = append(p.refs, refs[:room]...)
			return sp.UpTo(refs[room].Position()), true, err
		}
		p.refs = append(p.refs, refs...)
		return rest, false, err
	}, p.query.Limit+1)
}

// candidates reads, with their states, some of the newest deliveries of a span through the narrowest
// index that there is, and returns what is left of the span.
func (p *deliveryPage) candidates(n *schema.Namespace, sp schema.Span, endpoint int64, rows int) ([]reader.DeliveryRef, schema.Span, error) {
	f := schema.EntryFilter{Tenant: p.query.Tenant, Field: p.query.Field}
	switch hasIndex := p.query.Status == webhook.Pending || p.query.Status == webhook.Failed; {
	case p.event != nil:
		events, err := p.search.Events([]int64{p.event.Position}, func(_ int64, t schema.Target) bool { return p.wantsEndpoint(t) })
		if len(events) == 0 {
			return nil, schema.Span{}, err
		}
		refs := slices.DeleteFunc(events[0].Deliveries, func(r reader.DeliveryRef) bool { return !sp.Holds(r.Position()) })
		slices.Reverse(refs)
		return refs, schema.Span{}, err
	case hasIndex && sp.Last <= n.Expanded:
		var positions []int64
		filter := schema.DeliveryFilter{Status: p.query.Status, Endpoint: endpoint, Tenant: schema.TenantTerm(f.Tenant)}
		if err := p.search.Run(p.search.SQL.DeliveryPositions(sp, filter, rows, &positions)); err != nil {
			return nil, sp, err
		}
		sp.Last = sp.After
		if len(positions) == rows {
			sp.Last = positions[rows-1] - 1
		}
		refs, err := p.search.Refs(positions)
		return refs, sp, err
	case hasIndex:
		refs, rest, err := p.fromLog(n, sp.Above(n.Expanded), 0, f, rows)
		return refs, sp.UpTo(max(rest.Last, rest.After)), err
	case endpoint != 0:
		return p.fromLog(n, sp, endpoint, f, rows)
	default:
		return p.fromLog(n, sp, reader.TermOf(f), f, rows)
	}
}

func (p *deliveryPage) wantsEndpoint(t schema.Target) bool {
	return p.endpoints == nil || slices.Contains(p.endpoints, t.Endpoint)
}

func (p *deliveryPage) fromLog(n *schema.Namespace, sp schema.Span, term int64, f schema.EntryFilter, rows int) ([]reader.DeliveryRef, schema.Span, error) {
	terms := []schema.Term{schema.Numbered(term)}
	if field := schema.FieldTerm(f.Field); f.Field != "" && term != 0 && term != field {
		terms = append(terms, schema.Numbered(field))
	}
	entries, rest, err := p.search.NewEntryReader(n, f, schema.NewestFirst, terms...).Next(sp, rows)
	if err != nil {
		return nil, sp, err
	}
	var refs []reader.DeliveryRef
	for i := 0; i < len(entries) && len(refs) <= rows; i++ {
		first := len(refs)
		for target := range entries[i].Targets() {
			if sp.Holds(entries[i].Position+target.Offset) && p.wantsEndpoint(target) {
				refs = append(refs, reader.DeliveryRef{Entry: &entries[i], Target: target})
			}
		}
		slices.Reverse(refs[first:])
	}
	if len(refs) > rows {
		refs, rest = refs[:rows], sp.UpTo(refs[rows].Position())
	}
	return refs, rest, p.search.ReadStates(refs)
}

// matching applies every filter, whichever index the candidates came from.
func (p *deliveryPage) matching(refs []reader.DeliveryRef) ([]reader.DeliveryRef, error) {
	q := &p.query
	refs = slices.DeleteFunc(refs, func(r reader.DeliveryRef) bool {
		return r.Status() == "" || q.Status != "" && r.Status() != q.Status || !p.wantsEndpoint(r.Target) || reader.Hidden(q.Scope, r.Entry) ||
			q.Tenant != "" && r.Entry.Tenant != q.Tenant || q.Field != "" && r.Entry.Field != q.Field ||
			q.FieldPattern != "" && !q.FieldPattern.Matches(r.Entry.Field)
	})
	if !q.Unresolved {
		return refs, nil
	}
	type pair struct{ event, endpoint int64 }
	asked, deliveries := map[pair]bool{}, map[pair][]reader.DeliveryRef{}
	var positions []int64
	for _, r := range refs {
		asked[pair{r.Entry.EventPosition(), r.Target.Endpoint}], positions = true, append(positions, r.Entry.EventPosition())
	}
	events, err := p.search.Events(positions, func(event int64, t schema.Target) bool { return asked[pair{event, t.Endpoint}] })
	for _, e := range events {
		for _, r := range e.Deliveries {
			key := pair{e.Event.Position, r.Target.Endpoint}
			deliveries[key] = append(deliveries[key], r)
		}
	}
	return slices.DeleteFunc(refs, func(r reader.DeliveryRef) bool {
		return !reader.IsMissed(deliveries[pair{r.Entry.EventPosition(), r.Target.Endpoint}])
	}), err
}
