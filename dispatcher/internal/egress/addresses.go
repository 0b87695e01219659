package egress

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
)

const (
	// addressLife is how long new connections go to an address without a lookup.
	addressLife = 30 * time.Second
	// maxAddresses bounds the hosts that are remembered, at about 250 bytes each.
	maxAddresses = 50_000
)

// hostKey keeps tenants apart from other endpoints, for which the guard may pass other addresses.
type hostKey struct {
	name   string
	tenant bool
}

// answer is the address of a host at which a connection was last made.
type answer struct {
	address    netip.Addr
	lookedUpAt time.Time
	// absolute is true once the name is known to need no search domain.
	absolute bool
}

// addressBook saves DNS queries. In a pod a name is first tried under each search domain, for both families,
// which makes a dozen queries. A host that is in the book needs one.
type addressBook struct {
	resolver *net.Resolver
	clock    clock.PassiveClock
	answers  *lru.Cache
}

func (b *addressBook) remember(host hostKey, a answer) { b.answers.Add(host, a) }

func (b *addressBook) forget(host hostKey) { b.answers.Remove(host) }

// find returns an address for a host that has been reached before. It reports false if the host needs a full lookup.
func (b *addressBook) find(ctx context.Context, host hostKey) (answer, bool) {
	entry, found := b.answers.Get(host)
	known, _ := entry.(answer)
	if !found || b.clock.Since(known.lookedUpAt) < addressLife {
		return known, found
	}
	fresh := answer{address: known.address, lookedUpAt: b.clock.Now(), absolute: true}
	addresses, err := b.resolver.LookupNetIP(ctx, familyOf(known.address), rooted(host.name))
	switch {
	case err != nil:
		return answer{}, false
	case holds(addresses, known.address):
		return fresh, true
	default:
		// A Service such as api.prod may have a namesake on the internet, so another address is believed only of a name that is not the cluster's.
		fresh.address = addresses[0].Unmap()
		return fresh, known.absolute || IsPublic(known.address) && strings.Count(host.name, ".") > 1
	}
}

// confirm asks whether a host still has the address of a connection. It returns the time of the lookup that says so,
// and zero if the host has moved.
func (b *addressBook) confirm(ctx context.Context, host hostKey, address netip.Addr) (time.Time, error) {
	latest, found := b.find(ctx, host)
	if found {
		b.remember(host, latest)
	}
	if found && latest.address == address {
		return latest.lookedUpAt, nil
	}
	name, now := host.name, b.clock.Now()
	if found && latest.absolute {
		name = rooted(name)
	}
	addresses, err := b.resolver.LookupNetIP(ctx, familyOf(address), name)
	switch {
	case holds(addresses, address):
		return now, nil
	case isNotFound(err):
		return time.Time{}, nil
	default:
		return time.Time{}, err
	}
}

func rooted(name string) string { return strings.TrimSuffix(name, ".") + "." }

func familyOf(address netip.Addr) string {
	if address.Is4() {
		return "ip4"
	}
	return "ip6"
}

func holds(addresses []netip.Addr, address netip.Addr) bool {
	return slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.Unmap() == address })
}
