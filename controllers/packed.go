package controllers

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"io"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/kubecache"
)

// packed is an endpoint or a Secret as the cache holds it. Most are read once and then lie idle, and encoded they take a
// fifth of the room. It is never modified.
type packed struct {
	key     client.ObjectKey
	version string
	data    []byte
	// secretNames are those that an endpoint depends on.
	secretNames []string
}

// These let it stand in a reflector's list.
func (*packed) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (p *packed) DeepCopyObject() runtime.Object { return p }

// pack takes obj over, and drops what no reconciler reads. It keeps an endpoint's managed fields only where they show
// a mistake, or that the endpoint is new.
func pack(obj client.Object) (p *packed, err error) {
	p = &packed{version: obj.GetResourceVersion()}
	switch known := obj.(type) {
	case *corev1.Secret:
		// A Secret is not compressed, since a large one may be read for each of thousands of endpoints.
		kubecache.TrimSecret(known)
		p.data, err = known.Marshal()
	case *entregav1.WebhookEndpoint:
		kubecache.TrimEndpoint(known)
		if !endpoint.HasEmptyFilter(known) && !endpoint.AwaitsFirstSecret(known) {
			known.ManagedFields = nil
		}
		p.secretNames = endpoint.SecretNames(known)
		p.data, err = deflate(known)
	}
	p.key = client.ObjectKeyFromObject(obj)
	return p, err
}

// unpack replaces obj, which has the type of what was packed, and leaves it no memory in common with the cache.
func (p *packed) unpack(obj client.Object) (err error) {
	switch known := obj.(type) {
	case *corev1.Secret:
		*known = corev1.Secret{}
		err = known.Unmarshal(p.data)
	case *entregav1.WebhookEndpoint:
		*known = entregav1.WebhookEndpoint{}
		err = inflate(p.data, known)
	}
	return err
}

// commonText is what most endpoints' JSON has, so the compressor need not store it for each. It affects only the size.
var commonText = []byte(`{"metadata":{"name":"rest-","namespace":"","uid":"","resourceVersion":"","generation":1,"creationTimestamp":"",` +
	`"labels":{"entrega.dev/created-by":"rest"},"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"",` +
	`"entrega.dev/expected-secret":"rest--signing-","entrega.dev/set-by-rest":"displayName= events= url="}},` +
	`"spec":{"url":"https://","events":[""],"displayName":"","tenant":"","active":true},` +
	`"status":{"id":"whe_","host":"","active":true,"failureCount":0,"activatedAt":"","signingSecretName":"","observedGeneration":1,` +
	`"conditions":[{"type":"Ready","status":"True","observedGeneration":1,"lastTransitionTime":"","reason":"Ready","message":"Events are delivered."},` +
	`{"type":"Degraded","status":"False","observedGeneration":1,"lastTransitionTime":"","reason":"BelowThreshold",` +
	`"message":"Fewer than 30 attempts in a row have failed."}]}}`)

var (
	deflaters = sync.Pool{New: func() any {
		w, _ := flate.NewWriterDict(nil, flate.DefaultCompression, commonText) // Only a wrong level is an error.
		return w
	}}
	inflaters = sync.Pool{New: func() any { return flate.NewReader(bytes.NewReader(nil)) }}
)

func deflate(obj *entregav1.WebhookEndpoint) ([]byte, error) {
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	var data bytes.Buffer
	w.Reset(&data)
	err := errors.Join(json.NewEncoder(w).Encode(obj), w.Close())
	// The buffer has room to spare.
	return bytes.Clone(data.Bytes()), err
}

func inflate(data []byte, obj *entregav1.WebhookEndpoint) error {
	r := inflaters.Get()
	defer inflaters.Put(r)
	if err := r.(flate.Resetter).Reset(bytes.NewReader(data), commonText); err != nil {
		return err
	}
	return jsonv2.UnmarshalRead(r.(io.Reader), obj)
}
