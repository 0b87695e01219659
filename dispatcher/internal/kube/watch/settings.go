package watch

import (
	"context"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

// settingsFeed follows the WebhookSettings of one namespace, or of all. Endpoints are listed only after it has its first
// list, so none is ever built with the installation's defaults because its namespace's are not known yet.
type settingsFeed struct {
	cache     *Cache
	namespace string
	// endpoints is the listing that waits. A refusal of the settings counts as its own.
	endpoints      *listing
	listingChanged func()
}

// run calls then, on a goroutine of its own, once the settings are known. It returns when ctx ends and then has returned.
func (f settingsFeed) run(ctx context.Context, then func()) {
	var following sync.WaitGroup
	defer following.Wait()
	opts, known := &f.cache.opts, false
	listed := func() {
		if !known {
			known = true
			f.endpoints.refusals.Store(0)
			following.Go(then)
		}
	}
	watch := &webhooksettings.Watch{
		Client: opts.Client, Index: opts.Settings, Namespace: f.namespace, Logger: opts.Logger, Listed: listed,
		OnUpdate: func(namespace string, changed bool) {
			if changed {
				f.rebuild(namespace)
			}
		},
		Refused: func() {
			switch {
			case known:
			case opts.LacksSettingsCRD(ctx):
				listed()
			default:
				f.endpoints.refusals.Add(1)
				f.listingChanged()
			}
		},
	}
	watch.Run(ctx)
}

// rebuild brings a namespace's entries up to date, one at a time. Each works with the old defaults until its turn,
// but the sender may give it the new prefix and headers sooner.
func (f settingsFeed) rebuild(namespace string) {
	var names []string
	// An entry that is installed after this lock has been built with the new settings.
	f.cache.mu.RLock()
	f.cache.opts.Directory.EachTenant(namespace, func(_ string, entries []*directory.Entry) {
		for _, e := range entries {
			names = append(names, e.Name)
		}
	})
	f.cache.mu.RUnlock()
	var yielder fair.Yielder
	for _, name := range names {
		f.cache.rebuild(namespace, name)
		yielder.Did(rebuildCost)
	}
}
