package schema

import (
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/crypt"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// attemptTexts is the columns of a result or a failed attempt that may hold a response, or an error that quotes a payload.
// A sealed row has them all in its details.
type attemptTexts struct {
	// startedAt and number identify the row.
	startedAt, number int64
	text, failure     string
	details           []byte
}

func (t attemptTexts) needsSealing() bool {
	switch t.text {
	case "", webhook.MessageInactive, webhook.MessageDeleted, webhook.MessageExpired, webhook.MessageCancelled:
		return t.failure != "" || len(t.details) > 0 && !isSealed(t.details)
	default:
		return true
	}
}

func (t attemptTexts) identity() []byte {
	p := append(make(packer, 0, 16), 'a')
	p.number(t.startedAt)
	p.number(t.number)
	return p
}

// seal returns the details of the sealed row.
func (t attemptTexts) seal(key *crypt.DataKey) []byte {
	p := make(packer, 0, 8+len(t.text)+len(t.failure)+len(t.details))
	p.text(t.text)
	p.text(t.failure)
	p = append(p, t.details...)
	head := newSealedHead(0, key, len(p)+crypt.Overhead)
	return key.Seal(head, crypt.Details, headerOf(head), p, t.identity())
}

// attemptSealColumns end the columns of a statement that uses scanAttempt.
const attemptSealColumns = `details, ` + wrappedKey

// scanAttempt scans a row into targets, which must fill in t but for its details, and then decrypts t if the row is sealed.
func (q SQL) scanAttempt(s scanner, t *attemptTexts, targets ...any) error {
	if q.Keys == nil {
		return s.Scan(targets...)
	}
	var details, wrapped []byte
	if err := s.Scan(append(targets, &details, &wrapped)...); err != nil || !isSealed(details) {
		return err
	}
	key, err := q.Keys.DataKey(headerOf(details), wrapped)
	if err != nil {
		return err
	}
	var u unpacker
	if u.rest, err = key.Open(nil, crypt.Details, headerOf(details), details[sealedHeadSize:], t.identity()); err != nil {
		return err
	}
	t.text, t.failure = u.text(), u.text()
	t.details = u.rest
	return u.err
}

func (r *Result) texts() attemptTexts {
	if r.sealed != nil {
		return attemptTexts{details: r.sealed}
	}
	return attemptTexts{Micros(r.Success.StartedAt), int64(r.Attempts), r.Success.ResponseBody + r.Reason, "", packAttemptDetails(&r.Success)}
}

// KeyOwner implements Sealable.
func (r *Result) KeyOwner() KeyOwner {
	if r.Status == Succeeded {
		return KeyOwner{NamespaceOf(r.Position), TenantTerm(r.Owner)}
	}
	return KeyOwner{NamespaceOf(r.Position), r.Tenant}
}

// Seal implements Sealable.
func (r *Result) Seal(_ *crypt.Keys, key *crypt.DataKey) { r.sealed = r.texts().seal(key) }

func (a *FailedAttempt) texts() attemptTexts {
	if a.sealed != nil {
		return attemptTexts{details: a.sealed}
	}
	return attemptTexts{Micros(a.StartedAt), int64(a.Number), a.ResponseBody, a.Error, packAttemptDetails(&a.Attempt)}
}

// KeyOwner implements Sealable.
func (a *FailedAttempt) KeyOwner() KeyOwner {
	return KeyOwner{NamespaceOf(a.Delivery), TenantTerm(a.Owner)}
}

// Seal implements Sealable.
func (a *FailedAttempt) Seal(_ *crypt.Keys, key *crypt.DataKey) { a.sealed = a.texts().seal(key) }

// AttemptTable is one of the two tables that hold responses.
type AttemptTable struct{ read, save string }

// AttemptTables returns both.
func AttemptTables() []AttemptTable {
	return []AttemptTable{{
		read: `SELECT position, started_at, attempts, text, '', details FROM results WHERE position >= $1 AND position <= $3
			AND (position > $1 OR attempts > $2) ORDER BY position LIMIT $4`,
		save: `UPDATE results SET text = '', details = $3 WHERE position = $1 AND attempts = $2`,
	}, {
		read: `SELECT delivery, started_at, number, response_body, error, details FROM failed_attempts WHERE delivery >= $1 AND delivery <= $3
			AND (delivery > $1 OR number > $2) ORDER BY delivery, number LIMIT $4`,
		save: `UPDATE failed_attempts SET response_body = '', error = '', details = $3 WHERE delivery = $1 AND number = $2`,
	}}
}

// StoredAttempt is a row of an AttemptTable as it is stored.
type StoredAttempt struct {
	Delivery int64
	// Owner is the tenant, which the row does not have.
	Owner string

	texts attemptTexts
}

// After reads up to limit of the rows that follow one, as far as a position. The row to follow needs only its Delivery.
func (t AttemptTable) After(after *StoredAttempt, last int64, limit int, into *[]StoredAttempt) Statement {
	return Statement{
		SQL: t.read, Args: row{after.Delivery, after.texts.number, last, int64(limit)},
		Each: collect(into, func(s scanner, a *StoredAttempt) error {
			return s.Scan(&a.Delivery, &a.texts.startedAt, &a.texts.number, &a.texts.text, &a.texts.failure, &a.texts.details)
		}),
	}
}

// SaveSealed replaces a row that has been read under the same lock, and sealed.
func (t AttemptTable) SaveSealed(a *StoredAttempt) Statement {
	return Statement{SQL: t.save, Args: row{a.Delivery, a.texts.number, a.texts.details}}
}

// NeedsSealing is false for a row that is sealed, or has nothing to hide.
func (a *StoredAttempt) NeedsSealing() bool { return a.texts.needsSealing() }

// KeyOwner implements Sealable.
func (a *StoredAttempt) KeyOwner() KeyOwner {
	return KeyOwner{NamespaceOf(a.Delivery), TenantTerm(a.Owner)}
}

// Seal implements Sealable.
func (a *StoredAttempt) Seal(_ *crypt.Keys, key *crypt.DataKey) {
	a.texts.text, a.texts.failure, a.texts.details = "", "", a.texts.seal(key)
}
