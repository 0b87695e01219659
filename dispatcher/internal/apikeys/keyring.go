package registry

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

type keyring struct {
	digests map[client.ObjectKey]digest
	// holders has every Secret that holds a key. The Key is nil if that Secret is refused.
	holders map[digest]map[client.ObjectKey]*Key
}

func newKeyring() keyring {
	return keyring{digests: map[client.ObjectKey]digest{}, holders: map[digest]map[client.ObjectKey]*Key{}}
}

// add returns why the Secret's key is refused, if it is.
func (k keyring) add(secret *corev1.Secret) error {
	token := strings.TrimSpace(endpoint.Entry(secret, "key"))
	if utf8.RuneCountInString(token) < minKeyLength {
		return fmt.Errorf(`the entry "key" needs at least %d characters`, minKeyLength)
	}
	name, sum := client.ObjectKeyFromObject(secret), digest(sha256.Sum256([]byte(token)))
	key, err := parseKey(secret)
	for other := range k.holders[sum] {
		err = fmt.Errorf("the Secret %s holds the same key; it works again when only one does", other)
	}
	if k.holders[sum] == nil {
		k.holders[sum] = map[client.ObjectKey]*Key{}
	}
	k.digests[name], k.holders[sum][name] = sum, key
	return err
}

func (k keyring) remove(name client.ObjectKey) {
	if sum, ok := k.digests[name]; ok {
		delete(k.digests, name)
		if delete(k.holders[sum], name); len(k.holders[sum]) == 0 {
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
func (r *Registry) Authenticate(token string) *Key {
	sum := sha256.Sum256([]byte(token))
	r.mu.RLock()
	defer r.mu.RUnlock()
	if holders := r.keys.holders[sum]; len(holders) == 1 {
		for _, key := range holders {
			return key
		}
	}
	return nil
}
