package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

// The heavy users in this file load the REST API.

// answerWithin is how long a heavy client waits for its last answer.
const answerWithin = 10 * time.Second

// throttle holds a transfer to a number of bytes a second.
type throttle struct {
	perSecond, done int
	began           time.Time
}

func (t *throttle) wait(n int) {
	if t.done == 0 {
		t.began = time.Now()
	}
	t.done += n
	time.Sleep(time.Duration(t.done)*time.Second/time.Duration(t.perSecond) - time.Since(t.began))
}

// slowDiscard is where a slow reader puts a reply.
type slowDiscard struct {
	throttle
	total *atomic.Int64
}

func (s *slowDiscard) Write(p []byte) (int, error) {
	s.total.Add(int64(len(p)))
	s.wait(len(p))
	return len(p), nil
}

// slowBody is a slow uploader's request.
type slowBody struct {
	throttle
	body io.Reader
}

func (s *slowBody) Read(p []byte) (int, error) {
	n, err := s.body.Read(p)
	s.wait(n)
	return n, err
}

func slowReaders(readers int) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		if err := r.install.useEmpty(ctx); err != nil {
			return err
		}
		if _, err := r.publisher.fill(ctx, load{events: r.scaled(1000), route: to(unwantedField, heavyTenant), size: 10_000, orders: true, batch: 50}); err != nil {
			return err
		}
		n := r.scaled(readers)
		return r.beside(ctx, neighbour{title: fmt.Sprintf("%d slow readers of 10 MB pages", n), load: func(ctx context.Context) (string, error) {
			var total atomic.Int64
			count := repeat(ctx, n, r.opts.window, 0, func(ctx context.Context) error {
				return r.heavy.Do(ctx, http.MethodGet, "/events?limit=1000", nil, &slowDiscard{throttle{perSecond: 250_000}, &total})
			})
			return fmt.Sprintf("%.1f MB/s%s", float64(total.Load())/1e6/r.opts.window.Seconds(), count.setbacks()), nil
		}})
	}
}

func slowUploads(uploaders int) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		if err := r.install.useEmpty(ctx); err != nil {
			return err
		}
		l := load{events: 8, route: to(unwantedField, heavyTenant), size: min(largestPayload, r.scaled(largestPayload)), batch: 8}
		body := l.body(nil, 0)
		return r.beside(ctx, neighbour{
			title: fmt.Sprintf("%d uploads of 8 MiB at 1 MB/s", uploaders), plan: plan{Size: 100_000, PerSecond: 20},
			load: func(ctx context.Context) (string, error) {
				return atOnce(ctx, uploaders, 2*answerWithin, func(ctx context.Context) error {
					req, err := r.api.Request(ctx, http.MethodPost, "/events/batch", &slowBody{throttle{perSecond: 1_000_000}, bytes.NewReader(body)})
					if err != nil {
						return err
					}
					req.ContentLength = int64(len(body))
					return apicall.Exchange(req, io.Discard)
				}).String(), nil
			},
		})
	}
}

func listFailures(ctx context.Context, r *rig) error {
	h, err := r.useHistory(ctx)
	if err != nil {
		return err
	}
	return r.beside(ctx, neighbour{
		title: fmt.Sprintf("4 clients list a tenant's failures, beside %s of another", grouped(len(h.large.sent))), plan: plan{Reads: true},
		load: func(ctx context.Context) (string, error) {
			return repeat(ctx, 4, r.opts.window, answerWithin, func(ctx context.Context) error {
				return r.small.Get(ctx, deliveriesPath+"status=failed")
			}).String(), nil
		},
	})
}

func manyFilters(ctx context.Context, r *rig) error {
	n := r.scaled(50)
	err := r.endpoints.ensure(ctx, "refunds", n, func(_ int, s *spec) {
		s.Tenant, s.Events, s.Filter = heavyTenant, []string{"refunds"}, `payload.status == "refunded"`
	})
	if err := errors.Join(err, r.install.useEmpty(ctx)); err != nil {
		return err
	}
	body := (&load{events: 1, route: to("refunds", heavyTenant), size: largestPayload, orders: true}).body(nil, 0)
	return r.beside(ctx, neighbour{title: fmt.Sprintf("1 MiB events meet %d filters", n), load: func(ctx context.Context) (string, error) {
		return repeat(ctx, 1, r.opts.window, answerWithin, func(ctx context.Context) error { return r.api.Post(ctx, "/events", body) }).String(), nil
	}})
}

func reusedKeys(ctx context.Context, r *rig) error {
	if err := r.install.useEmpty(ctx); err != nil {
		return err
	}
	l := load{
		events: min(500, r.scaled(500)), route: to(unwantedField, heavyTenant), size: largestPayload, clients: 4,
		key: func(i int) string { return "reused-" + strconv.Itoa(i) },
	}
	_, err := r.publisher.fill(ctx, l)
	// The restart keeps the filling out of the peak of memory.
	if err := errors.Join(err, r.install.restart(ctx, 1)); err != nil {
		return err
	}
	l.size, l.batch = 1, l.events
	body := l.body(nil, 0)
	return r.beside(ctx, neighbour{title: fmt.Sprintf("Tiny events reuse the keys of %d of 1 MiB", l.events), load: func(ctx context.Context) (string, error) {
		return "409: " + repeat(ctx, 1, r.opts.window, answerWithin, func(ctx context.Context) error {
			switch err := r.api.Post(ctx, "/events/batch", body); {
			case err == nil:
				return errors.New("a batch with reused keys was accepted")
			case apicall.HasStatus(err, http.StatusConflict):
				return nil
			default:
				return err
			}
		}).String(), nil
	}})
}

func keyedBatch(ctx context.Context, r *rig) (err error) {
	title := "Keyed batches across 500 tenants"
	if r.install.database == onPostgres {
		title += ", 10 ms away"
		_, err = r.install.useDistant(ctx, 10*time.Millisecond, 1)
	} else {
		err = r.install.useEmpty(ctx)
	}
	if err != nil {
		return err
	}
	across := func(ctx context.Context, tenants int, lasts time.Duration) *answerCount {
		l := load{events: 500, route: acrossTenants(unwantedField, tenants), key: randomKey, batch: 500}
		return repeat(ctx, 1, lasts, answerWithin, func(ctx context.Context) error { return l.send(ctx, r.api, nil, 0) })
	}
	one := across(ctx, 1, r.opts.window/4)
	return r.beside(ctx, neighbour{title: title, load: func(ctx context.Context) (string, error) {
		return fmt.Sprintf("%s (%.1f ms for one tenant)", across(ctx, 500, r.opts.window), median(one.millis)), nil
	}})
}

func creates(ctx context.Context, r *rig) error {
	if err := r.install.useEmpty(ctx); err != nil {
		return err
	}
	n := r.scaled(4000)
	// No tenant, since a tenant may have only 100.
	body := fmt.Appendf(nil, `{"name":"created","url":%q,"events":["created"]}`, r.receivers.sinkURL)
	err := r.beside(ctx, neighbour{title: grouped(n) + " creates at once", load: func(ctx context.Context) (string, error) {
		count := atOnce(ctx, n, time.Minute, func(ctx context.Context) error { return r.api.Post(ctx, "/webhook-endpoints", body) })
		// A refused create may be undone after its answer.
		pause(ctx, time.Second)
		exist, err := r.endpoints.list(ctx, madeByREST)
		return fmt.Sprintf("%s; %d endpoints exist", count, len(exist)), err
	}})
	return errors.Join(err, r.endpoints.remove(ctx, madeByREST))
}
