package schema

import (
	"encoding/base64"
	"errors"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/crypt"
)

// An encrypted row is called sealed. Its details begin with a mark and a crypt header. The mark is the first number
// of plain details with a needless second byte of 0, which a packer never writes.
//
// A row's position is not part of what its encryption authenticates, since PostgreSQL assigns positions after the
// rows have been sent, and joining histories changes them.
const (
	markSize       = 2
	sealedHeadSize = markSize + crypt.HeaderSize
)

// wrappedKey is a column with the data key of a sealed row. Reading both in one statement needs no cache that a
// restore or an offboarding could outdate.
const wrappedKey = `(SELECT wrapped FROM data_keys WHERE id = substr(details, 3, 4))`

func isSealed(details []byte) bool {
	return len(details) >= sealedHeadSize && details[0] >= 0x80 && details[1] == 0
}

// newSealedHead takes a first number below 128.
func newSealedHead(first int64, key *crypt.DataKey, capacity int) []byte {
	return key.AppendHeader(append(make([]byte, 0, sealedHeadSize+capacity), byte(first)|0x80, 0))
}

func headerOf(details []byte) []byte { return details[markSize:sealedHeadSize] }

// ifEncrypted returns more columns for a statement to select, or none if the store has no keys.
func (q SQL) ifEncrypted(columns string) string {
	if q.Keys == nil {
		return ""
	}
	return `, ` + columns
}

// KeyOwner is whose data key a row takes.
type KeyOwner struct {
	// Namespace is a number, and Tenant a TenantTerm.
	Namespace, Tenant int64
}

// Sealable is a row that holds something to encrypt.
type Sealable interface {
	KeyOwner() KeyOwner
	// Seal changes the row's stored form. It must be called once at most.
	Seal(keys *crypt.Keys, key *crypt.DataKey)
}

// Sealables returns the new rows that hold something to encrypt.
func (c *Changes) Sealables() []Sealable {
	rows := make([]Sealable, 0, len(c.Entries)+len(c.FailedAttempts))
	for _, e := range c.Entries {
		if e.NeedsSealing() {
			rows = append(rows, e)
		}
	}
	for i := range c.Results {
		if r := &c.Results[i]; r.texts().needsSealing() {
			rows = append(rows, r)
		}
	}
	for i := range c.FailedAttempts {
		if a := &c.FailedAttempts[i]; a.texts().needsSealing() {
			rows = append(rows, a)
		}
	}
	return rows
}

// An endpoint's latest errors may quote a payload or a response. The store key seals them, because the row must stay
// readable after its tenant's key has been destroyed. They are text columns, so they hold base64 after this prefix.
const sealedTextPrefix = "\x01sealed:"

func (e *Endpoint) errorTexts() [2]*string {
	return [...]*string{&e.LastFailure.Error, &e.ExpressionFailure.Error}
}

// endpointRow is an endpoint's row as it is stored.
func (q SQL) endpointRow(e *Endpoint) row {
	key := q.Keys.Sealing()
	if key == nil {
		return e.row()
	}
	sealed := *e
	for _, text := range sealed.errorTexts() {
		if *text != "" {
			*text = sealedTextPrefix + base64.RawStdEncoding.EncodeToString(key.SealText([]byte(*text), []byte(e.UID)))
		}
	}
	return sealed.row()
}

// openText decrypts one of the errors of the endpoint with a UID. Without keys it leaves the text as it is stored.
func (q SQL) openText(text *string, uid string) error {
	encoded, sealed := strings.CutPrefix(*text, sealedTextPrefix)
	if !sealed || q.Keys == nil {
		return nil
	}
	stored, _ := base64.RawStdEncoding.DecodeString(encoded) // What does not decode does not decrypt.
	plain, err := q.Keys.OpenText(stored, []byte(uid))
	*text = string(plain)
	return err
}

func (q SQL) scanEndpoint(s scanner, e *Endpoint) error {
	if err := scanEndpoint(s, e); err != nil {
		return err
	}
	return errors.Join(q.openText(&e.LastFailure.Error, e.UID), q.openText(&e.ExpressionFailure.Error, e.UID))
}

// EndpointsWithPlainErrors reads, by number, up to limit of the endpoints in a span that have an error which is not sealed.
func (q SQL) EndpointsWithPlainErrors(sp Span, limit int, into *[]Endpoint) Statement {
	plain := func(name string) string {
		return name + ` <> '' AND substr(` + name + `, 1, length(CAST($4 AS text))) <> $4`
	}
	return q.endpointsWhere(into, `number > $1 AND number <= $2 AND (`+plain("last_failure_error")+` OR `+plain("expression_error")+`) ORDER BY number LIMIT $3`,
		sp.After, sp.Last, int64(limit), sealedTextPrefix)
}
