// Package encryption keeps an encrypted store's keys in step with the key files, and encrypts the rows that are older than they are.
package encryption

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/crypt"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
)

// RefreshEvery is how often a dispatcher calls Keeper.Refresh.
const RefreshEvery = time.Second

// KeyError says that the key file which a store needs is missing or wrong.
type KeyError struct {
	// File is the name that the key had when the store began to use it. Dir is empty if no keys were given.
	File, Dir string
	// Wrong is true if the directory has another key under that name.
	Wrong bool
	// Fatal is true if rows may be encrypted that this process cannot read.
	Fatal bool
}

func (e *KeyError) Error() string {
	switch {
	case e.Dir == "":
		return fmt.Sprintf("the store is encrypted with the key %q; name its directory with --encryption-keys", e.File)
	case e.Wrong:
		return fmt.Sprintf("the store is encrypted with the key %q, but the file of that name in %s holds another key", e.File, e.Dir)
	default:
		return fmt.Sprintf("the store is encrypted with the key %q, which is missing from %s", e.File, e.Dir)
	}
}

// CheckDirectory reports what is wrong with a directory of key files.
func CheckDirectory(dir string) error {
	_, err := crypt.ReadFiles(dir)
	return err
}

// Status is how a store's encryption stands.
type Status struct {
	// File is the key that the store needs. It is empty if this process has no keys.
	File string
	// Current is true if that is the last of the files, and new rows are encrypted under it.
	Current bool
}

// Keeper holds a store's keys for one process. Only Status is safe for concurrent use.
type Keeper struct {
	db     *reader.DB
	writer *writer.Writer

	dir string
	// files are those of the latest reading of dir that succeeded.
	files  []crypt.File
	status atomic.Pointer[Status]
}

// NewKeeper returns a keeper that has no keys yet.
func NewKeeper(db *reader.DB, w *writer.Writer) *Keeper {
	k := &Keeper{db: db, writer: w}
	k.status.Store(&Status{})
	return k
}

// Status returns what the latest reading of the keys has found.
func (k *Keeper) Status() Status { return *k.status.Load() }

// LeaveSealed takes the place of Unlock in a process that only moves or deletes whole histories, which needs no key.
func (k *Keeper) LeaveSealed() { k.db.SQL.LeavesSealed = true }

// Unlock loads the keys that the store has, and changes nothing. dir may be empty. It must precede any other use of the store.
func (k *Keeper) Unlock(ctx context.Context, dir string) (err error) {
	if k.dir = dir; dir != "" {
		if k.files, err = crypt.ReadFiles(dir); err != nil {
			return err
		}
	}
	stored, err := k.read(ctx)
	if err != nil {
		return err
	}
	return k.hold(stored)
}

// Begin is Unlock for a dispatcher, which also begins to encrypt a store that is plain, and rotates to a new file.
func (k *Keeper) Begin(ctx context.Context, dir string) error {
	if err := k.Unlock(ctx, dir); err != nil {
		return err
	}
	return k.Refresh(ctx)
}

// Refresh reads the files and the store's keys again, and rotates if another file sorts last. A new store key comes into
// use once every dispatcher holds it. After an error the keys that are held go on serving, unless it is a fatal KeyError.
func (k *Keeper) Refresh(ctx context.Context) error {
	var dirErr error
	if k.dir != "" {
		var files []crypt.File
		if files, dirErr = crypt.ReadFiles(k.dir); dirErr == nil {
			k.files = files
		}
	}
	stored, err := k.read(ctx)
	if err == nil && k.dir != "" && dirErr == nil {
		stored, err = k.advance(ctx, stored)
	}
	if err != nil {
		return errors.Join(dirErr, err)
	}
	err = errors.Join(dirErr, k.hold(stored))
	if err != nil {
		k.status.Store(&Status{File: k.Status().File})
	}
	return err
}

func (k *Keeper) read(ctx context.Context) (stored []schema.StoreKey, err error) {
	err = k.db.Run(ctx, k.db.SQL.StoreKeys(&stored))
	return stored, database.Unavailable(err)
}

// unwrap opens the store keys with whichever file has wrapped them, so a file may be renamed. It returns nil if none has.
func (k *Keeper) unwrap(stored []schema.StoreKey) (keys []*crypt.StoreKey, byLast bool) {
	for i := range slices.Backward(k.files) {
		keys = schema.Map(stored, func(s *schema.StoreKey) *crypt.StoreKey { return k.files[i].Unwrap(s.ID, s.Wrapped) })
		if !slices.Contains(keys, nil) {
			return keys, i == len(k.files)-1
		}
	}
	return nil, false
}

// hold makes the process use the store's keys. Without the file for them, it keeps those that it holds already.
func (k *Keeper) hold(stored []schema.StoreKey) error {
	active := 0
	for active < len(stored) && stored[active].Active {
		active++
	}
	if len(stored) == 0 || k.dir == "" && active == 0 {
		return nil
	}
	keys, byLast := k.unwrap(stored)
	var err error
	if keys == nil {
		for i := 0; i < len(stored) && k.db.SQL.Keys.Find(stored[i].ID) != nil; i++ {
			keys = append(keys, k.db.SQL.Keys.Find(stored[i].ID))
		}
		name := stored[0].File
		wrong := slices.ContainsFunc(k.files, func(f crypt.File) bool { return f.Name == name })
		err = &KeyError{File: name, Dir: k.dir, Wrong: wrong, Fatal: len(keys) < active}
		if len(keys) < max(active, 1) {
			return err
		}
	}
	var sealing *crypt.StoreKey
	if active > 0 {
		sealing = keys[active-1]
	}
	if k.db.SQL.Keys == nil {
		// This happens before the store is in use, since Begin does not return without keys.
		k.db.SQL.Keys = &crypt.Keys{}
	}
	k.db.SQL.Keys.Set(keys, sealing)
	k.status.Store(&Status{File: stored[0].File, Current: byLast && active == len(stored)})
	return err
}

// advance makes the first store key, rotates or activates, if any of that is due, and returns the keys as they are then.
func (k *Keeper) advance(ctx context.Context, stored []schema.StoreKey) ([]schema.StoreKey, error) {
	keys, byLast := k.unwrap(stored)
	if len(stored) > 0 && (keys == nil || byLast && stored[len(stored)-1].Active) {
		return stored, nil
	}
	sql, last := k.db.SQL, &k.files[len(k.files)-1]
	err := k.db.Database.Write(ctx, func(tx database.Tx) error {
		var first schema.Statement
		if len(stored) == 0 {
			first = sql.AddFirstStoreKey(new(wrap(last, crypt.NewStoreKey(), 1)))
		}
		stored = nil
		if err := tx.Run(ctx, first, sql.LockStoreKeys(), sql.StoreKeys(&stored)); err != nil {
			return err
		}
		// A peer may have rotated meanwhile, perhaps to a file that this process lacks.
		if keys, byLast = k.unwrap(stored); keys == nil {
			return nil
		}
		if !byLast {
			stored = rotated(last, keys, stored)
			if err := sql.SaveStoreKeys(ctx, tx, stored); err != nil {
				return err
			}
		}
		// A dispatcher that serves must have a key in memory before its peers hear that it holds it.
		held := int64(0)
		for int(held) < len(stored) && (k.writer.SessionID() == "" || sql.Keys.Find(stored[held].ID) != nil) {
			held++
		}
		stored = nil
		return tx.Run(ctx, append(sql.ActivateStoreKeys(k.writer.SessionID(), held), sql.StoreKeys(&stored))...)
	})
	return stored, database.Unavailable(err)
}

func wrap(file *crypt.File, key *crypt.StoreKey, number int) schema.StoreKey {
	return schema.StoreKey{Number: int64(number), ID: key.ID, File: file.Name, Wrapped: file.Wrap(key)}
}

// rotated wraps the store keys with another file, and adds a new one, which the earlier files have never wrapped.
func rotated(file *crypt.File, keys []*crypt.StoreKey, stored []schema.StoreKey) (next []schema.StoreKey) {
	for i, key := range append(keys, crypt.NewStoreKey()) {
		next = append(next, wrap(file, key, i+1))
		next[i].Active = i < len(stored) && stored[i].Active
	}
	return next
}
