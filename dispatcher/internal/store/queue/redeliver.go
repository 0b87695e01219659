package queue

import (
	"cmp"
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Copier makes new deliveries of stored events: one by redelivery, or many by recovery. It also knows
// what there is to recover, and what has come of a recovery.
type Copier struct {
	db        *reader.DB
	writer    *writer.Writer
	expander  *Expander
	history   *history.History
	bookmarks bookmarks
}

// NewCopier returns a store's copier.
func NewCopier(db *reader.DB, w *writer.Writer, expander *Expander, history *history.History) *Copier {
	return &Copier{db: db, writer: w, expander: expander, history: history}
}

// Redeliver copies a delivery to its endpoint, of which v is the current view. The error is a
// Conflict if that is inactive or deleted.
func (s *Copier) Redeliver(ctx context.Context, scope webhook.Scope, id string, v webhook.EndpointLifecycle) (webhook.Delivery, error) {
	return s.RedeliverOnce(ctx, scope, id, "", v)
}

// RedeliverOnce is Redeliver under an idempotency key, which may be empty. A repeat returns the first copy.
func (s *Copier) RedeliverOnce(ctx context.Context, scope webhook.Scope, id, key string, v webhook.EndpointLifecycle) (webhook.Delivery, error) {
	original, err := s.db.Search(ctx, scope).FindDelivery(scope, id)
	if err != nil {
		return webhook.Delivery{}, database.Unavailable(err)
	}
	if e := original.Entry; reader.Hidden(webhook.Scope{Tenant: e.Tenant}, e) {
		return webhook.Delivery{}, webhook.Errorf(webhook.Conflict, "event %s is internal, and is never sent to a tenant", s.db.Codec.EventID(e))
	}
	var copied webhook.Delivery
	var earlier string
	err = s.writer.TaskOn(ctx, scope, &v, 1, func(t *writer.Txn, n *writer.NamespaceRow) (err error) {
		earlier, err = s.copyUnderKey(t, n.Name, original.Entry.Tenant, s.db.Codec.DeliveryID(original.Entry, original.Target), key)
		if err != nil || earlier != "" {
			return err
		}
		row := t.Endpoint(&v)
		if err := t.Admit(row, &v); err != nil {
			return err
		}
		// Retention and erasure hold the same lock, so an event that is here now stays.
		kept, err := t.Log().Refs([]int64{original.Position()})
		if err != nil || len(kept) == 0 || kept[0].Target.Endpoint != row.Number {
			return cmp.Or(err, reader.DeliveryNotFound(id))
		}
		ref := t.AddCopy(n, row, kept[0].Entry, schema.Redelivered, &kept[0], !kept[0].PassedFilter())
		s.keyCopy(ref.Entry, n.Name, key)
		copied = ref.Delivery(s.db.Codec, &row.Endpoint)
		return nil
	})
	if err == nil && earlier != "" {
		copied, _, err = s.history.Delivery(ctx, scope, earlier)
	}
	if err != nil {
		return webhook.Delivery{}, err
	}
	return copied, nil
}

// Fingerprint returns 32 hexadecimal digits that stand for the texts, the same on every replica. Unlike a
// plain digest it may be shown to those who must not guess the texts.
func (s *Copier) Fingerprint(texts ...string) string { return s.db.Codec.Fingerprint(texts...) }

// Redelivered returns the copy that an idempotency key has made, as it is now. The error is a Conflict if
// that is a copy of another delivery.
func (s *Copier) Redelivered(ctx context.Context, scope webhook.Scope, original *webhook.Delivery, key string) (webhook.Delivery, bool, error) {
	if key == "" {
		return webhook.Delivery{}, false, nil
	}
	var entries []schema.Entry
	if err := s.db.Search(ctx, scope).Run(s.copiesByKey(original.Namespace, original.Tenant, key, &entries)); err != nil {
		return webhook.Delivery{}, false, database.Unavailable(err)
	}
	id, err := s.keyedCopy(entries, s.Fingerprint(original.Namespace, original.Tenant, key), original.ID)
	if err != nil || id == "" {
		return webhook.Delivery{}, false, err
	}
	d, _, err := s.history.Delivery(ctx, scope, id)
	return d, true, err
}

// copyUnderKey is Redelivered under the namespace's lock. It returns the copy's id, or "".
func (s *Copier) copyUnderKey(t *writer.Txn, namespace, tenant, originalID, key string) (string, error) {
	if key == "" {
		return "", nil
	}
	var entries []schema.Entry
	if err := t.Run(s.copiesByKey(namespace, tenant, key, &entries)); err != nil {
		return "", err
	}
	for _, unwritten := range t.Changes.Entries {
		if unwritten.Origin == schema.Redelivered {
			entries = append(entries, *unwritten)
		}
	}
	return s.keyedCopy(entries, s.Fingerprint(namespace, tenant, key), originalID)
}

func (s *Copier) copiesByKey(namespace, tenant, key string, into *[]schema.Entry) schema.Statement {
	return s.db.SQL.CopiesByKey(schema.RedeliveryKeyHash(namespace, tenant, key), into)
}

// keyedCopy returns the id of the copy that has a key's digest, or "". The key lasts as long as the copy.
func (s *Copier) keyedCopy(entries []schema.Entry, digest, originalID string) (string, error) {
	for i := range entries {
		e := &entries[i]
		if e.Digest != digest {
			continue
		}
		if e.RedeliveryOf != originalID {
			return "", webhook.Errorf(webhook.Conflict, "Idempotency-Key: was already used to redeliver another delivery")
		}
		for target := range e.Targets() {
			return s.db.Codec.DeliveryID(e, target), nil
		}
	}
	return "", nil
}

// keyCopy makes a new copy the one that a key stands for.
func (s *Copier) keyCopy(e *schema.Entry, namespace, key string) {
	if key != "" {
		e.KeyHash, e.Digest = schema.RedeliveryKeyHash(namespace, e.Tenant, key), s.Fingerprint(namespace, e.Tenant, key)
	}
}
