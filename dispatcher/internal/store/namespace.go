package store

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"
)

// namespaceRow is a namespace's counter row.
type namespaceRow struct {
	number int64
	name   string
	// head is the latest position, and headAt the latest creation time. Creation times never go
	// back within a namespace, so a time can be found by bisecting positions.
	head, headAt int64
	// trimmed is the highest position of an event that retention has removed.
	trimmed int64
	// revision changes with any of the namespace's endpoint rows, so the writer may keep them in
	// endpoints for as long as it finds the revision that it left.
	revision  int64
	endpoints map[string]*endpointRow
	// undisturbed counts the transactions in a row that have found the row as the writer left it.
	undisturbed int
}

// span is the positions above after, up to and including last.
type span struct{ after, last int64 }

var everything = span{0, math.MaxInt64}

func (a *namespaceRow) span() span { return span{a.number << positionBits, a.head} }

func (a *namespaceRow) next() int64 {
	a.head++
	return a.head
}

// stamp returns the creation time of something made now, in the milliseconds that users see.
func (a *namespaceRow) stamp(now time.Time) time.Time {
	a.headAt = max(a.headAt, now.Truncate(time.Millisecond).UnixMicro())
	return fromMicros(a.headAt)
}

const selectAccounts = `SELECT number, name, head, head_at, trimmed, revision FROM namespaces `

func readAccounts(ctx context.Context, q Querier, rest string, args ...any) ([]namespaceRow, error) {
	var accounts []namespaceRow
	err := q.Query(ctx, func(row Scanner) error {
		var a namespaceRow
		err := row.Scan(&a.number, &a.name, &a.head, &a.headAt, &a.trimmed, &a.revision)
		accounts = append(accounts, a)
		return err
	}, selectAccounts+rest, args...)
	return accounts, err
}

// readAccount returns an empty namespaceRow, whose span holds nothing, for a namespace with no history.
func (s *Store) readAccount(ctx context.Context, namespace string) (namespaceRow, error) {
	accounts, err := readAccounts(ctx, s.db, `WHERE name = $1`, namespace)
	if err != nil || len(accounts) == 0 {
		return namespaceRow{name: namespace}, err
	}
	return accounts[0], nil
}

// openAccounts gives each namespace its row, outside the transaction that locks them in order.
func (s *Store) openAccounts(ctx context.Context, namespaces []string) error {
	for _, name := range namespaces {
		for s.accounts[name] == nil {
			a, err := s.readAccount(ctx, name)
			if err != nil {
				return err
			}
			if a.number != 0 {
				a.endpoints = map[string]*endpointRow{}
				s.accounts[name] = &a
				break
			}
			// Another replica may take the number first; the loop then tries the next.
			err = s.db.Write(ctx, func(tx Tx) error {
				return tx.Exec(ctx, `INSERT INTO namespaces (number, name, head, head_at, trimmed, revision)
					SELECT n, $1, n * $2, 0, 0, 0 FROM (SELECT coalesce(max(number), 0) + 1 AS n FROM namespaces) AS free
					WHERE true ON CONFLICT DO NOTHING`, name, int64(1)<<positionBits)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// guessAfter is how many undisturbed transactions earn a guess. A wrong one puts an error in the server's log.
const guessAfter = 200

// canWriteOptimistically reports whether a batch may be written on the guess that no other process has written
// to its namespaces. A wrong guess repeats the batch, which a request's own code may not allow.
func (s *Store) canWriteOptimistically(batch []*request) bool {
	return !slices.ContainsFunc(batch, func(r *request) bool {
		return r.run != nil || s.accounts[r.namespace].undisturbed < guessAfter
	})
}

func (t *txn) lockOnGuess(namespaces []string) error {
	for _, name := range namespaces {
		a := t.accounts[name]
		t.locked = append(t.locked, a)
		if _, err := t.tx.Update(t.ctx, accountGuard, []Row{{a.number, a.head, a.trimmed, a.revision, a.headAt}}); err != nil {
			return err
		}
	}
	return nil
}

func (t *txn) lock(namespaces []string) error {
	rows, err := readAccounts(t.ctx, t.tx,
		`WHERE name `+t.dialect.In("$1")+` ORDER BY name `+t.dialect.ForUpdate(), t.dialect.Texts(namespaces))
	if err != nil {
		return err
	}
	if len(rows) != len(namespaces) {
		clear(t.accounts)
		return fmt.Errorf("one of the namespaces %v has left the store; was it restored while in use?", namespaces)
	}
	for _, row := range rows {
		a := t.accounts[row.name]
		if a.revision != row.revision || a.head > row.head {
			clear(a.endpoints)
		}
		if a.revision == row.revision && a.head == row.head && a.trimmed == row.trimmed {
			row.undisturbed = a.undisturbed + 1
		}
		row.endpoints = a.endpoints
		*a = row
		t.locked = append(t.locked, a)
	}
	return nil
}
