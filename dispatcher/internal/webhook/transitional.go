package webhook

import "github.com/entrega-dev/entrega/internal/endpoint"

// These have moved to internal/endpoint.
type (
	Policy      = endpoint.Policy
	BatchLimits = endpoint.BatchLimits
	Credentials = endpoint.Credentials
	Login       = endpoint.Login
	TLS         = endpoint.TLS
	OAuth2      = endpoint.OAuth2
)
