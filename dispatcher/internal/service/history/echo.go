package service

import "github.com/entrega-dev/entrega/dispatcher/internal/redact"

// shownResponse hides credentials in an endpoint's stored response. The sender has hidden those that it knew of, but a
// store may hold responses from a release that did not.
func (s *Service) shownResponse(endpointID, body string) string {
	if len(body) < redact.MinBytes {
		return body
	}
	var secrets redact.Secrets
	if e := s.registry.ByID(endpointID); e != nil {
		secrets = redact.Of(&e.Credentials)
	}
	return secrets.HideStored(body)
}
