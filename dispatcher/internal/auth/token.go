package auth

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// tokenTTL is how long a read of a token is trusted, and so how long a revocation takes to reach a replica.
	tokenTTL         = time.Second
	tokenReadTimeout = 4 * time.Second
	maxCachedTokens  = 4096
	maxRefusedTokens = 4096

	tokenRate, tokenBurst = 20, 100
)

var (
	errTokenUnknown  = webhook.Errorf(webhook.Unauthorized, "the token is not one that Entrega has issued; check that it was copied whole")
	errTokenExpired  = webhook.Errorf(webhook.Unauthorized, "the token has expired; ask for a new one")
	errTokenOrphaned = webhook.Errorf(webhook.Unauthorized, "the token's namespace has been deleted; ask for a new one")
	errTokenRevoked  = webhook.Errorf(webhook.Unauthorized, "the token has been revoked; ask for a new one")
)

// ExpiredError is the refusal of a token that has expired lately. It is Unauthorized.
type ExpiredError struct {
	// ReturnURL, which may be empty, is where its holder can get another.
	ReturnURL string
}

func (*ExpiredError) Error() string { return errTokenExpired.Error() }
func (*ExpiredError) Unwrap() error { return errTokenExpired }

// TokenStore is where issued tokens are kept.
type TokenStore interface {
	// TokenExpiry needs no I/O. It reports false for a text that this store has not issued.
	TokenExpiry(text string) (time.Time, bool)
	// TokenByHash returns NotFound for a token that is not stored. The read is charged to reader.
	TokenByHash(ctx context.Context, reader webhook.Scope, hash webhook.TokenHash) (webhook.Token, error)
}

// Tokens judges the tokens that Entrega has issued. A forged one never reaches the database, a revoked
// or expired one does so once, and a good one once a second. It is safe for concurrent use.
type Tokens struct {
	store TokenStore
	clock clock.PassiveClock
	reads singleflight.Group
	// The verdicts are kept apart, so that bad tokens never push out good ones.
	accepted, refused *lru.Cache
	// epoch is part of the key of whatever is read, so that Forget also voids the reads that are under way.
	epoch atomic.Int64
}

// readKey stands for what has been read of a token.
type readKey struct {
	hash  webhook.TokenHash
	epoch int64
}

// refusal holds from a time on. That is the token's expiry, which a clock that is corrected may go back before, or else zero.
type refusal struct {
	err  error
	from time.Time
}

// NewTokens does not use the store yet.
func NewTokens(store TokenStore, clk clock.PassiveClock) *Tokens {
	return &Tokens{store: store, clock: clk, accepted: lru.New(maxCachedTokens), refused: lru.New(maxRefusedTokens)}
}

// Authenticate returns an Unauthorized error for a bad token, and an Unavailable one if it cannot tell.
func (t *Tokens) Authenticate(ctx context.Context, text string) (Principal, error) {
	switch expiresAt, issued := t.store.TokenExpiry(text); {
	case !issued:
		return Principal{}, errTokenUnknown
	case t.clock.Since(expiresAt) >= webhook.ExpiredTokenLife:
		return Principal{}, errTokenExpired
	}
	key := readKey{webhook.HashToken(text), t.epoch.Load()}
	v, fresh := t.cached(key)
	// A read that began too long before this request may have missed a revocation, so another follows it.
	for asked := t.clock.Now(); !fresh; fresh = v.err != nil || asked.Before(v.until) {
		shared, _, _ := t.reads.Do(fmt.Sprint(key), func() (any, error) { return t.read(ctx, key), nil })
		v = shared.(verdict)
	}
	return v.principal, v.err
}

// Revoked makes this replica refuse tokens at once.
func (t *Tokens) Revoked(hashes ...webhook.TokenHash) {
	for _, hash := range hashes {
		t.refused.Add(hash, refusal{err: errTokenRevoked})
		t.accepted.Remove(readKey{hash, t.epoch.Load()})
	}
}

// Forget drops every acceptance.
func (t *Tokens) Forget() { t.epoch.Add(1) }

// cached also returns a verdict that is no longer fresh.
func (t *Tokens) cached(key readKey) (v verdict, fresh bool) {
	if r, refused := t.refused.Get(key.hash); refused && !t.clock.Now().Before(r.(refusal).from) {
		return verdict{err: r.(refusal).err}, true
	}
	known, _ := t.accepted.Get(key)
	v, _ = known.(verdict)
	return v, t.clock.Now().Before(v.until)
}

func (t *Tokens) read(ctx context.Context, key readKey) verdict {
	hash := key.hash
	before, fresh := t.cached(key)
	if fresh {
		return before
	}
	// Other callers may be waiting for this read too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tokenReadTimeout)
	defer cancel()
	until := t.clock.Now().Add(tokenTTL)
	token, err := t.store.TokenByHash(ctx, before.principal.Scope, hash)
	if webhook.KindOf(err) == webhook.NotFound {
		t.Revoked(hash)
		return verdict{err: errTokenRevoked}
	} else if err != nil {
		return verdict{err: err}
	}
	if !t.clock.Now().Before(token.ExpiresAt) {
		expired := &ExpiredError{ReturnURL: token.ReturnURL}
		t.refused.Add(hash, refusal{err: expired, from: token.ExpiresAt})
		return verdict{err: expired}
	}
	v := verdict{principal: principalOf(&token), until: until}
	if token.ExpiresAt.Before(until) {
		// Adding to until keeps its monotonic reading, so that setting the clock back does not prolong the verdict.
		v.until = until.Add(token.ExpiresAt.Sub(until))
	}
	// The history may yet be adopted, so this refusal lasts no longer than an acceptance.
	if webhook.IsSetAside(token.Scope.Namespace) {
		v = verdict{err: errTokenOrphaned, until: until}
	}
	t.accepted.Add(key, v)
	return v
}

func principalOf(token *webhook.Token) Principal {
	p := Principal{
		Kind: TenantToken, Name: token.ID, Scope: token.Scope, RateLimit: tokenRate, Burst: tokenBurst,
		ExpiresAt: token.ExpiresAt, TokenID: token.ID, ReturnURL: token.ReturnURL, TokenName: token.Name, User: token.User,
		grants: map[Permission]bool{},
	}
	if token.Scope.Tenant == "" {
		p.Kind, p.Name, p.TokenName = ConsoleToken, token.Name, ""
	}
	for _, scope := range token.Scopes {
		p.grants[Permission(scope)] = true
	}
	return p
}
