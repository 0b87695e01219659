package controllers

import (
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpointspec"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// trim drops what no reconciler reads. It keeps an endpoint's managed fields only where they show a mistake.
func trim(obj runtime.Object) {
	switch known := obj.(type) {
	case *corev1.Secret:
		kubecache.TrimSecret(known)
	case *entregav1.WebhookEndpoint:
		if kubecache.TrimEndpoint(known); !endpointspec.HasEmptyFilter(known) {
			known.ManagedFields = nil
		}
	default:
		if object, err := meta.Accessor(obj); err == nil {
			object.SetManagedFields(nil)
		}
	}
}

func cacheOptions(namespaces []string, log logr.Logger) cache.Options {
	options := cache.Options{
		// Every reason for a pass arrives by a watch or is scheduled, so none is made over all endpoints.
		SyncPeriod: new(time.Duration(0)),
		DefaultTransform: func(obj any) (any, error) {
			if object, ok := obj.(runtime.Object); ok {
				trim(object)
			}
			return obj, nil
		},
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{endpointspec.UseLabel: endpointspec.UseEndpoint})},
		},
		NewInformer: func(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			var informer toolscache.SharedIndexInformer
			lists := toolscache.ToListerWatcherWithContext(source)
			if len(namespaces) > 0 {
				lists = tolerateForbidden(lists, func() bool { return informer.LastSyncResourceVersion() != "" }, log)
			}
			informer = toolscache.NewSharedIndexInformer(kubecache.Paged(lists, trim), example, resync, indexers)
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
