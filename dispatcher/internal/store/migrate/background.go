package migrate

import (
	"context"
	"slices"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
)

const (
	// rangeWidth is the positions by which the mark is lowered at a time, which hold a few thousand entries.
	rangeWidth = 8192
	// attemptsPerRow is about what one commit records.
	attemptsPerRow = 64

	// peerPause is how long a replica leaves the work to a peer that it has seen doing it.
	peerPause  = 2 * time.Second
	retryPause = 5 * time.Second
	logEvery   = 10 * time.Second

	finishedMessage = "All history is in format 2"
)

// Start has Run go on in the background until Close.
func (m *Migration) Start(ctx context.Context) {
	ctx, m.stop = context.WithCancel(ctx)
	m.running.Go(func() { m.Run(ctx) })
}

// Close implements database.Database.
func (m *Migration) Close() error {
	m.stop()
	m.running.Wait()
	return m.Database.Close()
}

// Run converts what is left, beside a dispatcher that serves. It returns when that is done, here or by a
// peer, or when ctx ends.
func (m *Migration) Run(ctx context.Context) {
	pause := func(d time.Duration) {
		select {
		case <-ctx.Done():
		case <-m.Clock.After(d):
		}
	}
	for {
		err := m.finish(ctx, pause)
		if err == nil || ctx.Err() != nil {
			return
		}
		m.Logger.Error(err, "Converting history has failed, and will be tried again")
		pause(retryPause)
	}
}

// Finish converts what is left without pausing, for a store that does not serve.
func (m *Migration) Finish(ctx context.Context) error { return m.finish(ctx, unthrottled) }

func (m *Migration) finish(ctx context.Context, pause throttle) error {
	var logged time.Time
	// expected is the positions that are left unless a peer is converting too.
	for expected := int64(0); ; {
		unfinished, err := m.refresh(ctx)
		if err != nil {
			return err
		}
		if len(unfinished) == 0 {
			break
		}
		var left int64
		for i := range unfinished {
			left += unconverted(&unfinished[i]).Last - unfinished[i].Span().After
		}
		if m.Clock.Since(logged) >= logEvery {
			logged = m.Clock.Now()
			m.Logger.Info("Converting history from format 1", "namespacesLeft", len(unfinished), "recordsLeftAtMost", left)
		}
		if left < expected {
			expected = left
			pause(peerPause)
			continue
		}
		// The shortest history goes first, so that a long one keeps no other namespace waiting.
		n := slices.MinFunc(unfinished, func(a, b schema.Namespace) int {
			return int((a.Unconverted - a.Span().After) - (b.Unconverted - b.Span().After))
		})
		lowered, err := m.convertRange(ctx, &n, pause)
		if err := m.ignoreIfFinished(ctx, err); err != nil {
			return err
		}
		expected = left - lowered
	}
	if err := m.discard(ctx); err != nil {
		return err
	}
	if !logged.IsZero() {
		m.Logger.Info(finishedMessage)
	}
	return nil
}

// convertRange converts the newest range below a namespace's mark, and returns how far it has lowered
// that, which is 0 if a peer did so first.
func (m *Migration) convertRange(ctx context.Context, n *schema.Namespace, pause throttle) (lowered int64, err error) {
	sp := unconverted(n)
	var newest int64
	if err := m.old.Run(ctx, m.format1.Newest(sp, &newest)); err != nil {
		return 0, err
	}
	var changes schema.Changes
	if newest != 0 {
		sp = sp.Above(newest - rangeWidth)
		if err := m.old.Run(ctx, m.format1.Widen(&sp)); err != nil {
			return 0, err
		}
		if changes, err = m.convertSpan(ctx, n.Name, sp, pause); err != nil {
			return 0, err
		}
	}
	err = m.write(ctx, n.Name, database.Statement{}, pause, func(ctx context.Context, tx database.Tx, locked *schema.Namespace) error {
		if locked.Unconverted != n.Unconverted {
			return nil
		}
		lowered = sp.Last - sp.After
		locked.Unconverted = sp.After
		if sp.After == n.Span().After {
			locked.Unconverted = 0
		}
		if err := tx.Send(ctx, m.sql.SaveNamespace(locked)); err != nil {
			return err
		}
		return m.sql.Write(ctx, tx, &changes)
	})
	return lowered, err
}

// convertSpan converts every event that a list of the span could show, and returns the span's postings and
// attempt log. Nothing below the mark is ever removed, so they stay right until the mark is lowered.
func (m *Migration) convertSpan(ctx context.Context, namespace string, sp schema.Span, pause throttle) (schema.Changes, error) {
	var events []int64
	var attempts []schema.LoggedAttempt
	if err := m.old.Run(ctx, m.format1.EventsTouching(sp, &events), m.format1.AttemptLog(sp, &attempts)); err != nil {
		return schema.Changes{}, err
	}
	if err := m.convert(ctx, namespace, events, pause); err != nil {
		return schema.Changes{}, err
	}
	var entries []schema.Entry
	err := m.current.Run(ctx, m.sql.EntriesIn(sp, schema.EntryFilter{}, schema.OldestFirst, int(sp.Last-sp.After), &entries))
	return schema.Changes{Postings: m.sql.PostingsOf(entries), AttemptLog: slices.Collect(slices.Chunk(attempts, attemptsPerRow))}, err
}
