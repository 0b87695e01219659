// Package identity has moved to kube/identity.
package identity

import "github.com/entrega-dev/entrega/dispatcher/internal/webhook"

// These have moved to webhook.
var (
	ErrGone     = webhook.ErrNamespaceGone
	ErrUnserved = webhook.ErrNamespaceUnserved
)
