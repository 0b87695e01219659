package service

import (
	"net/netip"
	"regexp"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// providerMustRepair stands for a cause that names what a tenant neither sees nor can change.
const providerMustRepair = "A setting that only the provider can change needs repair."

var (
	// flagAdvice is the clause of an error that says which flag would allow something.
	flagAdvice = regexp.MustCompile(`;[^;]* --[a-z][^;]*`)
	// addressLike is wider than IP addresses are; each match is parsed.
	addressLike = regexp.MustCompile(`(?:[0-9A-Fa-f]*:){2,}(?:[0-9A-Fa-f.]*[0-9A-Fa-f])?|\b\d{1,3}(?:\.\d{1,3}){3}\b`)
)

// forTenant rewords an error or a problem so that it names no flag, Secret or private address.
func forTenant(text string) string {
	if strings.Contains(text, `Secret "`) {
		if strings.HasPrefix(text, NotReadyPrefix) {
			return NotReadyPrefix + providerMustRepair
		}
		return providerMustRepair
	}
	return addressLike.ReplaceAllStringFunc(flagAdvice.ReplaceAllString(text, ""), func(match string) string {
		if address, err := netip.ParseAddr(match); err == nil && !egress.IsPublic(address) {
			return "the host's address"
		}
		return match
	})
}

func (r *Request) isTenant() bool { return r.caller.Scope.Tenant != "" }

// shown returns a stored error or a problem as the caller may read it.
func (r *Request) shown(text string) string {
	if text == "" || !r.isTenant() {
		return text
	}
	return forTenant(text)
}

// showDelivery explains a delivery that waits, hides credentials in its response, and rewords its errors for a tenant.
func (r *Request) showDelivery(d *webhook.Delivery) {
	r.s.explain(d)
	d.Last.ResponseBody = r.s.shownResponse(d.EndpointID, d.Last.ResponseBody)
	d.Error, d.Last.Error = r.shown(d.Error), r.shown(d.Last.Error)
}
