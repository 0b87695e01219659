package fair

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Observer is told whenever an owner has had to wait for a shared resource, and whether it then got it.
// It must not block.
type Observer func(resource string, o Owner, waited time.Duration, granted bool)

// Pool is Shares for callers that wait. Room that comes free goes to the waiting owners in turn. It is
// safe for concurrent use.
type Pool struct {
	resource string
	observe  Observer

	mu      sync.Mutex
	shares  *Shares
	waiting []*waiter
}

type waiter struct {
	owner   Owner
	amount  int
	granted chan struct{}
}

// NewPool returns a pool of a resource, whose name goes to observe, which may be nil.
func NewPool(resource string, capacity int, observe Observer) *Pool {
	return &Pool{resource: resource, observe: observe, shares: NewShares(capacity)}
}

// Used is what all owners hold together.
func (p *Pool) Used() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shares.Used()
}

// Acquire takes amount for the owner. It reports false if the timeout passed or ctx ended first.
func (p *Pool) Acquire(ctx context.Context, o Owner, amount int, timeout time.Duration) bool {
	p.mu.Lock()
	if p.shares.Admits(o, amount) {
		p.shares.Take(o, amount)
		p.mu.Unlock()
		return true
	}
	w := &waiter{owner: o, amount: amount, granted: make(chan struct{})}
	p.waiting = append(p.waiting, w)
	p.mu.Unlock()

	began, timer := time.Now(), time.NewTimer(timeout)
	defer timer.Stop()
	granted := true
	select {
	case <-w.granted:
	case <-ctx.Done():
		granted = !p.withdraw(w)
	case <-timer.C:
		granted = !p.withdraw(w)
	}
	if p.observe != nil {
		p.observe(p.resource, o, time.Since(began), granted)
	}
	return granted
}

// withdraw reports false if the waiter has been served meanwhile.
func (p *Pool) withdraw(w *waiter) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiting, w)
	if i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
	}
	return i >= 0
}

// Release returns what the owner has acquired.
func (p *Pool) Release(o Owner, amount int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shares.Give(o, amount)
	for i := p.next(o); i >= 0; i = p.next(o) {
		w := p.waiting[i]
		p.waiting = slices.Delete(p.waiting, i, i+1)
		p.shares.Take(w.owner, w.amount)
		close(w.granted)
	}
}

// next picks, of the waiters that are admitted, the one that holds least, level by level. The owner
// that has just had its turn loses a tie, and otherwise the earliest wins. It returns -1 for none.
func (p *Pool) next(last Owner) int {
	best, bestRank := -1, [2 * levels]int{}
	for i, w := range p.waiting {
		if !p.shares.Admits(w.owner, w.amount) {
			continue
		}
		var rank [2 * levels]int
		held, path, lastPath, same := p.shares.Held(w.owner), w.owner.path(), last.path(), true
		for level := range levels {
			if rank[2*level], same = held[level], same && path[level] == lastPath[level]; same {
				rank[2*level+1] = 1
			}
		}
		if best < 0 || slices.Compare(rank[:], bestRank[:]) < 0 {
			best, bestRank = i, rank
		}
	}
	return best
}
