package queue

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/writer"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// indexAfter is how many positions above the indexed mark are worth postings.
	indexAfter = 8192
	// IndexTargets is how many positions one batch of postings covers.
	IndexTargets = 32_768
	// indexEntries and indexTags bound that batch too. Each different tag takes a row of its own.
	indexEntries, indexTags = 4096, 2048
)

// Expander does the work that publishing leaves for later. Expanding gives a pending row to each delivery that
// is still waiting, and indexing then writes the postings by which lists find entries.
type Expander struct {
	db     *reader.DB
	writer *writer.Writer

	mu    sync.Mutex
	slots map[string]chan struct{}
}

// NewExpander returns a store's expander.
func NewExpander(db *reader.DB, w *writer.Writer) *Expander {
	return &Expander{db: db, writer: w, slots: map[string]chan struct{}{}}
}

// slot returns a channel that holds a value while a namespace is being expanded, so that this process does no work twice.
func (s *Expander) slot(namespace string) chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slots[namespace] == nil {
		s.slots[namespace] = make(chan struct{}, 1)
	}
	return s.slots[namespace]
}

// Growths signals that a namespace has grown enough for CatchUp to be due.
func (s *Expander) Growths() <-chan struct{} { return s.writer.Growths }

// Expand gives a pending row, or its result, to every delivery that a namespace has now and that has
// neither. It returns the namespace as it is then. The work takes the turns of the scope's tenant.
func (s *Expander) Expand(ctx context.Context, scope webhook.Scope) (schema.Namespace, error) {
	return s.expandUpTo(ctx, scope, schema.Everything.Last)
}

func (s *Expander) expandUpTo(ctx context.Context, scope webhook.Scope, upTo int64) (schema.Namespace, error) {
	session := s.writer.Session()
	n, err := s.db.Log(ctx).Namespace(scope.Namespace)
	if err != nil || n.Expanded >= n.Head {
		return n, err
	}
	upTo = min(upTo, n.Head)
	running := s.slot(scope.Namespace)
	select {
	case running <- struct{}{}:
		defer func() { <-running }()
	case <-ctx.Done():
		return n, ctx.Err()
	}
	if n, err = s.db.Log(ctx).Namespace(scope.Namespace); err != nil || n.Expanded >= upTo {
		return n, err
	}
	// The last few rows commit together with the final mark.
	var held []reader.DeliveryRef
	err = s.db.Log(ctx).EachUnexpanded(schema.Span{After: n.Expanded, Last: upTo}, reader.Recipient{}, func(schema.Target) bool { return true },
		func(refs []reader.DeliveryRef) (bool, error) {
			if len(held)+len(refs) <= writer.TaskRows {
				held = append(held, refs...)
				return true, nil
			}
			full := held
			held = refs
			return true, s.expandSome(ctx, session, scope, full, full[len(full)-1].Position())
		})
	if err != nil {
		return n, err
	}
	n.Expanded = upTo
	return n, s.expandSome(ctx, session, scope, held, upTo)
}

// expandSome looks at the deliveries again under the lock, since they may have ended or been erased.
func (s *Expander) expandSome(ctx context.Context, session database.Session, scope webhook.Scope, refs []reader.DeliveryRef, upTo int64) error {
	return s.writer.Task(ctx, scope, len(refs), func(t *writer.Txn, n *writer.NamespaceRow) error {
		if err := t.CheckSession(session); err != nil {
			return err
		}
		var moved []int64
		if err := t.Run(t.SQL.NotUntried(reader.PositionsOf(refs), &moved)); err != nil {
			return err
		}
		slices.Sort(moved)
		for i := range refs {
			ref := &refs[i]
			if _, hasMoved := slices.BinarySearch(moved, ref.Position()); hasMoved || ref.Position() <= n.Expanded {
				continue
			}
			if pending := schema.NewPending(ref.Entry, ref.Target); ref.Target.Error != "" {
				t.Changes.Results = append(t.Changes.Results, pending.Fail(ref.Entry.CreatedAt, ref.Target.Error))
			} else {
				t.Changes.Pending = append(t.Changes.Pending, pending)
			}
		}
		n.Expanded = max(n.Expanded, upTo)
		return nil
	})
}

// CatchUp moves every namespace's expanded and indexed marks up.
func (s *Expander) CatchUp(ctx context.Context) error {
	var behind []schema.Namespace
	if err := s.db.Run(ctx, s.db.SQL.NamespacesBehind(indexAfter, &behind)); err != nil {
		return database.Unavailable(err)
	}
	var failures error
	for _, n := range behind {
		var err error
		// One namespace's expansion may be long, and the others should not wait for it.
		if len(s.slot(n.Name)) == 0 {
			n, err = s.expandUpTo(ctx, webhook.Scope{Namespace: n.Name}, n.Expanded+writer.LongTail)
			if err == nil && n.Head-n.Expanded > writer.ExpandAfter {
				s.writer.Growths.Notify()
			}
		}
		if err == nil {
			err = s.Index(ctx, n, indexAfter)
		}
		failures = cmp.Or(failures, err)
	}
	return database.Unavailable(failures)
}

// Index writes postings for what is expanded, as long as at least atLeast positions lack them.
func (s *Expander) Index(ctx context.Context, n schema.Namespace, atLeast int64) error {
	for n.Expanded-n.Indexed >= max(atLeast, 1) {
		session := s.writer.Session()
		var entries []schema.Entry
		sp := schema.Span{After: n.Indexed, Last: n.Expanded}.UpTo(n.Indexed + IndexTargets)
		if err := s.db.Run(ctx, s.db.SQL.EntriesIn(sp, schema.EntryFilter{}, schema.OldestFirst, indexEntries, &entries)); err != nil {
			return err
		}
		// The mark never falls inside an entry.
		if len(entries) > 0 {
			if last := entries[len(entries)-1].Last(); len(entries) == indexEntries || last > sp.Last {
				sp.Last = last
			}
		}
		for !sp.Empty() {
			batch, part := schema.WithFewTags(entries, indexTags), sp
			if entries = entries[len(batch):]; len(entries) > 0 {
				part.Last = batch[len(batch)-1].Last()
			}
			reached, err := s.indexBatch(ctx, session, n.Name, part, batch)
			if err != nil || reached == n.Indexed {
				return err
			}
			n.Indexed, sp.After = reached, reached
			if reached != part.Last {
				break
			}
		}
	}
	return nil
}

// indexBatch writes the postings of a span's entries, unless those are out of date, and returns where the mark is.
func (s *Expander) indexBatch(ctx context.Context, session database.Session, namespace string, sp schema.Span, entries []schema.Entry) (reached int64, err error) {
	postings := s.db.SQL.PostingsOf(entries)
	tagged := slices.ContainsFunc(entries, func(e schema.Entry) bool { return len(e.Tags) > 0 })
	err = s.writer.Task(ctx, webhook.Scope{Namespace: namespace}, len(postings), func(t *writer.Txn, locked *writer.NamespaceRow) error {
		if err := t.CheckSession(session); err != nil {
			return err
		}
		// An event that has been erased meanwhile must not leave its tags behind.
		remaining := len(entries)
		if tagged {
			if err := t.Run(t.SQL.CountEntries(sp, &remaining)); err != nil {
				return err
			}
		}
		if locked.Indexed == sp.After && sp.Last <= locked.Head && remaining == len(entries) {
			t.Changes.Postings, locked.Indexed = append(t.Changes.Postings, postings...), sp.Last
		}
		reached = locked.Indexed
		return nil
	})
	if err != nil {
		return 0, err
	}
	return reached, nil
}
