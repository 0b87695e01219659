package schema

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"strconv"
	"time"
)

var entriesTable = newTable("entries", "position width created_at event key_hash size tenant:t field:t details:b payload:b")

// Origin is how an entry came about.
type Origin int64

// An entry that was not published is a copy.
const (
	Published Origin = iota
	Redelivered
	Recovered
)

// Entry is an event with the deliveries that its publication made, or a copy, which is one later
// delivery of an event and repeats all of that event but its payload, its key and its tags.
type Entry struct {
	// The entry's deliveries lie from Position up to Position + Width.
	Position, Width int64
	CreatedAt       time.Time
	// Event is the position of a copy's event, and 0 otherwise.
	Event         int64
	Tenant, Field string
	// Size is the payload's length before compression.
	Size    int
	KeyHash int64

	// The rest, but for Payload, is packed into one column.
	Origin             Origin
	Key, Digest, Trace string
	Tags               []string
	// Internal hides the entry from its tenant.
	Internal bool
	// EventID is set for a copy, and for an event whose id format 1 made.
	EventID      string
	RedeliveryOf string
	errors       []string
	targets      []byte
	// seal is nil unless the row is encrypted.
	seal *entrySeal

	// Payload is compressed. Few statements read it.
	Payload []byte
}

// Target is one of an entry's deliveries.
type Target struct {
	// Offset is from the entry's position: 1 or more for an event's delivery, and 0 for a copy.
	Offset int64
	// Endpoint is the endpoint's number.
	Endpoint int64
	// FilterPending means that the endpoint's filter has not passed the event.
	FilterPending bool
	// Error, if set, has failed the delivery from the start.
	Error string
	// OldID is set if format 1 made the delivery's id.
	OldID string
}

// EventPosition is where the entry's payload is.
func (e *Entry) EventPosition() int64 { return cmp.Or(e.Event, e.Position) }

// Last is the last position that the entry covers.
func (e *Entry) Last() int64 { return e.Position + e.Width }

// Span holds the entry and its deliveries.
func (e *Entry) Span() Span { return Span{e.Position - 1, e.Last()} }

// AddTarget appends a delivery, whose offset must be the highest so far.
func (e *Entry) AddTarget(t Target) {
	errorNumber := 0
	if t.Error != "" {
		if errorNumber = slices.Index(e.errors, t.Error) + 1; errorNumber == 0 {
			e.errors = append(e.errors, t.Error)
			errorNumber = len(e.errors)
		}
	}
	p := packer(e.targets)
	p.number((t.Offset-e.Width)<<3 | flag(t.FilterPending)<<2 | flag(t.Error != "")<<1 | flag(t.OldID != ""))
	p.number(t.Endpoint - baseOf(t.Endpoint))
	if t.Error != "" {
		p.number(int64(errorNumber))
	}
	if t.OldID != "" {
		p.text(t.OldID)
	}
	e.targets, e.Width = p, t.Offset
}

// Targets yields the entry's deliveries, by position.
func (e *Entry) Targets() iter.Seq[Target] {
	return func(yield func(Target) bool) {
		var t Target
		for u := (unpacker{rest: e.targets}); u.more(); {
			t = e.nextTarget(&u, t.Offset)
			if u.err != nil || !yield(t) {
				return
			}
		}
	}
}

// nextTarget unpacks the target that follows the one at an offset.
func (e *Entry) nextTarget(u *unpacker, after int64) Target {
	head := u.number()
	t := Target{Offset: after + head>>3, Endpoint: baseOf(e.Position) + u.number(), FilterPending: head&4 != 0}
	if head&2 != 0 {
		if i := u.number(); i > 0 && i <= int64(len(e.errors)) {
			t.Error = e.errors[i-1]
		} else if e.seal != nil {
			// The errors are left sealed. This stands in for one, so that it keeps its number when the entry moves.
			t.Error = "sealed error " + strconv.FormatInt(i, 10)
		}
	}
	if head&1 != 0 {
		t.OldID = u.text()
	}
	return t
}

// TargetAt finds the delivery with a position.
func (e *Entry) TargetAt(position int64) (Target, bool) { return e.findTarget(position-e.Position, -1) }

// TargetTo finds the delivery to the endpoint with a number.
func (e *Entry) TargetTo(endpoint int64) (Target, bool) {
	return e.findTarget(-1, endpoint-baseOf(e.Position))
}

// findTarget finds the target that has an offset, or else an endpoint's number within the namespace. It passes over
// the usual target without unpacking it, since every lane of a fan-out searches the same thousands.
func (e *Entry) findTarget(offset, endpoint int64) (Target, bool) {
	var passed int64
	for rest := e.targets; len(rest) > 0; {
		// The usual target is a head of one byte that announces no error and no old id, and then the endpoint.
		if head := rest[0]; head&0x83 == 0 {
			number, size := binary.Uvarint(rest[1:])
			if next := passed + int64(head>>3); size > 0 && next != offset && int64(number) != endpoint {
				passed, rest = next, rest[1+size:]
				continue
			}
		}
		u := unpacker{rest: rest}
		t := e.nextTarget(&u, passed)
		if u.err == nil && (t.Offset == offset || t.Endpoint-baseOf(e.Position) == endpoint) {
			return t, true
		}
		passed, rest = t.Offset, u.rest
	}
	return Target{}, false
}

// internalBit marks an internal entry in the first byte of its details.
const internalBit = 4

func (e *Entry) packDetails() []byte {
	if e.seal != nil {
		return e.packSealedDetails()
	}
	p := make(packer, 0, 64+len(e.Key)+len(e.Trace)+len(e.targets))
	p.number(int64(len(e.Tags))<<3 | flag(e.Internal)*internalBit | int64(e.Origin))
	for _, tag := range e.Tags {
		p.text(tag)
	}
	for _, text := range [...]string{e.Key, e.Digest, e.Trace, e.EventID, e.RedeliveryOf} {
		p.text(text)
	}
	p.texts(e.errors)
	return append(p, e.targets...)
}

func (e *Entry) unpackDetails(packed []byte) error {
	u := unpacker{rest: packed}
	head := u.number()
	e.Origin, e.Internal = Origin(head&3), head&internalBit != 0
	for n := head >> 3; n > 0 && u.err == nil; n-- {
		e.Tags = append(e.Tags, u.text())
	}
	e.Key, e.Digest, e.Trace, e.EventID, e.RedeliveryOf = u.text(), u.text(), u.text(), u.text(), u.text()
	e.errors = u.texts()
	e.targets = u.rest
	return u.err
}

// indexKey is an event's KeyHash. A copy of an event that its endpoint had missed has minus that endpoint's
// number, since nothing else leads from the endpoint to the event.
func (e *Entry) indexKey() int64 {
	if e.Event != 0 && e.RedeliveryOf == "" {
		for t := range e.Targets() {
			return -t.Endpoint
		}
	}
	return e.KeyHash
}

func (e *Entry) row(position int64) row {
	payload := e.Payload
	if payload == nil {
		payload = []byte{}
	}
	return row{position, e.Width, Micros(e.CreatedAt), e.Event, e.indexKey(), int64(e.Size), e.Tenant, e.Field, e.packDetails(), payload}
}

func (q SQL) entryColumns() string {
	const columns = `position, width, created_at, event, size, tenant, field, details`
	if q.Keys == nil {
		return columns
	}
	return columns + `, ` + wrappedKey
}

func (q SQL) scanEntryAnd(s scanner, e *Entry, more ...any) error {
	var stored struct {
		createdAt, size  int64
		details, wrapped []byte
	}
	targets := []any{&e.Position, &e.Width, &stored.createdAt, &e.Event, &stored.size, &e.Tenant, &e.Field, &stored.details, &stored.wrapped}
	if q.Keys == nil {
		targets = targets[:len(targets)-1]
	}
	if err := s.Scan(append(targets, more...)...); err != nil {
		return err
	}
	e.CreatedAt, e.Size = FromMicros(stored.createdAt), int(stored.size)
	if isSealed(stored.details) {
		return q.openDetails(e, stored.details, stored.wrapped)
	}
	return e.unpackDetails(stored.details)
}

func (q SQL) scanEntry(s scanner, e *Entry) error { return q.scanEntryAnd(s, e) }
