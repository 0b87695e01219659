// Package kubecache fills the programs' copies of objects, and keeps them small, also while they are being listed.
package kubecache

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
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

// Paged makes a reflector list in pages. Each item goes through keep before the next page is asked for, and the list
// holds what keep returns: the item trimmed, or something smaller if the cache has that version already.
//
// The reflector gets the whole list or an error, after which it starts again. Left to do the paging itself, it would
// answer an expired continue token by asking for everything in one page.
func Paged(source cache.ListerWatcherWithContext, keep func(runtime.Object) runtime.Object) cache.ListerWatcher {
	return pagedSource{&cache.ListWatch{
		WatchFuncWithContext: source.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// The API server ignores the limit of a list from version 0. One from no version is never out of date.
			options.ResourceVersion, options.ResourceVersionMatch, options.Limit = "", "", pageSize
			whole := &metainternalversion.List{}
			for more := true; more; more = options.Continue != "" {
				page, err := source.ListWithContext(ctx, options)
				if err != nil {
					return nil, err
				}
				if options.Continue, err = appendPage(whole, page, keep); err != nil {
					return nil, err
				}
			}
			// keep may have skipped items once ctx had ended.
			return whole, ctx.Err()
		},
	}}
}

// appendPage returns the page's continue token. It copies each item, since a pointer into the page would keep all of it in memory.
func appendPage(whole *metainternalversion.List, page runtime.Object, keep func(runtime.Object) runtime.Object) (string, error) {
	position, err := meta.ListAccessor(page)
	if err != nil {
		return "", err
	}
	whole.ResourceVersion = position.GetResourceVersion()
	return position.GetContinue(), meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
		whole.Items = append(whole.Items, keep(item))
		return nil
	})
}
