package schema

// maxSievedSize is the size up to which a Sieve reads a payload. It bounds the work of one statement.
const maxSievedSize = 4 << 10

// Sieve narrows a search of payloads down without reading the events' other columns, which would take as long as the search.
type Sieve struct {
	// Small is given each payload that is read.
	Small func(StoredPayload)
	// SkipsInternal passes over internal events unread, so that not even the search's duration tells of their payloads.
	SkipsInternal bool

	// Large has the positions of the events whose payloads are too large to be read so, or whose data keys are not in memory.
	Large []int64
	// Rows counts the events that were read, and Last is the position of the latest.
	Rows int
	Last int64
}

// SieveIn gives a sieve up to limit of the entries that begin in a span.
func (q SQL) SieveIn(sp Span, f EntryFilter, order Order, limit int, into *Sieve) Statement {
	var where conditions
	where.within("position", sp)
	st := q.sieve(&where, f, order, into)
	st.SQL += ` LIMIT ` + where.bind(int64(limit))
	st.Args = where.args
	return st
}

// SieveAt gives a sieve entries by position.
func (q SQL) SieveAt(positions []int64, f EntryFilter, order Order, into *Sieve) Statement {
	if len(positions) == 0 {
		return Statement{}
	}
	var where conditions
	where.add(`position `+q.In("%s"), q.Ints(positions))
	return q.sieve(&where, f, order, into)
}

func (q SQL) sieve(where *conditions, f EntryFilter, order Order, into *Sieve) Statement {
	q.apply(f, where)
	var stored []byte
	var seal payloadSeal
	columns := `position, CASE WHEN size <= ` + where.bind(int64(maxSievedSize)) + ` THEN payload ELSE ` + where.bind([]byte{}) + ` END`
	targets := []any{&into.Last, &stored}
	if q.Keys != nil {
		columns, targets = columns+`, `+payloadSealColumns, append(targets, seal.targets()...)
	} else if into.SkipsInternal {
		columns, targets = columns+`, substr(details, 1, 1)`, append(targets, &seal.head)
	}
	each := func(s scanner) error {
		into.Rows++
		if err := s.Scan(targets...); err != nil || into.SkipsInternal && len(seal.head) > 0 && seal.head[0]&internalBit != 0 {
			return err
		}
		stored = seal.openCached(q.Keys, stored)
		if len(stored) == 0 {
			into.Large = append(into.Large, into.Last)
		} else {
			into.Small(StoredPayload{Position: into.Last, stored: stored})
		}
		return nil
	}
	return Statement{SQL: `SELECT ` + columns + ` FROM entries AS e ` + q.Using("") + where.String() + order.by("position"), Args: where.args, Each: each}
}

// EachPayload is Payloads for one at a time, which is valid only until each returns.
func (q SQL) EachPayload(events []int64, each func(position int64, payload []byte)) Statement {
	var payload []byte
	return q.eachStoredPayload(events, func(p *StoredPayload) (err error) {
		if payload, err = p.Decode(payload); err == nil {
			each(p.Position, payload)
		}
		return err
	})
}

// StoredPayload is an event's payload while it is still compressed.
type StoredPayload struct {
	Position int64
	stored   []byte
}

// Decode returns the payload, in the buffer's memory if it fits there.
func (p *StoredPayload) Decode(buffer []byte) ([]byte, error) {
	return decoder().DecodeAll(p.stored, buffer[:0])
}
