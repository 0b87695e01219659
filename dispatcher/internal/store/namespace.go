package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// writerState is what the writer keeps between transactions. It belongs to the writer's goroutine.
type writerState struct {
	// session is the one under which all of it was learnt.
	session    Session
	namespaces map[string]*namespaceRow
}

// namespaceRow is a namespace's row as the writer last saw it, with the endpoints that it knows there.
// Those are right as of its Revision.
type namespaceRow struct {
	schema.Namespace

	// endpoints has them by id.
	endpoints map[string]*endpointRow
	// held has, by number, the leases that lanes have been granted. It outlasts endpoints being dropped.
	held map[int64]heldLease
	// predictable counts the latest transactions in a row that could have been optimistic.
	predictable int
}

type heldLease struct {
	view  webhook.EndpointLifecycle
	token int64
}

// resetForSession drops what was learnt under an earlier session, since the server may have lost it.
func (w *writerState) resetForSession(session Session) {
	if w.namespaces == nil || w.session != session {
		*w = writerState{session: session, namespaces: map[string]*namespaceRow{}}
	}
}

// openNamespace gives a namespace its row, outside the transaction that locks rows in order.
func (s *Store) openNamespace(ctx context.Context, name string) (*namespaceRow, error) {
	for s.writer.namespaces[name] == nil {
		n, err := s.readNamespace(ctx, s.db.Reader(database.ForWriter), name)
		switch {
		case err != nil:
		case n.Number == 0:
			// Another replica may take the number first; the loop then tries the next.
			err = s.db.Write(ctx, func(tx database.Tx) error { return tx.Send(ctx, s.sql.CreateNamespace(name)) })
		default:
			s.writer.namespaces[name] = &namespaceRow{Namespace: n, endpoints: map[string]*endpointRow{}, held: map[int64]heldLease{}}
		}
		if err != nil {
			return nil, err
		}
	}
	return s.writer.namespaces[name], nil
}

// readNamespace returns an empty row, whose span holds nothing, for a namespace with no history.
func (s *Store) readNamespace(ctx context.Context, q database.Querier, name string) (schema.Namespace, error) {
	n := schema.Namespace{Name: name}
	err := q.Run(ctx, s.sql.Namespace(name, &n))
	return n, err
}

// ErrConverting is the refusal of a read that reaches history which a migration has yet to convert.
var ErrConverting = webhook.Errorf(webhook.Unavailable, "this part of the history is still being converted after an upgrade; try again in a few minutes")

// converted refuses a span that reaches history which may still be in the earlier format only.
func converted(n *schema.Namespace, sp schema.Span) error {
	if !sp.UpTo(n.Unconverted).Empty() {
		return ErrConverting
	}
	return nil
}
