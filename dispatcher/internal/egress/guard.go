// Package egress opens every outbound connection, through the guard that judges its address.
package egress

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"code.dny.dev/ssrf"

	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

// Guard decides where requests may go: by default only to https URLs at public addresses.
type Guard struct {
	AllowHTTP  bool
	AllowCIDRs []netip.Prefix
	// AllowForTenants extends both exceptions to endpoints that have a tenant.
	AllowForTenants bool
	// AllowSchemes are the brokers' schemes that any endpoint may have.
	AllowSchemes []string
	// ForSources is true of the guard of sources, whose exceptions come from another flag.
	ForSources bool
}

// RefusedPrefix begins each of the guard's refusals.
const RefusedPrefix = "egress refused"

var public = ssrf.New()

// nat64 is the well-known prefix under which a network without IPv4 reaches the address in the last four bytes.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// CheckURL refuses a URL for what its text shows, without a lookup. The error names the flags that
// would allow it, and never the URL's path.
func (g Guard) CheckURL(rawURL, tenant string) error {
	u, err := ParseURL(rawURL)
	switch {
	case err == nil && brokerurl.KindOf(rawURL) != "":
		_, err = g.BrokerAddress(rawURL)
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		err = Error("must be an http or https URL with a host")
	default:
		err = g.CheckScheme(u, tenant != "")
	}
	if err != nil {
		return err
	}
	host := strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		if g.checkAddress(netip.IPv6Loopback(), tenant != "") == nil {
			return nil
		}
		host = "127.0.0.1"
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return g.checkAddress(address, tenant != "")
	}
	return nil
}

// BrokerAddress reads the URL of a destination, and refuses it unless its scheme is allowed.
func (g Guard) BrokerAddress(rawURL string) (brokerurl.Address, error) {
	address, err := brokerurl.Parse(rawURL, brokerurl.Destination)
	if err != nil {
		return address, Error(err.Error())
	}
	return address, g.except("the scheme "+address.Scheme+" is not allowed", "--allow-scheme", slices.Contains(g.AllowSchemes, address.Scheme), false)
}

// CheckScheme refuses plain HTTP unless an exception applies.
func (g Guard) CheckScheme(u *url.URL, tenant bool) error {
	if u.Scheme == "https" {
		return nil
	}
	return g.except("the URL is not https", "--allow-http", g.AllowHTTP, tenant)
}

func (g Guard) checkAddress(address netip.Addr, tenant bool) error {
	address = address.Unmap().WithZone("")
	dialled := address
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	if public.SafeAddr(address) == nil {
		return nil
	}
	listed := slices.ContainsFunc(g.AllowCIDRs, func(p netip.Prefix) bool { return p.Contains(address) || p.Contains(dialled) })
	flag := "--allow-cidr"
	if g.ForSources {
		flag = "--allow-source-cidr"
	}
	return g.except(address.String()+" is not a public address", flag, listed, tenant)
}

// except refuses unless flag has opened an exception that applies to this kind of endpoint.
func (g Guard) except(cause, flag string, opened, tenant bool) error {
	var missing []string
	if !opened {
		missing = append(missing, flag)
	}
	if tenant && !g.AllowForTenants {
		missing = append(missing, "--allow-for-tenants")
	}
	if missing == nil {
		return nil
	}
	return Error(fmt.Sprintf(RefusedPrefix+": %s; the dispatcher allows that with %s", cause, strings.Join(missing, " and ")))
}

// IsPublic reports whether the guard allows an address without any exception.
func IsPublic(address netip.Addr) bool { return Guard{}.checkAddress(address, true) == nil }
