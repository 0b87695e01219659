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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/hack/internal/apicall"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// manyCustomers compares the everyday load in its own namespace with the same in one of -endpoints endpoints.
func manyCustomers(ctx context.Context, r *rig) (err error) {
	count := r.scaled(r.opts.endpoints)
	row := grouped(count) + " endpoints: "
	if r.customers == nil {
		if err := r.addCustomers(ctx, count, row); err != nil {
			return err
		}
	}
	l := r.everydayLoad(2 * shortRun)
	if err := r.install.serveOnly(ctx, r.install.namespace, r.api); err != nil {
		return err
	}
	few, err := r.shareOfRelay(ctx, l, r.api)
	if err != nil {
		return err
	}

	api := r.customers.api
	if err := r.install.serveOnly(ctx, r.customers.namespace, api); err != nil {
		return err
	}
	someBusy, err := r.shareOfRelay(ctx, l, api)
	if err != nil {
		return err
	}
	r.report.note(row+"everyday throughput, against 200", "%.2f", someBusy/few)
	if err := r.notePeakMemory(grouped(count) + " endpoints"); err != nil {
		return err
	}

	// Each run reaches every endpoint, and the first opens their lanes.
	l.events, l.route = count, acrossTenants(orderField, count)
	if _, err := r.publisher.measure(ctx, l, api); err != nil {
		return err
	}
	allBusy, err := r.shareOfRelay(ctx, l, api)
	if err != nil {
		return err
	}
	r.report.note(row+"the same with every one of them busy", "%.2f", allBusy/few)
	if err := r.notePeakMemory(grouped(count) + " busy endpoints"); err != nil {
		return err
	}
	return r.noteRestart(ctx, row)
}

func (r *rig) shareOfRelay(ctx context.Context, l load, api caller) (float64, error) {
	base := l
	base.events = min(l.events, r.scaled(2*shortRun))
	results, err := r.publisher.alternate(ctx, contender{"relay", base, []caller{r.receivers.tlsRelay}}, contender{"Entrega", l, []caller{api}})
	if err != nil {
		return 0, err
	}
	return share(results[1], results[0]), nil
}

// noteRestart times one new dispatcher, from the start of its process to the arrival of an event.
func (r *rig) noteRestart(ctx context.Context, row string) error {
	if err := r.install.launch(r.install.program, 1, "--namespaces="+r.customers.namespace); err != nil {
		return err
	}
	began := time.Now()
	err := poll(ctx, 50*time.Millisecond, 5*time.Minute, func() error {
		_, err := r.publisher.measure(ctx, load{events: 1, clients: 1, route: to(orderField, tenantName(r.customers.count-1))}, r.customers.api)
		return err
	})
	if err == nil {
		r.report.note(row+"from a restart to the first delivery", "%.1f s", time.Since(began).Seconds())
	}
	return err
}

// addCustomers reports what the endpoints cost the operator and the control plane.
func (r *rig) addCustomers(ctx context.Context, count int, row string) (err error) {
	before, err := r.install.controlPlaneUse(ctx)
	if err != nil {
		return err
	}
	if r.customers, err = r.seedCustomers(ctx, count, r.receivers.tlsURL); err != nil {
		return err
	}
	if err := r.resumeOperator(ctx, count); err != nil {
		return err
	}
	peak, peakErr := processMemory(r.install.sys.Operator.PID(), "VmHWM")
	after, err := r.install.controlPlaneUse(ctx)
	if err := errors.Join(peakErr, err); err != nil {
		return err
	}
	r.report.note(row+"the operator's peak memory", "%d MiB", peak>>10)
	r.report.note(row+"added to etcd's database", "%.0f MiB", (after.etcdDisk-before.etcdDisk)/(1<<20))
	r.report.note(row+"added to etcd's memory", "%.0f MiB", (after.etcdMemory-before.etcdMemory)/(1<<20))
	r.report.note(row+"added to kube-apiserver's memory", "%.0f MiB", (after.apiServerMemory-before.apiServerMemory)/(1<<20))
	return nil
}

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
}

// model is an endpoint that REST has made and the operator has acted on, with its Secret.
type model struct {
	endpoint                 entregav1.WebhookEndpoint
	endpointJSON, secretJSON string
}

// seedCustomers makes one endpoint through REST, and writes copies of it straight into etcd while the API
// server is down. Making them all through REST would take a quarter of an hour.
func (r *rig) seedCustomers(ctx context.Context, count int, url string) (*customers, error) {
	began := time.Now()
	c := &customers{count: count}
	m, err := r.makeModel(ctx, c, url)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(r.install.discardStore(ctx), r.install.sys.Operator.Stop(), r.install.sys.StopAPIServer()); err != nil {
		return nil, err
	}
	var puts []etcdOperation
	for i := 1; i < count; i++ {
		resource, secret, err := m.copy(r.install.sys.Client.Scheme(), i)
		if err != nil {
			return nil, err
		}
		puts = append(puts, resource, secret)
		if len(puts) == etcdBatch || i == count-1 {
			body, _ := json.Marshal(map[string][]etcdOperation{"success": puts}) // It holds only bytes.
			if err := (caller{URL: r.install.sys.EtcdURL()}).Post(ctx, "/v3/kv/txn", body); err != nil {
				return nil, err
			}
			puts = nil
		}
	}
	if err := r.install.sys.StartAPIServer(); err != nil {
		return nil, err
	}
	log.Printf("  copied %d endpoints in %.0f s", count-1, time.Since(began).Seconds())
	return c, nil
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
