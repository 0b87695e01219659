package dispatcher

import (
	"context"
	"errors"

	"github.com/entrega-dev/entrega/dispatcher/internal/identity"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

// newIdentities must precede the registry's watch. forgetTokens drops what has been read of tokens.
func (d *dispatcher) newIdentities(st *store.Store, endpoints *registry.Registry, forgetTokens func()) *identity.Keeper {
	keeper := identity.New(identity.Options{
		Store: st, Client: endpoints.Client(), Serves: endpoints.Serves, Logger: d.Logger,
		StoreChanged: func(ctx context.Context) error {
			forgetTokens()
			return errors.Join(endpoints.ReadSuspensions(ctx), endpoints.InternalFields().Refresh(ctx))
		},
		OnChange: func(namespace string) {
			var all []*registry.Entry
			endpoints.EachTenant(namespace, func(_ string, some []*registry.Entry) { all = append(all, some...) })
			for _, e := range all {
				d.sending.endpointChanged(e.ID)
			}
		},
	})
	endpoints.UseIdentities(keeper)
	return keeper
}
