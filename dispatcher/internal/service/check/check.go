// Package check holds the checks of input that several use cases share.
package check

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	historystore "github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// The limits of a name (a tenant, a field, a tag) and of an idempotency key, in characters.
const (
	MaxNameChars = 200
	MaxKeyChars  = 255
)

// lookupTimeout lets a publish that has to read the store get its 503 within 5 s.
const lookupTimeout = 4 * time.Second

// Invalid returns the refusal of input that breaks a rule.
func Invalid(format string, args ...any) error {
	return webhook.Errorf(webhook.Invalid, format, args...)
}

// Forbidden returns the refusal of something that the caller may not do.
func Forbidden(format string, args ...any) error {
	return webhook.Errorf(webhook.Forbidden, format, args...)
}

// TextFault says why a name is unfit for a header or an exact match. White space around a name is
// refused, not trimmed, because the name would silently match nothing.
func TextFault(text string, limit int) string {
	switch {
	case !utf8.ValidString(text):
		return "is not UTF-8"
	case utf8.RuneCountInString(text) > limit:
		return fmt.Sprintf("is longer than %d characters", limit)
	case strings.ContainsFunc(text, unicode.IsControl):
		return "must not contain line breaks or other control characters"
	case strings.TrimSpace(text) != text:
		return "must not begin or end with white space"
	}
	return ""
}

// IdempotencyKey checks the header of that name, which may be empty.
func IdempotencyKey(key string) error {
	if fault := TextFault(key, MaxKeyChars); fault != "" {
		return Invalid("Idempotency-Key: %s", fault)
	}
	return nil
}

// Events is the part of the store that lists events.
type Events interface {
	Events(ctx context.Context, q historystore.EventQuery) (store.Page[webhook.Event], error)
}

// LatestEvent returns, without its payload, the newest event of a query that keep accepts, or nil.
func LatestEvent(ctx context.Context, from Events, query historystore.EventQuery, keep func(*webhook.Event) bool) (*webhook.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	query.Limit, query.WithoutPayloads = 1, true
	for {
		page, err := from.Events(ctx, query)
		switch {
		case err != nil:
			return nil, err
		case len(page.Items) > 0 && keep(&page.Items[0]):
			return &page.Items[0], nil
		case !page.HasMore:
			return nil, nil
		}
		query.Cursor = page.NextCursor
	}
}

// NewTenants judges the name of a tenant that a request may bring into being.
type NewTenants struct {
	Events  Events
	Tenants interface {
		Tenants(ctx context.Context, namespace, after string, limit int) ([]webhook.Tenant, error)
	}
	Directory interface {
		OfTenant(namespace, tenant string) []*directory.Entry
	}
}

// Check refuses "." and "..", unless the namespace has that tenant already. HTTP clients resolve both in a
// path, so that /tenants/./data would name another tenant.
func (n NewTenants) Check(ctx context.Context, of webhook.Scope) error {
	if refusal := n.Refusal(ctx, of); refusal != nil {
		return refusal
	}
	return nil
}

// Refusal is Check for a caller that needs the concrete type.
func (n NewTenants) Refusal(ctx context.Context, of webhook.Scope) *webhook.Error {
	if of.Tenant != "." && of.Tenant != ".." {
		return nil
	}
	switch exists, err := n.hasDotTenant(ctx, of); {
	case err != nil:
		return &webhook.Error{Kind: webhook.Unavailable, Message: "tenant: the store cannot say whether it exists", Cause: err}
	case !exists:
		return &webhook.Error{Kind: webhook.Invalid, Message: `tenant: a new one cannot be "." or "..", which a URL's path cannot hold`}
	default:
		return nil
	}
}

// hasDotTenant reports whether the tenant "." or ".." has an endpoint, a row of its own or an event.
func (n NewTenants) hasDotTenant(ctx context.Context, of webhook.Scope) (bool, error) {
	if len(n.Directory.OfTenant(of.Namespace, of.Tenant)) > 0 {
		return true, nil
	}
	// A hyphen sorts just before a dot, so the list starts at the tenant if it has a row.
	preceding := of.Tenant[1:] + "-" + string(unicode.MaxRune)
	listed, err := n.Tenants.Tenants(ctx, of.Namespace, preceding, 1)
	if err != nil || len(listed) == 1 && listed[0].ID == of.Tenant {
		return err == nil, err
	}
	query := historystore.EventQuery{Scope: webhook.Scope{Namespace: of.Namespace}, Tenant: of.Tenant}
	event, err := LatestEvent(ctx, n.Events, query, func(*webhook.Event) bool { return true })
	return event != nil, err
}

// IsEgressRefusal tells a URL that the guard does not allow from one that cannot be read.
func IsEgressRefusal(err error) bool { return strings.HasPrefix(err.Error(), egress.RefusedPrefix) }

// HostOf returns a URL's host and port, without the path, which may be secret.
func HostOf(text string) string {
	if u, err := url.Parse(text); err == nil {
		return u.Host
	}
	return ""
}

// IsBlank is true of white space and of characters that cannot be seen.
func IsBlank(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) }
