package service

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

const (
	// useResolution is how often at most a replica records the use of one key or token.
	useResolution  = time.Minute
	writeUsesEvery = 5 * time.Second
)

// credential is a key, by the name of its Secret, or a tenant's token, by its id.
type credential struct {
	namespace, name string
	kind            auth.Kind
}

// uses keeps requests from writing to the store.
type uses struct {
	mu sync.RWMutex
	// noted has the uses of the last useResolution that count, and unwritten those that the store lacks.
	noted, unwritten map[credential]time.Time
}

func (u *uses) note(c credential, now time.Time) {
	u.mu.RLock()
	last, known := u.noted[c]
	u.mu.RUnlock()
	if known && now.Sub(last) < useResolution {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.noted[c], u.unwritten[c] = now, now
}

// pending returns, by namespace, the uses that the store lacks. It forgets those that no longer hold one back.
func (u *uses) pending(now time.Time) map[string]map[credential]time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.noted, func(_ credential, at time.Time) bool { return now.Sub(at) >= useResolution })
	pending := map[string]map[credential]time.Time{}
	for c, at := range u.unwritten {
		if pending[c.namespace] == nil {
			pending[c.namespace] = map[credential]time.Time{}
		}
		pending[c.namespace][c] = at
	}
	return pending
}

func (u *uses) written(some map[credential]time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for c, at := range some {
		if u.unwritten[c].Equal(at) {
			delete(u.unwritten, c)
		}
	}
}

func (s *Service) writeUses(ctx context.Context) (err error) {
	for namespace, some := range s.tenancy.uses.pending(s.clock.Now()) {
		if ctx.Err() == nil {
			err = cmp.Or(s.writeUsesOf(ctx, namespace, some), err)
		}
	}
	return err
}

func (s *Service) writeUsesOf(ctx context.Context, namespace string, some map[credential]time.Time) error {
	var list []store.Use
	for c, at := range some {
		if c.kind == auth.APIKey {
			list = append(list, store.Use{KeyName: c.name, At: at})
		} else {
			list = append(list, store.Use{TokenID: c.name, At: at})
		}
	}
	err := s.store.NoteUses(ctx, namespace, list)
	if err == nil {
		s.tenancy.uses.written(some)
	}
	return err
}

// showOwnUses lets a list show the uses that this replica has just seen. A store that cannot be written can still be read.
func (r *Request) showOwnUses(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	namespace := r.caller.Scope.Namespace
	_ = r.s.writeUsesOf(ctx, namespace, r.s.tenancy.uses.pending(r.s.clock.Now())[namespace])
}

// KeyUse is when the key in a Secret was last used, to within a minute.
type KeyUse = store.KeyUse

// KeyUses emits, by the name of their Secret, a page of the namespace's keys that have been used.
func (r *Request) KeyUses(ctx context.Context, limit int, cursor string, emit Emit[KeyUse]) (PageEnd, error) {
	if err := r.requireWholeNamespace(auth.Read, "list keys"); err != nil {
		return PageEnd{}, err
	}
	r.showOwnUses(ctx)
	return namedPager[KeyUse]{
		list: "keys", limit: limit, cursor: cursor, itemBytes: rowBytes, name: func(use *KeyUse) string { return use.Name },
		read: func(after string, rows int) ([]KeyUse, error) {
			return r.s.store.KeyUses(ctx, r.caller.Scope.Namespace, after, rows)
		},
	}.stream(ctx, r, emit)
}
