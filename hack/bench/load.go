package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	clients     = 64
	payloadSize = 1024
	slowAnswer  = 250 * time.Millisecond
	// stall is how long a run waits for an arrival before it calls the rest lost.
	stall = 30 * time.Second
)

// sink is every endpoint's receiver. /hang never answers, and /slow takes slowAnswer.
type sink struct {
	current  atomic.Pointer[tally]
	answered atomic.Int64
	hanging  atomic.Int64
}

// tally times the events of one run, whose payloads begin with its mark.
type tally struct {
	mark          []byte
	began         time.Time
	sent, arrived []atomic.Int64
	unique        atomic.Int64
}

func (s *sink) ServeHTTP(_ http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return
	}
	switch req.URL.Path {
	case "/hang":
		s.hanging.Add(1)
		<-req.Context().Done()
		s.hanging.Add(-1)
		return
	case "/slow":
		time.Sleep(slowAnswer)
	}
	s.answered.Add(1)
	t := s.current.Load()
	if t == nil {
		return
	}
	if _, rest, ours := bytes.Cut(body, t.mark); ours {
		digits, _, _ := bytes.Cut(rest, []byte(`"`))
		if i, err := strconv.Atoi(string(digits)); err == nil && t.arrived[i].CompareAndSwap(0, int64(time.Since(t.began))) {
			t.unique.Add(1)
		}
	}
}

// load describes what to publish.
type load struct {
	events int
	// Event i has the field prefix followed by i modulo fields.
	prefix string
	fields int
	// perSecond is 0 for as fast as they are acknowledged, and batch is 0 for one event a request.
	perSecond, batch int
	tenant           string
}

var padding = strings.Repeat("x", payloadSize-64)

func (l load) appendEvent(body, mark []byte, i int) []byte {
	body = fmt.Appendf(body, `{"field":"%s%d",`, l.prefix, i%l.fields)
	if l.tenant != "" {
		body = fmt.Appendf(body, `"tenant":%q,`, l.tenant)
	}
	return fmt.Appendf(body, `"payload":{"seq":"%s%07d","amount":250,"pad":"%s"}}`, mark, i, padding)
}

// publish returns when every event has been acknowledged. Any refusal is an error.
func (r *rig) publish(ctx context.Context, url string, l load) (*tally, error) {
	t := &tally{
		mark: fmt.Appendf(nil, "%x-", time.Now().UnixNano()), began: time.Now(),
		sent: make([]atomic.Int64, l.events), arrived: make([]atomic.Int64, l.events),
	}
	r.sink.current.Store(t)
	url, step, workers := url+"/events", cmp.Or(l.batch, 1), clients
	if l.batch > 0 {
		url, workers = url+"/batch", 2
	}
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			for ctx.Err() == nil {
				first := int(next.Add(int64(step))) - step
				if first >= l.events {
					return nil
				}
				if l.perSecond > 0 {
					time.Sleep(time.Duration(first)*time.Second/time.Duration(l.perSecond) - time.Since(t.began))
				}
				body := make([]byte, 0, step*(payloadSize+64))
				for i := first; i < min(first+step, l.events); i++ {
					body = append(l.appendEvent(body, t.mark, i), ',')
					t.sent[i].Store(int64(time.Since(t.began)))
				}
				if body = body[:len(body)-1]; l.batch > 0 {
					body = fmt.Appendf(nil, `{"events":[%s]}`, body)
				}
				if err := exchange(r.http, http.MethodPost, url, r.header, body, io.Discard); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return t, group.Wait()
}

// result is one run, from the first publish to the last arrival.
type result struct {
	perSecond float64
	// p50 and p99 are milliseconds from publish to arrival.
	p50, p99 float64
}

// measure publishes and waits for the arrivals. A lost event is an error.
func (r *rig) measure(ctx context.Context, url string, l load) (result, error) {
	t, err := r.publish(ctx, url, l)
	if err != nil {
		return result{}, err
	}
	if err := reach(ctx, t.unique.Load, int64(l.events)); err != nil {
		return result{}, fmt.Errorf("events were lost: %w", err)
	}
	millis := make([]float64, l.events)
	var last int64
	for i := range millis {
		last = max(last, t.arrived[i].Load())
		millis[i] = float64(t.arrived[i].Load()-t.sent[i].Load()) / 1e6
	}
	slices.Sort(millis)
	return result{float64(l.events) / time.Duration(last).Seconds(), millis[(l.events-1)/2], millis[(l.events-1)*99/100]}, nil
}

// reach waits for a counter, for as long as it keeps growing.
func reach(ctx context.Context, counter func() int64, want int64) error {
	for best, grew := counter(), time.Now(); best < want; time.Sleep(20 * time.Millisecond) {
		if now := counter(); now > best {
			best, grew = now, time.Now()
		}
		if ctx.Err() != nil || time.Since(grew) > stall {
			return cmp.Or(ctx.Err(), fmt.Errorf("stuck at %d of %d", best, want))
		}
	}
	return nil
}
