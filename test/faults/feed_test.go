package faults_test

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"
)

const feedPath = "/events?order=asc&limit=200"

func cursorParameter(cursor string) string { return "&cursor=" + url.QueryEscape(cursor) }

// follower reads the event feed throughout a trial, as a reconciling consumer would.
type follower struct {
	// reading is held for each page, so whoever takes it pauses the follower.
	reading sync.Mutex

	mu  sync.Mutex
	ids []string
}

func (f *follower) follow(ctx context.Context, c *restClient) {
	for cursor := ""; ; {
		f.reading.Lock()
		page, err := call[[]event](ctx, c, get(feedPath+cursor))
		f.reading.Unlock()
		if err != nil {
			return
		}
		f.mu.Lock()
		for _, e := range page.Data {
			f.ids = append(f.ids, e.ID)
		}
		f.mu.Unlock()
		cursor = cursorParameter(page.NextCursor)
		if !page.HasMore {
			time.Sleep(25 * time.Millisecond)
		}
	}
}

// pausedFor runs a function between two pages.
func (f *follower) pausedFor(run func()) {
	f.reading.Lock()
	defer f.reading.Unlock()
	run()
}

func (f *follower) seen() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.ids)
}
