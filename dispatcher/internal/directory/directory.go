// Package directory indexes endpoints by id, by tenant and by the events that they subscribe to. Entries are built
// elsewhere and never change, so the lock is held only to look one up or to swap it.
package directory

import (
	"cmp"
	"slices"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

// Directory is safe for concurrent use.
type Directory struct {
	// decoding counts the bytes of the large payloads that schemas, tags and filters are reading.
	decoding *fair.Pool

	mu   sync.RWMutex
	byID map[string]*Entry
	// namespaces has those that have endpoints.
	namespaces map[string]*namespaceIndex
}

// New returns an empty directory. waited hears of each wait to decode a payload, and may be nil.
func New(waited fair.Observer) *Directory {
	return &Directory{
		decoding: fair.NewPool("filter_memory", decodingBytes, waited),
		byID:     map[string]*Entry{}, namespaces: map[string]*namespaceIndex{},
	}
}

// namespaceIndex answers for an event, for a tenant, or for what needs attention, without a look at every endpoint.
type namespaceIndex struct {
	// routes has those of each tenant with more than maxScanned endpoints.
	routes map[string]*routes
	// tenants has each tenant's endpoints by Arrival. Those without a tenant are under "".
	tenants map[string][]*Entry
	total   int
	// troubled has the endpoints that are not healthy, or whose latest attempt has failed.
	troubled map[*Entry]struct{}
}

func compareArrivals(a, b *Entry) int { return cmp.Compare(a.Arrival, b.Arrival) }

// Put adds e in the place of previous, which may be nil.
func (d *Directory) Put(e, previous *Entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byID[e.ID] = e
	n := d.namespaces[e.Namespace]
	if n == nil {
		n = &namespaceIndex{routes: map[string]*routes{}, tenants: map[string][]*Entry{}, troubled: map[*Entry]struct{}{}}
		d.namespaces[e.Namespace] = n
	}
	putSorted(n.tenants, e.Tenant, e, compareArrivals)
	if routes, own := n.routes[e.Tenant], n.tenants[e.Tenant]; routes != nil {
		routes.add(e)
	} else if len(own) > maxScanned {
		n.routes[e.Tenant] = newRoutes(own)
	}
	n.total++
	if e.Troubled() {
		n.troubled[e] = struct{}{}
	}
	// Removing previous last lets e take its places in the sorted lists, so their other members do not move.
	if previous != nil {
		d.removeLocked(previous)
	}
}

// Remove takes out an entry that is in the directory.
func (d *Directory) Remove(e *Entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.removeLocked(e)
}

// removeLocked removes e from every place that another entry has not taken.
func (d *Directory) removeLocked(e *Entry) {
	if d.byID[e.ID] == e {
		delete(d.byID, e.ID)
	}
	n := d.namespaces[e.Namespace]
	deleteSorted(n.tenants, e.Tenant, e, compareArrivals)
	if len(n.tenants[e.Tenant]) <= maxScanned {
		delete(n.routes, e.Tenant)
	} else {
		n.routes[e.Tenant].remove(e)
	}
	delete(n.troubled, e)
	n.total--
	if n.total == 0 {
		delete(d.namespaces, e.Namespace)
	}
}

// With adds e to a sorted list, or replaces the entry that sorts the same. It reuses the list.
func With[E any](list []E, e E, compare func(a, b E) int) []E {
	i, found := slices.BinarySearchFunc(list, e, compare)
	if !found {
		return slices.Insert(list, i, e)
	}
	list[i] = e
	return list
}

// Without removes e from a sorted list, unless another entry has replaced it there. It reuses the list.
func Without[E comparable](list []E, e E, compare func(a, b E) int) []E {
	if i, found := slices.BinarySearchFunc(list, e, compare); found && list[i] == e {
		return slices.Delete(list, i, i+1)
	}
	return list
}

func putSorted(lists map[string][]*Entry, key string, e *Entry, compare func(a, b *Entry) int) {
	lists[key] = With(lists[key], e, compare)
}

func deleteSorted(lists map[string][]*Entry, key string, e *Entry, compare func(a, b *Entry) int) {
	if list := Without(lists[key], e, compare); len(list) > 0 {
		lists[key] = list
	} else {
		delete(lists, key)
	}
}

// ByID returns an endpoint, or nil.
func (d *Directory) ByID(id string) *Entry {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.byID[id]
}

// Select returns the endpoints that keep accepts, in no order.
func (d *Directory) Select(keep func(*Entry) bool) []*Entry {
	d.mu.RLock()
	defer d.mu.RUnlock()
	var entries []*Entry
	for _, e := range d.byID {
		if keep(e) {
			entries = append(entries, e)
		}
	}
	return entries
}

// OfTenant returns a tenant's endpoints, or with "" those that have no tenant, by Arrival.
func (d *Directory) OfTenant(namespace, tenant string) []*Entry {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if n := d.namespaces[namespace]; n != nil {
		return slices.Clone(n.tenants[tenant])
	}
	return nil
}

// EachTenant visits, in no order, each tenant that has endpoints, and "" for those without one. visit
// runs under the lock, so it must be quick, keep no slice, and not call the directory.
func (d *Directory) EachTenant(namespace string, visit func(tenant string, endpoints []*Entry)) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if n := d.namespaces[namespace]; n != nil {
		for tenant, endpoints := range n.tenants {
			visit(tenant, endpoints)
		}
	}
}

// Troubled returns, in no order, the endpoints that are not healthy or whose latest attempt has failed, and how
// many endpoints there are in all. An empty namespace stands for every one.
func (d *Directory) Troubled(namespace string) (troubled []*Entry, total int) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for name, n := range d.namespaces {
		if namespace == "" || name == namespace {
			total += n.total
			for e := range n.troubled {
				troubled = append(troubled, e)
			}
		}
	}
	return troubled, total
}
