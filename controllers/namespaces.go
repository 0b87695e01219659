package controllers

import (
	"context"
	"sync/atomic"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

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
