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
	// first is the waiter whose turn it is, while there is no room for it.
	first *waiter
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
	if p.admits(o, amount) {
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

// withdraw ends a wait, and reports false if the waiter has been served meanwhile.
func (p *Pool) withdraw(w *waiter) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiting, w)
	if i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
	}
	if p.first == w {
		p.serve(w.owner)
	}
	return i >= 0
}

// Release returns what the owner has acquired.
func (p *Pool) Release(o Owner, amount int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shares.Give(o, amount)
	p.serve(o)
}

// admits keeps an owner from taking room that the first waiter needs, if it holds more than that one
// would. Small requests would otherwise keep a large one waiting for ever.
func (p *Pool) admits(o Owner, amount int) bool {
	if w := p.first; w != nil {
		held, other, path, otherPath := p.shares.Held(o), p.shares.Held(w.owner), o.path(), w.owner.path()
		level := 0
		for level < levels-1 && path[level] == otherPath[level] {
			level++
		}
		if held[level] >= other[level]+w.amount {
			return false
		}
	}
	return p.shares.Admits(o, amount)
}

// serve grants what it can. last is the owner that has just had its turn.
func (p *Pool) serve(last Owner) {
	for p.first = nil; len(p.waiting) > 0; p.first = nil {
		i := p.next(last, func(*waiter) bool { return true })
		if first := p.waiting[i]; !p.shares.Admits(first.owner, first.amount) {
			p.first = first
			i = p.next(last, func(w *waiter) bool { return p.admits(w.owner, w.amount) })
			if i < 0 {
				return
			}
		}
		w := p.waiting[i]
		p.waiting = slices.Delete(p.waiting, i, i+1)
		p.shares.Take(w.owner, w.amount)
		close(w.granted)
	}
}

// next picks, of the waiters that are eligible, the one that holds least, level by level. The owner
// that has just had its turn loses a tie, and otherwise the earliest wins. It returns -1 for none.
func (p *Pool) next(last Owner, eligible func(*waiter) bool) int {
	best, bestRank := -1, [2 * levels]int{}
	for i, w := range p.waiting {
		if !eligible(w) {
			continue
		}
		var rank [2 * levels]int
		held, path, lastPath, same := p.shares.Held(w.owner), w.owner.path(), last.path(), true
		for level := range levels {
			rank[2*level] = held[level]
			same = same && path[level] == lastPath[level]
			if same {
				rank[2*level+1] = 1
			}
		}
		if best < 0 || slices.Compare(rank[:], bestRank[:]) < 0 {
			best, bestRank = i, rank
		}
	}
	return best
}
