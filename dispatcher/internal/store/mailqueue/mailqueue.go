// Package mailqueue hands out what tenants' contacts have yet to be told. The writer adds to it in the transaction
// that changes an endpoint's state.
package mailqueue

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// Interval is the least time between two mails to a tenant.
	Interval = 15 * time.Minute
	// Gathering is how long news waits for more before its mail is due.
	Gathering = writer.MailGathering
)

// News is what has happened to one endpoint.
type News = schema.News

// Queue is safe for concurrent use, by several replicas too.
type Queue struct {
	db     *reader.DB
	writer *writer.Writer
}

// New returns a store's mail queue.
func New(db *reader.DB, w *writer.Writer) *Queue { return &Queue{db, w} }

// horizon is the latest due time that a right clock can have set.
func horizon(now time.Time) time.Time { return now.Add(Interval + schema.ClockTolerance) }

// Backlog is the mail that waits, in all namespaces.
type Backlog struct {
	// Tenants counts those with news, due or not. Since is zero if there are none.
	Tenants int
	Since   time.Time
	// Due has some of those that may be mailed now, with the namespaces interleaved.
	Due []webhook.Scope
}

// Backlog lists up to limit tenants as due.
func (q *Queue) Backlog(ctx context.Context, limit int) (Backlog, error) {
	var tenants, since int64
	var due []webhook.Scope
	now := q.db.Clock.Now()
	err := q.db.Run(ctx, q.db.SQL.WaitingMail(&tenants, &since), q.db.SQL.DueMailboxes(now, horizon(now), limit, &due))
	return Backlog{Tenants: int(tenants), Since: schema.FromMicros(since), Due: due}, database.Unavailable(err)
}

// Claim is the sole right to mail a tenant, for one Interval.
type Claim struct {
	Tenant webhook.Tenant

	box schema.Mailbox
	at  time.Time
}

// Refusals counts the earlier tries in a row in which the server has refused something.
func (c *Claim) Refusals() int { return int(c.box.Refusals) }

// Claim returns nil if the tenant's mail is not due, as when another replica was first. It puts the next mail off
// before this one is sent, so a replica that dies while sending causes a late mail, and neither a lost nor an early one.
func (q *Queue) Claim(ctx context.Context, of webhook.Scope) (*Claim, error) {
	var c Claim
	err := q.writer.Task(ctx, of, 2, func(t *writer.Txn, _ *writer.NamespaceRow) error {
		c = Claim{at: t.Now}
		if err := t.Run(t.SQL.DueMailbox(of, t.Now, horizon(t.Now), &c.box), t.SQL.Tenant(of, &c.Tenant)); err != nil || c.box.Latest == 0 {
			return err
		}
		c.box.DueAt = t.Now.Add(Interval)
		return t.Send(t.SQL.SaveMailbox(&c.box))
	})
	if err != nil || c.box.Latest == 0 {
		return nil, err
	}
	return &c, nil
}

// Letter is the same news for one or more contacts.
type Letter struct {
	Contacts []string
	// News is empty if the endpoints that it was about have been deleted.
	News []News
}

// Letters returns one letter, unless some contacts have missed a mail that the others got. No contact is in two.
// Each has up to limit endpoints in each state.
func (q *Queue) Letters(ctx context.Context, c *Claim, limit int) ([]Letter, error) {
	var letters []Letter
	var starts []int64
	for _, contact := range c.Tenant.Contacts {
		told := max(c.box.ToldAll, c.box.Told[contact])
		if i := slices.Index(starts, told); i >= 0 {
			letters[i].Contacts = append(letters[i].Contacts, contact)
			continue
		}
		letter := Letter{Contacts: []string{contact}}
		if err := q.db.Run(ctx, q.db.SQL.News(c.box.Scope, schema.Span{After: told, Last: c.box.Latest}, limit, &letter.News)); err != nil {
			return nil, database.Unavailable(err)
		}
		letters, starts = append(letters, letter), append(starts, told)
	}
	return letters, nil
}

// Result is what came of a claim.
type Result struct {
	// Done has the contacts that need not be told this news again.
	Done []string
	// Refused is true if the server has refused a contact or a message that is to be tried again.
	Refused bool
	// Pause is how long the tenant's next mail must wait, and at most Interval.
	Pause time.Duration
}

// Finish ends a claim, and removes the news that every contact has been told.
func (q *Queue) Finish(ctx context.Context, c *Claim, r Result) error {
	of := c.box.Scope
	var box schema.Mailbox
	err := q.writer.Task(ctx, of, 2, func(t *writer.Txn, _ *writer.NamespaceRow) error {
		var tenant webhook.Tenant
		box = schema.Mailbox{}
		if err := t.Run(t.SQL.Mailbox(of, &box), t.SQL.Tenant(of, &tenant)); err != nil || box.Latest == 0 {
			return err
		}
		c.apply(&box, tenant.Contacts, r, t.Now)
		return t.Send(t.SQL.SaveMailbox(&box))
	})
	for more := box.ToldAll > c.box.ToldAll; more && err == nil; {
		var deleted []int64
		err = q.writer.Task(ctx, of, writer.TaskRows, func(t *writer.Txn, _ *writer.NamespaceRow) error {
			return t.Run(t.SQL.DeleteToldNews(of, box.ToldAll, writer.TaskRows, &deleted))
		})
		more = err == nil && len(deleted) >= writer.TaskRows
	}
	return err
}

// apply moves a mailbox on. Its news and its contacts may have changed since the claim.
func (c *Claim) apply(box *schema.Mailbox, contacts []string, r Result, now time.Time) {
	told, toldAll := map[string]int64{}, box.Latest
	for _, contact := range contacts {
		told[contact] = max(box.ToldAll, box.Told[contact])
		if slices.Contains(r.Done, contact) {
			told[contact] = max(told[contact], c.box.Latest)
		}
		toldAll = min(toldAll, told[contact])
	}
	maps.DeleteFunc(told, func(_ string, number int64) bool { return number == toldAll })
	box.Told, box.ToldAll, box.DueAt = told, toldAll, now.Add(r.Pause)
	switch {
	case toldAll == box.Latest:
		box.WaitingSince, box.Refusals = time.Time{}, 0
	case toldAll >= c.box.Latest:
		box.WaitingSince, box.Refusals = c.at, 0
	case r.Refused:
		box.Refusals++
	}
}
