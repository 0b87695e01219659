package egress

import (
	"context"
	"time"
)

// dialPatience is how long a request waits for nothing but its own dial. A server that caps its connections lets further
// ones wait, perhaps for one that is idle in this pool.
const dialPatience = time.Second

// awaiters are the requests that would take any connection to one server.
type awaiters struct {
	count int
	// freed holds a signal if a connection may have become available. Signals coalesce.
	freed chan struct{}
}

// notify does nothing on nil.
func (a *awaiters) notify() {
	if a != nil {
		select {
		case a.freed <- struct{}{}:
		default:
		}
	}
}

// dialOrAwait dials. If that is slow and the request may share, it gives the dial up for a connection that another request has freed.
func (p *Pool) dialOrAwait(ctx context.Context, to origin, share bool) (dialled, freed *conn, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	taken := make(chan *conn, 1)
	timer := time.AfterFunc(dialPatience, func() {
		defer close(taken)
		if share {
			taken <- p.await(ctx, to)
			cancel()
		}
	})
	dialled, err = p.dialer.dialOrigin(ctx, p, to)
	if timer.Stop() {
		return dialled, nil, err
	}
	cancel()
	if freed = <-taken; freed != nil && err == nil {
		_ = dialled.Close()
	}
	return dialled, freed, err
}

// await returns a connection as soon as one is available, or nil once ctx ends.
func (p *Pool) await(ctx context.Context, to origin) *conn {
	p.idle.mu.Lock()
	waiting := p.awaited[to]
	if waiting == nil {
		waiting = &awaiters{freed: make(chan struct{}, 1)}
		p.awaited[to] = waiting
	}
	waiting.count++
	p.idle.mu.Unlock()
	defer func() {
		p.idle.mu.Lock()
		defer p.idle.mu.Unlock()
		waiting.count--
		if waiting.count == 0 {
			delete(p.awaited, to)
		}
		// One signal may have stood for several connections.
		waiting.notify()
	}()
	for {
		if c := p.take(to); c != nil {
			return c
		}
		select {
		case <-waiting.freed:
		case <-ctx.Done():
			return nil
		}
	}
}
