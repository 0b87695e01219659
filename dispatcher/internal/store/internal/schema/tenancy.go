package schema

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var (
	tokensTable  = newTable("tokens", "id:t hash:b namespace:t tenant:t name:t scopes:t return_url:t created_at expires_at last_used_at signed_in_user:t")
	keyUsesTable = newTable("key_uses", "namespace:t name:t last_used_at")
)

// A token's text is its expiry, random bytes and a mark made with the store's secret. The mark only spares
// the database the tokens that are forged or long expired: the stored hash is what admits one.
const (
	tokenExpirySize = 8
	tokenBodySize   = tokenExpirySize + 22
	tokenMarkSize   = 10
)

var tokenEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

func (c *Codec) tokenText(body []byte) string {
	mac := hmac.New(sha256.New, c.nonceKey)
	mac.Write([]byte(webhook.TokenPrefix))
	mac.Write(body)
	return webhook.TokenPrefix + tokenEncoding.EncodeToString(mac.Sum(bytes.Clone(body))[:tokenBodySize+tokenMarkSize])
}

// NewToken returns the text of a token that nobody can guess.
func (c *Codec) NewToken(expiresAt time.Time) string {
	body := make([]byte, tokenBodySize)
	binary.BigEndian.PutUint64(body, uint64(expiresAt.UnixMicro()))
	_, _ = rand.Read(body[tokenExpirySize:]) // It never fails.
	return c.tokenText(body)
}

// TokenExpiry reports false for a text that NewToken has not returned.
func (c *Codec) TokenExpiry(text string) (time.Time, bool) {
	encoded := strings.TrimPrefix(text, webhook.TokenPrefix)
	if len(encoded) != tokenEncoding.EncodedLen(tokenBodySize+tokenMarkSize) {
		return time.Time{}, false
	}
	raw, err := tokenEncoding.DecodeString(encoded)
	if err != nil || len(raw) < tokenBodySize || !hmac.Equal([]byte(c.tokenText(raw[:tokenBodySize])), []byte(text)) {
		return time.Time{}, false
	}
	return FromMicros(int64(binary.BigEndian.Uint64(raw))), true
}

const selectTokens = `SELECT id, namespace, tenant, name, scopes, return_url, created_at, expires_at, last_used_at, signed_in_user FROM tokens `

func scanToken(s scanner, t *webhook.Token) error {
	var scopes, user string
	var created, expires, used int64
	err := s.Scan(&t.ID, &t.Scope.Namespace, &t.Scope.Tenant, &t.Name, &scopes, &t.ReturnURL, &created, &expires, &used, &user)
	t.Scopes, t.CreatedAt, t.ExpiresAt, t.LastUsedAt = strings.Fields(scopes), FromMicros(created), FromMicros(expires), FromMicros(used)
	return cmp.Or(err, decodeUser(user, &t.User))
}

func hashes(into *[]webhook.TokenHash) func(scanner) error {
	return collect(into, func(s scanner, hash *webhook.TokenHash) error {
		var stored []byte
		err := s.Scan(&stored)
		copy(hash[:], stored)
		return err
	})
}

// InsertToken stores a token that has not been used.
func (SQL) InsertToken(t *webhook.Token, hash webhook.TokenHash) Statement {
	return Statement{
		SQL: `INSERT INTO tokens (` + tokensTable.ColumnList() + `) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0, $10)`,
		Args: row{
			t.ID, hash[:], t.Scope.Namespace, t.Scope.Tenant, t.Name, strings.Join(t.Scopes, " "), t.ReturnURL, Micros(t.CreatedAt), Micros(t.ExpiresAt),
			encodeUser(t.User),
		},
	}
}

// TokenByHash reads one token, or none.
func (SQL) TokenByHash(hash webhook.TokenHash, into *[]webhook.Token) Statement {
	return Statement{SQL: selectTokens + `WHERE hash = $1`, Args: row{hash[:]}, Each: collect(into, scanToken)}
}

// Tokens reads, newest first, up to limit of a tenant's tokens that are live and whose ids sort below one.
func (SQL) Tokens(of webhook.Scope, now time.Time, below string, limit int, into *[]webhook.Token) Statement {
	return Statement{
		SQL:  selectTokens + `WHERE namespace = $1 AND tenant = $2 AND id < $3 AND expires_at > $4 ORDER BY id DESC LIMIT $5`,
		Args: row{of.Namespace, of.Tenant, below, Micros(now), int64(limit)}, Each: collect(into, scanToken),
	}
}

// CountTokens counts a tenant's tokens that are live.
func (SQL) CountTokens(of webhook.Scope, now time.Time, into *int64) Statement {
	return Statement{
		SQL:  `SELECT count(*) FROM tokens WHERE namespace = $1 AND tenant = $2 AND expires_at > $3`,
		Args: row{of.Namespace, of.Tenant, Micros(now)}, Each: single(into),
	}
}

// DeleteToken deletes one of a tenant's tokens, if it is live.
func (SQL) DeleteToken(of webhook.Scope, id string, now time.Time, deleted *[]webhook.TokenHash) Statement {
	return Statement{
		SQL:  `DELETE FROM tokens WHERE namespace = $1 AND tenant = $2 AND id = $3 AND expires_at > $4 RETURNING hash`,
		Args: row{of.Namespace, of.Tenant, id, Micros(now)}, Each: hashes(deleted),
	}
}

// DeleteTokens deletes all of a tenant's tokens.
func (SQL) DeleteTokens(of webhook.Scope, deleted *[]webhook.TokenHash) Statement {
	return Statement{
		SQL: `DELETE FROM tokens WHERE namespace = $1 AND tenant = $2 RETURNING hash`, Args: row{of.Namespace, of.Tenant}, Each: hashes(deleted),
	}
}

// TrimConsoleTokens deletes all but the newest of a user's console tokens.
func (SQL) TrimConsoleTokens(namespace, user string, keep int) Statement {
	const ofUser = `FROM tokens WHERE namespace = $1 AND tenant = '' AND name = $2`
	return Statement{
		SQL: `DELETE ` + ofUser + ` AND id <= (SELECT id ` + ofUser + ` ORDER BY id DESC LIMIT 1 OFFSET $3)`, Args: row{namespace, user, int64(keep)},
	}
}

// DeleteExpiredTokens deletes up to limit of the tokens that expired before a time.
func (SQL) DeleteExpiredTokens(before time.Time, limit int, deleted *[]int64) Statement {
	return Statement{
		SQL:  `DELETE FROM tokens WHERE id IN (SELECT id FROM tokens WHERE expires_at < $1 ORDER BY expires_at LIMIT $2) RETURNING expires_at`,
		Args: row{Micros(before), int64(limit)}, Each: column(deleted),
	}
}

// NoteTokenUse moves a token's last use back only if a wrong clock has dated it ahead.
func (SQL) NoteTokenUse(id string, at time.Time) Statement {
	return Statement{
		SQL: `UPDATE tokens SET last_used_at = $2 WHERE id = $1 AND (last_used_at < $2 OR last_used_at > $3)`, Args: row{id, Micros(at), Micros(at.Add(ClockTolerance))},
	}
}

// NoteKeyUse is NoteTokenUse for a key.
func (SQL) NoteKeyUse(namespace, name string, at time.Time) Statement {
	return Statement{SQL: `INSERT INTO key_uses (namespace, name, last_used_at) VALUES ($1, $2, $3) ON CONFLICT (namespace, name)
		DO UPDATE SET last_used_at = excluded.last_used_at WHERE key_uses.last_used_at < excluded.last_used_at OR key_uses.last_used_at > $4`,
		Args: row{namespace, name, Micros(at), Micros(at.Add(ClockTolerance))}}
}

// KeyUse is when the key in a Secret was last used.
type KeyUse struct {
	Name       string
	LastUsedAt time.Time
}

// KeyUses reads, by name, up to limit of a namespace's keys whose names sort after one.
func (SQL) KeyUses(namespace, after string, limit int, into *[]KeyUse) Statement {
	return Statement{
		SQL: `SELECT name, last_used_at FROM key_uses WHERE namespace = $1 AND name > $2 ORDER BY name LIMIT $3`, Args: row{namespace, after, int64(limit)},
		Each: collect(into, func(s scanner, use *KeyUse) error {
			var at int64
			err := s.Scan(&use.Name, &at)
			use.LastUsedAt = FromMicros(at)
			return err
		}),
	}
}

// DeleteKeyUses forgets the keys that have not been used since a time.
func (SQL) DeleteKeyUses(before time.Time, deleted *[]int64) Statement {
	return Statement{SQL: `DELETE FROM key_uses WHERE last_used_at < $1 RETURNING last_used_at`, Args: row{Micros(before)}, Each: column(deleted)}
}

var tenantsTable = newTable("tenants", "namespace:t id:t name:t suspended contacts:t language:t retention metadata:t")

// An offboarding suspends its tenant no later than it is recorded, so a later entry of a suspension is a lift or a new one.
const selectTenants = `SELECT id, name, contacts, language, retention, metadata, suspended, coalesce((SELECT offboard FROM erasures AS e
	WHERE e.namespace = t.namespace AND e.tenant = t.id AND e.event = 0 AND e.finished_at = 0), 0),
	(SELECT count(*) FROM ledger AS o JOIN ledger AS s ON s.namespace = o.namespace AND s.kind = '` + string(webhook.Suspension) + `' AND s.subject = o.subject
		WHERE o.namespace = t.namespace AND o.kind = '` + string(webhook.Offboarding) + `' AND o.subject = t.id AND s.at <= o.at)
	FROM tenants AS t `

func scanTenant(s scanner, t *webhook.Tenant) error {
	var suspended, offboarding, offboarded int64
	var contacts, language, metadata string
	err := s.Scan(&t.ID, &t.Name, &contacts, &language, (*int64)(&t.Retention), &metadata, &suspended, &offboarding, &offboarded)
	if err == nil && metadata != "" {
		err = json.Unmarshal([]byte(metadata), &t.Metadata)
	}
	t.Contacts, t.Language = slices.Collect(strings.FieldsSeq(contacts)), webhook.Language(language)
	t.Suspended, t.Offboarding = suspended != 0, offboarding != 0
	t.Offboarded = t.Suspended && !t.Offboarding && offboarded != 0
	return err
}

// Tenant reads one tenant, and leaves into as it is if it has no row.
func (SQL) Tenant(of webhook.Scope, into *webhook.Tenant) Statement {
	return Statement{
		SQL: selectTenants + `WHERE namespace = $1 AND id = $2`, Args: row{of.Namespace, of.Tenant},
		Each: func(s scanner) error { return scanTenant(s, into) },
	}
}

// Tenants reads, by id, up to limit of a namespace's tenants whose ids sort after one.
func (SQL) Tenants(namespace, after string, limit int, into *[]webhook.Tenant) Statement {
	return Statement{
		SQL:  selectTenants + `WHERE namespace = $1 AND id > $2 ORDER BY id LIMIT $3`,
		Args: row{namespace, after, int64(limit)}, Each: collect(into, scanTenant),
	}
}

const insertTenant = `INSERT INTO tenants (namespace, id, name, suspended, contacts, language, retention, metadata) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
	ON CONFLICT (namespace, id) `

// ListTenant gives a tenant a row, unless it has one.
func (SQL) ListTenant(of webhook.Scope) Statement {
	return Statement{SQL: insertTenant + `DO NOTHING`, Args: row{of.Namespace, of.Tenant, "", int64(0), "", "", int64(0), ""}}
}

// SaveTenant writes a tenant's row. A change of its suspension needs MarkSuspensions too.
func (SQL) SaveTenant(namespace string, t *webhook.Tenant) Statement {
	var metadata []byte
	if len(t.Metadata) > 0 {
		metadata, _ = json.Marshal(t.Metadata) // Texts always encode.
	}
	return Statement{
		SQL: insertTenant + `DO UPDATE SET name = excluded.name, suspended = excluded.suspended, contacts = excluded.contacts, language = excluded.language,
			retention = excluded.retention, metadata = excluded.metadata`,
		Args: row{namespace, t.ID, t.Name, flag(t.Suspended), strings.Join(t.Contacts, " "), string(t.Language), int64(t.Retention), string(metadata)},
	}
}

// MarkSuspensions tells the replicas to read the suspended tenants again. The mark is random, since a
// counter could come round to the same value after a failover has lost commits.
func (SQL) MarkSuspensions() Statement { return saveSetting("suspensions", []byte(rand.Text())) }

// SuspensionsMark reads the mark, and leaves into as it is if no tenant was ever suspended.
func (SQL) SuspensionsMark(into *[]byte) Statement {
	return Statement{SQL: `SELECT value FROM settings WHERE name = 'suspensions'`, Each: single(into)}
}

// SuspendedTenants reads those of every namespace.
func (SQL) SuspendedTenants(into *[]webhook.Scope) Statement {
	return Statement{
		SQL:  `SELECT namespace, id FROM tenants WHERE suspended <> 0`,
		Each: collect(into, func(s scanner, of *webhook.Scope) error { return s.Scan(&of.Namespace, &of.Tenant) }),
	}
}

// DeleteTenancy deletes a namespace's tenants, their mail, tokens, erasures, uses of keys and records of fields.
func (q SQL) DeleteTenancy(namespace string) []Statement {
	var statements []Statement
	for _, table := range [...]string{tenantsTable.Name, mailboxesTable.Name, mailNewsTable.Name, tokensTable.Name, erasuresTable.Name, keyUsesTable.Name, fieldsTable.Name, recentActsTable.Name} {
		statements = append(statements, Statement{SQL: `DELETE FROM ` + table + ` WHERE namespace = $1`, Args: row{namespace}})
	}
	return append(statements, q.MarkSuspensions(), q.MarkFields())
}
