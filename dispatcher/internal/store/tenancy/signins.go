package tenancy

import (
	"context"
	"crypto/rand"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// signInTimeout bounds each use of the database, since an anonymous caller may stay for as long as it likes.
const signInTimeout = 4 * time.Second

var (
	errSignInUsed = webhook.Errorf(webhook.Unauthorized, "the sign-in has been used already; sign in again")
	errNoTicket   = webhook.Errorf(webhook.Unauthorized, "the ticket is unknown, used or expired; sign in again")
)

// SignIns keeps the users who have signed in and have yet to choose a namespace. Each holds a ticket, which is good for one token.
type SignIns struct {
	db *reader.DB
	// writing admits one write at a time. PostgreSQL's writers leave only two connections, and the replica's lease needs one.
	writing *semaphore.Weighted
}

// NewSignIns returns a store's sign-ins.
func NewSignIns(db *reader.DB) *SignIns { return &SignIns{db, semaphore.NewWeighted(1)} }

// IssueTicket returns Unauthorized if the sign-in has had a ticket before, on any replica.
func (s *SignIns) IssueTicket(ctx context.Context, id string, user *webhook.User, expiresAt time.Time) (string, error) {
	ticket := rand.Text()
	var inserted []string
	if err := s.write(ctx, s.db.SQL.InsertSignIn(id, webhook.HashToken(ticket), user, expiresAt, &inserted)); err != nil {
		return "", err
	}
	if len(inserted) == 0 {
		return "", errSignInUsed
	}
	return ticket, nil
}

// TicketUser returns Unauthorized for a ticket that cannot be spent.
func (s *SignIns) TicketUser(ctx context.Context, ticket string) (*webhook.User, error) {
	ctx, cancel := context.WithTimeout(ctx, signInTimeout)
	defer cancel()
	var user *webhook.User
	if err := s.search(ctx).Run(s.db.SQL.TicketUser(webhook.HashToken(ticket), s.db.Clock.Now(), &user)); err != nil {
		return nil, database.Unavailable(err)
	}
	if user == nil {
		return nil, errNoTicket
	}
	return user, nil
}

// SpendTicket succeeds once for a ticket, and is Unauthorized after that.
func (s *SignIns) SpendTicket(ctx context.Context, ticket string) error {
	var spent []string
	if err := s.write(ctx, s.db.SQL.SpendTicket(webhook.HashToken(ticket), s.db.Clock.Now(), &spent)); err != nil {
		return err
	}
	if len(spent) == 0 {
		return errNoTicket
	}
	return nil
}

// KnownNamespaces returns the names of the namespaces that the store has a history for.
func (s *SignIns) KnownNamespaces(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, signInTimeout)
	defer cancel()
	all, err := s.search(ctx).VisibleNamespaces("")
	return schema.Map(all, func(n *schema.Namespace) string { return n.Name }), database.Unavailable(err)
}

func (s *SignIns) search(ctx context.Context) *reader.Search {
	return s.db.SearchAs(ctx, fair.Owner{Member: "sign-ins"})
}

// write goes past the writer, whose work always belongs to a namespace.
func (s *SignIns) write(ctx context.Context, statement database.Statement) error {
	ctx, cancel := context.WithTimeout(ctx, signInTimeout)
	defer cancel()
	if err := s.writing.Acquire(ctx, 1); err != nil {
		return database.Unavailable(err)
	}
	defer s.writing.Release(1)
	return database.Unavailable(s.db.Database.Write(ctx, func(tx database.Tx) error { return tx.Run(ctx, statement) }))
}
