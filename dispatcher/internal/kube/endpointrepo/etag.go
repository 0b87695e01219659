package endpointrepo

import (
	"encoding/json"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
)

// ETag leaves out the status, and whether the endpoint is active, since failures change those. The digest is keyed, so
// it is of no use in guessing a secret.
func (r *Repository) ETag(e *directory.Entry) string {
	spec, c := *e.Spec(), &e.Credentials
	spec.Active = nil
	text, _ := json.Marshal([]any{&spec, c.Headers, c.TLS, c.OAuth2, c.Login}) // None of these can fail to encode.
	return r.Fingerprint("etag", e.UID, string(text), c.Secret)
}
