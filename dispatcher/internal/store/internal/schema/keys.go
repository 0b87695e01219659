package schema

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/crypt"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

var (
	storeKeysTable = replacing(newTable("store_keys", "number id:b file:t active wrapped:b"))
	dataKeysTable  = func() *database.Table {
		t := newTable("data_keys", "id:b namespace tenant store_key:b epoch retired wrapped:b")
		t.Conflict = `(id) DO NOTHING`
		return t
	}()
)

// StoreKey is a store key as a key file has wrapped it. All of a store's are wrapped by the same file.
type StoreKey struct {
	// Number counts from 1.
	Number int64
	ID     crypt.StoreKeyID
	File   string
	// Active is false, and the key encrypts nothing, until every dispatcher holds it.
	Active  bool
	Wrapped []byte
}

// StoreKeys reads them all, oldest first.
func (SQL) StoreKeys(into *[]StoreKey) Statement {
	return Statement{SQL: `SELECT ` + storeKeysTable.ColumnList() + ` FROM store_keys ORDER BY number`, Each: collect(into, func(s scanner, k *StoreKey) error {
		var id []byte
		var active int64
		err := s.Scan(&k.Number, &id, &k.File, &active, &k.Wrapped)
		copy(k.ID[:], id)
		k.Active = active != 0
		return err
	})}
}

func (k *StoreKey) row() row { return row{k.Number, k.ID[:], k.File, flag(k.Active), k.Wrapped} }

// AddFirstStoreKey does nothing if another replica has been quicker.
func (SQL) AddFirstStoreKey(k *StoreKey) Statement {
	return Statement{SQL: `INSERT INTO store_keys (` + storeKeysTable.ColumnList() + `) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (number) DO NOTHING`, Args: k.row()}
}

// LockStoreKeys makes the transactions that change store keys take turns.
func (q SQL) LockStoreKeys() Statement {
	return Statement{SQL: `SELECT number FROM store_keys WHERE number = 1 ` + q.ForUpdate(), Each: single(new(int64))}
}

// SaveStoreKeys needs LockStoreKeys.
func (SQL) SaveStoreKeys(ctx context.Context, tx database.Tx, keys []StoreKey) error {
	return tx.Insert(ctx, storeKeysTable, Map(keys, (*StoreKey).row))
}

// ActivateStoreKeys notes that a session, which may be "", holds the keys up to a number. It then activates those that every live session holds.
func (q SQL) ActivateStoreKeys(session string, held int64) []Statement {
	activate := Statement{SQL: `UPDATE store_keys SET active = 1 WHERE active = 0 AND number <= $1`, Args: row{held}}
	if !q.Remote() {
		return []Statement{activate}
	}
	activate.SQL += ` AND NOT EXISTS (SELECT 1 FROM replicas WHERE expires_at > clock_timestamp() AND store_key < store_keys.number)`
	return []Statement{{SQL: `UPDATE replicas SET store_key = $2 WHERE id = $1 AND store_key <> $2`, Args: row{session, held}}, activate}
}

// epochBits ends the use of a data key after 2^30 of its namespace's positions. Each position has about one
// encrypted row, and GCM allows 2^32 random nonces.
const epochBits = 30

// KeyTerms are what a data key must have to encrypt new rows.
type KeyTerms struct {
	StoreKey crypt.StoreKeyID
	// Epoch is a part of one namespace's log.
	Epoch int64
}

// KeyTerms returns those for the namespace's next rows.
func (n *Namespace) KeyTerms(sealing *crypt.StoreKey) KeyTerms {
	return KeyTerms{sealing.ID, n.Head >> epochBits}
}

// DataKey is a tenant's key as a store key has wrapped it.
type DataKey struct {
	KeyTerms

	ID, Wrapped []byte
}

// DataKeys reads, by TenantTerm, the keys with which some of a namespace's tenants encrypt new rows. It reads
// none if the store has lost their store key, as a restore may make it do.
func (q SQL) DataKeys(namespace int64, tenants []int64, terms KeyTerms, into map[int64]DataKey) Statement {
	return Statement{
		SQL: `SELECT tenant, id, wrapped FROM data_keys ` + q.Using("data_keys_by_tenant") + ` WHERE namespace = $1 AND tenant ` + q.In("$2") + `
			AND store_key = $3 AND epoch = $4 AND retired = 0 AND EXISTS (SELECT 1 FROM store_keys AS s WHERE s.id = $3)`,
		Args: row{namespace, q.Ints(tenants), terms.StoreKey[:], terms.Epoch},
		Each: func(s scanner) error {
			var tenant int64
			key := DataKey{KeyTerms: terms}
			err := s.Scan(&tenant, &key.ID, &key.Wrapped)
			into[tenant] = key
			return err
		},
	}
}

// AddDataKeys gives new keys to tenants of a namespace that is locked. It leaves out one whose random id is taken.
func (SQL) AddDataKeys(ctx context.Context, tx database.Tx, n *Namespace, tenants []int64, sealing *crypt.StoreKey) error {
	terms := n.KeyTerms(sealing)
	return tx.Insert(ctx, dataKeysTable, Map(tenants, func(tenant *int64) row {
		id, wrapped := sealing.NewDataKey()
		return row{id, n.Number, *tenant, terms.StoreKey[:], terms.Epoch, int64(0), wrapped}
	}))
}

// RetireDataKeys ends the use of a tenant's keys at the namespace's head. The writers must be made to drop their caches too.
func (SQL) RetireDataKeys(n *Namespace, tenant string) Statement {
	return Statement{
		SQL: `UPDATE data_keys SET retired = $3 WHERE namespace = $1 AND tenant = $2 AND retired = 0`, Args: row{n.Number, TenantTerm(tenant), n.Head},
	}
}

// DestroyDataKeys follows the erasure of a tenant's events up to a position. It deletes the retired keys that no later event can have used.
func (q SQL) DestroyDataKeys(n *Namespace, tenant string, erasedUpTo int64) Statement {
	if !n.Span().Holds(erasedUpTo) {
		// The position is of another history, as after a join, and so says nothing of what this one still holds.
		erasedUpTo = n.Span().After
	}
	return Statement{
		SQL: `DELETE FROM data_keys WHERE namespace = $1 AND tenant = $2 AND retired <> 0 AND NOT EXISTS (
			SELECT 1 FROM entries AS e ` + q.Using("") + ` WHERE e.position > $3 AND e.position <= data_keys.retired AND e.tenant = $4)`,
		Args: row{n.Number, TenantTerm(tenant), erasedUpTo, tenant},
	}
}

// deleteUnusedDataKeys deletes the keys of a namespace that has no entry left.
func deleteUnusedDataKeys(sp Span) Statement {
	return Statement{
		SQL:  `DELETE FROM data_keys WHERE namespace = $3 AND NOT EXISTS (SELECT 1 FROM entries WHERE position > $1 AND position <= $2)`,
		Args: row{sp.After, sp.Last, NamespaceOf(sp.After)},
	}
}

// moveDataKeys gives the keys to the earlier history. Their epochs lie in the later one, so they encrypt no new rows.
func (m *logMove) moveDataKeys() Statement {
	return Statement{
		SQL:  `UPDATE data_keys SET namespace = $2, retired = CASE WHEN retired = 0 THEN 0 ELSE retired + $3 END WHERE namespace = $1`,
		Args: row{m.from.Number, m.to.Number, m.shift},
	}
}
