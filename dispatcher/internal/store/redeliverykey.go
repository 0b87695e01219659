package store

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// Fingerprint returns 32 hexadecimal digits that stand for the texts, the same on every replica. Unlike a
// plain digest it may be shown to those who must not guess the texts.
func (s *Store) Fingerprint(texts ...string) string { return s.codec.Fingerprint(texts...) }

// Redelivered returns the copy that an idempotency key has made, as it is now. The error is a Conflict if
// that is a copy of another delivery.
func (s *Store) Redelivered(ctx context.Context, scope webhook.Scope, original *webhook.Delivery, key string) (webhook.Delivery, bool, error) {
	if key == "" {
		return webhook.Delivery{}, false, nil
	}
	var entries []schema.Entry
	if err := s.newSearch(ctx, scope).run(s.copiesByKey(original.Namespace, original.Tenant, key, &entries)); err != nil {
		return webhook.Delivery{}, false, unavailable(err)
	}
	id, err := s.keyedCopy(entries, s.Fingerprint(original.Namespace, original.Tenant, key), original.ID)
	if err != nil || id == "" {
		return webhook.Delivery{}, false, err
	}
	d, _, err := s.Delivery(ctx, scope, id)
	return d, true, err
}

// copyUnderKey is Redelivered under the namespace's lock. It returns the copy's id, or "".
func (t *txn) copyUnderKey(namespace, tenant, originalID, key string) (string, error) {
	if key == "" {
		return "", nil
	}
	var entries []schema.Entry
	if err := t.tx.Run(t.ctx, t.copiesByKey(namespace, tenant, key, &entries)); err != nil {
		return "", err
	}
	for _, unwritten := range t.changes.Entries {
		if unwritten.Origin == schema.Redelivered {
			entries = append(entries, *unwritten)
		}
	}
	return t.keyedCopy(entries, t.Fingerprint(namespace, tenant, key), originalID)
}

func (s *Store) copiesByKey(namespace, tenant, key string, into *[]schema.Entry) schema.Statement {
	return s.sql.EntriesByKey([]int64{schema.RedeliveryKeyHash(namespace, tenant, key)}, into)
}

// keyedCopy returns the id of the copy that has a key's digest, or "". The key lasts as long as the copy.
func (s *Store) keyedCopy(entries []schema.Entry, digest, originalID string) (string, error) {
	for i := range entries {
		e := &entries[i]
		if e.Digest != digest {
			continue
		}
		if e.RedeliveryOf != originalID {
			return "", webhook.Errorf(webhook.Conflict, "Idempotency-Key: was already used to redeliver another delivery")
		}
		for target := range e.Targets() {
			return s.codec.DeliveryID(e, target), nil
		}
	}
	return "", nil
}

// keyCopy makes a new copy the one that a key stands for.
func (s *Store) keyCopy(e *schema.Entry, namespace, key string) {
	if key != "" {
		e.KeyHash, e.Digest = schema.RedeliveryKeyHash(namespace, e.Tenant, key), s.Fingerprint(namespace, e.Tenant, key)
	}
}
