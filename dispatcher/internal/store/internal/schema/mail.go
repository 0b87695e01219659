package schema

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// What is to be mailed is kept as news: one row for each endpoint, however often its state changes. A tenant's
// mailbox numbers those changes, and records up to which number each contact has been told.
var (
	mailboxesTable = newTable("mailboxes", "namespace:t tenant:t latest told_all told:t waiting_since due_at refusals")
	mailNewsTable  = newTable("mail_news",
		"namespace:t endpoint_id:t tenant:t number changes field:t degraded_at disabled_at healthy_at reactivated_at cause:t disabled_reason:t")
)

// Mailbox is what is known of the mail to one tenant.
type Mailbox struct {
	webhook.Scope

	// Latest is the number of the latest change. Every contact has been told of those up to ToldAll, and
	// Told has the contacts that are further.
	Latest, ToldAll int64
	Told            map[string]int64
	// WaitingSince is zero if everybody has been told everything. No mail leaves before DueAt.
	WaitingSince, DueAt time.Time
	// Refusals counts the tries in a row in which the server has refused a contact or the message.
	Refusals int64
}

// News is what has happened to one endpoint. It holds nothing that a tenant wrote.
type News struct {
	EndpointID string
	// Field is the operational event of the latest change, and Changes counts them all.
	Field   string
	Changes int64
	// Each of these is the latest time that it happened, or zero.
	DegradedAt, DisabledAt, HealthyAt, ReactivatedAt time.Time
	// Cause is webhook.Cause of the latest failure, or empty.
	Cause          string
	DisabledReason webhook.DisabledReason
	// Alike is how many of the tenant's endpoints have news with this Field.
	Alike int64
}

// AddNews records a change if the tenant has contacts. Mail about it leaves no sooner than notBefore.
func (SQL) AddNews(of webhook.Scope, field string, e *webhook.EndpointState, now, notBefore time.Time) []Statement {
	if field == webhook.FieldReactivated {
		// This is worth no mail, but one that waits must not say that the endpoint is still disabled.
		return []Statement{{
			SQL:  `UPDATE mail_news SET field = $3, reactivated_at = $4, changes = changes + 1 WHERE namespace = $1 AND endpoint_id = $2`,
			Args: row{of.Namespace, e.ID, field, Micros(now)},
		}}
	}
	cause := ""
	if last := e.LastFailure; last.Error != "" || last.ResponseStatus != 0 {
		cause = webhook.Cause(last.Error, last.ResponseStatus)
	}
	timeOf := func(wanted string) int64 { return flag(field == wanted) * Micros(now) }
	latest := func(column string) string {
		return column + ` = CASE WHEN excluded.` + column + ` = 0 THEN mail_news.` + column + ` ELSE excluded.` + column + ` END`
	}
	const hasContacts = `t.namespace = $1 AND t.id = $2 AND t.contacts <> ''`
	// Numbers follow the clock, so that they still rise after two histories have been joined.
	return []Statement{{
		SQL: `INSERT INTO mailboxes (` + mailboxesTable.ColumnList() + `)
			SELECT namespace, id, CAST($3 AS bigint), 0, '{}', CAST($3 AS bigint), CAST($4 AS bigint), 0 FROM tenants AS t WHERE ` + hasContacts + `
			ON CONFLICT (namespace, tenant) DO UPDATE SET
			latest = CASE WHEN mailboxes.latest < excluded.latest THEN excluded.latest ELSE mailboxes.latest + 1 END,
			due_at = CASE WHEN mailboxes.waiting_since = 0 AND mailboxes.due_at < excluded.due_at THEN excluded.due_at ELSE mailboxes.due_at END,
			waiting_since = CASE WHEN mailboxes.waiting_since = 0 THEN excluded.waiting_since ELSE mailboxes.waiting_since END`,
		Args: row{of.Namespace, of.Tenant, Micros(now), Micros(notBefore)},
	}, {
		SQL: `INSERT INTO mail_news (` + mailNewsTable.ColumnList() + `)
			SELECT t.namespace, CAST($3 AS text), t.id, m.latest, 1, CAST($4 AS text), CAST($5 AS bigint), CAST($6 AS bigint), CAST($7 AS bigint), 0,
				CAST($8 AS text), CAST($9 AS text)
			FROM tenants AS t JOIN mailboxes AS m ON m.namespace = t.namespace AND m.tenant = t.id WHERE ` + hasContacts + `
			ON CONFLICT (namespace, endpoint_id) DO UPDATE SET tenant = excluded.tenant, number = excluded.number, changes = mail_news.changes + 1,
			field = excluded.field, cause = excluded.cause, disabled_reason = excluded.disabled_reason, ` +
			latest("degraded_at") + `, ` + latest("disabled_at") + `, ` + latest("healthy_at"),
		Args: row{
			of.Namespace, of.Tenant, e.ID, field, timeOf(webhook.FieldDegraded), timeOf(webhook.FieldDisabled), timeOf(webhook.FieldHealthy),
			cause, string(e.DisabledReason),
		},
	}}
}

// DeleteEndpointNews forgets what was to be said of an endpoint.
func (SQL) DeleteEndpointNews(namespace, id string) Statement {
	return Statement{SQL: `DELETE FROM mail_news WHERE namespace = $1 AND endpoint_id = $2`, Args: row{namespace, id}}
}

// DeleteMail forgets all that was to be said to a tenant.
func (SQL) DeleteMail(of webhook.Scope) []Statement {
	const ofTenant = ` WHERE namespace = $1 AND tenant = $2`
	args := row{of.Namespace, of.Tenant}
	return []Statement{{SQL: `DELETE FROM mail_news` + ofTenant, Args: args}, {SQL: `DELETE FROM mailboxes` + ofTenant, Args: args}}
}

// DeleteToldNews deletes up to limit of a tenant's news whose numbers are at most upTo.
func (SQL) DeleteToldNews(of webhook.Scope, upTo int64, limit int, deleted *[]int64) Statement {
	return Statement{
		SQL: `DELETE FROM mail_news WHERE namespace = $1 AND endpoint_id IN (
			SELECT endpoint_id FROM mail_news WHERE namespace = $1 AND tenant = $2 AND number <= $3 LIMIT $4) RETURNING number`,
		Args: row{of.Namespace, of.Tenant, upTo, int64(limit)}, Each: column(deleted),
	}
}

// News reads, oldest first, up to limit for each field of a tenant's news whose numbers lie in a span.
func (SQL) News(of webhook.Scope, numbers Span, limit int, into *[]News) Statement {
	const columns = `endpoint_id, field, changes, degraded_at, disabled_at, healthy_at, reactivated_at, cause, disabled_reason`
	return Statement{
		SQL: `SELECT ` + columns + `, alike FROM (
				SELECT *, row_number() OVER (PARTITION BY field ORDER BY number) AS place, count(*) OVER (PARTITION BY field) AS alike
				FROM mail_news WHERE namespace = $1 AND tenant = $2 AND number > $3 AND number <= $4
			) AS news WHERE place <= $5 ORDER BY number`,
		Args: row{of.Namespace, of.Tenant, numbers.After, numbers.Last, int64(limit)},
		Each: collect(into, func(s scanner, n *News) error {
			var degraded, disabled, healthy, reactivated int64
			var reason string
			err := s.Scan(&n.EndpointID, &n.Field, &n.Changes, &degraded, &disabled, &healthy, &reactivated, &n.Cause, &reason, &n.Alike)
			n.DegradedAt, n.DisabledAt, n.HealthyAt, n.ReactivatedAt = FromMicros(degraded), FromMicros(disabled), FromMicros(healthy), FromMicros(reactivated)
			n.DisabledReason = webhook.DisabledReason(reason)
			return err
		}),
	}
}

// waitingMailboxes leaves out the histories that are set aside, from which nothing is sent.
const waitingMailboxes = ` FROM mailboxes WHERE waiting_since <> 0 AND namespace NOT LIKE '%.%'`

// isDue holds once the time $1 has come. It holds too for a time past $2, which only a wrong clock can have set.
const isDue = ` AND (due_at <= $1 OR due_at > $2)`

// DueMailboxes reads up to limit tenants whose mail is due, with the namespaces interleaved.
func (SQL) DueMailboxes(now, horizon time.Time, limit int, into *[]webhook.Scope) Statement {
	return Statement{
		SQL: `SELECT namespace, tenant FROM (
				SELECT namespace, tenant, due_at, row_number() OVER (PARTITION BY namespace ORDER BY due_at) AS place` + waitingMailboxes + isDue + `
			) AS due ORDER BY place, due_at LIMIT $3`,
		Args: row{Micros(now), Micros(horizon), int64(limit)},
		Each: collect(into, func(s scanner, of *webhook.Scope) error { return s.Scan(&of.Namespace, &of.Tenant) }),
	}
}

// WaitingMail reads how many tenants have news, and since when the first has had it, or 0.
func (SQL) WaitingMail(tenants, sinceMicros *int64) Statement {
	return Statement{SQL: `SELECT count(*), coalesce(min(waiting_since), 0)` + waitingMailboxes, Each: single(tenants, sinceMicros)}
}

const selectMailbox = `SELECT namespace, tenant, latest, told_all, told, waiting_since, due_at, refusals`

func scanMailbox(m *Mailbox) func(scanner) error {
	return func(s scanner) error {
		var told string
		var waiting, due int64
		err := s.Scan(&m.Namespace, &m.Tenant, &m.Latest, &m.ToldAll, &told, &waiting, &due, &m.Refusals)
		m.WaitingSince, m.DueAt = FromMicros(waiting), FromMicros(due)
		return errors.Join(err, json.Unmarshal([]byte(told), &m.Told))
	}
}

// Mailbox reads a tenant's, and leaves into as it is if there is none.
func (SQL) Mailbox(of webhook.Scope, into *Mailbox) Statement {
	return Statement{SQL: selectMailbox + ` FROM mailboxes WHERE namespace = $1 AND tenant = $2`, Args: row{of.Namespace, of.Tenant}, Each: scanMailbox(into)}
}

// DueMailbox is Mailbox for one that DueMailboxes would list.
func (SQL) DueMailbox(of webhook.Scope, now, horizon time.Time, into *Mailbox) Statement {
	return Statement{
		SQL:  selectMailbox + waitingMailboxes + isDue + ` AND namespace = $3 AND tenant = $4`,
		Args: row{Micros(now), Micros(horizon), of.Namespace, of.Tenant}, Each: scanMailbox(into),
	}
}

// SaveMailbox writes one that the transaction has read.
func (SQL) SaveMailbox(m *Mailbox) Statement {
	told, _ := json.Marshal(m.Told) // A map of numbers always encodes.
	return Statement{
		SQL:  `UPDATE mailboxes SET told_all = $3, told = $4, waiting_since = $5, due_at = $6, refusals = $7 WHERE namespace = $1 AND tenant = $2`,
		Args: row{m.Namespace, m.Tenant, m.ToldAll, string(told), Micros(m.WaitingSince), Micros(m.DueAt), m.Refusals},
	}
}
