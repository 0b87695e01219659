package controllers

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// trim drops what no reconciler reads. It keeps an endpoint's managed fields only where they show a mistake.
func trim(obj runtime.Object) {
	switch known := obj.(type) {
	case *corev1.Secret:
		kubecache.TrimSecret(known)
	case *entregav1.WebhookEndpoint:
		kubecache.TrimEndpoint(known)
		if !endpoint.HasEmptyFilter(known) {
			known.ManagedFields = nil
		}
	default:
		if object, err := meta.Accessor(obj); err == nil {
			object.SetManagedFields(nil)
		}
	}
}

// trimNew is the informers' transform. It must not write to an object that a relist has taken from the cache, since
// reconcilers are reading that. Such an object has no managed fields.
func trimNew(item any) (any, error) {
	if obj, ok := item.(client.Object); ok && obj.GetManagedFields() != nil {
		trim(obj)
	}
	return item, nil
}

// cachedOrTrimmed returns the cache's own copy of a listed object if that is the same version, so that a relist
// holds no second copy.
func cachedOrTrimmed(store toolscache.Store, listed runtime.Object) runtime.Object {
	item, _, _ := store.Get(listed) // An error means no item.
	if cached, ok := item.(client.Object); ok && cached.GetManagedFields() == nil &&
		cached.GetResourceVersion() == listed.(client.Object).GetResourceVersion() {
		return cached
	}
	trim(listed)
	return listed
}

func cacheOptions(namespaces []string, log logr.Logger) cache.Options {
	options := cache.Options{
		// Every reason for a pass arrives by a watch or is scheduled, so none is made over all endpoints.
		SyncPeriod:       new(time.Duration(0)),
		DefaultTransform: trimNew,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{endpoint.UseLabel: endpoint.UseEndpoint})},
		},
		NewInformer: func(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			var informer toolscache.SharedIndexInformer
			lists := toolscache.ToListerWatcherWithContext(source)
			if len(namespaces) > 0 {
				lists = tolerateForbidden(lists, func() bool { return informer.LastSyncResourceVersion() != "" }, log)
			}
			keep := func(listed runtime.Object) runtime.Object { return cachedOrTrimmed(informer.GetStore(), listed) }
			informer = toolscache.NewSharedIndexInformer(kubecache.Paged(lists, keep), example, resync, indexers)
			return informer
		},
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, name := range namespaces {
			options.DefaultNamespaces[name] = cache.Config{}
		}
	}
	return options
}

// tolerateForbidden lets an informer start empty if its first list is forbidden. The manager starts nothing
// until every informer has a list, so one of --namespaces that is gone would stop the others. The informer's
// watch then fails too, and it goes on trying.
func tolerateForbidden(strict toolscache.ListerWatcherWithContext, hasListed func() bool, log logr.Logger) toolscache.ListerWatcherWithContext {
	var startedEmpty atomic.Bool
	return &toolscache.ListWatch{
		WatchFuncWithContext: strict.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := strict.ListWithContext(ctx, options)
			// An empty page after the first would pass part of the list off as the whole.
			if apierrors.IsForbidden(err) && options.Continue == "" && !hasListed() && !startedEmpty.Swap(true) {
				log.Error(err, "A namespace is not served until it can be listed")
				return &metav1.List{}, nil
			}
			return list, err
		},
	}
}
