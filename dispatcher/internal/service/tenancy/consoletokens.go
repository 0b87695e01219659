package tenancy

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// ConsoleTokens emits a page of the namespace's live console tokens, newest first.
func (s *Service) ConsoleTokens(ctx context.Context, r *admission.Request, limit int, cursor string, emit admission.Emit[webhook.Token]) (admission.PageEnd, error) {
	if err := r.RequireWholeNamespace(auth.Read, "list console tokens"); err != nil {
		return admission.PageEnd{}, err
	}
	return s.listTokens(ctx, r, r.Caller.Scope, limit, cursor, emit)
}

// RevokeConsoleToken is RevokeToken for a console token, whoever's it is.
func (s *Service) RevokeConsoleToken(ctx context.Context, r *admission.Request, id string) error {
	if err := r.RequireWholeNamespace(auth.Manage, "revoke console tokens"); err != nil {
		return err
	}
	return s.revokeNamed(ctx, r, r.Caller.Scope, id)
}
