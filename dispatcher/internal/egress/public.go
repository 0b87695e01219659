package egress

import "net/netip"

// IsPublic reports whether the guard allows an address without any exception.
func IsPublic(address netip.Addr) bool { return Guard{}.checkAddress(address, true) == nil }
