package faults_test

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	publishers = 4
	// gentle is each publisher's pause between events, which makes about 100 a second in all.
	gentle = 30 * time.Millisecond
	// After eventsAtFullPace events in which a trial has taken no step, the pause is trickle. The trial
	// is then waiting for something like a lease to end, and more events would only make its audit longer.
	eventsAtFullPace = 150
	trickle          = 300 * time.Millisecond
)

type receipt struct {
	ID          string   `json:"id"`
	DeliveryIDs []string `json:"deliveryIds"`
}

// publisher numbers its events and keeps its own list of those that were acknowledged.
type publisher struct {
	ctx    context.Context
	client *restClient
	last   atomic.Int64
	// slowFrom is the number of the event from which the load trickles.
	slowFrom atomic.Int64
	halted   atomic.Bool
	working  sync.WaitGroup
	// heard is signalled at each acknowledgement, if anybody is listening.
	heard chan struct{}

	mu       sync.Mutex
	receipts map[int]receipt
}

func newPublisher(ctx context.Context, client *restClient) *publisher {
	return &publisher{ctx: ctx, client: client, heard: make(chan struct{}), receipts: map[int]receipt{}}
}

// payload pads with random text, because the store would compress anything regular to nothing.
func payload(number, padding int) string {
	random := rand.NewPCG(uint64(number), 0)
	var noise []byte
	for base64.StdEncoding.DecodedLen(padding+4) > len(noise) {
		noise = binary.LittleEndian.AppendUint64(noise, random.Uint64())
	}
	return fmt.Sprintf(`{"number":%d, "padding":"%s"}`, number, base64.StdEncoding.EncodeToString(noise)[:padding])
}

func publication(number int, payload string) restRequest {
	return restRequest{http.MethodPost, "/events", `{"field":"tick","payload":` + payload + `}`, strconv.Itoa(number)}
}

// publishOne sends every fourth event twice at once, to different replicas if there are two.
func (p *publisher) publishOne(padding int) {
	number := int(p.last.Add(1))
	request := publication(number, payload(number, padding))
	send := func(replica int) {
		if answer, err := callFrom[receipt](p.ctx, p.client, replica, request); err == nil {
			p.note(number, answer.Data)
		}
	}
	var twin sync.WaitGroup
	if number%4 == 0 {
		twin.Go(func() { send(number + 1) })
	}
	send(number)
	twin.Wait()
}

func (p *publisher) note(number int, r receipt) {
	select {
	case p.heard <- struct{}{}:
	default:
	}
	slices.Sort(r.DeliveryIDs)
	p.mu.Lock()
	defer p.mu.Unlock()
	if first, repeated := p.receipts[number]; !repeated {
		p.receipts[number] = r
	} else if first.ID != r.ID || !slices.Equal(first.DeliveryIDs, r.DeliveryIDs) {
		_ = p.client.surprise(fmt.Errorf("one idempotency key was answered with both %v and %v", first, r))
	}
}

func (p *publisher) acknowledged() map[int]receipt {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.receipts)
}

// start publishes in the background until halt.
func (p *publisher) start(pause time.Duration) {
	p.halted.Store(false)
	p.resumePace()
	for range publishers {
		p.working.Go(func() {
			for !p.halted.Load() && p.ctx.Err() == nil {
				p.publishOne(200)
				if soak == "" && p.last.Load() >= p.slowFrom.Load() {
					time.Sleep(trickle)
				} else {
					time.Sleep(pause)
				}
			}
		})
	}
}

// resumePace is called at each step of a trial, so that its faults meet the full load.
func (p *publisher) resumePace() { p.slowFrom.Store(p.last.Load() + eventsAtFullPace) }

// burst sets out to publish count events at the same moment.
func (p *publisher) burst(count, padding int) {
	for range count {
		p.working.Go(func() { p.publishOne(padding) })
	}
}

// windDown begins no more events.
func (p *publisher) windDown() { p.halted.Store(true) }

// halt returns when every event that was begun has been acknowledged.
func (p *publisher) halt() {
	p.windDown()
	p.working.Wait()
}

// publish returns when exactly count more events have been acknowledged.
func (p *publisher) publish(count int) {
	p.burst(count, 200)
	p.working.Wait()
}

// advance returns the instant that the last of count more acknowledgements arrives, which is when
// a premature one is most exposed. Pacing by progress keeps a slow machine from emptying a trial.
func (p *publisher) advance(count int) {
	GinkgoHelper()
	timeout := time.After(patience)
	for range count {
		select {
		case <-p.heard:
			p.resumePace()
		case <-timeout:
			Expect(p.client.surprised()).To(Succeed())
			Fail("publishing has stopped")
		}
	}
}
