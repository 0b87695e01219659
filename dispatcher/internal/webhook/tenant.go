package webhook

import (
	"crypto/sha256"
	"time"
)

// TokenIDPrefix begins a token's id, and TokenPrefix the token itself.
const (
	TokenIDPrefix = "tok_"
	TokenPrefix   = "etk_"
)

// ExpiredTokenLife is how long a token is kept after its expiry, so that its holder can be told where to get another.
const ExpiredTokenLife = 24 * time.Hour

// TokenHash is all that is kept of a token's text.
type TokenHash [sha256.Size]byte

// HashToken returns the hash under which a token is stored. It needs no salt, since a token is random.
func HashToken(text string) TokenHash { return sha256.Sum256([]byte(text)) }

// Token is one that Entrega has issued: to a tenant or, without one, to a Kubernetes user for the console.
type Token struct {
	ID    string
	Scope Scope
	// Name is its maker's label for a tenant's token, and the user's name for a console token.
	Name      string
	Scopes    []string
	ReturnURL string
	// User is set if the token comes from a sign-in, or was made with one that does. It has a scope only while RBAC gives the user that.
	User *User
	// LastUsedAt is right to within a minute, and zero before the first use.
	CreatedAt, ExpiresAt, LastUsedAt time.Time
}

// Tenant is a tenant's stored details. One that has none has only its ID.
type Tenant struct {
	ID, Name  string
	Suspended bool
	// Contacts are the bare addresses that get mail about its endpoints. Language is empty if none was chosen.
	Contacts []string
	Language Language
	// Retention is how long its history is kept, or 0 for as long as the namespace's.
	Retention time.Duration
	Metadata  map[string]string
	// Offboarding is true while its removal is going on.
	Offboarding bool
	// Offboarded is true from the end of that until its suspension is lifted.
	Offboarded bool
}

// EmptyTenant refuses a tenant that is given as "" in the named field. It is most often a variable that was
// not set, and taking it for no tenant would send one customer's event to the endpoints that have none.
func EmptyTenant(name string) error {
	return Errorf(Invalid, "%s: is empty; name a tenant, or leave it out or use null for none", name)
}

// Removed counts what an offboarding has removed.
type Removed struct {
	Endpoints, Tokens, Events int
}
