package store

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// listing is the list that a cursor belongs to. Users store cursors, so these values and the
// encoding below are part of the stored format.
type listing uint8

const (
	deliveryList listing = iota + 1
	eventList
	eventFeed
	attemptFeed
)

// cursor is a place in a listing.
type cursor struct {
	Listing  listing
	Position int64
	// At and Trimmed let the event feed notice a restored store and retention.
	At, Trimmed int64
}

func (c cursor) String() string {
	raw := []byte{byte(c.Listing)}
	for _, n := range []int64{c.Position, c.At, c.Trimmed} {
		raw = binary.BigEndian.AppendUint64(raw, uint64(n))
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

func parseCursor(text string, want listing) (cursor, error) {
	var c cursor
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		_, err = binary.Decode(raw, binary.BigEndian, &c)
	}
	switch {
	case err != nil || c.String() != text || c.Position < 0:
		return cursor{}, webhook.Errorf(webhook.Malformed, "cursor: not a value that this API returned; pass it on unchanged")
	case c.Listing != want:
		return cursor{}, webhook.Errorf(webhook.Malformed, "cursor: it belongs to another list or another order")
	}
	return c, nil
}

// Page is part of a list.
type Page[T any] struct {
	Items []T
	// NextCursor is empty at the end of a list, but never in a feed.
	NextCursor string
	HasMore    bool
}

// resume cuts a span down to what follows a newest-first cursor.
func resume(sp span, text string, want listing) (span, error) {
	if text == "" {
		return sp, nil
	}
	c, err := parseCursor(text, want)
	sp.last = min(sp.last, c.Position-1)
	return sp, err
}
