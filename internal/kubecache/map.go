package kubecache

import (
	"iter"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Map has values by namespace and then by name, which takes less room than a map whose every key has both.
type Map[V any] map[string]map[string]V

// Get returns the zero value for a key that is absent.
func (m Map[V]) Get(key client.ObjectKey) V { return m[key.Namespace][key.Name] }

// Has reports whether a key is present.
func (m Map[V]) Has(key client.ObjectKey) bool {
	_, has := m[key.Namespace][key.Name]
	return has
}

// Set adds or replaces a value.
func (m Map[V]) Set(key client.ObjectKey, value V) {
	if m[key.Namespace] == nil {
		m[key.Namespace] = map[string]V{}
	}
	m[key.Namespace][key.Name] = value
}

// Delete accepts a key that is absent.
func (m Map[V]) Delete(key client.ObjectKey) {
	delete(m[key.Namespace], key.Name)
	if len(m[key.Namespace]) == 0 {
		delete(m, key.Namespace)
	}
}

// Keys yields them in no order. The loop may delete them.
func (m Map[V]) Keys() iter.Seq[client.ObjectKey] {
	return func(yield func(client.ObjectKey) bool) {
		for namespace, names := range m {
			for name := range names {
				if !yield(client.ObjectKey{Namespace: namespace, Name: name}) {
					return
				}
			}
		}
	}
}
