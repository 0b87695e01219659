package egress

import (
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

const (
	defaultMaxIdle = 1024
	// idleGrace is how long a share protects an idle connection.
	idleGrace = 5 * time.Second
)

// idleConns holds the idle connections of all transports under one cap, which net/http has only for each.
// A connection is charged to whoever used it last.
type idleConns struct {
	mu     sync.Mutex
	shares *fair.Shares
	// The list runs from the connection that has been idle longest.
	oldest, newest *conn
}

// use counts one more user of a connection, and reports false if it has been evicted. The caller holds the mutex.
func (p *idleConns) use(c *conn) bool {
	c.users++
	p.remove(c)
	return !c.evicted
}

// release counts one user less, and appends to evicted the connections that must close to make room. The caller holds the mutex.
func (p *idleConns) release(c *conn, owner fair.Owner, evicted []*conn) []*conn {
	c.users--
	if c.users > 0 || c.closed || c.evicted {
		return evicted
	}
	if c.outdated.Load() {
		c.evicted = true
		return append(evicted, c)
	}
	c.idle, c.idleSince, c.owner, c.older = true, time.Now(), owner, p.newest
	if p.newest == nil {
		p.oldest = c
	} else {
		p.newest.newer = c
	}
	p.newest = c
	p.shares.Take(owner, 1)
	// The search ends with c at the latest, whose owner is past its share.
	for victim := p.oldest; victim != nil && !p.shares.Admits(owner, 0); {
		next := victim.newer
		if c.idleSince.Sub(victim.idleSince) > idleGrace || !p.shares.Admits(victim.owner, 0) {
			p.remove(victim)
			victim.evicted, evicted = true, append(evicted, victim)
		}
		victim = next
	}
	return evicted
}

// evictIfIdle closes a connection that has been idle for at least so long, and reports whether it is closed.
func (p *idleConns) evictIfIdle(c *conn, idleFor time.Duration) bool {
	p.mu.Lock()
	closed, evict := c.closed, c.idle && time.Since(c.idleSince) >= idleFor
	if evict {
		p.remove(c)
		c.evicted = true
	}
	p.mu.Unlock()
	if evict {
		_ = c.Close()
	}
	return closed || evict
}

func (p *idleConns) remove(c *conn) {
	if !c.idle {
		return
	}
	p.shares.Give(c.owner, 1)
	if c.older == nil {
		p.oldest = c.newer
	} else {
		c.older.newer = c.newer
	}
	if c.newer == nil {
		p.newest = c.older
	} else {
		c.newer.older = c.older
	}
	c.idle, c.older, c.newer = false, nil, nil
}
