package registry

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/dispatcher/internal/identity"
)

// Identities knows whether the store's history under a name belongs to the namespace that has the name now.
// identity.Keeper explains the methods.
type Identities interface {
	Put(secret *corev1.Secret)
	Remove(key client.ObjectKey)
	Expect(namespace string)
	Identity(namespace string) string
	Confirmed(namespace string) bool
	Confirm(namespace string) error
}

// UseIdentities must precede Watch. Without it, every namespace owns the history of its name.
func (r *Registry) UseIdentities(identities Identities) { r.identities = identities }

type identitiesByName struct{}

func (identitiesByName) Put(*corev1.Secret)      {}
func (identitiesByName) Remove(client.ObjectKey) {}
func (identitiesByName) Expect(string)           {}
func (identitiesByName) Identity(string) string  { return "" }
func (identitiesByName) Confirmed(string) bool   { return true }
func (identitiesByName) Confirm(string) error    { return nil }

// confirmUnlessGone precedes a write about a namespace's endpoints, which must not reach an earlier namespace's
// history. A namespace that has been deleted has no successor yet.
func confirmUnlessGone(identities Identities, namespace string) error {
	if err := identities.Confirm(namespace); !errors.Is(err, identity.ErrGone) {
		return err
	}
	return nil
}
