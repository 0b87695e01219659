package kube

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

// settingsCRD tells whether WebhookSettings can exist at all. A list cannot, if the roles are from before the kind:
// the API server forbids it before it looks for the CRD.
type settingsCRD struct{ config *rest.Config }

// missing is false unless the API server has said so.
func (s settingsCRD) missing(ctx context.Context) bool {
	api, err := discovery.NewDiscoveryClientForConfig(s.config)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, watch.RequestTimeout)
	defer cancel()
	var served metav1.APIResourceList
	err = api.RESTClient().Get().AbsPath("/apis", entregav1.GroupVersion.String()).Do(ctx).Into(&served)
	return err == nil && !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == webhooksettings.Resource })
}
