package controllers

import (
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// overwrittenVersions remembers the versions of each endpoint that the operator has written over, until the cache has
// moved past them. A pass over one of those could only end in a conflict. The zero value is ready for concurrent use.
type overwrittenVersions struct {
	mu       sync.Mutex
	versions map[client.ObjectKey][]string
}

// note takes an endpoint before and after a write.
func (o *overwrittenVersions) note(before, after client.Object) {
	if before.GetResourceVersion() == after.GetResourceVersion() {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.versions == nil {
		o.versions = map[client.ObjectKey][]string{}
	}
	key := client.ObjectKeyFromObject(before)
	o.versions[key] = append(o.versions[key], before.GetResourceVersion())
}

func (o *overwrittenVersions) has(obj client.Object) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Contains(o.versions[client.ObjectKeyFromObject(obj)], obj.GetResourceVersion())
}

func (o *overwrittenVersions) forget(key client.ObjectKey) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.versions, key)
}
