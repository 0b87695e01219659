package webhooksettings

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Index has each namespace's settings. The zero value has none for the installation. It is safe for concurrent use,
// as long as one namespace's changes come from one goroutine.
type Index struct {
	// Installation must not change once the index is in use.
	Installation Settings

	mu       sync.RWMutex
	verdicts map[string]*Verdict
}

var builtIn Settings

// Of returns the settings in effect in a namespace. The pointer stays the same until they change. A nil index has
// only the built-in defaults.
func (i *Index) Of(namespace string) *Settings {
	if i == nil {
		return &builtIn
	}
	if v := i.Verdict(namespace); v != nil {
		return v.InEffect
	}
	return &i.Installation
}

// Verdict returns nil for a namespace that has no WebhookSettings.
func (i *Index) Verdict(namespace string) *Verdict {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.verdicts[namespace]
}

// Verdicts returns those of all namespaces, in no order.
func (i *Index) Verdicts() []*Verdict {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return slices.Collect(maps.Values(i.verdicts))
}

// Put takes obj over, and reports whether the settings in effect have changed.
func (i *Index) Put(obj *entregav1.WebhookSettings) (changed bool) {
	v, before := judge(obj, &i.Installation), i.Of(obj.Namespace)
	if reflect.DeepEqual(v.InEffect, before) {
		v.InEffect = before
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.verdicts == nil {
		i.verdicts = map[string]*Verdict{}
	}
	i.verdicts[obj.Namespace] = v
	return v.InEffect != before
}

// Remove gives a namespace the installation's settings, and reports whether it had others.
func (i *Index) Remove(namespace string) (changed bool) {
	changed = i.Of(namespace) != &i.Installation
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.verdicts, namespace)
	return changed
}
