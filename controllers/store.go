package controllers

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/internal/kubecache"
)

// store holds the objects of one kind, from one namespace or from all, for the reflector that fills it. It is safe for
// concurrent use.
type store struct {
	// changed is told of each object that has been added, replaced or removed, once get shows that.
	changed func(client.ObjectKey)
	listed  atomic.Bool
	// listing is true if the latest request for a page has been answered.
	listing atomic.Bool

	mu      sync.RWMutex
	objects kubecache.Map[*packed]
	// users has, for each Secret, the sorted names of the endpoints that depend on it.
	users kubecache.Map[[]string]
}

func newStore(changed func(client.ObjectKey)) *store {
	return &store{changed: changed, objects: kubecache.Map[*packed]{}, users: kubecache.Map[[]string]{}}
}

// follow fills the store until ctx ends.
func (s *store) follow(ctx context.Context, source toolscache.ListerWatcherWithContext, example client.Object) {
	keep := func(listed runtime.Object) runtime.Object {
		p, err := s.cachedOrPacked(listed.(client.Object))
		if err != nil {
			// Replace refuses a list that holds such an object.
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot cache an object", "object", client.ObjectKeyFromObject(listed.(client.Object)))
			return listed
		}
		return p
	}
	noted := &toolscache.ListWatch{
		WatchFuncWithContext: source.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := source.ListWithContext(ctx, options)
			s.listing.Store(err == nil)
			return page, err
		},
	}
	toolscache.NewReflectorWithOptions(kubecache.Paged(noted, keep), example, s, toolscache.ReflectorOptions{Name: fmt.Sprintf("%T", example)}).RunWithContext(ctx)
}

// cachedOrPacked returns the store's own copy of an object if that is the same version, so that a relist holds no second one.
func (s *store) cachedOrPacked(obj client.Object) (*packed, error) {
	if cached := s.get(client.ObjectKeyFromObject(obj)); cached != nil && cached.version == obj.GetResourceVersion() {
		return cached, nil
	}
	return pack(obj)
}

// get returns nil for an object that the store lacks.
func (s *store) get(key client.ObjectKey) *packed {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects.Get(key)
}

func (s *store) keys() []client.ObjectKey {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(s.objects.Keys())
}

// usersOf returns the endpoints that depend on a Secret.
func (s *store) usersOf(secret client.ObjectKey) (users []client.ObjectKey) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, name := range s.users.Get(secret) {
		users = append(users, client.ObjectKey{Namespace: secret.Namespace, Name: name})
	}
	return users
}

// swap replaces an object, or with nil removes it. It reports whether that has changed anything.
func (s *store) swap(key client.ObjectKey, p *packed) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.objects.Get(key)
	if previous == p {
		return false
	}
	if previous != nil {
		s.editUsersLocked(previous, false)
	}
	if p == nil {
		s.objects.Delete(key)
	} else {
		s.objects.Set(key, p)
		s.editUsersLocked(p, true)
	}
	return true
}

// editUsersLocked enters an endpoint among the users of its Secrets, or takes it out.
func (s *store) editUsersLocked(p *packed, uses bool) {
	for _, name := range p.secretNames {
		secret := client.ObjectKey{Namespace: p.key.Namespace, Name: name}
		users := s.users.Get(secret)
		switch i, found := slices.BinarySearch(users, p.key.Name); {
		case found == uses:
		case uses:
			s.users.Set(secret, slices.Insert(users, i, p.key.Name))
		case len(users) == 1:
			s.users.Delete(secret)
		default:
			s.users.Set(secret, slices.Delete(users, i, i+1))
		}
	}
}

func (s *store) Add(item any) error {
	p, err := s.cachedOrPacked(item.(client.Object))
	if err != nil {
		return err
	}
	if s.swap(p.key, p) {
		s.changed(p.key)
	}
	return nil
}

func (s *store) Update(item any) error { return s.Add(item) }

func (s *store) Delete(item any) error {
	if key := client.ObjectKeyFromObject(item.(client.Object)); s.swap(key, nil) {
		s.changed(key)
	}
	return nil
}

// Replace takes a whole list. It applies all of it before it tells of any change, or a pass could miss a Secret that
// comes later in the list.
func (s *store) Replace(items []any, _ string) error {
	listed := kubecache.Map[*packed]{}
	for _, item := range items {
		p, ok := item.(*packed)
		if !ok {
			return fmt.Errorf("a listed %T cannot be cached", item)
		}
		listed.Set(p.key, p)
	}
	var changed []client.ObjectKey
	for _, key := range s.keys() {
		if !listed.Has(key) && s.swap(key, nil) {
			changed = append(changed, key)
		}
	}
	for _, item := range items {
		if p := item.(*packed); s.swap(p.key, p) {
			changed = append(changed, p.key)
		}
	}
	for _, key := range changed {
		s.changed(key)
	}
	s.listed.Store(true)
	return nil
}

func (*store) Resync() error { return nil }
