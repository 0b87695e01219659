package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"time"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

const searchedEvents = 200_000

// searchPayloads times a search of all the orders in a store, for a text that one of them holds.
func searchPayloads(ctx context.Context, r *rig) error {
	speed, err := r.searchSpeed(ctx)
	if err == nil {
		r.report.note("Searching payloads with q", "%.0f MB/s", speed)
	}
	return err
}

// searchSpeed fills a new store, and returns the median of the runs in MB/s.
func (r *rig) searchSpeed(ctx context.Context, flags ...string) (float64, error) {
	if err := r.install.useEmpty(ctx, flags...); err != nil {
		return 0, err
	}
	l := load{events: r.scaled(searchedEvents), route: to(unwantedField, largeTenant), orders: true, key: randomKey, batch: 500, clients: 4}
	t, err := r.publisher.fill(ctx, l)
	if err != nil {
		return 0, err
	}
	var bytes int
	countBytes := func() error {
		days, err := apicall.Data[[]struct{ Events, Bytes int }](ctx, r.api, http.MethodGet, "/usage?since="+t.began.AddDate(0, 0, -1).Format(time.DateOnly), nil)
		events := 0
		bytes = 0
		for _, day := range days {
			events, bytes = events+day.Events, bytes+day.Bytes
		}
		if err == nil && events != l.events {
			return fmt.Errorf("usage counts %d of %d events", events, l.events)
		}
		return err
	}
	if err := errors.Join(poll(ctx, 200*time.Millisecond, time.Minute, countBytes), awaitRest(ctx, r.install.first().PID())); err != nil {
		return 0, err
	}
	var rates []float64
	for range r.opts.runs {
		began := time.Now()
		found, err := countFound(ctx, r.api, fmt.Sprintf(`"SEQ": "%s%07d"`, t.mark, 0))
		if err != nil {
			return 0, err
		}
		if found != 1 {
			return 0, fmt.Errorf("the search finds %d events, not 1", found)
		}
		rates = append(rates, float64(bytes)/1e6/time.Since(began).Seconds())
	}
	log.Printf("    %.0f MB of payloads, at %.0f MB/s", float64(bytes)/1e6, rates)
	return median(rates), r.install.discardStore(ctx)
}

// countFound follows a search's cursors to the end of the history.
func countFound(ctx context.Context, api caller, text string) (found int, err error) {
	query := url.Values{"q": {text}}
	for {
		var page struct {
			Data       []json.RawMessage
			HasMore    bool
			NextCursor string
		}
		body, err := api.Read(ctx, http.MethodGet, "/events?"+query.Encode(), nil)
		if err == nil {
			err = json.Unmarshal(body, &page)
		}
		found += len(page.Data)
		if err != nil || !page.HasMore {
			return found, err
		}
		query.Set("cursor", page.NextCursor)
	}
}
