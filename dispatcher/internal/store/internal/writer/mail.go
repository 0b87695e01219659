package writer

import (
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// MailGathering is how long news waits for more, so that an endpoint which is degraded and then disabled at once
// makes one mail, as do several that fail together.
const MailGathering = 3 * time.Second

// addNews notes changes of an endpoint's state for its tenant's contacts.
func (t *Txn) addNews(row *EndpointRow, fields []string) {
	for _, field := range fields {
		t.news = append(t.news, webhook.Notice{Field: field, Endpoint: row.EndpointState})
	}
}

// writeNews stores what is to be mailed in the transaction that has caused it.
func (b *batch) writeNews() error {
	t := b.txn
	if b.tenantToMail == nil {
		return nil
	}
	for i := range t.news {
		e := &t.news[i].Endpoint
		of := webhook.Scope{Namespace: e.Namespace, Tenant: b.tenantToMail(e.ID)}
		if of.Tenant == "" {
			continue
		}
		if err := t.Send(t.SQL.AddNews(of, t.news[i].Field, e, t.Now, t.Now.Add(MailGathering))...); err != nil {
			return err
		}
	}
	// A deleted endpoint takes its news along, so a tenant never has more news than endpoints.
	for _, row := range t.touched {
		if row.Deleted && !row.inTxn.before.Deleted {
			if err := t.Send(t.SQL.DeleteEndpointNews(row.Namespace, row.ID)); err != nil {
				return err
			}
		}
	}
	return nil
}
