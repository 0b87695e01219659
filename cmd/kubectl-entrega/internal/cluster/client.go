// Package cluster makes the plugin's requests to the Kubernetes API, and explains their failures.
//
// It uses no discovery, which is slow and complains whenever any aggregated API is down.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

const pageSize = "500"

// Client reads and changes Kubernetes resources in one namespace, with the user's own credentials.
type Client struct {
	// Namespace is empty for lists across all of them.
	Namespace string

	core, entrega, history *rest.RESTClient
}

// New returns a Client. It makes no request.
func New(config *rest.Config, namespace string) (Client, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, entregav1.AddToScheme, historyv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return Client{}, err
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeJSON
	// Callers bound their own concurrency; the default of 5 requests a second would only slow them.
	config.QPS = -1
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return Client{}, err
	}
	c := Client{Namespace: namespace}
	if c.core, err = groupClient(*config, transport, "/api", corev1.SchemeGroupVersion); err != nil {
		return Client{}, err
	}
	if c.entrega, err = groupClient(*config, transport, "/apis", entregav1.GroupVersion); err != nil {
		return Client{}, err
	}
	c.history, err = groupClient(*config, transport, "/apis", historyv1.GroupVersion)
	return c, err
}

func groupClient(config rest.Config, transport *http.Client, path string, version schema.GroupVersion) (*rest.RESTClient, error) {
	config.APIPath, config.GroupVersion = path, &version
	return rest.RESTClientForConfigAndClient(&config, transport)
}

// In returns a Client for another namespace.
func (c Client) In(namespace string) Client {
	c.Namespace = namespace
	return c
}

// History returns the client of the history API for the same namespace.
func (c Client) History() History { return History{c.Namespace, c.history} }

// REST returns the client of the dispatcher's REST API for the same namespace.
func (c Client) REST() REST { return REST{c.Namespace, c.history} }

// object is a pointer to the API type T.
type object[T any] interface {
	*T
	runtime.Object
}

// send completes a request for a resource, and decodes the reply with its kind, which -o prints.
func send[T any, P object[T]](ctx context.Context, namespace string, resource resource, request *rest.Request) (*T, error) {
	request = request.NamespaceIfScoped(namespace, namespace != "").Resource(resource.name)
	if err := request.Error(); err != nil {
		return nil, err
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		if _, answered := errors.AsType[*apierrors.StatusError](err); !answered {
			err = incompleteError{err}
		}
		return nil, resource.explain(err, namespace)
	}
	data, _ := result.Raw() // Raw returns the error that was checked above.
	reply := P(new(T))
	if err := json.Unmarshal(data, reply); err != nil {
		// A proxy whose server goes away may end the reply as if it were whole.
		if _, cut := errors.AsType[*json.SyntaxError](err); cut {
			err = incompleteError{err}
		}
		return nil, fmt.Errorf("read the reply about %s: %w", resource.name, err)
	}
	return reply, nil
}

// eachPage visits every page of a list. Both selectors may be empty.
func eachPage[T any, P interface {
	object[T]
	metav1.ListInterface
}](ctx context.Context, c Client, group *rest.RESTClient, resource resource, labels, fields string, visit func(*T)) error {
	for next := ""; ; {
		request := group.Get().Param("labelSelector", labels).Param("fieldSelector", fields).
			Param("limit", pageSize).Param("continue", next)
		page, err := send[T, P](ctx, c.Namespace, resource, request)
		if err != nil {
			return err
		}
		visit(page)
		if next = P(page).GetContinue(); next == "" {
			return nil
		}
	}
}
