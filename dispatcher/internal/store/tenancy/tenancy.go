// Package tenancy stores tenants' names, contacts and suspensions, tokens, and when keys and tokens were last used.
package tenancy

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Tenancy keeps tenants and their tokens. A scope that it is given names a tenant, except for a console's token.
type Tenancy struct {
	db     *reader.DB
	writer *writer.Writer
}

// New returns a store's tenancy.
func New(db *reader.DB, w *writer.Writer) *Tenancy { return &Tenancy{db, w} }

// Tenant returns a tenant's name and state. One that has never been changed has only its id.
func (s *Tenancy) Tenant(ctx context.Context, of webhook.Scope) (webhook.Tenant, error) {
	tenant := webhook.Tenant{ID: of.Tenant}
	err := s.db.Search(ctx, of).Run(s.db.SQL.Tenant(of, &tenant))
	return tenant, database.Unavailable(err)
}

// Tenants returns, by id, the tenants that have been changed or given a token, and whose ids sort after one.
func (s *Tenancy) Tenants(ctx context.Context, namespace, after string, limit int) ([]webhook.Tenant, error) {
	var tenants []webhook.Tenant
	err := s.db.Search(ctx, webhook.Scope{Namespace: namespace}).Run(s.db.SQL.Tenants(namespace, after, limit, &tenants))
	return tenants, database.Unavailable(err)
}

// TenantChange is a patch of a tenant. Nil fields stay as they are.
type TenantChange struct {
	Name      *string
	Suspended *bool
	Contacts  *[]string
	Language  *webhook.Language
	Retention *time.Duration
	Metadata  *map[string]string
}

// ChangeTenant returns Conflict for lifting the suspension of a tenant that is being offboarded.
func (s *Tenancy) ChangeTenant(ctx context.Context, of webhook.Scope, change TenantChange) (before, after webhook.Tenant, err error) {
	var was, is webhook.Tenant
	err = s.writer.Task(ctx, of, 4, func(t *writer.Txn, _ *writer.NamespaceRow) (err error) {
		was, is, err = ChangeIn(t, of, change)
		return err
	})
	if err != nil {
		return before, after, err
	}
	if change.Suspended != nil {
		s.writer.LedgerChanged(ctx, of.Namespace)
	}
	return was, is, nil
}

// ChangeIn is ChangeTenant as a part of a larger transaction.
func ChangeIn(t *writer.Txn, of webhook.Scope, change TenantChange) (before, after webhook.Tenant, err error) {
	before.ID = of.Tenant
	if err := t.Run(t.SQL.Tenant(of, &before)); err != nil {
		return before, after, err
	}
	after = before
	if change.Name != nil {
		after.Name = *change.Name
	}
	if change.Suspended != nil {
		after.Suspended, after.Offboarded = *change.Suspended, before.Offboarded && *change.Suspended
	}
	if change.Language != nil {
		after.Language = *change.Language
	}
	if change.Contacts != nil {
		after.Contacts = *change.Contacts
	}
	if change.Retention != nil {
		after.Retention = *change.Retention
	}
	if change.Metadata != nil {
		after.Metadata = *change.Metadata
	}
	switch {
	case reflect.DeepEqual(after, before):
	case after.Suspended == before.Suspended:
		err = t.Send(t.SQL.SaveTenant(of.Namespace, &after))
	case before.Offboarding:
		err = webhook.Errorf(webhook.Conflict, "suspended: the tenant is still being offboarded; try again once offboarding is false")
	default:
		err = t.Send(t.SQL.SaveTenant(of.Namespace, &after), t.SQL.DeleteFinishedErasure(schema.ErasureKey{Scope: of}), t.SQL.MarkSuspensions())
		if err == nil {
			err = t.AddToLedger(of.Namespace, webhook.LedgerEntry{Kind: webhook.Suspension, Subject: of.Tenant, Lifted: !after.Suspended}, 0)
		}
	}
	if err == nil && change.Contacts != nil && len(after.Contacts) == 0 {
		err = t.Send(t.SQL.DeleteMail(of)...)
	}
	return before, after, err
}

// Suspensions is the suspended tenants of every namespace.
type Suspensions struct {
	Tenants map[webhook.Scope]bool

	mark string
}

// Suspensions returns known itself, for the cost of reading one row, unless something has changed since it
// was read. known may be nil. The store need not have been started.
func (s *Tenancy) Suspensions(ctx context.Context, known *Suspensions) (*Suspensions, error) {
	var mark []byte
	if err := s.db.Run(ctx, s.db.SQL.SuspensionsMark(&mark)); err != nil || known != nil && known.mark == string(mark) {
		return known, database.Unavailable(err)
	}
	// These are read after the mark, so a change in between is only read twice.
	var tenants []webhook.Scope
	if err := s.db.Run(ctx, s.db.SQL.SuspendedTenants(&tenants)); err != nil {
		return known, database.Unavailable(err)
	}
	now := &Suspensions{Tenants: make(map[webhook.Scope]bool, len(tenants)), mark: string(mark)}
	for _, tenant := range tenants {
		now.Tenants[tenant] = true
	}
	return now, nil
}

const (
	// MaxTokens is how many live tokens a tenant may have.
	MaxTokens = 1000
	// maxConsoleTokens is how many of a user's are kept. A newer one replaces the oldest.
	maxConsoleTokens = 50
)

// CreateToken stores a token, and returns its text, which cannot be had again. A tenant with MaxTokens is refused.
func (s *Tenancy) CreateToken(ctx context.Context, token *webhook.Token) (string, error) {
	text := s.db.Codec.NewToken(token.ExpiresAt)
	insert := s.db.SQL.InsertToken(token, webhook.HashToken(text))
	scope, user := token.Scope, token.Name
	err := s.writer.Task(ctx, scope, 8, func(t *writer.Txn, _ *writer.NamespaceRow) error {
		if scope.Tenant == "" {
			return t.Send(insert, t.SQL.TrimConsoleTokens(scope.Namespace, user, maxConsoleTokens))
		}
		var live int64
		if err := t.Run(t.SQL.CountTokens(scope, t.Now, &live)); err != nil {
			return err
		}
		if live >= MaxTokens {
			return webhook.Errorf(webhook.Invalid, "tenant: it has %d tokens already, which is the limit; revoke one, or let one expire", MaxTokens)
		}
		return t.Send(insert, t.SQL.ListTenant(scope))
	})
	if err != nil {
		return "", err
	}
	return text, nil
}

// TokenExpiry needs no I/O. It reports false for a text that this store has not issued.
func (s *Tenancy) TokenExpiry(text string) (time.Time, bool) { return s.db.Codec.TokenExpiry(text) }

// TokenByHash returns NotFound for a token that is not stored. The read is charged to caller.
func (s *Tenancy) TokenByHash(ctx context.Context, caller webhook.Scope, hash webhook.TokenHash) (webhook.Token, error) {
	search := s.db.SearchAs(ctx, fair.Owner{Namespace: caller.Namespace, Tenant: caller.Tenant, Member: "tokens"})
	var found []webhook.Token
	if err := search.Run(s.db.SQL.TokenByHash(hash, &found)); err != nil || len(found) == 0 {
		return webhook.Token{}, cmp.Or(database.Unavailable(err), webhook.Errorf(webhook.NotFound, "token not found"))
	}
	return found[0], nil
}

// Tokens returns a tenant's live tokens, newest first. belowID is empty for the first page.
func (s *Tenancy) Tokens(ctx context.Context, of webhook.Scope, belowID string, limit int) ([]webhook.Token, error) {
	var tokens []webhook.Token
	err := s.db.Search(ctx, of).Run(s.db.SQL.Tokens(of, s.db.Clock.Now(), cmp.Or(belowID, webhook.TokenIDPrefix+"~"), limit, &tokens))
	return tokens, database.Unavailable(err)
}

// RevokeToken deletes one of a tenant's tokens, or returns NotFound.
func (s *Tenancy) RevokeToken(ctx context.Context, of webhook.Scope, id string) (webhook.TokenHash, error) {
	var deleted []webhook.TokenHash
	err := s.writer.LedgerTask(ctx, of, 4, func(t *writer.Txn, _ *writer.NamespaceRow) error {
		if err := t.Run(t.SQL.DeleteToken(of, id, t.Now, &deleted)); err != nil || len(deleted) == 0 {
			return err
		}
		return t.AddToLedger(of.Namespace, webhook.LedgerEntry{Kind: webhook.Revocation}, 0)
	})
	if err != nil || len(deleted) == 0 {
		return webhook.TokenHash{}, cmp.Or(err, webhook.Errorf(webhook.NotFound, "token %q not found", id))
	}
	return deleted[0], nil
}

// Use is a request that was made with a token or, if TokenID is empty, with the key in a Secret.
type Use struct {
	TokenID, KeyName string
	At               time.Time
}

// KeyUse is when the key in a Secret was last used.
type KeyUse = schema.KeyUse

// NoteUses records when some of a namespace's keys and tokens were last used.
func (s *Tenancy) NoteUses(ctx context.Context, namespace string, uses []Use) error {
	for some := range slices.Chunk(uses, writer.TaskRows) {
		statements := make([]database.Statement, len(some))
		for i, use := range some {
			if use.TokenID == "" {
				statements[i] = s.db.SQL.NoteKeyUse(namespace, use.KeyName, use.At)
			} else {
				statements[i] = s.db.SQL.NoteTokenUse(use.TokenID, use.At)
			}
		}
		if err := s.writer.Exec(ctx, webhook.Scope{Namespace: namespace}, len(some), statements...); err != nil {
			return err
		}
	}
	return nil
}

// KeyUses returns, by name, the keys that have been used and whose names sort after one.
func (s *Tenancy) KeyUses(ctx context.Context, namespace, after string, limit int) ([]KeyUse, error) {
	var uses []KeyUse
	err := s.db.Search(ctx, webhook.Scope{Namespace: namespace}).Run(s.db.SQL.KeyUses(namespace, after, limit, &uses))
	return uses, database.Unavailable(err)
}
