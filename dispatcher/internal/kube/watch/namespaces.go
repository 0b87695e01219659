package watch

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// refusalsTolerated lets a namespace that has been listed outlast the 403 that a starting kube-apiserver
// can give before it has loaded the roles.
const refusalsTolerated = 1

// listing is how far one watch has come.
type listing struct {
	listed atomic.Bool
	// refusals counts the lists that were forbidden since the last one that was not.
	refusals atomic.Int32
}

func (l *listing) current() bool { return l.listed.Load() && l.refusals.Load() <= refusalsTolerated }
func (l *listing) settled() bool { return l.listed.Load() || l.refusals.Load() > 0 }

// namespaceListings are the watches of one namespace, or of all.
type namespaceListings struct {
	endpoints, secrets listing
	// typesAnswered is also true without the CRD of EventTypes, or the right to list them.
	typesAnswered atomic.Bool
}

func (n *namespaceListings) current() bool {
	return n.endpoints.current() && n.secrets.current() && n.typesAnswered.Load()
}

// settled is false while waiting could still make the namespace current.
func (n *namespaceListings) settled() bool {
	return n.endpoints.settled() && n.secrets.settled() && (n.typesAnswered.Load() || !n.endpoints.current())
}

// Namespaces knows how far the watches of each namespace have come. It is safe for concurrent use.
type Namespaces struct {
	// listings has a key for each watched namespace, or NamespaceAll alone. It never changes.
	listings    map[string]*namespaceListings
	all         bool
	synced      chan struct{}
	closeSynced sync.Once
}

// NewNamespaces takes the names to watch, or none for all.
func NewNamespaces(names []string) *Namespaces {
	n := &Namespaces{listings: map[string]*namespaceListings{}, all: len(names) == 0, synced: make(chan struct{})}
	if n.all {
		names = []string{metav1.NamespaceAll}
	}
	for _, name := range names {
		n.listings[name] = &namespaceListings{}
	}
	return n
}

// Watched returns the names to list, which is NamespaceAll alone if all are watched.
func (n *Namespaces) Watched() []string { return slices.Collect(maps.Keys(n.listings)) }

// Includes reports whether a namespace is watched, whether or not it can be listed.
func (n *Namespaces) Includes(namespace string) bool { return n.all || n.listings[namespace] != nil }

// Serves reports whether a namespace is one of this dispatcher's. One that is watched by name is not while
// listing it is forbidden. An API server that is down changes nothing.
func (n *Namespaces) Serves(namespace string) bool {
	if n.all {
		return true
	}
	listings := n.listings[namespace]
	return listings != nil && listings.current()
}

// Synced is closed once some namespace has been listed, and every other one has been listed or forbidden.
func (n *Namespaces) Synced() <-chan struct{} { return n.synced }

// IsSynced reports whether Synced is closed.
func (n *Namespaces) IsSynced() bool {
	select {
	case <-n.synced:
		return true
	default:
		return false
	}
}

func (n *Namespaces) checkSynced() {
	var some bool
	for _, l := range n.listings {
		if !l.settled() {
			return
		}
		some = some || l.current()
	}
	if some {
		n.closeSynced.Do(func() { close(n.synced) })
	}
}
