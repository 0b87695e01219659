package queue

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	bookmarkLifetime = 5 * time.Minute
	maxBookmarks     = 1024
)

// bookmark is how far a recovery had got when its time ran out.
type bookmark struct {
	// after is the last position that it has dealt with.
	after int64
	// replayed is the last event that a replay had copied by then, or 0.
	replayed int64
	// counted is a dry run's count so far.
	counted int
	savedAt time.Time
}

// bookmarkKey has all that decides which events a recovery takes.
type bookmarkKey struct {
	endpointID, events string
	filter             webhook.Filter
	since, until       time.Time
	dryRun, byEnd      bool
	missed, succeeded  bool
}

func bookmarkKeyOf(r *Recovery) bookmarkKey {
	return bookmarkKey{
		endpointID: r.Endpoint.ID, events: strings.Join(r.Endpoint.Events, "\x00"), filter: r.Endpoint.Filter,
		since: r.Since.UTC(), until: r.Until.UTC(), dryRun: r.DryRun, byEnd: r.ByEnd, missed: r.IncludeMissed, succeeded: r.IncludeSucceeded,
	}
}

// bookmarks lets the same call, made again, go on where the last one stopped. An event that a filter rejects leaves
// nothing in the store, so each call would otherwise spend its time on the same events. A lost bookmark only
// repeats work. The zero value is ready, and safe for concurrent use.
type bookmarks struct {
	mu    sync.Mutex
	saved map[bookmarkKey]bookmark
}

// take removes a bookmark. It returns the zero value if there is no recent one.
func (b *bookmarks) take(key bookmarkKey, now time.Time) bookmark {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.saved, func(_ bookmarkKey, mark bookmark) bool { return now.Sub(mark.savedAt).Abs() > bookmarkLifetime })
	mark := b.saved[key]
	delete(b.saved, key)
	return mark
}

func (b *bookmarks) save(key bookmarkKey, mark bookmark) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.saved == nil {
		b.saved = map[bookmarkKey]bookmark{}
	}
	if len(b.saved) >= maxBookmarks {
		delete(b.saved, slices.MinFunc(slices.Collect(maps.Keys(b.saved)), func(x, y bookmarkKey) int {
			return b.saved[x].savedAt.Compare(b.saved[y].savedAt)
		}))
	}
	b.saved[key] = mark
}
