package store

import (
	"context"
	"slices"
	"sync"
	"time"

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
	// indexEntries and indexTargets bound one batch of postings.
	indexEntries, indexTargets = 4096, 32_768

	// A publish with more deliveries than this for each event is a fan-out. Those take little time to
	// commit and much to expand, so together they may have only maxUnexpanded deliveries waiting for that.
	maxPlainTargets = 16
	maxUnexpanded   = 150_000
	fanOutTimeout   = 900 * time.Millisecond
	// fanOutDelay lets the deliveries of a small fan-out end before they would get pending rows.
	fanOutDelay = 250 * time.Millisecond
)

// Growths signals that a namespace has grown enough for CatchUp to be due.
func (s *Store) Growths() <-chan struct{} { return s.growths }

// reserveFanOut waits for the owner's turn, if the publish is a fan-out. Call the result after the commit.
func (s *Store) reserveFanOut(ctx context.Context, owner fair.Owner, events, deliveries int) (expandLater func(), err error) {
	if deliveries <= maxPlainTargets*events {
		return func() {}, nil
	}
	if !s.fanOut.Acquire(ctx, owner, deliveries, fanOutTimeout) {
		return nil, webhook.Errorf(webhook.Unavailable,
			"deliveries are being made faster than the store queues them: this sender's share of the %d that may wait for that is full", maxUnexpanded)
	}
	return func() {
		go func() {
			defer s.fanOut.Release(owner, deliveries)
			select {
			case <-s.background.Done():
			case <-time.After(fanOutDelay):
				// What a failure leaves, CatchUp expands.
				_, _ = s.expand(s.background, webhook.Scope{Namespace: owner.Namespace, Tenant: owner.Tenant})
			}
		}()
	}, nil
}

// eachUnexpanded calls visit, oldest first and some at a time, for the deliveries in a span that keep
// accepts and that have neither a result nor a pending row. It stops when visit returns false.
func (s *Store) eachUnexpanded(
	ctx context.Context, q database.Querier, sp schema.Span, tenant string, keep func(schema.Target) bool, visit func([]deliveryRef) (bool, error),
) error {
	const entriesPerRead = 256
	var refs []deliveryRef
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
	session := s.currentSession()
	n, err := s.readNamespace(ctx, s.own, scope.Namespace)
	if err != nil || n.Expanded >= n.Head {
		return n, err
	}
	upTo := n.Head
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

// index writes postings for what is expanded, as long as at least atLeast positions lack them.
func (s *Store) index(ctx context.Context, n schema.Namespace, atLeast int64) error {
	for n.Expanded-n.Indexed >= max(atLeast, 1) {
		session := s.currentSession()
		var entries []schema.Entry
		sp := schema.Span{After: n.Indexed, Last: n.Expanded}.UpTo(n.Indexed + indexTargets)
		if err := s.own.Run(ctx, s.sql.EntriesIn(sp, schema.EntryFilter{}, schema.OldestFirst, indexEntries, &entries)); err != nil {
			return err
		}
		// The mark never falls inside an entry.
		if len(entries) > 0 {
			if last := entries[len(entries)-1].Last(); len(entries) == indexEntries || last > sp.Last {
				sp.Last = last
			}
		}
		postings := schema.PostingsOf(entries)
		var reached int64
		err := s.task(ctx, webhook.Scope{Namespace: n.Name}, nil, len(postings), func(t *txn, locked *namespaceRow) error {
			if err := t.checkSession(session); err != nil {
				return err
			}
			if locked.Indexed == sp.After && sp.Last <= locked.Head {
				t.changes.Postings, locked.Indexed = postings, sp.Last
			}
			reached = locked.Indexed
			return nil
		})
		if err != nil {
			return err
		}
		if reached == n.Indexed {
			return nil
		}
		n.Indexed = reached
	}
	return nil
}

// CatchUp moves every namespace's expanded and indexed marks up.
func (s *Store) CatchUp(ctx context.Context) error {
	var behind []schema.Namespace
	if err := s.own.Run(ctx, s.sql.NamespacesBehind(indexAfter, &behind)); err != nil {
		return unavailable(err)
	}
	for _, n := range behind {
		var err error
		// A fan-out's own expansion may be long, and the other namespaces should not wait for it.
		if len(s.expansions.of(n.Name)) == 0 {
			n, err = s.expand(ctx, webhook.Scope{Namespace: n.Name})
		}
		if err == nil {
			err = s.index(ctx, n, indexAfter)
		}
		if err != nil {
			return unavailable(err)
		}
	}
	return nil
}

// expansions lets one expansion of a namespace run at a time, so that this process does none twice.
type expansions struct {
	mu      sync.Mutex
	running map[string]chan struct{}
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
