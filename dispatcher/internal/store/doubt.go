package store

import (
	"maps"
	"slices"
	"sync"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// inDoubtEndpoints holds the endpoints of failed commits until an Acquire has looked at them again.
type inDoubtEndpoints struct {
	mu    sync.Mutex
	views map[string]webhook.EndpointLifecycle
}

func (d *inDoubtEndpoints) add(v webhook.EndpointLifecycle) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.views == nil {
		d.views = map[string]webhook.EndpointLifecycle{}
	}
	d.views[v.ID] = v
}

func (d *inDoubtEndpoints) has(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, doubted := d.views[id]
	return doubted
}

func (d *inDoubtEndpoints) settle(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.views, id)
}

func (d *inDoubtEndpoints) list() []webhook.EndpointLifecycle {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.views))
}
