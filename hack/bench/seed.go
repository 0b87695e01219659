package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// etcdBatch is the most operations that etcd takes in one transaction.
const etcdBatch = 128

// customers is a namespace of its own with very many tenants, each with one endpoint.
type customers struct {
	namespace string
	api       caller
	count     int
}

// model is an endpoint that REST has made and the operator has acted on, with its Secret.
type model struct {
	endpoint                 entregav1.WebhookEndpoint
	endpointJSON, secretJSON string
}

// seedCustomers makes one endpoint through REST, and writes copies of it straight into etcd while the API
// server is down. Making them all through REST would take a quarter of an hour.
func (r *rig) seedCustomers(ctx context.Context, count int) (*customers, error) {
	began := time.Now()
	c := &customers{count: count, api: caller{URL: r.URL}}
	m, err := r.makeModel(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(r.discardStore(ctx), r.Operator.Stop(), r.StopAPIServer()); err != nil {
		return nil, err
	}
	var puts []etcdOperation
	for i := 1; i < count; i++ {
		resource, secret, err := r.copyModel(m, i)
		if err != nil {
			return nil, err
		}
		if puts = append(puts, resource, secret); len(puts) == etcdBatch || i == count-1 {
			body, _ := json.Marshal(map[string][]etcdOperation{"success": puts}) // It holds only bytes.
			if err := (caller{URL: r.EtcdURL()}).post(ctx, "/v3/kv/txn", body); err != nil {
				return nil, err
			}
			puts = nil
		}
	}
	if err := r.StartAPIServer(); err != nil {
		return nil, err
	}
	log.Printf("  copied %d endpoints in %.0f s", count-1, time.Since(began).Seconds())
	return c, nil
}

func (r *rig) makeModel(ctx context.Context, c *customers) (m *model, err error) {
	if err := r.useEmpty(ctx); err != nil {
		return nil, err
	}
	if c.namespace, err = r.NewNamespace(ctx, "customers"); err != nil {
		return nil, err
	}
	if c.api.Key, err = r.NewKey(ctx, c.namespace, system.KeyOptions{}); err != nil {
		return nil, err
	}
	body := fmt.Appendf(nil, `{"name":"Orders for our warehouse","url":%q,"events":[%q],"tenant":%q}`, r.tlsURL, orderField, tenantName(0))
	made, err := call[struct{ ObjectName string }](ctx, c.api, http.MethodPost, "/webhook-endpoints", body)
	if err != nil {
		return nil, err
	}
	m = &model{}
	var secret corev1.Secret
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: made.ObjectName}, &m.endpoint); err != nil {
		return nil, err
	}
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: m.endpoint.Status.SigningSecretName}, &secret); err != nil {
		return nil, err
	}
	m.endpoint.SetGroupVersionKind(entregav1.GroupVersion.WithKind("WebhookEndpoint"))
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	m.endpoint.ResourceVersion, secret.ResourceVersion = "", ""
	endpointJSON, endpointErr := json.Marshal(&m.endpoint)
	secretJSON, secretErr := json.Marshal(&secret)
	m.endpointJSON, m.secretJSON = string(endpointJSON), string(secretJSON)
	return m, errors.Join(endpointErr, secretErr)
}

type etcdOperation struct {
	Put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	} `json:"requestPut"`
}

// copyModel returns the endpoint of tenant i and its Secret, encoded as the API server stores them.
func (r *rig) copyModel(m *model, i int) (resource, secret etcdOperation, err error) {
	from := &m.endpoint
	var to entregav1.WebhookEndpoint
	to.Namespace, to.Name, to.Spec.Tenant = from.Namespace, fmt.Sprintf("%s%07d", from.Name[:len(from.Name)-7], i), tenantName(i)
	replacer := strings.NewReplacer(
		endpoint.GeneratedSecretName(from), endpoint.GeneratedSecretName(&to), from.Name, to.Name,
		string(from.UID), string(uuid.NewUUID()), from.Status.ID, endpoint.IDOf(&to), `"`+from.Spec.Tenant+`"`, `"`+to.Spec.Tenant+`"`)
	resource.Put.Key = []byte("/registry/entrega.dev/webhookendpoints/" + to.Namespace + "/" + to.Name)
	resource.Put.Value = []byte(replacer.Replace(m.endpointJSON))

	var object corev1.Secret
	if err := json.Unmarshal([]byte(replacer.Replace(m.secretJSON)), &object); err != nil {
		return resource, secret, err
	}
	object.UID = uuid.NewUUID()
	var encoded bytes.Buffer
	err = protobuf.NewSerializer(r.Client.Scheme(), r.Client.Scheme()).Encode(&object, &encoded)
	secret.Put.Key, secret.Put.Value = []byte("/registry/secrets/"+to.Namespace+"/"+object.Name), encoded.Bytes()
	return resource, secret, err
}
