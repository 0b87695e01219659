package registry

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpointspec"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// reflectors feed the registry directly. An informer would keep a second, whole copy of every object.
func (r *Registry) reflectors() []*toolscache.Reflector {
	usable := fmt.Sprintf("%s in (%s,%s)", endpointspec.UseLabel, endpointspec.UseEndpoint, endpointspec.UseAPIKey)
	var all []*toolscache.Reflector
	for namespace, listings := range r.listings {
		endpoints := &feed[*entregav1.WebhookEndpoint]{listing: &listings.endpoints, trim: trimEndpoint, put: r.putEndpoint, remove: r.removeEndpoint}
		secrets := &feed[*corev1.Secret]{listing: &listings.secrets, trim: trimSecret, put: r.putSecret, remove: r.removeSecret}
		all = append(all,
			newReflector(r, namespace, "", &entregav1.WebhookEndpoint{}, &entregav1.WebhookEndpointList{}, endpoints),
			newReflector(r, namespace, usable, &corev1.Secret{}, &corev1.SecretList{}, secrets))
	}
	return all
}

func newReflector[T client.Object](
	r *Registry, namespace, selector string, example T, emptyList client.ObjectList, target *feed[T],
) *toolscache.Reflector {
	source := kubecache.Lists(r.client, emptyList, namespace, selector)
	list := source.ListWithContextFunc
	source.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := list(ctx, options)
		if apierrors.IsForbidden(err) {
			target.listing.refusals.Add(1)
			r.checkSynced()
		}
		return page, err
	}
	target.listed, target.known = r.checkSynced, sets.New[client.ObjectKey]()
	return toolscache.NewReflectorWithOptions(kubecache.Paged(source, func(obj runtime.Object) { target.trim(obj.(T)) }), example, target, toolscache.ReflectorOptions{
		Name: fmt.Sprintf("%T %s", example, namespace),
		// By default the pause grows to a minute, for all of which a namespace that is back would be refused.
		Backoff: &wait.Backoff{Duration: 800 * time.Millisecond, Factor: 1.5, Jitter: 0.5, Cap: 8 * time.Second, Steps: 10},
	})
}

// feed is the store of one reflector, which calls it from one goroutine and only with a T.
type feed[T client.Object] struct {
	listing   *listing
	trim, put func(T)
	remove    func(key client.ObjectKey, deleted bool)
	listed    func()
	known     sets.Set[client.ObjectKey]
}

func (f *feed[T]) Add(obj any) error {
	f.known.Insert(client.ObjectKeyFromObject(obj.(T)))
	f.put(obj.(T))
	return nil
}

func (f *feed[T]) Update(obj any) error { return f.Add(obj) }

func (f *feed[T]) Delete(obj any) error {
	key := client.ObjectKeyFromObject(obj.(T))
	f.known.Delete(key)
	f.remove(key, true)
	return nil
}

// Replace takes a whole list. What it lacks was deleted while the watch was broken, or lost in a restore.
func (f *feed[T]) Replace(objects []any, _ string) error {
	before := f.known
	f.known = sets.New[client.ObjectKey]()
	for _, obj := range objects {
		if err := f.Add(obj); err != nil {
			return err
		}
	}
	for key := range before.Difference(f.known) {
		f.remove(key, false)
	}
	f.listing.refusals.Store(0)
	f.listing.listed.Store(true)
	f.listed()
	return nil
}

func (*feed[T]) Resync() error { return nil }
