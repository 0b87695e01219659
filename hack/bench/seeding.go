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

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/hack/internal/apicall"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// resumeOperator starts it after a seeding, and waits until it has seen so many endpoints.
func (r *rig) resumeOperator(ctx context.Context, count int) error {
	operator := r.install.sys.Operator
	if err := operator.Launch(); err != nil {
		return err
	}
	reconciled := func() error {
		passes, err := scrape(ctx, operator.MetricsURL, `controller_runtime_reconcile_total{controller="webhookendpoint",result="success"}`)
		if err == nil && int(passes) < count {
			return fmt.Errorf("the operator has made only %.0f passes", passes)
		}
		return err
	}
	return errors.Join(operator.WaitReady(ctx), poll(ctx, 500*time.Millisecond, 5*time.Minute, reconciled), awaitRest(ctx, operator.PID()))
}

// etcdBatch is the most operations that etcd takes in one transaction.
const etcdBatch = 128

// customers is a namespace of its own with very many tenants, each with one endpoint.
type customers struct {
	namespace string
	api       caller
	count     int
	model     *model
}

// model is an endpoint that REST has made and the operator has acted on, with its Secret.
type model struct {
	endpoint                 entregav1.WebhookEndpoint
	endpointJSON, secretJSON string
}

// seedCustomers makes one endpoint through REST, and writes copies of it straight into etcd while the API
// server is down. Making them all through REST would take a quarter of an hour.
func (r *rig) seedCustomers(ctx context.Context, count int, url string) (c *customers, err error) {
	c = &customers{count: 1}
	if c.model, err = r.makeModel(ctx, c, url); err != nil {
		return nil, err
	}
	return c, r.growCustomers(ctx, c, count)
}

// growCustomers adds copies of the model until there are count. It leaves the operator and the dispatchers stopped.
func (r *rig) growCustomers(ctx context.Context, c *customers, count int) error {
	began, sys := time.Now(), r.install.sys
	if err := errors.Join(r.install.discardStore(ctx), sys.Operator.Stop(), sys.StopAPIServer()); err != nil {
		return err
	}
	writers, writing := errgroup.WithContext(ctx)
	writers.SetLimit(4)
	for first := c.count; first < count; first += etcdBatch / 2 {
		writers.Go(func() error {
			var puts []etcdOperation
			for i := first; i < min(first+etcdBatch/2, count); i++ {
				resource, secret, err := c.model.copy(sys.Client.Scheme(), i)
				if err != nil {
					return err
				}
				puts = append(puts, resource, secret)
			}
			body, _ := json.Marshal(map[string][]etcdOperation{"success": puts}) // It holds only bytes.
			return caller{URL: sys.EtcdURL()}.Post(writing, "/v3/kv/txn", body)
		})
	}
	if err := errors.Join(writers.Wait(), sys.StartAPIServer()); err != nil {
		return err
	}
	log.Printf("  copied %d endpoints in %.0f s", count-c.count, time.Since(began).Seconds())
	c.count = count
	return nil
}

func (r *rig) makeModel(ctx context.Context, c *customers, url string) (m *model, err error) {
	if err := r.install.useEmpty(ctx); err != nil {
		return nil, err
	}
	if c.namespace, c.api, err = r.install.newNamespace(ctx, "customers"); err != nil {
		return nil, err
	}
	body := fmt.Appendf(nil, `{"name":"Orders for our warehouse","url":%q,"events":[%q],"tenant":%q}`, url, orderField, tenantName(0))
	made, err := apicall.Data[struct{ ObjectName string }](ctx, c.api, http.MethodPost, "/webhook-endpoints", body)
	if err != nil {
		return nil, err
	}
	m = &model{}
	var secret corev1.Secret
	if err := r.install.sys.Client.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: made.ObjectName}, &m.endpoint); err != nil {
		return nil, err
	}
	if err := r.install.sys.Client.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: m.endpoint.Status.SigningSecretName}, &secret); err != nil {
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

// copy returns the endpoint of tenant i and its Secret, encoded as the API server stores them.
func (m *model) copy(scheme *runtime.Scheme, i int) (resource, secret etcdOperation, err error) {
	from := &m.endpoint
	var to entregav1.WebhookEndpoint
	to.Namespace, to.Name, to.Spec.Tenant = from.Namespace, fmt.Sprintf("%s%07d", from.Name[:len(from.Name)-7], i), tenantName(i)
	replacer := strings.NewReplacer(
		endpoint.GeneratedSecretName(from), endpoint.GeneratedSecretName(&to), from.Name, to.Name,
		string(from.UID), string(uuid.NewUUID()), from.Status.ID, endpoint.IDOf(&to), `"`+from.Spec.Tenant+`"`, `"`+to.Spec.Tenant+`"`,
		from.Spec.Tenant+hostDomain, to.Spec.Tenant+hostDomain)
	resource.Put.Key = []byte("/registry/entrega.dev/webhookendpoints/" + to.Namespace + "/" + to.Name)
	resource.Put.Value = []byte(replacer.Replace(m.endpointJSON))

	var object corev1.Secret
	if err := json.Unmarshal([]byte(replacer.Replace(m.secretJSON)), &object); err != nil {
		return resource, secret, err
	}
	object.UID = uuid.NewUUID()
	var encoded bytes.Buffer
	err = protobuf.NewSerializer(scheme, scheme).Encode(&object, &encoded)
	secret.Put.Key, secret.Put.Value = []byte("/registry/secrets/"+to.Namespace+"/"+object.Name), encoded.Bytes()
	return resource, secret, err
}
