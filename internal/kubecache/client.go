package kubecache

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// listingClient decodes a list of endpoints in one pass, while it arrives. The usual client waits for all of it and
// then reads it four times, which was most of the work of a start.
type listingClient struct {
	client.WithWatch

	endpoints rest.Interface
}

// NewClient is client.NewWithWatch for a program that lists every endpoint. options must have a Scheme, and no HTTPClient.
func NewClient(config *rest.Config, options client.Options) (_ client.WithWatch, err error) {
	config = rest.CopyConfig(config)
	// Inside a cluster, compressing a page takes longer than sending it.
	config.DisableCompression = true
	if options.HTTPClient, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	c := &listingClient{}
	if c.WithWatch, err = client.NewWithWatch(config, options); err != nil {
		return nil, err
	}
	kind := entregav1.GroupVersion.WithKind("WebhookEndpoint")
	c.endpoints, err = apiutil.RESTClientForGVK(kind, true, false, config, serializer.NewCodecFactory(options.Scheme), options.HTTPClient)
	return c, err
}

func (c *listingClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	endpoints, ok := list.(*entregav1.WebhookEndpointList)
	if !ok {
		return c.WithWatch.List(ctx, list, opts...)
	}
	options := (&client.ListOptions{}).ApplyOptions(opts)
	body, err := c.endpoints.Get().NamespaceIfScoped(options.Namespace, options.Namespace != "").Resource("webhookendpoints").
		SpecificallyVersionedParams(options.AsListOptions(), metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	*endpoints = entregav1.WebhookEndpointList{Items: make([]entregav1.WebhookEndpoint, 0, min(options.Limit, pageSize))}
	// The API server writes no name twice, and looking for that is slow.
	if err := json.UnmarshalRead(body, endpoints, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return fmt.Errorf("reading a list of endpoints: %w", err)
	}
	return nil
}
