package store

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// expandAfter is how many positions above the expanded mark make the store signal its growth, and
	// indexAfter how many above the indexed mark are worth postings.
	expandAfter = 8192
	indexAfter  = 8192

	// longTail is how many positions above the expanded mark show that expansion is falling behind.
	longTail = 4 * expandAfter
)

// Growths signals that a namespace has grown enough for CatchUp to be due.
func (s *Store) Growths() <-chan struct{} { return s.growths }

// eachUnexpanded calls visit, oldest first and some at a time, for the deliveries in a span that keep
// accepts and that have neither a result nor a pending row. It stops when visit returns false.
func (s *Store) eachUnexpanded(
	ctx context.Context, q database.Querier, sp schema.Span, tenant string, keep func(schema.Target) bool, visit func([]deliveryRef) (bool, error),
) error {
	const entriesPerRead = 256
	var refs []deliveryRef
	var yielder fair.Yielder
	flush := func() (bool, error) {
		if err := s.readStates(ctx, q, refs); err != nil {
			return false, err
		}
		bare := slices.DeleteFunc(refs, func(r deliveryRef) bool { return r.state != schema.State{} })
		if refs = nil; len(bare) == 0 {
			return true, nil
		}
		return visit(bare)
	}
	for !sp.Empty() {
		var entries []schema.Entry
		err := q.Run(ctx, s.sql.EntriesIn(sp, schema.EntryFilter{Tenant: tenant, Unfinished: true}, schema.OldestFirst, entriesPerRead, &entries))
		if err != nil {
			return err
		}
		for i := range entries {
			yielder.Did(int(entries[i].Width) / 16)
			for target := range entries[i].Targets() {
				if sp.Holds(entries[i].Position+target.Offset) && keep(target) {
					refs = append(refs, deliveryRef{entry: &entries[i], target: target})
				}
				if len(refs) < taskRows {
					continue
				}
				if more, err := flush(); !more || err != nil {
					return err
				}
			}
		}
		if more, err := flush(); !more || err != nil || len(entries) < entriesPerRead {
			return err
		}
		sp.After = entries[entriesPerRead-1].Last()
	}
	return nil
}

// expand gives a pending row, or its result, to every delivery that a namespace has now and that has
// neither. It returns the namespace as it is then. The scope's tenant is whose turns it takes.
func (s *Store) expand(ctx context.Context, scope webhook.Scope) (schema.Namespace, error) {
	return s.expandUpTo(ctx, scope, schema.Everything.Last)
}

func (s *Store) expandUpTo(ctx context.Context, scope webhook.Scope, upTo int64) (schema.Namespace, error) {
	session := s.currentSession()
	n, err := s.readNamespace(ctx, s.own, scope.Namespace)
	if err != nil || n.Expanded >= n.Head {
		return n, err
	}
	upTo = min(upTo, n.Head)
	running := s.expansions.of(scope.Namespace)
	select {
	case running <- struct{}{}:
		defer func() { <-running }()
	case <-ctx.Done():
		return n, ctx.Err()
	}
	if n, err = s.readNamespace(ctx, s.own, scope.Namespace); err != nil || n.Expanded >= upTo {
		return n, err
	}
	// The last few rows commit together with the final mark.
	var held []deliveryRef
	err = s.eachUnexpanded(ctx, s.own, schema.Span{After: n.Expanded, Last: upTo}, "", func(schema.Target) bool { return true },
		func(refs []deliveryRef) (bool, error) {
			if len(held)+len(refs) <= taskRows {
				held = append(held, refs...)
				return true, nil
			}
			full := held
			held = refs
			return true, s.expandSome(ctx, session, scope, full, full[len(full)-1].position())
		})
	if err != nil {
		return n, err
	}
	n.Expanded = upTo
	return n, s.expandSome(ctx, session, scope, held, upTo)
}

// expandSome looks at the deliveries again under the lock, since they may have ended or been erased.
func (s *Store) expandSome(ctx context.Context, session Session, scope webhook.Scope, refs []deliveryRef, upTo int64) error {
	return s.task(ctx, scope, nil, len(refs), func(t *txn, n *namespaceRow) error {
		if err := t.checkSession(session); err != nil {
			return err
		}
		var moved []int64
		if err := t.tx.Run(t.ctx, t.sql.NotUntried(positionsOf(refs), &moved)); err != nil {
			return err
		}
		slices.Sort(moved)
		for i := range refs {
			ref := &refs[i]
			if _, hasMoved := slices.BinarySearch(moved, ref.position()); hasMoved || ref.position() <= n.Expanded {
				continue
			}
			if pending := schema.NewPending(ref.entry, ref.target); ref.target.Error != "" {
				t.changes.Results = append(t.changes.Results, pending.Fail(ref.entry.CreatedAt, ref.target.Error))
			} else {
				t.changes.Pending = append(t.changes.Pending, pending)
			}
		}
		n.Expanded = max(n.Expanded, upTo)
		return nil
	})
}

// CatchUp moves every namespace's expanded and indexed marks up.
func (s *Store) CatchUp(ctx context.Context) error {
	var behind []schema.Namespace
	if err := s.own.Run(ctx, s.sql.NamespacesBehind(indexAfter, &behind)); err != nil {
		return unavailable(err)
	}
	var failures error
	for _, n := range behind {
		var err error
		// One namespace's expansion may be long, and the others should not wait for it.
		if len(s.expansions.of(n.Name)) == 0 {
			if n, err = s.expandUpTo(ctx, webhook.Scope{Namespace: n.Name}, n.Expanded+longTail); err == nil && n.Head-n.Expanded > expandAfter {
				signal(s.growths)
			}
		}
		if err == nil {
			err = s.index(ctx, n, indexAfter)
		}
		failures = cmp.Or(failures, err)
	}
	return unavailable(failures)
}

// expansions lets one expansion of a namespace run at a time, so that this process does none twice. It
// also knows which namespaces the writer last saw with a long tail.
type expansions struct {
	mu      sync.Mutex
	running map[string]chan struct{}
	behind  map[string]bool
}

// of returns a channel that holds a value while one runs.
func (e *expansions) of(namespace string) chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.running == nil {
		e.running = map[string]chan struct{}{}
	}
	if e.running[namespace] == nil {
		e.running[namespace] = make(chan struct{}, 1)
	}
	return e.running[namespace]
}

func (e *expansions) noteTail(n *schema.Namespace) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.behind == nil {
		e.behind = map[string]bool{}
	}
	e.behind[n.Name] = n.Head-n.Expanded > longTail
}

func (e *expansions) isBehind(namespace string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.behind[namespace]
}
