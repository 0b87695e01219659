package schema

import (
	"bytes"
	"strconv"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/crypt"
)

// A sealed entry's details have, after their head, the encrypted tags, key, digest and errors, and then the rest
// in the clear. Its payload is encrypted under the same header, without the four bytes that begin every zstd frame.
type entrySeal struct {
	key *crypt.DataKey
	// head has the mark and the header. secrets is empty if there are none.
	head, secrets []byte
}

var zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

func appendEntryIdentity(to []byte, tenant, field string) []byte {
	p := packer(append(to, 'e'))
	p.text(tenant)
	p.text(field)
	return p
}

func (e *Entry) hasSecrets() bool { return len(e.Tags)+len(e.Key)+len(e.Digest)+len(e.errors) > 0 }

// NeedsSealing is false for an entry that is sealed, and for a copy with nothing to hide.
func (e *Entry) NeedsSealing() bool { return e.seal == nil && (e.Event == 0 || e.hasSecrets()) }

// KeyOwner implements Sealable.
func (e *Entry) KeyOwner() KeyOwner { return KeyOwner{NamespaceOf(e.Position), TenantTerm(e.Tenant)} }

// Seal implements Sealable. It replaces Payload and KeyHash.
func (e *Entry) Seal(keys *crypt.Keys, key *crypt.DataKey) {
	e.seal = &entrySeal{key: key, head: newSealedHead(flag(e.Internal)*internalBit|int64(e.Origin), key, 0)}
	header, identity := headerOf(e.seal.head), appendEntryIdentity(make([]byte, 0, 64), e.Tenant, e.Field)
	if e.hasSecrets() {
		p := make(packer, 0, 48+len(e.Key)+crypt.Overhead)
		p.texts(e.Tags)
		p.text(e.Key)
		p.text(e.Digest)
		p.texts(e.errors)
		e.seal.secrets = key.Seal(p[:0], crypt.Details, header, p, identity)
	}
	if e.Event == 0 {
		e.Payload = key.Seal(nil, crypt.Payload, header, bytes.TrimPrefix(e.Payload, zstdMagic), identity)
	}
	if e.KeyHash > 0 {
		blind := blindKeyHash
		if e.Event != 0 {
			blind = blindCopyHash
		}
		e.KeyHash = blind(keys, e.KeyHash)
	}
}

func (p *packer) texts(list []string) {
	p.number(int64(len(list)))
	for _, text := range list {
		p.text(text)
	}
}

func (u *unpacker) texts() (list []string) {
	for n := u.number(); n > 0 && u.err == nil; n-- {
		list = append(list, u.text())
	}
	return list
}

func (e *Entry) packSealedDetails() []byte {
	p := append(make(packer, 0, 32+len(e.seal.secrets)+len(e.Trace)+len(e.targets)), e.seal.head...)
	p.number(int64(len(e.seal.secrets)))
	p = append(p, e.seal.secrets...)
	for _, text := range [...]string{e.Trace, e.EventID, e.RedeliveryOf} {
		p.text(text)
	}
	return append(p, e.targets...)
}

func (q SQL) openDetails(e *Entry, details, wrapped []byte) (err error) {
	u := unpacker{rest: details[sealedHeadSize:]}
	e.Origin, e.Internal = Origin(details[0]&3), details[0]&internalBit != 0
	e.seal = &entrySeal{head: details[:sealedHeadSize], secrets: u.bytes()}
	e.Trace, e.EventID, e.RedeliveryOf = u.text(), u.text(), u.text()
	e.targets = u.rest
	if u.err != nil || q.LeavesSealed {
		return u.err
	}
	if e.seal.key, err = q.Keys.DataKey(headerOf(details), wrapped); err != nil || len(e.seal.secrets) == 0 {
		return err
	}
	if u.rest, err = e.seal.key.Open(nil, crypt.Details, headerOf(details), e.seal.secrets, appendEntryIdentity(nil, e.Tenant, e.Field)); err != nil {
		return err
	}
	e.Tags, e.Key, e.Digest, e.errors = u.texts(), u.text(), u.text(), u.texts()
	return u.err
}

// openPayload decrypts a Payload that has been read with the entry, which must not be written again.
func (e *Entry) openPayload() (err error) {
	if e.seal != nil && len(e.Payload) > 0 {
		e.Payload, err = (&payloadSeal{head: e.seal.head, tenant: e.Tenant, field: e.Field}).open(e.seal.key, e.Payload)
	}
	return err
}

// payloadSeal is the columns, besides the payload's own, that decrypting a payload takes.
type payloadSeal struct {
	head          []byte
	tenant, field string
	// identity is reused from row to row.
	identity []byte
}

// payloadSealColumns are scanned into targets.
var payloadSealColumns = `substr(details, 1, ` + strconv.Itoa(sealedHeadSize) + `), tenant, field`

func (p *payloadSeal) targets() []any { return []any{&p.head, &p.tenant, &p.field} }

// open returns a zstd frame.
func (p *payloadSeal) open(key *crypt.DataKey, stored []byte) ([]byte, error) {
	p.identity = appendEntryIdentity(p.identity[:0], p.tenant, p.field)
	return key.Open(append(make([]byte, 0, len(stored)), zstdMagic...), crypt.Payload, headerOf(p.head), stored, p.identity)
}

// openCached returns a payload's zstd frame, or nil if that takes a data key which is not in memory.
func (p *payloadSeal) openCached(keys *crypt.Keys, stored []byte) []byte {
	if len(stored) == 0 || !isSealed(p.head) {
		return stored
	}
	key := keys.Cached(headerOf(p.head))
	if key == nil {
		return nil
	}
	frame, _ := p.open(key, stored) // A read with the stored key reports a payload that is damaged.
	return frame
}

// eachStoredPayload reads and decrypts the payloads of events. Each is valid only until each returns.
func (q SQL) eachStoredPayload(events []int64, each func(*StoredPayload) error) Statement {
	var p StoredPayload
	var seal payloadSeal
	var wrapped []byte
	targets := []any{&p.Position, &p.stored}
	if q.Keys != nil {
		targets = append(append(targets, seal.targets()...), &wrapped)
	}
	sql := `SELECT position, payload` + q.ifEncrypted(payloadSealColumns) + q.ifEncrypted(wrappedKey) + ` FROM entries WHERE position ` + q.In("$1")
	return q.forInts(events, sql, func(s scanner) error {
		if err := s.Scan(targets...); err != nil {
			return err
		}
		if isSealed(seal.head) {
			key, err := q.Keys.DataKey(headerOf(seal.head), wrapped)
			if err != nil {
				return err
			}
			if p.stored, err = seal.open(key, p.stored); err != nil {
				return err
			}
		}
		return each(&p)
	})
}

// WholeEntries reads, by position, entries with their payloads as those are stored.
func (q SQL) WholeEntries(positions []int64, into *[]Entry) Statement {
	return q.forInts(positions, `SELECT `+q.entryColumns()+`, key_hash, payload FROM entries WHERE position `+q.In("$1")+` ORDER BY position`,
		collect(into, func(s scanner, e *Entry) error { return q.scanEntryAnd(s, e, &e.KeyHash, &e.Payload) }))
}

// SaveSealedEntry replaces the row of an entry that WholeEntries has read.
func (SQL) SaveSealedEntry(e *Entry) Statement {
	return Statement{
		SQL:  `UPDATE entries SET key_hash = $2, details = $3, payload = $4 WHERE position = $1`,
		Args: row{e.Position, e.indexKey(), e.packDetails(), append([]byte{}, e.Payload...)},
	}
}
