package writer

import (
	"errors"
	"maps"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/crypt"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
)

// Data keys are made and retired under their namespace's lock, so replicas cannot race to make one. A writer caches
// them as it does endpoints, and drops both together, so it never commits a row under a key that has been retired.

// maxKeyRounds allows for new keys whose random ids are taken.
const maxKeyRounds = 4

var errStoreKeyLost = errors.New("the store does not have the encryption key that this dispatcher is using; was it restored while in use?")

// sealChanges encrypts the transaction's new rows, if the store is encrypted.
func (t *Txn) sealChanges() error {
	if t.SQL.Keys.Sealing() == nil {
		return nil
	}
	return t.Seal(t.Changes.Sealables())
}

// Seal encrypts rows of the transaction's namespaces, each under its tenant's data key.
func (t *Txn) Seal(rows []schema.Sealable) error {
	sealing := t.SQL.Keys.Sealing()
	if sealing == nil {
		return errStoreKeyLost
	}
	owners := schema.Map(rows, func(r *schema.Sealable) schema.KeyOwner { return (*r).KeyOwner() })
	spaces := make(map[int64]*lockedNamespace, len(t.spaces))
	for _, n := range t.spaces {
		spaces[n.Number] = n
		if err := t.loadDataKeys(n, owners, sealing); err != nil {
			return err
		}
	}
	for i, owner := range owners {
		n := spaces[owner.Namespace]
		if n == nil {
			// The row is of a delivery that was read before its history was joined to another.
			return errRowReplaced
		}
		stored := n.dataKeys[owner.Tenant]
		key, err := t.SQL.Keys.DataKey(stored.ID, stored.Wrapped)
		if err != nil {
			return err
		}
		rows[i].Seal(t.SQL.Keys, key)
	}
	return nil
}

// loadDataKeys caches the keys of those owners that are in a namespace, and makes the ones that do not exist.
func (t *Txn) loadDataKeys(n *lockedNamespace, owners []schema.KeyOwner, sealing *crypt.StoreKey) error {
	if n.dataKeys == nil || len(n.dataKeys) > spareEndpoints+2*len(n.held) {
		n.dataKeys = map[int64]schema.DataKey{}
	}
	terms := n.KeyTerms(sealing)
	lacking := func() []int64 {
		tenants := map[int64]bool{}
		for _, owner := range owners {
			if owner.Namespace == n.Number && n.dataKeys[owner.Tenant].KeyTerms != terms {
				tenants[owner.Tenant] = true
			}
		}
		return slices.Collect(maps.Keys(tenants))
	}
	for round := 0; ; round++ {
		tenants := lacking()
		switch {
		case len(tenants) == 0:
			return nil
		case t.optimistic:
			return errNeedsLock
		case round == maxKeyRounds:
			return errStoreKeyLost
		case round > 0:
			if err := t.SQL.AddDataKeys(t.Ctx, t.Tx, &n.Namespace, tenants, sealing); err != nil {
				return err
			}
		}
		if err := t.Run(t.SQL.DataKeys(n.Number, tenants, terms, n.dataKeys)); err != nil {
			return err
		}
	}
}

// RetireDataKeys gives a tenant new keys from here on, so that the present ones can be destroyed with its events.
func (t *Txn) RetireDataKeys(n *NamespaceRow, tenant string) error {
	if t.SQL.Keys == nil {
		return nil
	}
	n.PurgeEndpoints()
	return t.Send(t.SQL.RetireDataKeys(&n.Namespace, tenant))
}
