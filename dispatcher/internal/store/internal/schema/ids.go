package schema

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var (
	settingsTable = newTable("settings", "name:t value:b")
	oldIDsTable   = newTable("old_ids", "id:b position")
)

// Secret reads the random bytes from which a store's Codec is made.
func (SQL) Secret(into *[]byte) Statement {
	return Statement{SQL: `SELECT value FROM settings WHERE name = 'secret'`, Each: single(into)}
}

func saveSetting(name string, value []byte) Statement {
	return Statement{SQL: `INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, Args: row{name, value}}
}

// DeleteSettings empties the table that even a new store has rows in.
func (SQL) DeleteSettings() Statement { return Statement{SQL: `DELETE FROM settings`} }

// Codec makes and reads one store's ids and cursors. Both hide their position, which would tell a tenant
// how much the others publish.
type Codec struct {
	ids      cipher.Block
	cursors  cipher.AEAD
	nonceKey []byte
}

// NewCodec derives its keys from the store's secret.
func NewCodec(secret []byte) *Codec {
	key := func(use string) []byte {
		sum := sha256.Sum256(append([]byte(use), secret...))
		return sum[:16]
	}
	// AES and GCM refuse only sizes other than these.
	ids, _ := aes.NewCipher(key("ids"))
	block, _ := aes.NewCipher(key("cursors"))
	cursors, _ := cipher.NewGCM(block)
	return &Codec{ids: ids, cursors: cursors, nonceKey: key("nonces")}
}

// An id is shaped as a ULID: 48 bits of milliseconds, then 80 bits, here a 64-bit position and a 16-bit
// mark of the id's kind, put through a Feistel network that is keyed by the secret and the milliseconds.
const (
	feistelRounds = 8
	halfBits      = 40
	halfMask      = 1<<halfBits - 1
)

func kindMark(prefix string) uint64 { return uint64(prefix[0])<<8 | uint64(prefix[2]) }

func (c *Codec) round(block *[aes.BlockSize]byte, millis uint64, round int, half uint64) uint64 {
	binary.BigEndian.PutUint64(block[:], millis<<8|uint64(round))
	binary.BigEndian.PutUint64(block[8:], half)
	c.ids.Encrypt(block[:], block[:])
	return binary.BigEndian.Uint64(block[:]) & halfMask
}

// ID returns the id of the event or delivery at a position.
func (c *Codec) ID(prefix string, position int64, createdAt time.Time) string {
	var block [aes.BlockSize]byte
	millis := uint64(createdAt.UnixMilli())
	left, right := kindMark(prefix)<<24|uint64(position)>>halfBits, uint64(position)&halfMask
	for round := range feistelRounds {
		left, right = right, left^c.round(&block, millis, round, right)
	}
	var id ulid.ULID
	binary.BigEndian.PutUint64(id[:], millis<<16|left>>24)
	binary.BigEndian.PutUint64(id[8:], left<<halfBits|right)
	var text [ulid.EncodedSize]byte
	_ = id.MarshalTextTo(text[:]) // The buffer has the one size that it takes.
	return prefix + string(text[:])
}

// Position returns where an id in its canonical spelling claims to be, or 0. Whoever looks there must
// compare the id that is found.
func (c *Codec) Position(prefix, text string) int64 {
	id, err := ulid.ParseStrict(text[len(prefix):])
	if err != nil {
		return 0
	}
	var block [aes.BlockSize]byte
	high, low := binary.BigEndian.Uint64(id[:]), binary.BigEndian.Uint64(id[8:])
	left, right := (high&0xffff)<<24|low>>halfBits, low&halfMask
	for round := feistelRounds - 1; round >= 0; round-- {
		left, right = right^c.round(&block, high>>16, round, left), left
	}
	if left>>24 != kindMark(prefix) {
		return 0
	}
	return max(int64(left<<halfBits|right), 0)
}

// EventID returns the id of an entry's event.
func (c *Codec) EventID(e *Entry) string {
	if e.EventID != "" {
		return e.EventID
	}
	return c.ID(webhook.EventPrefix, e.Position, e.CreatedAt)
}

// DeliveryID returns the id of one of an entry's deliveries.
func (c *Codec) DeliveryID(e *Entry, t Target) string {
	if t.OldID != "" {
		return t.OldID
	}
	return c.ID(webhook.DeliveryPrefix, e.Position+t.Offset, e.CreatedAt)
}

// oldIDKey sorts by time, and then tells the two kinds apart.
func oldIDKey(id string) []byte {
	prefix := len(id) - ulid.EncodedSize
	parsed, _ := ulid.Parse(id[prefix:]) // What does not parse gives a key that finds nothing.
	return append(parsed[:], id[0])
}

// OldID finds the position of an id that format 1 made, which carries none.
func (SQL) OldID(id string, into *int64) Statement {
	return Statement{SQL: `SELECT position FROM old_ids WHERE id = $1`, Args: row{oldIDKey(id)}, Each: single(into)}
}

// DeleteOldIDs deletes up to limit of format 1's ids that were made before a time and whose entry has gone.
func (SQL) DeleteOldIDs(before time.Time, limit int, deleted *[]int64) Statement {
	bound := binary.BigEndian.AppendUint64(nil, uint64(max(before.UnixMilli(), 0))<<16)
	return Statement{SQL: `DELETE FROM old_ids WHERE id IN (SELECT id FROM old_ids AS o WHERE id < $1 AND ` + uncovered("o.position") + `
		ORDER BY id LIMIT $2) RETURNING position`, Args: row{bound, int64(limit)}, Each: column(deleted)}
}

// Fingerprint is a digest that only this store can make, so that it gives nothing away to guessing.
func (c *Codec) Fingerprint(texts ...string) string {
	var p packer
	for _, text := range texts {
		p.text(text)
	}
	key := sha256.Sum256(append([]byte("fingerprints"), c.nonceKey...))
	mac := hmac.New(sha256.New, key[:])
	mac.Write(p)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// RedeliveryKeyHash finds the copy that was made under an idempotency key. No event's key has such a hash.
func RedeliveryKeyHash(namespace, tenant, key string) int64 { return hash('r', namespace, tenant, key) }

// Listing is the list that a cursor belongs to. Users store cursors, so these values and the
// encodings below are part of the stored format.
type Listing uint8

// The listings.
const (
	DeliveryList Listing = iota + 1
	EventList
	EventFeed
	AttemptFeed
)

// Cursor is a place in a listing.
type Cursor struct {
	Listing  Listing
	Position int64
	// At, Trimmed and LateTrims let the event feed notice a restored store and retention.
	At, Trimmed, LateTrims int64
}

// A cursor's text is a body and its CRC-32, in base64. The body is a nonce and the sealed fields or,
// from format 1, the first four fields in the clear.
const (
	clearBodySize  = 1 + 3*8
	nonceSize      = 12
	sealedBodySize = nonceSize + clearBodySize + 8 + 16
)

// CursorText is the same for the same cursor, so a poller can tell that it has not moved.
func (c *Codec) CursorText(cursor Cursor) string {
	fields, _ := binary.Append(nil, binary.BigEndian, cursor) // A struct of integers always encodes.
	mac := hmac.New(sha256.New, c.nonceKey)
	mac.Write(fields)
	nonce := mac.Sum(nil)[:nonceSize:nonceSize]
	return checksummed(c.cursors.Seal(nonce, nonce, fields, nil))
}

func checksummed(body []byte) string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(body[:len(body):len(body)], crc32.ChecksumIEEE(body)))
}

// ParseCursor returns Gone for a cursor of another store, and Malformed for any other that it cannot use.
func (c *Codec) ParseCursor(text string, want Listing) (Cursor, error) {
	errMangled := webhook.Errorf(webhook.Malformed, "cursor: not a value that this API returned; pass it on unchanged")
	raw, err := base64.RawURLEncoding.DecodeString(text)
	body := raw[:max(len(raw)-crc32.Size, 0)]
	if err != nil || len(body) != clearBodySize && len(body) != sealedBodySize || checksummed(body) != text {
		return Cursor{}, errMangled
	}
	fields := slices.Concat(body[:clearBodySize], make([]byte, 8))
	if len(body) == sealedBodySize {
		if fields, err = c.cursors.Open(nil, body[:nonceSize], body[nonceSize:], nil); err != nil {
			return Cursor{}, webhook.Errorf(webhook.Gone, "cursor: it comes from another store; start again without a cursor")
		}
	}
	var cursor Cursor
	if _, err := binary.Decode(fields, binary.BigEndian, &cursor); err != nil || cursor.Position < 0 {
		return Cursor{}, errMangled
	}
	if cursor.Listing != want {
		return Cursor{}, webhook.Errorf(webhook.Malformed, "cursor: it belongs to another list or another order")
	}
	return cursor, nil
}
