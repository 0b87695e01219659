package service

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// SignOut revokes the caller's own token, a tenant's or the console's. It needs no scope.
func (r *Request) SignOut(ctx context.Context) error {
	if r.caller.TokenID == "" {
		return webhook.Errorf(webhook.Forbidden, "only a token that Entrega has issued can end itself; to end a key, delete its Secret")
	}
	// A token that is not found has just been revoked on another replica.
	if err := r.revoke(ctx, r.caller.Scope, r.caller.TokenID); err != nil && webhook.KindOf(err) != webhook.NotFound {
		return err
	}
	return nil
}

// Account stands for what the caller reaches: one tenant of a namespace, or a whole namespace. It reveals neither name.
func (r *Request) Account() string {
	return r.s.store.Fingerprint("account", r.caller.Scope.Namespace, r.caller.Scope.Tenant)
}
