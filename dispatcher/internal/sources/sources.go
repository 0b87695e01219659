// Package sources holds the EventSources that the watch has shown, with their Secrets resolved.
package sources

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

// Source is an EventSource with its Secrets resolved. It is never modified.
type Source struct {
	Object *entregav1.EventSource
	Access
}

// Access is how a source is reached, or why it cannot be.
type Access struct {
	Address brokerurl.Address
	Login   endpoint.Login
	TLS     endpoint.TLS
	// Problem is zero if there is none.
	Problem endpoint.Problem
}

// Index is safe for concurrent use. The zero value is empty.
type Index struct {
	mu sync.RWMutex
	// sources has them by namespace and name.
	sources map[string]map[string]*Source
}

// Get returns a source, or nil.
func (x *Index) Get(namespace, name string) *Source {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.sources[namespace][name]
}

// Put adds a source, or replaces the one of its name.
func (x *Index) Put(s *Source) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.sources == nil {
		x.sources = map[string]map[string]*Source{}
	}
	if x.sources[s.Object.Namespace] == nil {
		x.sources[s.Object.Namespace] = map[string]*Source{}
	}
	x.sources[s.Object.Namespace][s.Object.Name] = s
}

// Remove takes out a source, if it is there.
func (x *Index) Remove(namespace, name string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.sources[namespace], name)
	if len(x.sources[namespace]) == 0 {
		delete(x.sources, namespace)
	}
}

// List returns the sources of a namespace, or with "" of all, in the order of their namespaces and names.
func (x *Index) List(namespace string) (list []*Source) {
	x.mu.RLock()
	if namespace != "" {
		list = slices.Collect(maps.Values(x.sources[namespace]))
	} else {
		for _, byName := range x.sources {
			list = slices.AppendSeq(list, maps.Values(byName))
		}
	}
	x.mu.RUnlock()
	slices.SortFunc(list, func(a, b *Source) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	return list
}
