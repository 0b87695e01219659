package auth

import "context"

type relayedKey struct{}

// WithRelayedCaller marks a REST request that came through the history API. identify says who makes it.
func WithRelayedCaller(ctx context.Context, identify func() (Principal, error)) context.Context {
	return context.WithValue(ctx, relayedKey{}, identify)
}

// RelayedCaller returns ErrUnknown for a request that did not come through the history API.
func RelayedCaller(ctx context.Context) (Principal, error) {
	if identify, relayed := ctx.Value(relayedKey{}).(func() (Principal, error)); relayed {
		return identify()
	}
	return Principal{}, ErrUnknown
}
