package eventtype

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// NewClient returns a client of EventTypes that needs no discovery, and so can be made before their CRD exists.
func NewClient(config *rest.Config, log logr.Logger) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := entregav1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(entregav1.GroupVersion.WithKind("EventType"), meta.RESTScopeNamespace)
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	return client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper, Log: log})
}

// Watch keeps a catalogue's types of one namespace current. It outlasts a missing CRD and missing rights.
type Watch struct {
	Client    client.WithWatch
	Catalogue *Catalogue
	// Namespace is empty for all.
	Namespace string
	// Answered is called whenever waiting longer would show no more: the types are listed, there is no CRD, or the
	// list is refused.
	Answered func()
	// MayBeRefused is asked before each list. While it is false a refusal is no answer, because the program has
	// none of its rights yet. Nil means true.
	MayBeRefused func() bool
	Logger       logr.Logger
}

// Run returns when ctx ends.
func (w *Watch) Run(ctx context.Context) {
	watch := &kubecache.OptionalWatch[*entregav1.EventType]{
		Client: w.Client, Example: &entregav1.EventType{}, EmptyList: &entregav1.EventTypeList{}, Kind: "EventType",
		WithoutRights: "new and changed ones have no effect", Namespace: w.Namespace, Logger: w.Logger,
		BeforeTrim: restoreAppliedNulls, Put: w.Catalogue.Put, Remove: func(key client.ObjectKey) { w.Catalogue.Remove(key.Namespace, key.Name) },
		Listed: func() {
			w.Catalogue.setRefused(w.Namespace, false)
			w.Answered()
		},
		MayBeRefused: w.MayBeRefused,
		Refused: func(final bool) {
			w.Catalogue.setRefused(w.Namespace, true)
			if final {
				w.Answered()
			}
		},
	}
	watch.Run(ctx)
}
