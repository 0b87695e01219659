package webhook

import "time"

// SignInLife is how long a user has from pressing "Sign in" to choosing a namespace.
const SignInLife = 10 * time.Minute

// MaxGroupBytes bounds the names of a user's groups in all, since each of the user's tokens holds them.
const MaxGroupBytes = 16 << 10

// User is someone who has signed in at the OpenID provider. Its JSON is stored.
type User struct {
	// Name and Groups have their prefixes, so they are what RBAC's bindings name.
	Name   string   `json:"name"`
	Groups []string `json:"groups,omitempty"`
	// DisplayName is for people to read, since Name may be an opaque id. It may be empty, and gives no rights.
	DisplayName string `json:"displayName,omitempty"`
}
