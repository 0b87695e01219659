// Package apikeys reads API keys from their Secrets, and finds the key that a request presents.
package apikeys

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const minKeyLength = 24

// Permission is one of an API key's scopes.
type Permission string

// The values of a key's scopes entry.
const (
	Publish Permission = "publish"
	Read    Permission = "read"
	Manage  Permission = "manage"
)

// Key is what an API key gives access to.
type Key struct {
	// Name is the name of its Secret.
	Name   string
	Scope  webhook.Scope
	Grants map[Permission]bool
	// RateLimit is in requests a second. Zero means none.
	RateLimit float64
}

// digest stands for a key, so that the time a lookup takes says nothing of the key's characters.
type digest [sha256.Size]byte

// Keyring is safe for concurrent use.
type Keyring struct {
	mu      sync.RWMutex
	digests map[types.NamespacedName]digest
	// holders has every Secret that holds a key. The Key is nil if that Secret is refused.
	holders map[digest]map[types.NamespacedName]*Key
}

// NewKeyring returns an empty one.
func NewKeyring() *Keyring {
	return &Keyring{digests: map[types.NamespacedName]digest{}, holders: map[digest]map[types.NamespacedName]*Key{}}
}

// Set replaces the key that the named Secret holds. secret is nil if it holds none. The error says why the key is refused.
func (k *Keyring) Set(name types.NamespacedName, secret *corev1.Secret) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.removeLocked(name)
	if secret == nil {
		return nil
	}
	token := strings.TrimSpace(endpoint.Entry(secret, "key"))
	if utf8.RuneCountInString(token) < minKeyLength {
		return fmt.Errorf(`the entry "key" needs at least %d characters`, minKeyLength)
	}
	sum := digest(sha256.Sum256([]byte(token)))
	key, err := parseKey(secret)
	for other := range k.holders[sum] {
		err = fmt.Errorf("the Secret %s holds the same key; it works again when only one does", other)
	}
	if k.holders[sum] == nil {
		k.holders[sum] = map[types.NamespacedName]*Key{}
	}
	k.digests[name], k.holders[sum][name] = sum, key
	return err
}

func (k *Keyring) removeLocked(name types.NamespacedName) {
	if sum, ok := k.digests[name]; ok {
		delete(k.digests, name)
		delete(k.holders[sum], name)
		if len(k.holders[sum]) == 0 {
			delete(k.holders, sum)
		}
	}
}

// parseKey refuses an entry that it cannot read, since ignoring one would widen the key.
func parseKey(secret *corev1.Secret) (*Key, error) {
	key := &Key{
		Name:   secret.Name,
		Scope:  webhook.Scope{Namespace: secret.Namespace, Tenant: strings.TrimSpace(endpoint.Entry(secret, "tenant"))},
		Grants: map[Permission]bool{Publish: true, Read: true, Manage: true},
	}
	if _, narrowed := secret.Data["tenant"]; narrowed && key.Scope.Tenant == "" {
		return nil, errors.New(`the entry "tenant" is empty; name a tenant, or remove the entry`)
	}
	if _, narrowed := secret.Data["scopes"]; narrowed {
		known := key.Grants
		key.Grants = map[Permission]bool{}
		for word := range strings.FieldsFuncSeq(strings.ToLower(endpoint.Entry(secret, "scopes")), isSeparator) {
			if !known[Permission(word)] {
				return nil, errors.New(`the entry "scopes" may list only publish, read and manage`)
			}
			key.Grants[Permission(word)] = true
		}
		if len(key.Grants) == 0 {
			return nil, errors.New(`the entry "scopes" is empty; list some of publish, read and manage, or remove the entry`)
		}
	}
	if _, limited := secret.Data["rateLimit"]; limited {
		var err error
		if key.RateLimit, err = endpoint.ParseKeyRateLimit(endpoint.Entry(secret, "rateLimit")); err != nil {
			return nil, fmt.Errorf(`the entry "rateLimit" %w`, err)
		}
	}
	if key.Scope.Tenant != "" {
		delete(key.Grants, Publish)
	}
	return key, nil
}

func isSeparator(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;[]"`, r) }

// Authenticate returns nil unless exactly one Secret holds the token, and is valid.
func (k *Keyring) Authenticate(token string) *Key {
	sum := sha256.Sum256([]byte(token))
	k.mu.RLock()
	defer k.mu.RUnlock()
	if holders := k.holders[sum]; len(holders) == 1 {
		for _, key := range holders {
			return key
		}
	}
	return nil
}
