package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

const (
	clients     = 64
	payloadSize = 1024
	// largestPayload is just within the default limit of 1 MiB, and eight of them fit one batch.
	largestPayload = 1<<20 - 1024
	// stall is how long a run waits for an arrival before it calls the rest lost.
	stall = 30 * time.Second
)

// route gives event i its field and its tenant, which may be empty.
type route func(i int) (field, tenant string)

func to(field, tenant string) route { return func(int) (string, string) { return field, tenant } }

// acrossFields cycles through the fields of the first n endpoints that have a prefix.
func acrossFields(prefix string, n int, tenant string) route {
	return func(i int) (string, string) { return prefix + strconv.Itoa(i%n), tenant }
}

func acrossTenants(field string, n int) route {
	return func(i int) (string, string) { return field, tenantName(i % n) }
}

func tenantName(i int) string { return "customer-" + strconv.Itoa(i) }

// load describes what to publish.
type load struct {
	events int
	route  route
	// size is the payload's, 1 KiB by default. It is an order with varied values, or else one letter repeated.
	size   int
	orders bool
	// key and tag make the idempotency key and the one tag of event i.
	key, tag func(i int) string
	// batch is 0 for one event a request. clients is 64 by default, or 2 for batches.
	batch, clients int
	// perSecond is 0 for as fast as they are acknowledged.
	perSecond int
	// lasts, if set, ends the run before all of its events are published.
	lasts time.Duration
	// write, if set, takes the place of a request to Entrega.
	write writer
}

// writer gives event i to the server that a source reads.
type writer func(ctx context.Context, l *load, mark []byte, client, i int) error

func randomKey(int) string { return fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()) }

var (
	padding   = strings.Repeat("x", largestPayload)
	materials = strings.Fields("oak steel cotton marble wool brass leather glass rattan velvet pewter cork slate denim maple enamel")
	products  = strings.Fields("table vase rug teapot bench clock pillow tray easel candle bowl desk frame apron crate hammock")
)

func pick(words []string) string { return words[rand.IntN(len(words))] }

func (l *load) appendPayload(b, mark []byte, i int) []byte {
	end := len(b) + cmp.Or(l.size, payloadSize)
	b = fmt.Appendf(b, `{"seq":"%s%07d",`, mark, i)
	if !l.orders {
		b = append(b, `"total":250,"pad":"`...)
		return append(append(b, padding[:max(0, end-len(b)-2)]...), `"}`...)
	}
	b = fmt.Appendf(b, `"id":"ord_%016x","createdAt":"%s","status":"paid","currency":"BRL","total":%d,`,
		rand.Uint64(), time.Now().UTC().Format(time.RFC3339Nano), rand.IntN(1_000_000))
	b = fmt.Appendf(b, `"customer":{"id":"cus_%012x","email":"%s.%d@example.com"},"lines":[`, rand.Int64N(1<<48), pick(materials), rand.IntN(10_000))
	for comma := ""; len(b) < end-64; comma = "," {
		b = fmt.Appendf(b, `%s{"id":"li_%010x","sku":"SKU-%05d","name":"%s %s","quantity":%d,"unitPrice":%d,"taxable":true}`,
			comma, rand.Int64N(1<<40), rand.IntN(100_000), pick(materials), pick(products), 1+rand.IntN(9), rand.IntN(100_000))
	}
	return append(b, "]}"...)
}

// body is the request that begins with event first.
func (l *load) body(mark []byte, first int) []byte {
	n := min(cmp.Or(l.batch, 1), l.events-first)
	b := make([]byte, 0, n*(cmp.Or(l.size, payloadSize)+192))
	if l.batch > 0 {
		b = append(b, `{"events":[`...)
	}
	for i := first; i < first+n; i++ {
		if i > first {
			b = append(b, ',')
		}
		field, tenant := l.route(i)
		b = fmt.Appendf(b, `{"field":"%s",`, field)
		if tenant != "" {
			b = fmt.Appendf(b, `"tenant":"%s",`, tenant)
		}
		if l.key != nil && l.batch > 0 {
			b = fmt.Appendf(b, `"idempotencyKey":"%s",`, l.key(i))
		}
		if l.tag != nil {
			b = fmt.Appendf(b, `"tags":["%s"],`, l.tag(i))
		}
		b = append(l.appendPayload(append(b, `"payload":`...), mark, i), '}')
	}
	if l.batch > 0 {
		b = append(b, "]}"...)
	}
	return b
}

// send makes the request that begins with event first.
func (l *load) send(ctx context.Context, c caller, mark []byte, first int) error {
	if l.batch > 0 {
		return c.Post(ctx, "/events/batch", l.body(mark, first))
	}
	req, err := c.Request(ctx, http.MethodPost, "/events", bytes.NewReader(l.body(mark, first)))
	if err != nil {
		return err
	}
	if l.key != nil {
		req.Header["Idempotency-Key"] = []string{l.key(first)}
	}
	return apicall.Exchange(req, io.Discard)
}

// publisher publishes loads, and times their arrival at the sink.
type publisher struct {
	sink *sink
	api  caller
	// runs is how often alternate repeats each load.
	runs int
}

// measure publishes and waits for the arrivals. A refusal or a lost event is an error. Each client keeps to one of the targets.
func (p *publisher) measure(ctx context.Context, l load, targets ...caller) (result, error) {
	t, err := p.publish(ctx, l, func(ctx context.Context, t *tally, client, first int) error {
		if l.write != nil {
			return l.write(ctx, &l, t.mark, client, first)
		}
		return l.send(ctx, targets[client%len(targets)], t.mark, first)
	})
	if err != nil {
		return result{}, err
	}
	if err := reach(ctx, t.unique.Load, t.accepted.Load()); err != nil {
		return result{}, fmt.Errorf("events were lost: %w", err)
	}
	return t.result(), nil
}

// fill publishes what a part needs before it measures, so it repeats a request that is told to come back.
func (p *publisher) fill(ctx context.Context, l load) (*tally, error) {
	return p.publish(ctx, l, func(ctx context.Context, t *tally, _, first int) error {
		for began := time.Now(); ; pause(ctx, retryPause) {
			if err := l.send(ctx, p.api, t.mark, first); !isRefusal(err) || time.Since(began) > stall {
				return err
			}
		}
	})
}

func (p *publisher) publish(ctx context.Context, l load, send func(ctx context.Context, t *tally, client, first int) error) (*tally, error) {
	t, step, workers := p.sink.expect(l.events), cmp.Or(l.batch, 1), cmp.Or(l.clients, clients)
	if l.batch > 0 {
		workers = cmp.Or(l.clients, 2)
	}
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for client := range workers {
		group.Go(func() error {
			for ctx.Err() == nil && (l.lasts == 0 || time.Since(t.began) < l.lasts) {
				first := int(next.Add(int64(step))) - step
				if first >= l.events {
					return nil
				}
				at, last := l.await(t, first), min(first+step, l.events)
				for i := first; i < last; i++ {
					t.sent[i].Store(at)
				}
				if err := send(ctx, t, client, first); err != nil {
					return err
				}
				t.accepted.Add(int64(last - first))
			}
			return ctx.Err()
		})
	}
	return t, group.Wait()
}

// await returns the time from which event i's latency counts. In a paced run, an event that had to
// wait for a free client counts from when it was due, so that a stall cannot hide by slowing the load.
func (l *load) await(t *tally, i int) int64 {
	if l.perSecond > 0 {
		due := int64(i)*int64(time.Second)/int64(l.perSecond) + 1
		if due < t.now() {
			return due
		}
		time.Sleep(time.Duration(due - t.now()))
	}
	return t.now()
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

// contender is a load and where it is published.
type contender struct {
	name    string
	load    load
	targets []caller
}

// alternate runs each contender in turn, -runs times, so that all of them meet the same machine.
func (p *publisher) alternate(ctx context.Context, contenders ...contender) ([][]result, error) {
	results := make([][]result, len(contenders))
	for range p.runs {
		var rates []string
		for i, c := range contenders {
			res, err := p.measure(ctx, c.load, c.targets...)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			results[i], rates = append(results[i], res), append(rates, fmt.Sprintf("%s %.0f/s", c.name, res.perSecond))
		}
		log.Print("    ", strings.Join(rates, "; "))
	}
	return results, nil
}
