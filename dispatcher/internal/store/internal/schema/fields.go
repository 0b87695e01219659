package schema

import (
	"crypto/rand"
	"time"
)

var fieldsTable = newTable("fields", "namespace:t field:t internal type_uid:t type_created_at type_generation")

// FieldKey names the events of one field in one namespace.
type FieldKey struct{ Namespace, Field string }

// FieldRecord is what an EventType last said of a field. It outlasts that type.
type FieldRecord struct {
	FieldKey

	Internal bool
	// The rest identifies the type's version. It is zero if only the field's events showed that it is internal.
	TypeUID        string
	TypeCreatedAt  time.Time
	TypeGeneration int64
}

// FieldRecords reads those of every namespace.
func (SQL) FieldRecords(into map[FieldKey]FieldRecord) Statement {
	return Statement{SQL: `SELECT ` + fieldsTable.ColumnList() + ` FROM fields`, Each: func(s scanner) error {
		var r FieldRecord
		var internal, createdAt int64
		err := s.Scan(&r.Namespace, &r.Field, &internal, &r.TypeUID, &createdAt, &r.TypeGeneration)
		r.Internal, r.TypeCreatedAt = internal != 0, FromMicros(createdAt)
		into[r.FieldKey] = r
		return err
	}}
}

// SaveFieldRecord needs MarkFields too. Any type can make a field internal, but only a later version of the recorded
// type, or a type that is no older, can undo that. A replica whose watch lags therefore reveals nothing.
func (SQL) SaveFieldRecord(r *FieldRecord) Statement {
	return Statement{
		SQL: `INSERT INTO fields (` + fieldsTable.ColumnList() + `) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (namespace, field) DO UPDATE SET internal = excluded.internal, type_uid = excluded.type_uid,
				type_created_at = excluded.type_created_at, type_generation = excluded.type_generation
			WHERE excluded.type_uid <> '' AND (excluded.internal <> 0
				OR excluded.type_uid = fields.type_uid AND excluded.type_generation > fields.type_generation
				OR excluded.type_uid <> fields.type_uid AND excluded.type_created_at >= fields.type_created_at)`,
		Args: row{r.Namespace, r.Field, flag(r.Internal), r.TypeUID, Micros(r.TypeCreatedAt), r.TypeGeneration},
	}
}

// MarkFields tells the replicas to read the records again.
func (SQL) MarkFields() Statement { return saveSetting("fields", []byte(rand.Text())) }

// MarkFieldsScanned notes that the internal fields of the history from before format 3 have their records.
func (SQL) MarkFieldsScanned() Statement {
	return Statement{SQL: `INSERT INTO settings (name, value) VALUES ('fields_scanned', $1) ON CONFLICT (name) DO NOTHING`, Args: row{[]byte{1}}}
}

// FieldMarks reads what MarkFields and MarkFieldsScanned have written.
func (SQL) FieldMarks(mark *string, scanned *bool) Statement {
	return Statement{SQL: `SELECT name, value FROM settings WHERE name IN ('fields', 'fields_scanned')`, Each: func(s scanner) error {
		var name string
		var value []byte
		err := s.Scan(&name, &value)
		if name == "fields" {
			*mark = string(value)
		} else {
			*scanned = true
		}
		return err
	}}
}

// EndOfEntries reads where the first count entries of a span end, or the span's own end if it has none.
func (SQL) EndOfEntries(sp Span, count int, into *int64) Statement {
	return Statement{
		SQL: `SELECT coalesce(max(position), $2) FROM
			(SELECT position FROM entries WHERE position > $1 AND position <= $2 ORDER BY position LIMIT $3) AS step`,
		Args: row{sp.After, sp.Last, int64(count)}, Each: single(into),
	}
}

// InternalFieldsIn reads the fields of the internal events in a span.
func (q SQL) InternalFieldsIn(sp Span, into *[]string) Statement {
	// The first byte of an event's details ends in the bits 100 if it is internal. SQLite cannot read a byte as a number.
	internal := `substr(hex(substr(details, 1, 1)), 2) IN ('4', 'C')`
	if q.Remote() {
		internal = `get_byte(details, 0) & 7 = 4`
	}
	return Statement{
		SQL:  `SELECT DISTINCT field FROM entries ` + q.Using("") + ` WHERE position > $1 AND position <= $2 AND event = 0 AND ` + internal,
		Args: row{sp.After, sp.Last}, Each: column(into),
	}
}
