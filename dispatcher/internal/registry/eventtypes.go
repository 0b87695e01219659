package registry

import (
	"context"
	"sync"

	"github.com/entrega-dev/entrega/internal/eventtype"
)

// EventTypes has the types of the namespaces that are served.
func (r *Registry) EventTypes() *eventtype.Catalogue { return &r.types }

// InternalFields knows which fields are kept from tenants, with or without their types.
func (r *Registry) InternalFields() *InternalFields { return r.fields }

// watchEventTypes returns when ctx ends. A namespace is not served before its types have had an answer, or an
// internal event could reach a tenant. A refusal is an answer only once the namespace's endpoints have been listed,
// since a starting kube-apiserver refuses everything.
func (r *Registry) watchEventTypes(ctx context.Context) {
	var loops sync.WaitGroup
	for namespace, n := range r.listings {
		watch := &eventtype.Watch{
			Client: r.client, Catalogue: &r.types, Namespace: namespace, Logger: r.opts.Logger, MayBeRefused: n.endpoints.current,
			Answered: func() {
				n.typesAnswered.Store(true)
				r.checkSynced()
			},
		}
		loops.Go(func() { watch.Run(ctx) })
	}
	loops.Wait()
}
