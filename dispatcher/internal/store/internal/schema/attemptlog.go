package schema

import "slices"

var attemptLogTable = newTable("attempt_log", "position attempts:b")

// LoggedAttempt is an attempt's place in the order in which attempts were recorded. One row holds those
// of one commit, and has the last one's position.
type LoggedAttempt struct {
	Position, Delivery int64
	Number             int
}

// attemptLogRow stores each position as its distance below the row's, so that the row can be moved.
func attemptLogRow(position int64, attempts []LoggedAttempt) row {
	last := attempts[len(attempts)-1].Position
	p := make(packer, 0, 8*len(attempts))
	for _, a := range attempts {
		p.number(last - a.Position)
		p.number(a.Delivery - baseOf(a.Delivery))
		p.number(int64(a.Number))
	}
	return row{position, []byte(p)}
}

// AttemptLog reads the attempts recorded in a span, oldest first, from up to rows rows. It sets more if
// it has read that many.
func (SQL) AttemptLog(sp Span, rows int, into *[]LoggedAttempt, more *bool) Statement {
	read := 0
	return Statement{
		SQL:  `SELECT position, attempts FROM attempt_log WHERE position > $1 AND position <= $2 ORDER BY position LIMIT $3`,
		Args: row{sp.After, sp.Last, int64(rows)},
		Each: func(s scanner) error {
			var last int64
			var u unpacker
			if err := s.Scan(&last, &u.rest); err != nil {
				return err
			}
			for u.more() {
				*into = append(*into, LoggedAttempt{Position: last - u.number(), Delivery: baseOf(last) + u.number(), Number: int(u.number())})
			}
			if read++; read == 1 {
				*into = slices.DeleteFunc(*into, func(a LoggedAttempt) bool { return a.Position <= sp.After })
			}
			*more = read == rows
			return u.err
		},
	}
}

// DeleteAttemptLog deletes up to limit of the rows in a span.
func (SQL) DeleteAttemptLog(sp Span, limit int, deleted *[]int64) Statement {
	return Statement{SQL: `DELETE FROM attempt_log WHERE position IN (SELECT position FROM attempt_log WHERE position > $1 AND position <= $2
		ORDER BY position LIMIT $3) RETURNING position`, Args: row{sp.After, sp.Last, int64(limit)}, Each: column(deleted)}
}
