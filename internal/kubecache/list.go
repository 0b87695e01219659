// Package kubecache fills the programs' copies of objects, and keeps them small, also while they are being listed.
package kubecache

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

const pageSize = 500

// pagedSource lists a page at a time.
type pagedSource struct{ *cache.ListWatch }

// IsWatchListSemanticsUnSupported turns streamed lists off. Not every supported API server has them, and
// a custom resource takes several times as long to decode from a stream as from a page.
func (pagedSource) IsWatchListSemanticsUnSupported() bool { return true }

// Paged makes a reflector list in pages, and trims each page before the next is asked for.
func Paged(source cache.ListerWatcherWithContext, trim func(runtime.Object)) cache.ListerWatcher {
	return pagedSource{&cache.ListWatch{
		WatchFuncWithContext: source.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// The API server ignores the limit of a list from version 0. One from no version is never out of date.
			options.ResourceVersion, options.ResourceVersionMatch, options.Limit = "", "", pageSize
			page, err := source.ListWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return page, meta.EachListItem(page, func(item runtime.Object) error {
				trim(item)
				return nil
			})
		},
	}}
}
