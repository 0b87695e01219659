package tenancy

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	tenancystore "github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	defaultTokenLife  = time.Hour
	maxTokenLife      = 8760 * time.Hour
	maxReturnURLBytes = 2048
)

// NewToken asks for a tenant's token. Every field may be left out.
type NewToken struct {
	Name      string
	Scopes    []string
	ExpiresIn string
	ReturnURL string
}

// IssuedToken is a new token. Its text cannot be had again.
type IssuedToken struct {
	ID, Text, PortalURL string
	Scopes              []string
	ExpiresAt           time.Time
}

// CreateToken issues a token that works as a tenant's key. One that a console token makes ends with that one at the latest.
func (s *Service) CreateToken(ctx context.Context, r *admission.Request, tenant string, n NewToken) (IssuedToken, error) {
	of, err := tenantScope(r, auth.Manage, tenant, "make tokens")
	if err != nil {
		return IssuedToken{}, err
	}
	if err := s.NewTenants.Check(ctx, of); err != nil {
		return IssuedToken{}, err
	}
	token := webhook.Token{Scope: of, Name: strings.TrimSpace(n.Name)}
	if fault := check.TextFault(token.Name, check.MaxNameChars); fault != "" {
		return IssuedToken{}, check.Invalid("name: %s", fault)
	}
	if token.Scopes, err = tokenScopes(&r.Caller, n.Scopes); err != nil {
		return IssuedToken{}, err
	}
	if token.ReturnURL, err = returnURL(n.ReturnURL); err != nil {
		return IssuedToken{}, err
	}
	life, err := tokenLife(n.ExpiresIn)
	if err != nil {
		return IssuedToken{}, err
	}
	return s.issue(ctx, r, &token, life)
}

// CreateConsoleToken issues a token for the whole namespace, with the scopes of a caller from auth.ScopedUser.
// Its PortalURL is empty unless the dispatcher knows its public URL.
func (s *Service) CreateConsoleToken(ctx context.Context, r *admission.Request) (IssuedToken, error) {
	if !r.Caller.IsScopedUser() || r.Caller.Scope.Namespace == "" {
		return IssuedToken{}, check.Forbidden("only a Kubernetes user can make a console token, and for one namespace")
	}
	if err := r.CheckServed(); err != nil {
		return IssuedToken{}, err
	}
	scopes := r.Caller.Scopes()
	if len(scopes) == 0 {
		return IssuedToken{}, r.Caller.Require(auth.Read)
	}
	issued, err := s.issue(ctx, r, &webhook.Token{Scope: r.Caller.Scope, Name: r.Caller.Name, Scopes: scopes}, defaultTokenLife)
	if s.PublicURL == "" {
		issued.PortalURL = ""
	}
	return issued, err
}

func (s *Service) issue(ctx context.Context, r *admission.Request, token *webhook.Token, life time.Duration) (IssuedToken, error) {
	token.CreatedAt = s.Clock.Now().UTC().Truncate(time.Millisecond)
	token.ID, token.ExpiresAt = webhook.NewID(webhook.TokenIDPrefix, token.CreatedAt), token.CreatedAt.Add(life).Truncate(time.Millisecond)
	if r.Caller.Kind == auth.ConsoleToken && token.ExpiresAt.After(r.Caller.ExpiresAt) {
		token.ExpiresAt = r.Caller.ExpiresAt
	}
	// A user who loses their rights must not keep them through a token that they have made for a tenant.
	token.User = r.Caller.User
	text, err := s.Store.CreateToken(context.WithoutCancel(ctx), token)
	if err != nil {
		return IssuedToken{}, err
	}
	changes := webhook.Changes{}.With("tokenId", nil, token.ID).With("scopes", nil, token.Scopes).With("expiresAt", nil, token.ExpiresAt)
	// A failure withholds the token, so that the audit trail shows every token that anyone has.
	if err := s.Trail.Record(ctx, &r.Caller, webhook.AuditLine{Action: webhook.TokenCreated, Tenant: token.Scope.Tenant, Changes: changes}); err != nil {
		return IssuedToken{}, err
	}
	return IssuedToken{ID: token.ID, Text: text, PortalURL: s.PublicURL + "/portal/#token=" + text, Scopes: token.Scopes, ExpiresAt: token.ExpiresAt}, nil
}

// tokenScopes returns the scopes of a new token. If asked is nil, they are all that both a tenant and the maker can have.
func tokenScopes(maker *auth.Principal, asked []string) ([]string, error) {
	if asked != nil && len(asked) == 0 {
		return nil, check.Invalid("scopes: is empty; list read, manage or both, or leave it out")
	}
	wanted := make([]auth.Permission, len(asked))
	for i, word := range asked {
		wanted[i] = auth.Permission(strings.ToLower(strings.TrimSpace(word)))
		if wanted[i] != auth.Read && wanted[i] != auth.Manage {
			return nil, check.Invalid("scopes[%d]: must be read or manage", i)
		}
	}
	var scopes []string
	for _, scope := range [...]auth.Permission{auth.Read, auth.Manage} {
		switch {
		case asked != nil && !slices.Contains(wanted, scope):
		case maker.Has(scope):
			scopes = append(scopes, string(scope))
		case asked != nil:
			return nil, check.Forbidden("scopes: this %s lacks the scope %s, so it cannot give it", maker.Credential(), scope)
		}
	}
	return scopes, nil
}

func tokenLife(text string) (time.Duration, error) {
	if text = strings.ToLower(strings.Join(strings.Fields(text), "")); text == "" {
		return defaultTokenLife, nil
	}
	life, err := time.ParseDuration(text)
	if err != nil || life < time.Millisecond || life > maxTokenLife {
		return 0, check.Invalid("expiresIn: must be a duration such as 15m or 720h, above zero and at most 8760h")
	}
	return life, nil
}

func returnURL(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	if len(text) > maxReturnURLBytes {
		return "", check.Invalid("returnUrl: is longer than %d bytes", maxReturnURLBytes)
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || check.TextFault(text, len(text)) != "" {
		return "", check.Invalid("returnUrl: must be an http or https URL without a password, such as https://app.example.com/settings")
	}
	return text, nil
}

// Tokens emits a page of a tenant's live tokens, newest first.
func (s *Service) Tokens(ctx context.Context, r *admission.Request, tenant string, limit int, cursor string, emit admission.Emit[webhook.Token]) (admission.PageEnd, error) {
	of, err := tenantScope(r, auth.Read, tenant, "list tokens")
	if err != nil {
		return admission.PageEnd{}, err
	}
	return s.listTokens(ctx, r, of, limit, cursor, emit)
}

func (s *Service) listTokens(
	ctx context.Context, r *admission.Request, of webhook.Scope, limit int, cursor string, emit admission.Emit[webhook.Token],
) (admission.PageEnd, error) {
	s.uses.flushBriefly(ctx, of.Namespace)
	return admission.NamedPager[webhook.Token]{
		List: "tokens", Limit: limit, Cursor: cursor, ItemBytes: 2*admission.RowBytes + maxReturnURLBytes + webhook.MaxGroupBytes,
		Name: func(t *webhook.Token) string { return t.ID },
		Read: func(below string, rows int) ([]webhook.Token, error) { return s.Store.Tokens(ctx, of, below, rows) },
	}.Stream(ctx, r, emit)
}

// RevokeToken ends a token: at once on this replica, and within a second on the others.
func (s *Service) RevokeToken(ctx context.Context, r *admission.Request, tenant, id string) error {
	of, err := tenantScope(r, auth.Manage, tenant, "revoke tokens")
	if err != nil {
		return err
	}
	return s.revokeNamed(ctx, r, of, id)
}

// revokeNamed takes an id as its caller has typed it.
func (s *Service) revokeNamed(ctx context.Context, r *admission.Request, of webhook.Scope, id string) error {
	id, ok := webhook.ParseID(webhook.TokenIDPrefix, id)
	if !ok {
		// The text is not quoted, since it may be the token itself.
		return webhook.Errorf(webhook.NotFound, "token not found; name it by its id, which begins with %s", webhook.TokenIDPrefix)
	}
	return s.revoke(ctx, r, of, id)
}

func (s *Service) revoke(ctx context.Context, r *admission.Request, of webhook.Scope, id string) error {
	hash, err := s.Store.RevokeToken(context.WithoutCancel(ctx), of, id)
	if err != nil {
		return err
	}
	s.tokens.Revoked(hash)
	s.Trail.RecordOrLog(ctx, &r.Caller, webhook.AuditLine{Action: webhook.TokenRevoked, Tenant: of.Tenant, Changes: webhook.Changes{}.With("tokenId", id, nil)})
	return nil
}

// SignOut revokes the caller's own token, a tenant's or the console's. It needs no scope.
func (s *Service) SignOut(ctx context.Context, r *admission.Request) error {
	if r.Caller.TokenID == "" {
		return check.Forbidden("only a token that Entrega has issued can end itself; to end a key, delete its Secret")
	}
	// A token that is not found has just been revoked on another replica.
	if err := s.revoke(ctx, r, r.Caller.Scope, r.Caller.TokenID); err != nil && webhook.KindOf(err) != webhook.NotFound {
		return err
	}
	return nil
}

// Account stands for what the caller reaches: one tenant of a namespace, or a whole namespace. It reveals neither name.
func (s *Service) Account(r *admission.Request) string {
	return s.Fingerprint("account", r.Caller.Scope.Namespace, r.Caller.Scope.Tenant)
}

const (
	// useResolution is how often at most a replica records the use of one key or token.
	useResolution  = time.Minute
	writeUsesEvery = 5 * time.Second
)

// credential is a key, by the name of its Secret, or a token, by its id.
type credential struct {
	namespace, name string
	kind            auth.Kind
}

// uses collects the times at which keys and tokens were used, so that no request has to write to the store.
type uses struct {
	write func(ctx context.Context, namespace string, uses []tenancystore.Use) error
	clock clock.PassiveClock

	mu sync.RWMutex
	// noted has the uses of the last useResolution that count, and unwritten those that the store lacks.
	noted, unwritten map[credential]time.Time
}

func (u *uses) note(c credential, now time.Time) {
	u.mu.RLock()
	last, known := u.noted[c]
	u.mu.RUnlock()
	if known && now.Sub(last) < useResolution {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.noted[c], u.unwritten[c] = now, now
}

// pending returns, by namespace, the uses that the store lacks. It also forgets noted uses older than useResolution.
func (u *uses) pending(now time.Time) map[string]map[credential]time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.noted, func(_ credential, at time.Time) bool { return now.Sub(at) >= useResolution })
	pending := map[string]map[credential]time.Time{}
	for c, at := range u.unwritten {
		if pending[c.namespace] == nil {
			pending[c.namespace] = map[credential]time.Time{}
		}
		pending[c.namespace][c] = at
	}
	return pending
}

func (u *uses) written(some map[credential]time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for c, at := range some {
		if u.unwritten[c].Equal(at) {
			delete(u.unwritten, c)
		}
	}
}

func (u *uses) flushAll(ctx context.Context) (err error) {
	for namespace, some := range u.pending(u.clock.Now()) {
		if ctx.Err() == nil {
			err = cmp.Or(u.flush(ctx, namespace, some), err)
		}
	}
	return err
}

func (u *uses) flush(ctx context.Context, namespace string, some map[credential]time.Time) error {
	var list []tenancystore.Use
	for c, at := range some {
		if c.kind == auth.APIKey {
			list = append(list, tenancystore.Use{KeyName: c.name, At: at})
		} else {
			list = append(list, tenancystore.Use{TokenID: c.name, At: at})
		}
	}
	err := u.write(ctx, namespace, list)
	if err == nil {
		u.written(some)
	}
	return err
}

// flushBriefly lets a list show the uses that this replica has just seen. It ignores a failure, since a store that
// cannot be written can still be read.
func (u *uses) flushBriefly(ctx context.Context, namespace string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = u.flush(ctx, namespace, u.pending(u.clock.Now())[namespace])
}

// KeyUse is when the key in a Secret was last used, to within a minute.
type KeyUse = tenancystore.KeyUse

// KeyUses emits, by the name of their Secret, a page of the namespace's keys that have been used.
func (s *Service) KeyUses(ctx context.Context, r *admission.Request, limit int, cursor string, emit admission.Emit[KeyUse]) (admission.PageEnd, error) {
	if err := r.RequireWholeNamespace(auth.Read, "list keys"); err != nil {
		return admission.PageEnd{}, err
	}
	s.uses.flushBriefly(ctx, r.Caller.Scope.Namespace)
	return admission.NamedPager[KeyUse]{
		List: "keys", Limit: limit, Cursor: cursor, ItemBytes: admission.RowBytes, Name: func(use *KeyUse) string { return use.Name },
		Read: func(after string, rows int) ([]KeyUse, error) {
			return s.Store.KeyUses(ctx, r.Caller.Scope.Namespace, after, rows)
		},
	}.Stream(ctx, r, emit)
}

// NoteUse records that a key or an issued token has been used.
func (s *Service) NoteUse(caller *auth.Principal) {
	if caller.Kind == auth.APIKey || caller.TokenID != "" {
		s.uses.note(credential{caller.Scope.Namespace, cmp.Or(caller.TokenID, caller.Name), caller.Kind}, s.Clock.Now())
	}
}
