package registry

import (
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

func newListings(namespaces []string) map[string]*namespaceListings {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	listings := make(map[string]*namespaceListings, len(namespaces))
	for _, namespace := range namespaces {
		listings[namespace] = &namespaceListings{}
	}
	return listings
}

// Serves reports whether a namespace is one of this dispatcher's. One of Options.Namespaces is not while
// listing it is forbidden. An API server that is down changes nothing.
func (r *Registry) Serves(namespace string) bool {
	if len(r.opts.Namespaces) == 0 {
		return true
	}
	listings := r.listings[namespace]
	return listings != nil && listings.current()
}

// Synced is closed once some namespace has been listed, and every other one has been listed or forbidden.
func (r *Registry) Synced() <-chan struct{} { return r.synced }

func (r *Registry) isSynced() bool {
	select {
	case <-r.synced:
		return true
	default:
		return false
	}
}

func (r *Registry) checkSynced() {
	var some bool
	for _, n := range r.listings {
		if !n.settled() {
			return
		}
		some = some || n.current()
	}
	if some {
		r.closeSynced.Do(func() { close(r.synced) })
	}
}
