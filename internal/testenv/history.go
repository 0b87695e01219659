package testenv

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	historyGroupVersion = "history.entrega.dev/v1"
	historyService      = "entrega-history"

	historyAPIService = `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.history.entrega.dev}
spec:
  group: history.entrega.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service: {namespace: default, name: ` + historyService + `, port: %d}
  caBundle: %q
`
)

// RegisterHistory points the history APIService at a loopback port, with TLS verified. It returns
// the directory of the tls.crt and tls.key that the server on that port must present.
func (c *ControlPlane) RegisterHistory(ctx context.Context, port int) (certDir string, err error) {
	if certDir, err = os.MkdirTemp(c.Dir, "history-"); err != nil {
		return "", err
	}
	ca, err := writeCertificate(certDir, historyService+".default.svc")
	if err != nil {
		return "", err
	}
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: historyService},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}
	if err := c.Client.Create(ctx, service); client.IgnoreAlreadyExists(err) != nil {
		return "", fmt.Errorf("create the history Service: %w", err)
	}
	apiService := &unstructured.Unstructured{}
	manifest := fmt.Appendf(nil, historyAPIService, port, base64.StdEncoding.EncodeToString(ca))
	if err := yaml.Unmarshal(manifest, apiService); err != nil {
		return "", err
	}
	return certDir, c.Apply(ctx, apiService)
}

// Apply creates or updates an object by server-side apply.
func (c *ControlPlane) Apply(ctx context.Context, object *unstructured.Unstructured) error {
	configuration := client.ApplyConfigurationFromUnstructured(object)
	if err := c.Client.Apply(ctx, configuration, client.FieldOwner("testenv"), client.ForceOwnership); err != nil {
		return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// WaitHistory waits until kube-apiserver proxies to the history API and lists it in discovery,
// as kubectl needs. Call it after the server has started, and again after an outage.
func (c *ControlPlane) WaitHistory(ctx context.Context) error {
	disco, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return err
	}
	var last error
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		if last = discoverHistory(ctx, disco); last == nil {
			return true, nil
		}
		return false, c.recheckHistory(ctx)
	})
	if err != nil {
		return fmt.Errorf("the history API is not available: %w", errors.Join(err, last))
	}
	return nil
}

func discoverHistory(ctx context.Context, disco *discovery.DiscoveryClient) error {
	if err := disco.RESTClient().Get().AbsPath("/apis", historyGroupVersion).Do(ctx).Error(); err != nil {
		return err
	}
	_, resources, _, err := disco.GroupsAndMaybeResources()
	if err != nil {
		return err
	}
	for groupVersion, list := range resources {
		if groupVersion.String() == historyGroupVersion && len(list.APIResources) > 0 {
			return nil
		}
	}
	return errors.New("discovery does not list its resources")
}

// recheckHistory touches the APIService. In a cluster a change of the Service's endpoints prompts
// kube-apiserver to probe again; an ExternalName has none, and would wait out a long back-off.
func (c *ControlPlane) recheckHistory(ctx context.Context) error {
	apiService := &unstructured.Unstructured{}
	apiService.SetAPIVersion("apiregistration.k8s.io/v1")
	apiService.SetKind("APIService")
	apiService.SetName("v1.history.entrega.dev")
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"test.entrega.dev/checked":"%d"}}}`, time.Now().UnixNano())
	return c.Client.Patch(ctx, apiService, client.RawPatch(types.MergePatchType, patch))
}
