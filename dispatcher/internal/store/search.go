package store

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Period is the creation times from Since, inclusive, to Until, exclusive. A zero bound is open.
type Period struct {
	Since, Until time.Time
}

// conditions builds a WHERE clause with numbered placeholders.
type conditions struct {
	terms []string
	args  []any
}

// add appends a term, with %s for each argument's placeholder.
func (c *conditions) add(term string, args ...any) {
	placeholders := make([]any, len(args))
	for i, arg := range args {
		c.args = append(c.args, arg)
		placeholders[i] = fmt.Sprintf("$%d", len(c.args))
	}
	c.terms = append(c.terms, fmt.Sprintf(term, placeholders...))
}

// equal adds a test of a text column, unless value is empty. Its second term lets a partial index serve.
func (c *conditions) equal(name, value string) {
	if value != "" {
		c.add(name+` = %s AND `+name+` <> ''`, value)
	}
}

func (c *conditions) within(name string, sp span) {
	c.add(name+` > %s AND `+name+` <= %s`, sp.after, sp.last)
}

func (c *conditions) String() string { return ` WHERE ` + strings.Join(c.terms, ` AND `) }

// storable reports whether the texts could be in the store. PostgreSQL refuses even to compare others.
func storable(texts ...string) bool {
	for _, text := range texts {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return false
		}
	}
	return true
}

// narrow cuts a namespace's span down to the rows of table that were created in the period.
func (s *Store) narrow(ctx context.Context, table *Table, sp span, p Period) (span, error) {
	var err error
	if !p.Since.IsZero() {
		if sp.after, err = s.lastBefore(ctx, table, sp, p.Since); err != nil {
			return sp, err
		}
	}
	if !p.Until.IsZero() {
		sp.last, err = s.lastBefore(ctx, table, sp, p.Until)
	}
	return sp, err
}

// lastBefore bisects for the position that parts the rows created before at from the rest. This
// saves an index on the time, which every publish would have to pay for.
func (s *Store) lastBefore(ctx context.Context, table *Table, sp span, at time.Time) (int64, error) {
	for sp.after < sp.last {
		middle := sp.after + (sp.last-sp.after+1)/2
		var position, createdAt int64
		found, err := one(ctx, s.db, Row{&position, &createdAt}, `SELECT position, created_at FROM `+table.Name+`
			WHERE position >= $1 AND position <= $2 ORDER BY position LIMIT 1`, middle, sp.last)
		if err != nil {
			return 0, err
		}
		if found && fromMicros(createdAt).Before(at) {
			sp.after = position
		} else {
			sp.last = middle - 1
		}
	}
	return sp.after, nil
}

// scopeSpan returns a namespace's namespaceRow and positions, or all positions for the empty namespace.
func (s *Store) scopeSpan(ctx context.Context, namespace string) (namespaceRow, span, error) {
	if namespace == "" {
		return namespaceRow{}, everything, nil
	}
	a, err := s.readAccount(ctx, namespace)
	return a, a.span(), err
}

// tenantOf combines a scope's tenant with a filter's, and reports whether anything can match both.
func tenantOf(scoped, filtered string) (string, bool) {
	if scoped == "" {
		return filtered, true
	}
	return scoped, filtered == "" || filtered == scoped
}
