package reader

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// SearchTimeout is how long a list looks for rows. It then returns those that it has, with a cursor.
	SearchTimeout = 2 * time.Second
	// ConnectionTimeout is how long a read waits for its turn at a connection.
	ConnectionTimeout = 2 * time.Second
	// MaxStep bounds the rows of one read, which is how long anybody holds a connection.
	MaxStep = 512
)

// Period is the creation times from Since, inclusive, to Until, exclusive. A zero bound is open.
type Period struct {
	Since, Until time.Time
}

// Page is part of a list. It may be short, or even empty, and still have more.
type Page[T any] struct {
	Items []T
	// NextCursor is empty at the end of a list, but never in a feed.
	NextCursor string
	HasMore    bool
}

// Search reads for one user, whose round trips take turns with other users' at the connections.
type Search struct {
	Log
	DB    *DB
	Owner fair.Owner
	// Deadline is when a list stops looking for more rows.
	Deadline time.Time
}

// Namespaces returns the named one or, for "", all, the highest positions first.
func (s *Search) Namespaces(name string) ([]schema.Namespace, error) {
	var all []schema.Namespace
	if name != "" {
		n, err := s.Namespace(name)
		return append(all, n), err
	}
	err := s.Run(s.SQL.AllNamespaces(&all))
	slices.Reverse(all)
	return all, err
}

// VisibleNamespaces is Namespaces without the histories that are set aside.
func (s *Search) VisibleNamespaces(name string) ([]schema.Namespace, error) {
	all, err := s.Namespaces(name)
	return slices.DeleteFunc(all, func(n schema.Namespace) bool { return webhook.IsSetAside(n.Name) }), err
}

// SpansIn returns, oldest first, the parts of a namespace that were created in a period and lie within sp.
func (s *Search) SpansIn(n *schema.Namespace, sp schema.Span, p Period) ([]schema.Span, error) {
	runs := n.Runs(n.Span())
	spans := slices.Clone(runs)
	var bisections []database.Statement
	for i, run := range runs {
		if !p.Since.IsZero() {
			bisections = append(bisections, s.SQL.LastBefore(run, p.Since, &spans[i].After))
		}
		if !p.Until.IsZero() {
			bisections = append(bisections, s.SQL.LastBefore(run, p.Until, &spans[i].Last))
		}
	}
	err := s.Run(bisections...)
	for i := range spans {
		// What is not converted yet may belong to the period.
		spans[i].Last = max(spans[i].Last, min(runs[i].Last, n.Unconverted))
		spans[i] = spans[i].Above(sp.After).UpTo(sp.Last)
	}
	return slices.DeleteFunc(spans, schema.Span.Empty), err
}

// Walk calls step on the spans, in order, until it reports that it has enough or time runs out. step
// returns what is left of its span. Walk returns what is left of the one in which it stopped, or false at the end.
func (s *Search) Walk(
	n *schema.Namespace, spans []schema.Span, order schema.Order, step func(sp schema.Span, rows int) (rest schema.Span, enough bool, err error), rows int,
) (schema.Span, bool, error) {
	if order == schema.NewestFirst {
		slices.Reverse(spans)
	}
	for _, whole := range spans {
		sp := whole.Above(n.Unconverted)
		if order == schema.OldestFirst && sp != whole {
			return whole, true, ErrConverting
		}
		for enough := false; !sp.Empty(); rows = min(2*rows, MaxStep) {
			var err error
			if sp, enough, err = step(sp, min(rows, MaxStep)); err != nil || enough || !sp.Empty() && time.Now().After(s.Deadline) {
				return sp, true, err
			}
		}
		if rest := whole.UpTo(n.Unconverted); !rest.Empty() {
			return rest, true, ErrConverting
		}
	}
	return schema.Span{}, false, nil
}

// TermOf picks the term that is likely to have the fewest entries, or 0.
func TermOf(f schema.EntryFilter) int64 {
	switch {
	case f.Tenant != "":
		return schema.TenantTerm(f.Tenant)
	case f.Field != "":
		return schema.FieldTerm(f.Field)
	default:
		return 0
	}
}

// Resume returns the positions that follow a newest-first cursor, which may be empty.
func (s *Search) Resume(text string, want schema.Listing) (schema.Span, error) {
	if text == "" {
		return schema.Everything, nil
	}
	c, err := s.DB.Codec.ParseCursor(text, want)
	return schema.Everything.UpTo(c.Position - 1), err
}

// locate calls found with the position that an id leads to, until that reports a match. It reports whether one did.
func (s *Search) locate(prefix, text string, found func(id string, position int64) (bool, error)) (bool, error) {
	id, ok := webhook.ParseID(prefix, text)
	if !ok {
		return false, nil
	}
	if position := s.DB.Codec.Position(prefix, id); position != 0 {
		if matched, err := found(id, position); matched || err != nil {
			return matched, err
		}
	}
	if s.DB.Converter != nil {
		if err := s.DB.Converter.ConvertID(s.Ctx, id); err != nil {
			return false, err
		}
	}
	var position int64
	if err := s.Run(s.SQL.OldID(id, &position)); err != nil || position == 0 {
		return false, err
	}
	return found(id, position)
}

// Storable reports whether the texts could be in the store. PostgreSQL fails a query that has invalid UTF-8 or a NUL.
func Storable(texts ...string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) || strings.ContainsRune(text, 0) })
}

// TenantOf combines a scope's tenant with a filter's, and reports whether anything can match both.
func TenantOf(scoped, filtered string) (string, bool) {
	if scoped == "" {
		return filtered, true
	}
	return scoped, filtered == "" || filtered == scoped
}

// sees reports whether an entry is in a scope whose namespace is n.
func sees(scope webhook.Scope, n *schema.Namespace, e *schema.Entry) bool {
	return schema.NamespaceOf(e.Position) == n.Number && scope.Sees(n.Name, e.Tenant) && !Hidden(scope, e)
}

// Hidden reports whether an entry is internal, and so hidden from a scope that names a tenant.
func Hidden(scope webhook.Scope, e *schema.Entry) bool { return e.Internal && scope.Tenant != "" }

// LookUpEvent returns nil if no namespace has the event.
func (s *Search) LookUpEvent(id string) (*schema.Entry, error) {
	var entries []schema.Entry
	found, err := s.locate(webhook.EventPrefix, id, func(id string, position int64) (bool, error) {
		entries = nil
		err := s.Run(s.SQL.EntriesAt([]int64{position}, schema.EntryFilter{EventsOnly: true}, schema.OldestFirst, &entries))
		return len(entries) == 1 && s.DB.Codec.EventID(&entries[0]) == id, err
	})
	if !found || err != nil {
		return nil, err
	}
	return &entries[0], nil
}

// FindEvent returns an event that the scope may see, or NotFound.
func (s *Search) FindEvent(scope webhook.Scope, id string) (*schema.Entry, error) {
	e, err := s.LookUpEvent(id)
	if err != nil {
		return nil, err
	}
	n, err := s.Namespace(scope.Namespace)
	if err == nil && (e == nil || !sees(scope, &n, e)) {
		err = EventNotFound(id)
	}
	return e, err
}

// EventNotFound is the error for an event that does not exist, or that the caller may not see.
func EventNotFound(id string) error {
	return webhook.Errorf(webhook.NotFound, "event %q not found", id)
}

// FindDelivery returns a delivery that the scope may see, with its state, or NotFound.
func (s *Search) FindDelivery(scope webhook.Scope, id string) (DeliveryRef, error) {
	var refs []DeliveryRef
	found, err := s.locate(webhook.DeliveryPrefix, id, func(id string, position int64) (matched bool, err error) {
		refs, err = s.Refs([]int64{position})
		return len(refs) == 1 && refs[0].Status() != "" && s.DB.Codec.DeliveryID(refs[0].Entry, refs[0].Target) == id, err
	})
	if err != nil {
		return DeliveryRef{}, err
	}
	n, err := s.Namespace(scope.Namespace)
	if err != nil || !found || !sees(scope, &n, refs[0].Entry) {
		return DeliveryRef{}, cmp.Or(err, DeliveryNotFound(id))
	}
	return refs[0], nil
}

// DeliveryNotFound is the error for a delivery that does not exist, or that the caller may not see.
func DeliveryNotFound(id string) error {
	return webhook.Errorf(webhook.NotFound, "delivery %q not found", id)
}

// EndpointsNamed resolves an id, a name or both, in one namespace or with "" in all.
func (s *Search) EndpointsNamed(namespace, id, name string) (rows []schema.Endpoint, err error) {
	switch {
	case !Storable(id, name):
	case id != "":
		err = s.Run(s.SQL.EndpointsByID([]string{id}, &rows))
	default:
		err = s.Run(s.SQL.EndpointsByName(name, &rows))
	}
	return slices.DeleteFunc(rows, func(e schema.Endpoint) bool {
		return namespace != "" && e.Namespace != namespace || name != "" && e.Name != name
	}), err
}
