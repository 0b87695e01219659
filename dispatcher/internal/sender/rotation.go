package sender

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// tryEachSecret calls request, which signs as a.Sent says and fills in a. Some headers hold only one signature, so during
// a rotation a request that may have been refused for it goes once more with the other secret.
func (r *route) tryEachSecret(a *webhook.Attempt, request func() error) error {
	c := &r.endpoint.Load().Credentials
	onlyStandard := c.Ed25519 || c.Signatures == nil && a.Sent.Shape.HeaderPrefix == endpoint.NoHeaderPrefix
	if !c.Overlaps(a.StartedAt) || onlyStandard || c.Previous == c.Secret {
		return request()
	}
	a.Sent.PreviousSecret = r.previousAccepted.Load()
	unanswered := *a
	if err := request(); err != nil || !mayRefuseSignature(a.ResponseStatus) {
		return err
	}
	first := *a
	*a = unanswered
	a.Sent.PreviousSecret = !first.Sent.PreviousSecret
	switch err := request(); {
	case err != nil:
		return err
	case a.Succeeded():
		// Only a success counts. Some receivers answer a wrong signature with 500, which would never bring the other secret back.
		r.previousAccepted.Store(a.Sent.PreviousSecret)
	case mayRefuseSignature(a.ResponseStatus) && first.ResponseStatus <= a.ResponseStatus:
		// Of two refusals the lower status is kept, since a 400 beside a 401 says what is wrong with a request that was signed rightly.
		*a = first
	}
	return nil
}

func mayRefuseSignature(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden
}
