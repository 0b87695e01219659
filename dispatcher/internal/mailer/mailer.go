// Package mailer tells tenants' contacts by email that an endpoint is degraded, disabled or healthy again. It works
// from the store's queue on a goroutine of its own, so no delivery waits for a mail server.
package mailer

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/mailqueue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	pollEvery = time.Second
	// maxBackoff is the longest wait after a pass that has failed.
	maxBackoff = 30 * time.Second
	// retryAfter is how long a tenant waits after a try that mailed nobody. It doubles with each refusal.
	retryAfter = 10 * time.Second
	// maxRefusals is how often a contact or a message is offered. That takes about three days.
	maxRefusals = 300
	// tenantsPerPass is how many are mailed on one connection.
	tenantsPerPass = 20
	// finishTimeout bounds the recording of a result, which goes on at shutdown.
	finishTimeout = 10 * time.Second
)

// Metrics is told what becomes of mail.
type Metrics interface {
	// Sent, Refused and Failed count contacts that were mailed, contacts that were given up on, and tries to be repeated.
	Sent(contacts int)
	Refused()
	Failed()
	// Waiting reports how many tenants have news, and since when the first has had it.
	Waiting(tenants int, since time.Time)
}

// Mailer sends what is due. Its fields are all required. Every replica may run one.
type Mailer struct {
	Queue     *mailqueue.Queue
	Server    *Server
	Directory *directory.Directory
	SenderOf  func(namespace string) Sender
	// ConfirmNamespace returns nil once a restored store has repeated the namespace's offboardings.
	ConfirmNamespace func(namespace string) error
	Metrics          Metrics
	Clock            clock.Clock
	Logger           logr.Logger
}

// TenantToMail is the store's hook of that name.
func (m *Mailer) TenantToMail(endpointID string) string {
	if e := m.Directory.ByID(endpointID); e != nil {
		return e.Tenant
	}
	return ""
}

// Run makes passes until ctx ends.
func (m *Mailer) Run(ctx context.Context) {
	pause := pollEvery
	for {
		more, err := m.Pass(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			pause = min(2*pause, maxBackoff)
			m.Logger.Error(err, "Mail cannot be sent; it is kept, and tried again")
		default:
			pause = pollEvery
		}
		if more {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-m.Clock.After(pause):
		}
	}
}

// Pass mails some of the tenants that are due, and reports whether it should be repeated at once.
func (m *Mailer) Pass(ctx context.Context) (more bool, err error) {
	defer func() {
		if err != nil && ctx.Err() == nil {
			m.Metrics.Failed()
		}
	}()
	backlog, err := m.Queue.Backlog(ctx, tenantsPerPass)
	if err != nil {
		return false, err
	}
	m.Metrics.Waiting(backlog.Tenants, backlog.Since)
	if len(backlog.Due) == 0 {
		return false, nil
	}
	// Connecting comes before any claim, so a server that is down causes no write to the store.
	s, err := m.Server.connect(ctx)
	if err != nil {
		return false, err
	}
	for _, of := range backlog.Due {
		if err := m.mailTenant(ctx, s, of); err != nil {
			s.hangUp()
			return false, fmt.Errorf("mailing the tenant %q of %s: %w", of.Tenant, of.Namespace, err)
		}
	}
	s.quit()
	return len(backlog.Due) == tenantsPerPass, nil
}

// mailTenant puts a tenant behind the others whatever goes wrong, so that it cannot hold them back.
func (m *Mailer) mailTenant(ctx context.Context, s *session, of webhook.Scope) error {
	unconfirmed := m.ConfirmNamespace(of.Namespace)
	claim, err := m.Queue.Claim(ctx, of)
	if claim == nil {
		return err
	}
	result := mailqueue.Result{Pause: min(retryAfter<<min(claim.Refusals(), 10), mailqueue.Interval)}
	letters, err := m.Queue.Letters(ctx, claim, maxListed)
	for _, letter := range letters {
		switch {
		case len(letter.News) == 0 || errors.Is(unconfirmed, webhook.ErrNamespaceGone):
			result.Done = append(result.Done, letter.Contacts...)
		case unconfirmed != nil:
			m.Metrics.Failed()
			m.Logger.Error(unconfirmed, "Mail waits until its namespace is confirmed", "namespace", of.Namespace)
		case err == nil:
			var r receipt
			r, err = m.sendLetter(s, of, &claim.Tenant, letter)
			m.record(of, claim, &r, &result)
		}
	}
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishTimeout)
	defer cancel()
	return errors.Join(err, m.Queue.Finish(finishing, claim, result))
}

func (m *Mailer) sendLetter(s *session, of webhook.Scope, tenant *webhook.Tenant, letter mailqueue.Letter) (receipt, error) {
	sender := m.SenderOf(of.Namespace)
	subject, body := compose(tenant, letter.News, sender.Link, func(id string) *directory.Entry {
		if e := m.Directory.ByID(id); e != nil && e.Tenant == of.Tenant {
			return e
		}
		return nil
	})
	r, err := s.send(sender.From.Address, letter.Contacts, sender.message(letter.Contacts, subject, body, m.Clock.Now()))
	if err != nil {
		err = errors.New(hideContacts(err.Error(), tenant.Contacts))
	}
	return r, err
}

// hideContacts makes a server's reply fit for the log, where an erasure cannot reach an address.
func hideContacts(reply string, contacts []string) string {
	for _, contact := range contacts {
		reply = regexp.MustCompile(`(?i)`+regexp.QuoteMeta(contact)).ReplaceAllString(reply, "[contact]")
	}
	return reply
}

// record adds a receipt to a claim's result, to the metrics and to the log.
func (m *Mailer) record(of webhook.Scope, claim *mailqueue.Claim, r *receipt, result *mailqueue.Result) {
	if len(r.accepted) > 0 || r.inDoubt {
		result.Pause = mailqueue.Interval
	}
	result.Done = append(result.Done, r.accepted...)
	m.Metrics.Sent(len(r.accepted))
	for _, no := range r.refused {
		// The log names a contact by its place in the list.
		log := m.Logger.WithValues("namespace", of.Namespace, "tenant", of.Tenant, "contact", slices.Index(claim.Tenant.Contacts, no.contact))
		reply := fmt.Errorf("%d %s", no.reply.Code, hideContacts(no.reply.Msg, claim.Tenant.Contacts))
		if no.final || claim.Refusals()+1 >= maxRefusals {
			result.Done = append(result.Done, no.contact)
			m.Metrics.Refused()
			log.Error(reply, "The mail server has refused a contact, who misses this mail")
		} else {
			result.Refused = true
			m.Metrics.Failed()
			log.Error(reply, "The mail server has refused a mail; it is kept, and tried again")
		}
	}
}
