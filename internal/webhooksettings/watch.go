package webhooksettings

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// Resource is the plural of WebhookSettings in the Kubernetes API.
const Resource = "webhooksettings"

// AddTo tells a mapper of the kind, whose plural it would guess wrongly.
func AddTo(mapper *meta.DefaultRESTMapper) {
	resource := entregav1.GroupVersion.WithResource(Resource)
	mapper.AddSpecific(entregav1.GroupVersion.WithKind("WebhookSettings"), resource, resource, meta.RESTScopeNamespace)
}

// Watch keeps an index current. It outlasts a missing CRD and missing rights. Its functions are called on Run's goroutine.
type Watch struct {
	Client client.WithWatch
	Index  *Index
	// Namespace is empty for all.
	Namespace string
	Logger    logr.Logger

	// OnUpdate follows each new version of an object, and its deletion. changed says whether other settings are now in effect.
	OnUpdate func(namespace string, changed bool)
	// Listed follows a whole list, which is empty without the CRD. Refused follows one that is forbidden.
	Listed, Refused func()
}

// Run returns when ctx ends.
func (w *Watch) Run(ctx context.Context) {
	watch := &kubecache.OptionalWatch[*entregav1.WebhookSettings]{
		Client: w.Client, Example: &entregav1.WebhookSettings{}, EmptyList: &entregav1.WebhookSettingsList{}, Kind: "WebhookSettings resource",
		WithoutRights: "a dispatcher that starts serves no namespace while their CRD is installed", Namespace: w.Namespace, Logger: w.Logger,
		Put:    func(obj *entregav1.WebhookSettings) { w.OnUpdate(obj.Namespace, w.Index.Put(obj)) },
		Remove: func(key client.ObjectKey) { w.OnUpdate(key.Namespace, w.Index.Remove(key.Namespace)) },
		Listed: w.Listed, Refused: func(bool) { w.Refused() },
	}
	watch.Run(ctx)
}
