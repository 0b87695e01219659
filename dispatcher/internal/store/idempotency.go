package store

import (
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// maxRepeatedDeliveries bounds the ids in the receipts of one request's repeated events, as the
// limit on a request does for new ones.
const maxRepeatedDeliveries = 100_000

// idempotencyKey is a key in its scope.
type idempotencyKey struct {
	namespace   int64
	tenant, key string
}

func keyOf(namespace int64, e *schema.Entry) idempotencyKey {
	return idempotencyKey{namespace, e.Tenant, e.Key}
}

// usedKeys has the events that a transaction's idempotency keys stand for.
type usedKeys struct {
	stored []schema.Entry
	first  map[idempotencyKey]*schema.Entry
}

func (t *txn) keyHashes() []int64 {
	hashes := []int64{}
	for _, r := range t.publishes {
		for i := range r.Work.publish.prepared {
			if hash := r.Work.publish.prepared[i].KeyHash; hash != 0 {
				hashes = append(hashes, hash)
			}
		}
	}
	return hashes
}

func (u *usedKeys) index() {
	u.first = map[idempotencyKey]*schema.Entry{}
	for i := range u.stored {
		e := &u.stored[i]
		u.first[keyOf(schema.NamespaceOf(e.Position), e)] = e
	}
}

// check refuses events whose key stands for other content, in the store or among themselves.
func (u *usedKeys) check(namespace int64, events []schema.Entry) error {
	own, repeated := map[idempotencyKey]*schema.Entry{}, int64(0)
	for i := range events {
		e := &events[i]
		if e.Key == "" {
			continue
		}
		key := keyOf(namespace, e)
		first := u.first[key]
		if first == nil {
			first = own[key]
		}
		if first == nil {
			own[key] = e
		} else if first.Digest != e.Digest {
			return webhook.Errorf(webhook.Conflict, "idempotency key %q was already used with another field or payload, or other tags", e.Key)
		} else if repeated += first.Width; repeated > maxRepeatedDeliveries && len(events) > 1 {
			return webhook.Errorf(webhook.Invalid, "one request may repeat %d deliveries at most; publish fewer events at a time", maxRepeatedDeliveries)
		}
	}
	return nil
}
