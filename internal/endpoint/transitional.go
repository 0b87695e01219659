package endpoint

import (
	"time"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// ResolveCredentials is replaced by Resolve.
func (d Defaults) ResolveCredentials(obj *entregav1.WebhookEndpoint, lookup SecretLookup) (Credentials, *Problem) {
	return d.resolveCredentials(obj, lookup)
}

// NextRetry is replaced by the attempt's method.
func (p *Policy) NextRetry(a interface {
	NextRetry(*Policy, float64) time.Time
}, spread float64) time.Time {
	return a.NextRetry(p, spread)
}
