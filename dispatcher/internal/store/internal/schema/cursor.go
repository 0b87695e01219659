package schema

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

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
