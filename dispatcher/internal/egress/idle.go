package egress

import (
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

const (
	defaultIdleMemory = 96 << 20
	// defaultIdleLife is shorter than the minute after which many load balancers drop a connection without a word.
	defaultIdleLife = 50 * time.Second
	// idleGrace is how long a share protects an idle connection.
	idleGrace = 5 * time.Second
	// maxPassedOver is how many protected connections a search for one to close may look at.
	maxPassedOver = 16
)

// idleConns holds the idle connections of all pools under one cap on their memory. A connection is charged to whoever
// used it last. Its mutex also guards each pool's lists, and each connection's place in them.
type idleConns struct {
	life time.Duration

	mu     sync.Mutex
	shares *fair.Shares
	// The list runs from the connection that has been idle longest.
	oldest, newest *conn
	// expiry is nil unless it is set to close the oldest.
	expiry *time.Timer
}

// release ends one request's use of a connection. One that cannot be reused closes once no request uses it.
func (all *idleConns) release(c *conn, owner fair.Owner, reusable bool) {
	var evicted []*conn
	all.mu.Lock()
	c.users--
	if !reusable || c.pool.closed {
		all.withdraw(c)
	}
	if c.http2 != nil {
		c.pool.awaited[c.origin].notify()
	}
	unused, withdrawn := c.users == 0, c.withdrawn
	if unused && !withdrawn {
		all.add(c, owner)
		evicted = all.makeRoom(c)
	}
	all.mu.Unlock()
	if unused && withdrawn {
		_ = c.Close()
	}
	hangUp(evicted)
}

// retire keeps further requests off a connection, and closes it once no request uses it.
func (all *idleConns) retire(c *conn) {
	all.mu.Lock()
	wasIdle := c.idle
	all.withdraw(c)
	all.mu.Unlock()
	if wasIdle {
		hangUp([]*conn{c})
	}
}

// retireIfIdle closes a connection that has been idle for at least so long, and reports whether it is out of use.
func (all *idleConns) retireIfIdle(c *conn, idleFor time.Duration) bool {
	all.mu.Lock()
	withdrawn, evict := c.withdrawn, c.idle && time.Since(c.idleSince) >= idleFor
	if evict {
		all.withdraw(c)
	}
	all.mu.Unlock()
	if evict {
		hangUp([]*conn{c})
	}
	return withdrawn || evict
}

// expire closes the connections that have been idle for too long.
func (all *idleConns) expire() {
	var evicted []*conn
	all.mu.Lock()
	for c := all.oldest; c != nil && time.Since(c.idleSince) >= all.life; c = all.oldest {
		all.withdraw(c)
		evicted = append(evicted, c)
	}
	all.expiry = nil
	all.scheduleExpiry()
	all.mu.Unlock()
	hangUp(evicted)
}

// The methods below need the mutex.

func (all *idleConns) scheduleExpiry() {
	if all.expiry == nil && all.oldest != nil {
		all.expiry = time.AfterFunc(all.life-time.Since(all.oldest.idleSince), all.expire)
	}
}

func (all *idleConns) add(c *conn, owner fair.Owner) {
	c.idle, c.idleSince, c.owner, c.charged, c.older = true, time.Now(), owner, c.memory(), all.newest
	if all.newest == nil {
		all.oldest = c
	} else {
		all.newest.newer = c
	}
	all.newest = c
	all.shares.Take(owner, c.charged)
	if c.http2 == nil {
		c.pool.list(c)
	}
	all.scheduleExpiry()
}

// makeRoom withdraws connections until the owner of the newest is within its share, and returns them. They are the oldest
// that no share protects, or else the newest itself.
func (all *idleConns) makeRoom(newest *conn) (evicted []*conn) {
	for victim, passedOver := all.oldest, 0; newest.idle && !all.shares.Admits(newest.owner, 0); {
		if passedOver == maxPassedOver {
			victim = newest
		}
		next := victim.newer
		if newest.idleSince.Sub(victim.idleSince) > idleGrace || !all.shares.Admits(victim.owner, 0) {
			all.withdraw(victim)
			evicted = append(evicted, victim)
		} else {
			passedOver++
		}
		victim = next
	}
	return evicted
}

// withdraw takes a connection out of its pool for good.
func (all *idleConns) withdraw(c *conn) {
	if !c.withdrawn {
		c.withdrawn = true
		all.remove(c)
		c.pool.unlist(c)
	}
}

func (all *idleConns) remove(c *conn) {
	if !c.idle {
		return
	}
	all.shares.Give(c.owner, c.charged)
	if c.older == nil {
		all.oldest = c.newer
	} else {
		c.older.newer = c.newer
	}
	if c.newer == nil {
		all.newest = c.older
	} else {
		c.newer.older = c.older
	}
	c.idle, c.older, c.newer = false, nil, nil
}

// hangUp closes idle connections in an orderly way. It does not wait, since TLS's last message may not fit a socket that nobody reads.
func hangUp(conns []*conn) {
	for _, c := range conns {
		c.batching.Store(false)
		go c.stream.Close()
	}
}
