package eventtype

import (
	"cmp"
	"slices"
	"sync"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Entry is what a catalogue has for one field. Its Type is nil if it has nothing.
type Entry struct {
	// Type is the oldest of those that name the field.
	*Type

	// Internal is true if any of them says so.
	Internal bool
}

// Listing is a namespace's entries in the order of their fields. It must not be modified.
type Listing struct {
	all, public []Entry
}

// Visible returns what a tenant may see, or else everything.
func (l *Listing) Visible(toTenant bool) []Entry {
	if toTenant {
		return l.public
	}
	return l.all
}

var noTypes = &Listing{}

// Change describes one change of a catalogue.
type Change struct {
	Namespace string
	// Objects names the type that changed, and those that share its old or its new field.
	Objects []string
	// Fields says that a field may have appeared, gone, or changed whether it is internal.
	Fields bool
	// Applied is the type, if it is new or its spec has changed. Withdrawn is the type as it was, if it has left its field.
	Applied, Withdrawn *Type
}

// Catalogue holds the types of every namespace. The zero value is empty. It is safe for concurrent use.
type Catalogue struct {
	// OnChange may be nil. It is called after each change, and may read the catalogue.
	OnChange func(Change)

	mu         sync.RWMutex
	namespaces map[string]*namespaceTypes
	// refused has the watched namespaces, or "" for all, whose types may not be listed at present.
	refused map[string]struct{}
}

type namespaceTypes struct {
	byName map[string]*Type
	// byField has the oldest type first.
	byField map[string][]*Type
	// listing is nil from a change until it is asked for.
	listing *Listing
}

func (n *namespaceTypes) entry(field string) Entry {
	types := n.byField[field]
	if len(types) == 0 {
		return Entry{}
	}
	return Entry{Type: types[0], Internal: slices.ContainsFunc(types, func(t *Type) bool { return t.Object.Spec.Internal })}
}

// Lookup returns a field's entry. known is false while the API server refuses to list the namespace's types, so
// that the entry is only what was last seen, if anything was.
func (c *Catalogue) Lookup(namespace, field string) (e Entry, known bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[namespace]; n != nil {
		e = n.entry(field)
	}
	_, refused := c.refused[namespace]
	_, allRefused := c.refused[""]
	return e, !refused && !allRefused
}

// ByName returns the type that is that object, or nil.
func (c *Catalogue) ByName(namespace, name string) *Type {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[namespace]; n != nil {
		return n.byName[name]
	}
	return nil
}

// List returns the same pointer until the namespace's types change.
func (c *Catalogue) List(namespace string) *Listing {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.namespaces[namespace]
	if n == nil {
		return noTypes
	}
	if n.listing == nil {
		all := make([]Entry, 0, len(n.byField))
		for field := range n.byField {
			all = append(all, n.entry(field))
		}
		slices.SortFunc(all, func(a, b Entry) int { return cmp.Compare(a.Field, b.Field) })
		n.listing = &Listing{all: all, public: slices.DeleteFunc(slices.Clone(all), func(e Entry) bool { return e.Internal })}
	}
	return n.listing
}

// Size returns the number of types, and that of the watches that are being refused.
func (c *Catalogue) Size() (types, refused int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, n := range c.namespaces {
		types += len(n.byName)
	}
	return types, len(c.refused)
}

// Put adds or replaces a type, and takes obj over.
func (c *Catalogue) Put(obj *entregav1.EventType) {
	c.replace(obj.Namespace, obj.Name, New(obj, c.ByName(obj.Namespace, obj.Name)))
}

// Remove forgets a type.
func (c *Catalogue) Remove(namespace, name string) { c.replace(namespace, name, nil) }

func (c *Catalogue) replace(namespace, name string, next *Type) {
	c.mu.Lock()
	n := c.namespaces[namespace]
	if n == nil {
		if c.namespaces == nil {
			c.namespaces = map[string]*namespaceTypes{}
		}
		n = &namespaceTypes{byName: map[string]*Type{}, byField: map[string][]*Type{}}
		c.namespaces[namespace] = n
	}
	change := n.replace(name, next)
	if len(n.byName) == 0 {
		delete(c.namespaces, namespace)
	}
	c.mu.Unlock()
	change.Namespace = namespace
	if c.OnChange != nil {
		c.OnChange(change)
	}
}

func (n *namespaceTypes) replace(name string, next *Type) Change {
	previous := n.byName[name]
	change := Change{Objects: []string{name}, Fields: previous == nil || next == nil ||
		previous.Field != next.Field || previous.Object.Spec.Internal != next.Object.Spec.Internal}
	if next != nil && (previous == nil || previous.Object.UID != next.Object.UID || previous.Object.Generation != next.Object.Generation) {
		change.Applied = next
	}
	if previous != nil && (next == nil || next.Field != previous.Field) {
		change.Withdrawn = previous
	}
	affects := func(field string) {
		for _, t := range n.byField[field] {
			change.Objects = append(change.Objects, t.Object.Name)
		}
	}
	if previous != nil {
		delete(n.byName, name)
		field := previous.Field
		if n.byField[field] = slices.DeleteFunc(n.byField[field], func(t *Type) bool { return t == previous }); len(n.byField[field]) == 0 {
			delete(n.byField, field)
		}
		affects(field)
	}
	if next != nil {
		affects(next.Field)
		n.byName[name] = next
		at, _ := slices.BinarySearchFunc(n.byField[next.Field], next, compareAges)
		n.byField[next.Field] = slices.Insert(n.byField[next.Field], at, next)
	}
	n.listing = nil
	return change
}

// compareAges needs the same answer in every program. Creation times are whole seconds, so within one second the
// object that is named after its field comes first, and then names decide.
func compareAges(a, b *Type) int {
	renamed := func(t *Type) int {
		if t.Object.Name == t.Field {
			return 0
		}
		return 1
	}
	return cmp.Or(
		a.Object.CreationTimestamp.Compare(b.Object.CreationTimestamp.Time), renamed(a)-renamed(b), cmp.Compare(a.Object.Name, b.Object.Name))
}

func (c *Catalogue) setRefused(namespace string, refused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.refused, namespace)
	if refused {
		if c.refused == nil {
			c.refused = map[string]struct{}{}
		}
		c.refused[namespace] = struct{}{}
	}
}
