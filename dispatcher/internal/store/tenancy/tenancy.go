package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// MaxTokens is how many live tokens a tenant may have.
	MaxTokens = 1000
	// maxConsoleTokens is how many of a user's are kept. A newer one replaces the oldest.
	maxConsoleTokens = 50
	// keyUseLife is how long the last use of a key is remembered.
	keyUseLife = 400 * 24 * time.Hour
)

// Tokens is what issuing and checking tokens needs of the store. The scope of a tenant's token names the tenant.
type Tokens interface {
	CreateToken(ctx context.Context, token *webhook.Token) (text string, err error)
	TokenExpiry(text string) (time.Time, bool)
	TokenByHash(ctx context.Context, reader webhook.Scope, hash webhook.TokenHash) (webhook.Token, error)
	Tokens(ctx context.Context, of webhook.Scope, belowID string, limit int) ([]webhook.Token, error)
	RevokeToken(ctx context.Context, of webhook.Scope, id string) (webhook.TokenHash, error)

	NoteUses(ctx context.Context, namespace string, uses []Use) error
	KeyUses(ctx context.Context, namespace, after string, limit int) ([]KeyUse, error)
}

// CreateToken stores a token, and returns its text, which cannot be had again. A tenant with MaxTokens is refused.
func (s *Store) CreateToken(ctx context.Context, token *webhook.Token) (string, error) {
	text := s.codec.NewToken(token.ExpiresAt)
	insert := s.sql.InsertToken(token, webhook.HashToken(text))
	scope, user := token.Scope, token.Name
	err := s.task(ctx, scope, nil, 8, func(t *txn, _ *namespaceRow) error {
		if scope.Tenant == "" {
			return t.tx.Send(t.ctx, insert, t.sql.TrimConsoleTokens(scope.Namespace, user, maxConsoleTokens))
		}
		var live int64
		if err := t.tx.Run(t.ctx, t.sql.CountTokens(scope, t.now, &live)); err != nil {
			return err
		}
		if live >= MaxTokens {
			return webhook.Errorf(webhook.Invalid, "tenant: it has %d tokens already, which is the limit; revoke one, or let one expire", MaxTokens)
		}
		return t.tx.Send(t.ctx, insert, t.sql.ListTenant(scope))
	})
	if err != nil {
		return "", err
	}
	return text, nil
}

// TokenExpiry needs no I/O. It reports false for a text that this store has not issued.
func (s *Store) TokenExpiry(text string) (time.Time, bool) { return s.codec.TokenExpiry(text) }

// TokenByHash returns NotFound for a token that is not stored. The read is charged to reader.
func (s *Store) TokenByHash(ctx context.Context, reader webhook.Scope, hash webhook.TokenHash) (webhook.Token, error) {
	search := s.newSearch(ctx, reader)
	search.owner.Member = "tokens"
	var found []webhook.Token
	if err := search.run(s.sql.TokenByHash(hash, &found)); err != nil || len(found) == 0 {
		return webhook.Token{}, cmp.Or(unavailable(err), webhook.Errorf(webhook.NotFound, "token not found"))
	}
	return found[0], nil
}

// Tokens returns a tenant's live tokens, newest first. belowID is empty for the first page.
func (s *Store) Tokens(ctx context.Context, of webhook.Scope, belowID string, limit int) ([]webhook.Token, error) {
	var tokens []webhook.Token
	err := s.newSearch(ctx, of).run(s.sql.Tokens(of, s.clock.Now(), cmp.Or(belowID, webhook.TokenIDPrefix+"~"), limit, &tokens))
	return tokens, unavailable(err)
}

// RevokeToken deletes one of a tenant's tokens, or returns NotFound.
func (s *Store) RevokeToken(ctx context.Context, of webhook.Scope, id string) (webhook.TokenHash, error) {
	var deleted []webhook.TokenHash
	err := s.ledgerTask(ctx, of, 4, func(t *txn, _ *namespaceRow) error {
		if err := t.tx.Run(t.ctx, t.sql.DeleteToken(of, id, t.now, &deleted)); err != nil || len(deleted) == 0 {
			return err
		}
		return t.addToLedger(of.Namespace, webhook.LedgerEntry{Kind: webhook.Revocation}, 0)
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
func (s *Store) NoteUses(ctx context.Context, namespace string, uses []Use) error {
	for some := range slices.Chunk(uses, taskRows) {
		statements := make([]database.Statement, len(some))
		for i, use := range some {
			if statements[i] = s.sql.NoteTokenUse(use.TokenID, use.At); use.TokenID == "" {
				statements[i] = s.sql.NoteKeyUse(namespace, use.KeyName, use.At)
			}
		}
		err := s.task(ctx, webhook.Scope{Namespace: namespace}, nil, len(some), func(t *txn, _ *namespaceRow) error {
			return t.tx.Send(t.ctx, statements...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// KeyUses returns, by name, the keys that have been used and whose names sort after one.
func (s *Store) KeyUses(ctx context.Context, namespace, after string, limit int) ([]KeyUse, error) {
	var uses []KeyUse
	err := s.newSearch(ctx, webhook.Scope{Namespace: namespace}).run(s.sql.KeyUses(namespace, after, limit, &uses))
	return uses, unavailable(err)
}

// dropLapsed deletes expired tokens, old uses of keys, and the counts of erasures that nobody came back for.
func (r *retaining) dropLapsed(cutoff Cutoff) error {
	return cmp.Or(
		r.deleteAll(func(deleted *[]int64) database.Statement {
			return r.sql.DeleteExpiredTokens(cutoff(webhook.ExpiredTokenLife), taskRows, deleted)
		}),
		r.deleteAll(func(deleted *[]int64) database.Statement { return r.sql.DeleteKeyUses(cutoff(keyUseLife), deleted) }),
		r.deleteAll(func(deleted *[]int64) database.Statement {
			return r.sql.DeleteOldErasures(cutoff(erasureCountsLife), deleted)
		}))
}
