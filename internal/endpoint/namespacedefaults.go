package endpoint

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/net/http/httpguts"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// NoHeaderPrefix is the prefix with which none of the headers that would carry it are sent.
const NoHeaderPrefix = "none"

// ParseHeaderPrefix returns a prefix without a dash at its end. It refuses one that cannot begin a header's name, or
// that would collide with Standard Webhooks.
func ParseHeaderPrefix(text string) (string, error) {
	switch prefix := strings.TrimSuffix(strings.TrimSpace(text), "-"); {
	case !httpguts.ValidHeaderFieldName(prefix) || strings.EqualFold(prefix, "webhook"):
		return "", fmt.Errorf("%q cannot begin the headers' names; use something like X-Acme, or %s", text, NoHeaderPrefix)
	case strings.EqualFold(prefix, NoHeaderPrefix):
		return NoHeaderPrefix, nil
	default:
		return prefix, nil
	}
}

// With lays a namespace's defaults over d, field by field. It leaves out their headers, which the sender adds.
func (d Defaults) With(over *entregav1.EndpointDefaults) Defaults {
	d.Timeout, d.MaxConcurrency = cmp.Or(over.Timeout, d.Timeout), cmp.Or(over.MaxConcurrency, d.MaxConcurrency)
	d.RateLimit, d.Transform = cmp.Or(over.RateLimit, d.RateLimit), cmp.Or(over.Transform, d.Transform)
	if over.Signatures != nil {
		d.Signatures = over.Signatures
	}
	if retry := over.Retry; retry != nil {
		merged := *cmp.Or(d.Retry, retry)
		if retry.Intervals != nil {
			merged.Intervals = retry.Intervals
		}
		merged.JitterPercent = cmp.Or(retry.JitterPercent, merged.JitterPercent)
		merged.HonorRetryAfter = cmp.Or(retry.HonorRetryAfter, merged.HonorRetryAfter)
		d.Retry = &merged
	}
	if auto := over.AutoDisable; auto != nil {
		under := cmp.Or(d.AutoDisable, auto)
		d.AutoDisable = &entregav1.AutoDisable{
			AfterFailures: cmp.Or(auto.AfterFailures, under.AfterFailures), MinDuration: cmp.Or(auto.MinDuration, under.MinDuration),
			OnGone: cmp.Or(auto.OnGone, under.OnGone), SlowDown: cmp.Or(auto.SlowDown, under.SlowDown),
		}
	}
	return d
}

// TransformOf returns the transform that an endpoint's requests go through, or nil.
func (d Defaults) TransformOf(spec *entregav1.WebhookEndpointSpec) *entregav1.Transform {
	return cmp.Or(spec.Transform, d.Transform)
}
