package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"k8s.io/utils/clock"
)

const (
	// connectionTrust is how long after a lookup a connection to its answer is used. With recheckPatience it makes under a minute.
	connectionTrust = 50 * time.Second
	// recheckPatience bounds a lookup that no attempt waits for, and is the pause before the next if it settles nothing.
	recheckPatience = 5 * time.Second
)

// rechecker ends the connections to an address that their host has left. A busy one would otherwise be used for ever.
type rechecker struct {
	book  *addressBook
	idle  *idleConns
	clock clock.WithDelayedExecution
}

// watch arranges the next check of a connection, which its Close cancels.
func (r *rechecker) watch(c *conn, host hostKey, address netip.Addr, after time.Duration) {
	// A fake clock calls back under its own lock.
	timer := r.clock.AfterFunc(after, func() { go r.check(c, host, address) })
	r.idle.mu.Lock()
	withdrawn := c.withdrawn
	c.recheck = timer
	r.idle.mu.Unlock()
	if withdrawn {
		timer.Stop()
	}
}

func (r *rechecker) check(c *conn, host hostKey, address netip.Addr) {
	// A connection that is seldom used is not worth a query.
	if r.idle.retireIfIdle(c, connectionTrust/2) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), recheckPatience)
	defer cancel()
	confirmedAt, err := r.book.confirm(ctx, host, address)
	switch {
	case err != nil:
		// Connections outlast an outage of DNS.
		r.watch(c, host, address, recheckPatience)
	case confirmedAt.IsZero():
		r.idle.retire(c)
	default:
		r.watch(c, host, address, connectionTrust-r.clock.Since(confirmedAt))
	}
}

func isNotFound(err error) bool {
	dns, ok := errors.AsType[*net.DNSError](err)
	return ok && dns.IsNotFound
}
