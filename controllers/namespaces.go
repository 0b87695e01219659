package controllers

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

// tolerantInformers makes informers that start empty if their first list is forbidden. The manager starts nothing
// until every informer has a list, so one of --namespaces that is gone would stop the others. The informer's
// watch then fails too, and it goes on trying.
func tolerantInformers(log logr.Logger) func(toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers) toolscache.SharedIndexInformer {
	return func(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		var informer toolscache.SharedIndexInformer
		var startedEmpty atomic.Bool
		strict := toolscache.ToListerWatcherWithContext(source)
		informer = toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
			WatchFuncWithContext: strict.WatchWithContext,
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				list, err := strict.ListWithContext(ctx, options)
				if apierrors.IsForbidden(err) && informer.LastSyncResourceVersion() == "" && !startedEmpty.Swap(true) {
					log.Error(err, "A namespace is not served until it can be listed")
					return &metav1.List{}, nil
				}
				return list, err
			},
		}, example, resync, indexers)
		return informer
	}
}
