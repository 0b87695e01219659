package store

import (
	"context"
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
	// searchTimeout is how long a list looks for rows. It then returns those that it has, with a cursor.
	searchTimeout = 2 * time.Second
	// connectionTimeout is how long a read waits for its turn at a connection.
	connectionTimeout = 2 * time.Second
	// maxStep bounds the rows of one read, which is how long anybody holds a connection.
	maxStep = 512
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

// search reads for one user, taking a turn at a connection for each round trip. It implements database.Querier.
type search struct {
	*Store

	ctx      context.Context
	owner    fair.Owner
	deadline time.Time
}

func (s *Store) newSearch(ctx context.Context, scope webhook.Scope) *search {
	return &search{Store: s, ctx: ctx, owner: fair.Owner{Namespace: scope.Namespace, Tenant: scope.Tenant}, deadline: time.Now().Add(searchTimeout)}
}

func (s *search) Run(ctx context.Context, statements ...database.Statement) error {
	if !slices.ContainsFunc(statements, func(st database.Statement) bool { return st.SQL != "" }) {
		return nil
	}
	if !s.connections.Acquire(ctx, s.owner, 1, connectionTimeout) {
		return webhook.Errorf(webhook.Unavailable, "too many reads at once: this caller's share of the store's %d connections is in use", database.UserConnections)
	}
	defer s.connections.Release(s.owner, 1)
	return s.db.Reader(database.ForUsers).Run(ctx, statements...)
}

func (s *search) run(statements ...database.Statement) error { return s.Run(s.ctx, statements...) }

// namespaces returns the named one or, for "", all, the highest positions first.
func (s *search) namespaces(name string) ([]schema.Namespace, error) {
	var all []schema.Namespace
	if name != "" {
		n, err := s.readNamespace(s.ctx, s, name)
		return append(all, n), err
	}
	err := s.run(s.sql.AllNamespaces(&all))
	slices.Reverse(all)
	return all, err
}

// visibleNamespaces is namespaces without the histories that are set aside.
func (s *search) visibleNamespaces(name string) ([]schema.Namespace, error) {
	all, err := s.namespaces(name)
	return slices.DeleteFunc(all, func(n schema.Namespace) bool { return webhook.IsSetAside(n.Name) }), err
}

// spansIn returns, oldest first, the parts of a namespace that were created in a period and lie within sp.
func (s *search) spansIn(n *schema.Namespace, sp schema.Span, p Period) ([]schema.Span, error) {
	runs := n.Runs(n.Span())
	spans := slices.Clone(runs)
	var bisections []database.Statement
	for i, run := range runs {
		if !p.Since.IsZero() {
			bisections = append(bisections, s.sql.LastBefore(run, p.Since, &spans[i].After))
		}
		if !p.Until.IsZero() {
			bisections = append(bisections, s.sql.LastBefore(run, p.Until, &spans[i].Last))
		}
	}
	err := s.run(bisections...)
	for i := range spans {
		// What is not converted yet may belong to the period.
		spans[i].Last = max(spans[i].Last, min(runs[i].Last, n.Unconverted))
		spans[i] = spans[i].Above(sp.After).UpTo(sp.Last)
	}
	return slices.DeleteFunc(spans, schema.Span.Empty), err
}

// walk calls step on the spans, in order, until it reports that it has enough or time runs out. step
// returns what is left of its span. walk returns what is left of the one in which it stopped, or false at the end.
func (s *search) walk(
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
		for enough := false; !sp.Empty(); rows = min(2*rows, maxStep) {
			var err error
			if sp, enough, err = step(sp, min(rows, maxStep)); err != nil || enough || !sp.Empty() && time.Now().After(s.deadline) {
				return sp, true, err
			}
		}
		if rest := whole.UpTo(n.Unconverted); !rest.Empty() {
			return rest, true, ErrConverting
		}
	}
	return schema.Span{}, false, nil
}

// termOf picks the term that is likely to have the fewest entries, or 0.
func termOf(f schema.EntryFilter) int64 {
	switch {
	case f.Tenant != "":
		return schema.TenantTerm(f.Tenant)
	case f.Field != "":
		return schema.FieldTerm(f.Field)
	default:
		return 0
	}
}

// resume returns the positions that follow a newest-first cursor, which may be empty.
func (s *Store) resume(text string, want schema.Listing) (schema.Span, error) {
	if text == "" {
		return schema.Everything, nil
	}
	c, err := s.codec.ParseCursor(text, want)
	return schema.Everything.UpTo(c.Position - 1), err
}

// locate calls found with the position that an id leads to, until that reports a match. It reports whether one did.
func (s *search) locate(prefix, text string, found func(id string, position int64) (bool, error)) (bool, error) {
	id, ok := webhook.ParseID(prefix, text)
	if !ok {
		return false, nil
	}
	if position := s.codec.Position(prefix, id); position != 0 {
		if matched, err := found(id, position); matched || err != nil {
			return matched, err
		}
	}
	if s.converter != nil {
		if err := s.converter.ConvertID(s.ctx, id); err != nil {
			return false, err
		}
	}
	var position int64
	if err := s.run(s.sql.OldID(id, &position)); err != nil || position == 0 {
		return false, err
	}
	return found(id, position)
}

// storable reports whether the texts could be in the store. PostgreSQL refuses even to compare others.
func storable(texts ...string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) || strings.ContainsRune(text, 0) })
}

// tenantOf combines a scope's tenant with a filter's, and reports whether anything can match both.
func tenantOf(scoped, filtered string) (string, bool) {
	if scoped == "" {
		return filtered, true
	}
	return scoped, filtered == "" || filtered == scoped
}

// sees reports whether an entry is in a scope whose namespace is n.
func sees(scope webhook.Scope, n *schema.Namespace, e *schema.Entry) bool {
	return schema.NamespaceOf(e.Position) == n.Number && scope.Sees(n.Name, e.Tenant) && !hidden(scope, e)
}

// hidden reports whether an entry is kept from a scope that has its tenant.
func hidden(scope webhook.Scope, e *schema.Entry) bool { return e.Internal && scope.Tenant != "" }
