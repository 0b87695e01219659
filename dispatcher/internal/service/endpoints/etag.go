package endpoints

import (
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Precondition lists the ETags of which an endpoint must have one for a write to go ahead. Nil accepts any.
type Precondition []string

// ETag returns the tag that a Precondition names.
func (s *Service) ETag(e *directory.Entry) string { return s.Repository.ETag(e) }

// IsConditional reports whether the write has a Precondition.
func (a Author) IsConditional() bool { return a.only != nil }

// CheckPrecondition must be given a live read, on which the write then holds an optimistic lock.
func (a Author) CheckPrecondition(live *directory.Entry) error {
	if a.IsConditional() && !slices.Contains(a.only, a.opts.Repository.ETag(live)) {
		return webhook.Errorf(webhook.Stale, "If-Match: endpoint %s has changed since it was read, so nothing was done; read it again", live.ID)
	}
	return nil
}

// If returns the author of a write that has the Precondition.
func (a Author) If(only Precondition) Author {
	a.only = only
	return a
}

// If makes a change or a deletion of the endpoint conditional.
func (r Ref) If(only Precondition) Ref {
	r.only = only
	return r
}
